"""Compute what a list of trials needs, a stage at a time, so that no worker waits for another's model."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from l2w_lib import registry
from l2w_lib.config import Settings
from l2w_lib.defenses.base import all_needs
from l2w_lib.experiment.attacker import AFTER_FGSM
from l2w_lib.experiment.grading import Grade, Trial, grade, results_frame
from l2w_lib.plugins import is_spec
from l2w_lib.seeding import one_thread
from l2w_lib.study.attacking import attacked, trained, trained_bert
from l2w_lib.study.defending import StudyDefender, fitted, is_cached
from l2w_lib.study.parallel import Case, run_steps
from l2w_lib.study.scoring import NO_ATTACKER, scored, threat_texts
from l2w_lib.study.step import Step

Need = tuple[int, Step[Any], Case]  # a step calls only steps of earlier stages


def _attackers_needs(trial: Trial) -> Iterator[Need]:
    source = (trial.attack, trial.seed, trial.architecture)
    yield (0, trained_bert, source[:2]) if trial.architecture == "bert" else (0, trained, source)
    if trial.threat in AFTER_FGSM:
        yield 1, attacked, (*source, "fgsm")
    yield 1 + (trial.threat in AFTER_FGSM), attacked, (*source, trial.threat)


def _defenders_needs(s: Settings, target: str, seed: int, defense: str) -> Iterator[Need]:
    for name, stage in all_needs(defense).items():
        if name == "none" and s.base == "lstm":
            yield stage, trained, (target, seed, "lstm")
        elif is_cached(s, name):
            yield stage, fitted, (target, seed, name)


def _run(s: Settings, needs: Iterable[Need]) -> None:
    needs = dict.fromkeys(needs)
    stages = sorted({stage for stage, _, _ in needs})
    for number, stage in enumerate(stages, 1):
        tasks = [(step, s, case) for its_stage, step, case in needs if its_stage == stage]
        run_steps(f"training and attacking, stage {number} of {len(stages)}", tasks)


def prepare_defenses(s: Settings, wanted: Iterable[tuple[str, int, str]]) -> None:
    """`wanted` holds (target, seed, defense)."""
    _run(s, [need for case in wanted for need in _defenders_needs(s, *case)])


def prepare(s: Settings, trials: Iterable[Trial]) -> None:
    """A pretrained base's defenses are left to the worker that scores them, which then encodes each text once."""
    trials = list(trials)
    defenders = dict.fromkeys((trial.target, trial.seed, trial.defense) for trial in trials if s.base == "lstm")
    needs = [need for case in defenders for need in _defenders_needs(s, *case)]
    _run(s, needs + [need for trial in trials if trial.threat not in NO_ATTACKER for need in _attackers_needs(trial)])


def measure(s: Settings, trials: Iterable[Trial]) -> pd.DataFrame:
    """A row for each trial, with `n`, `accuracy`, `words_changed`, and `correct` for each review."""
    trials = list(dict.fromkeys(trials))
    for defense in {trial.defense for trial in trials}:
        registry.require_works_on(defense, s.base)
    distinct = list(dict.fromkeys(trial.canonical() for trial in trials))
    grades: dict[Trial, Grade] = {}
    if s.seeds_folder:  # so that each seed is kept before the next begins
        for seed in dict.fromkeys(trial.seed for trial in distinct):
            grades |= _grades(s, [trial for trial in distinct if trial.seed == seed])
    grades = grades or _grades(s, distinct)
    return results_frame((trial, grades[trial.canonical()]) for trial in trials)


def _grades(s: Settings, distinct: list[Trial]) -> dict[Trial, Grade]:
    users = [trial for trial in distinct if is_spec(trial.defense) or is_spec(s.base)]
    ours = [trial for trial in distinct if trial not in users]
    prepare(s, users + [trial for trial in ours if not scored.cached(s, trial)])

    by_defender = None if s.base == "lstm" else lambda trial: (trial[0], trial[2])
    grades = dict(zip(ours, run_steps("scoring", [(scored, s, trial) for trial in ours], by_defender), strict=True))
    defender = functools.cache(functools.partial(StudyDefender, s))
    for trial in users:
        with one_thread():
            grades[trial] = grade(defender(trial.target, trial.seed).build(trial.defense), threat_texts(s, trial))
    return grades
