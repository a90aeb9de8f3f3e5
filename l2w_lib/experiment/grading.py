"""Where attacker and target meet. Only text crosses."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from l2w_lib.models.classifier import Classifier

Grade = tuple[np.ndarray, float]  # whether each answer is right, and the mean share of words changed


class Trial(NamedTuple):
    """One defense of one target against one threat. docs/layout.md lists the threats."""

    target: str
    attack: str  # the attacker's domain, as in the paper's tables; what they do is `threat`
    seed: int
    defense: str = "none"
    threat: str = "fgsm"
    architecture: str = "lstm"

    def canonical(self) -> "Trial":
        """Some texts are the same whoever attacks."""
        return self._replace(attack=self.target, architecture="lstm") if self.threat in ("clean", "advglue") else self


def trials(
    pairs: Iterable[tuple[str, str]],
    seeds: Iterable[int],
    defenses: Iterable[str] = ("none",),
    threats: Iterable[str] = ("fgsm",),
    architecture: str = "lstm",
) -> list[Trial]:
    """Every combination."""
    return [
        Trial._make([*pair, *rest])
        for pair, *rest in itertools.product(pairs, seeds, defenses, threats, [architecture])
    ]


def graded(predicted: np.ndarray, shown: pd.DataFrame) -> Grade:
    return predicted == shown["label"].to_numpy(), float(shown["words_changed"].mean())


def grade(model: Classifier, shown: pd.DataFrame) -> Grade:
    return graded(model.predict(shown["adversarial"].tolist()), shown)


def results_frame(results: Iterable[tuple[Trial, Grade]]) -> pd.DataFrame:
    rows = [
        {**trial._asdict(), "n": len(right), "accuracy": right.mean(), "words_changed": changed, "correct": right}
        for trial, (right, changed) in results
    ]
    return pd.DataFrame(rows, columns=[*Trial._fields, "n", "accuracy", "words_changed", "correct"])
