"""Where attacker and target meet. Only text crosses."""

import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import recall_score

from l2w_lib import registry
from l2w_lib.attacks.attacker import AFTER_FGSM
from l2w_lib.defenses.base import all_needs
from l2w_lib.models.classifier import Classifier
from l2w_lib.seeding import one_thread
from l2w_lib.settings import Settings
from l2w_lib.steps.step import Call, run_all, step
from l2w_lib.study.attacking import NO_ATTACKER, Trial, attacked, threat_texts
from l2w_lib.study.classifiers import trained, trained_bert
from l2w_lib.study.defending import CachedDefender, defended, fit_defense, is_stored, rests_on_users

Grade = tuple[np.ndarray, float]  # whether each answer is right, and the mean share of words changed
Need = tuple[int, Call]  # with its stage: a step calls only steps of earlier stages


def graded(predicted: np.ndarray, shown: pd.DataFrame) -> Grade:
    return predicted == shown["label"].to_numpy(), float(shown["words_changed"].mean())


def grade(model: Classifier, shown: pd.DataFrame) -> Grade:
    return graded(model.predict(shown["adversarial"].tolist()), shown)


def balanced_accuracy(correct: np.ndarray, labels: np.ndarray) -> float:
    """The mean over the classes, so that a model which gives one answer scores a half however skewed they are."""
    return float(recall_score(labels, np.where(correct, labels, -1), labels=np.unique(labels), average="macro"))


@step(outcome=True)
def scored(s: Settings, trial: Trial) -> Grade:
    return grade(defended(s, trial.target, trial.seed, trial.defense), threat_texts(s, trial))


def _attackers_needs(s: Settings, domain: str, seed: int, architecture: str, threat: str) -> Iterator[Need]:
    yield (
        0,
        trained_bert.call(s, domain, seed) if architecture == "bert" else trained.call(s, domain, seed, architecture),
    )
    if threat in AFTER_FGSM:
        yield 1, attacked.call(s, domain, seed, architecture, "fgsm")
    yield 2 if threat in AFTER_FGSM else 1, attacked.call(s, domain, seed, architecture, threat)


def _defenders_needs(s: Settings, target: str, seed: int, defense: str) -> Iterator[Need]:
    """A pretrained base's defenses are left to the worker that scores them, which then encodes each text once."""
    if s.base == "lstm":
        for name, stage in all_needs(defense).items():
            if name == "none":
                yield stage, trained.call(s, target, seed, "lstm")
            elif is_stored(s, name):
                yield stage, fit_defense.call(s, target, seed, name)


def prepare(work: Iterable[tuple[Settings, Trial]]) -> None:
    """Compute what the trials need, a stage at a time, so that no worker waits for another's model."""
    work = list(work)
    defenders = dict.fromkeys((s, trial.target, trial.seed, trial.defense) for s, trial in work)
    attackers = dict.fromkeys(
        (s, trial.attack, trial.seed, trial.architecture, trial.threat)
        for s, trial in work
        if trial.threat not in NO_ATTACKER
    )
    needs = [need for defender in defenders for need in _defenders_needs(*defender)]
    needs += [need for attacker in attackers for need in _attackers_needs(*attacker)]
    stages = sorted({stage for stage, _ in needs})
    for number, stage in enumerate(stages, 1):
        calls = [call for its_stage, call in needs if its_stage == stage]
        run_all(calls, f"training and attacking, stage {number} of {len(stages)}")


def results_frame(results: Iterable[tuple[Trial, Grade]]) -> pd.DataFrame:
    rows = [
        {**trial._asdict(), "n": len(right), "accuracy": right.mean(), "words_changed": changed, "correct": right}
        for trial, (right, changed) in results
    ]
    return pd.DataFrame(rows, columns=[*Trial._fields, "n", "accuracy", "words_changed", "correct"])


def by_defender(trial: Trial) -> tuple[str, int]:
    return trial.target, trial.seed


def _grades(s: Settings, trials: Sequence[Trial]) -> dict[Trial, Grade]:
    afresh = {name for name in {trial.defense for trial in trials} if rests_on_users(s, name)}
    users = [trial for trial in trials if trial.defense in afresh]
    ours = {trial: scored.call(s, trial) for trial in trials if trial.defense not in afresh}
    prepare((s, trial) for trial in [*users, *(trial for trial, call in ours.items() if not call.cached())])
    grades = dict(zip(ours, run_all(ours.values(), "scoring", None if s.base == "lstm" else by_defender), strict=True))
    defender = functools.cache(functools.partial(CachedDefender, s))
    for trial in users:
        with one_thread():
            grades[trial] = grade(defender(trial.target, trial.seed).build(trial.defense), threat_texts(s, trial))
    return grades


def measure(s: Settings, trials: Iterable[Trial]) -> pd.DataFrame:
    """A row for each trial, with `n`, `accuracy`, `words_changed`, and `correct` for each review."""
    trials = list(dict.fromkeys(trials))
    for defense in {trial.defense for trial in trials}:
        registry.require_works_on(defense, s.base)
    rounds: dict[int | None, list[Trial]] = {}
    for trial in trials:  # with a `seeds_folder`, each seed is kept before the next begins
        rounds.setdefault(trial.seed if s.seeds_folder else None, []).append(trial)
    grades: dict[Trial, Grade] = {}
    for part in rounds.values():
        grades |= _grades(s, part)
    return results_frame((trial, grades[trial]) for trial in trials)


def select(results: pd.DataFrame, defense: str = "none", threat: str = "fgsm") -> pd.DataFrame:
    return results[(results["defense"] == defense) & (results["threat"] == threat)]
