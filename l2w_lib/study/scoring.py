"""Where attacker and target meet. Only text crosses."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from l2w_lib.attacks import attack_texts, make_attack
from l2w_lib.config import Settings
from l2w_lib.seeding import derive
from l2w_lib.study.attacking import attacked, classifier, data
from l2w_lib.study.defending import predictor
from l2w_lib.study.step import step


class Trial(NamedTuple):
    """One defense of one target against one threat.

    `threat` is an attack algorithm, or: `clean`, the target's own test set; `unperturbed`, the attack domain's;
    `unattacked`, the reviews that the attacker keeps; `random`, those with as many random swaps as FGSM made;
    `fgsm_predicted_label` and `fgsm_true_label`, FGSM on every test review, aimed by that label.
    """

    target: str
    attack: str
    seed: int
    defense: str = "none"
    threat: str = "fgsm"
    architecture: str = "lstm"

    def canonical(self) -> "Trial":
        """Clean accuracy is the same whoever attacks."""
        return self._replace(attack=self.target, architecture="lstm") if self.threat == "clean" else self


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


@step(version=1)
def fgsm_variant(s: Settings, domain: str, seed: int, architecture: str, threat: str) -> pd.DataFrame:
    substitute, own = classifier(s, domain, seed, architecture), derive("attack", domain, seed)
    fgsm = attacked(s, domain, seed, architecture, "fgsm")
    if threat == "random":
        texts, labels, swaps = fgsm["original"].tolist(), fgsm["label"].to_numpy(), fgsm["swaps"].to_numpy()
        return attack_texts(make_attack("random", s), substitute, texts, labels, own, swaps)
    # Where the substitute is right both labels agree, so only the reviews that it gets wrong are new.
    test = data(s, domain, seed).test
    predicted = substitute.predict(test.texts)
    rows = np.flatnonzero(predicted != test.labels)
    wrong = test.take(rows)
    aim = predicted[rows] if threat == "fgsm_predicted_label" else wrong.labels
    rest = attack_texts(make_attack("fgsm", s), substitute, wrong.texts, aim, own).assign(label=wrong.labels)
    return pd.concat([fgsm.set_index(np.flatnonzero(predicted == test.labels)), rest.set_index(rows)]).sort_index()


def threat_texts(s: Settings, trial: Trial) -> pd.DataFrame:
    """What the target is shown: `adversarial`, `label` and `words_changed`."""
    source = (trial.attack, trial.seed, trial.architecture)
    if trial.threat in ("clean", "unperturbed"):
        test = data(s, trial.target if trial.threat == "clean" else trial.attack, trial.seed).test
        return pd.DataFrame({"adversarial": test.texts, "label": test.labels, "words_changed": 0.0})
    if trial.threat == "unattacked":
        examples = attacked(s, *source, "fgsm")
        return examples.assign(adversarial=examples["original"], words_changed=0.0)
    if trial.threat in ("random", "fgsm_predicted_label", "fgsm_true_label"):
        return fgsm_variant(s, *source, trial.threat)
    return attacked(s, *source, trial.threat)


def graded(predicted: np.ndarray, shown: pd.DataFrame) -> tuple[np.ndarray, float]:
    """Whether each prediction is right, and the mean share of words changed in the texts shown."""
    return predicted == shown["label"].to_numpy(), float(shown["words_changed"].mean())


@step(version=1)
def scored(s: Settings, *fields: str | int) -> tuple[np.ndarray, float]:
    """Whether the target is right on each review, and the mean share of words changed."""
    trial = Trial._make(fields)
    shown = threat_texts(s, trial)
    predicted = predictor(s, trial.target, trial.seed, trial.defense).predict(shown["adversarial"].tolist())
    return graded(predicted, shown)


def results_frame(results: Iterable[tuple[Trial, tuple[np.ndarray, float]]]) -> pd.DataFrame:
    rows = [
        {**trial._asdict(), "n": len(right), "accuracy": right.mean(), "words_changed": changed, "correct": right}
        for trial, (right, changed) in results
    ]
    return pd.DataFrame(rows, columns=[*Trial._fields, "n", "accuracy", "words_changed", "correct"])
