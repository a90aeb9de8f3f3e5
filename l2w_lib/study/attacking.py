"""The texts that a target is shown. The attacker makes them without ever seeing it."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from l2w_lib import registry
from l2w_lib.attacks.attacker import Attacker, substitute_view, untouched
from l2w_lib.seeding import derive
from l2w_lib.settings import Settings
from l2w_lib.steps.step import step
from l2w_lib.study.classifiers import classifier, data

NO_ATTACKER = ("clean", "unperturbed", "advglue")


def attacker(s: Settings, domain: str, seed: int, architecture: str = "lstm") -> Attacker:
    substitute = classifier(s, domain, seed, architecture)
    return Attacker(substitute, data(s, domain, seed).train, s, derive("attack", domain, seed))


@step(models="small")
def attacked(s: Settings, domain: str, seed: int, architecture: str, threat: str) -> pd.DataFrame:
    """The domain's test reviews under a threat: as a rule those that its substitute gets right, perturbed."""
    test = data(s, domain, seed).test.head(s.bert_test_reviews if architecture == "bert" else None)
    own = attacker(s, domain, seed, architecture)
    examples = own.examples(threat, test, lambda other: attacked(s, domain, seed, architecture, other))
    return examples.assign(substitute_accuracy=len(substitute_view(own.substitute, test)) / len(test))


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


def threat_texts(s: Settings, trial: Trial) -> pd.DataFrame:
    """What the target is shown: `adversarial`, `label` and `words_changed`."""
    if trial.threat not in NO_ATTACKER:
        return attacked(s, trial.attack, trial.seed, trial.architecture, trial.threat)
    if trial.threat == "advglue":
        if s.corpus != "demo":
            registry.depends_on("advglue")
        return registry.tool("advglue")(stand_in=s.corpus == "demo")
    return untouched(data(s, trial.target if trial.threat == "clean" else trial.attack, trial.seed).test)


@step(outcome=True, models="small")
def about_reviews(s: Settings, domain: str, seed: int, architecture: str) -> pd.DataFrame:
    """Of each review that the attacker keeps: its label, and whether FGSM fooled the substitute."""
    return attacked(s, domain, seed, architecture, "fgsm")[["label", "fooled_substitute", "substitute_accuracy"]]
