"""Compute what a list of trials needs, a stage at a time, so that no worker waits for another's model."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from l2w_lib.config import Settings
from l2w_lib.study import attacking, defending, scoring
from l2w_lib.study.parallel import each, together
from l2w_lib.study.scoring import Trial
from l2w_lib.study.step import Step

STAGES = ("training classifiers", "attacking, and preparing defenses", "training defenses", "training twins")
FROM_SETS = ("set_training", "learn2weight", "mean_delta", "shuffled_delta", "static_twin")
BASELINES = ("adversarial_training", "distillation", "set_training")
VARIANTS = ("random", "fgsm_predicted_label", "fgsm_true_label")


def _needs(trial: Trial) -> Iterator[tuple[int, Step[Any], tuple[Any, ...]]]:
    """The steps behind a trial, each with its stage. A step calls only steps of earlier stages."""
    own, source, name = (trial.target, trial.seed), (trial.attack, trial.seed, trial.architecture), trial.defense
    yield 0, attacking.trained, (*own, "lstm")
    if name in FROM_SETS:
        yield 1, defending.sets_of, (*own, False)
    if name in FROM_SETS[1:]:
        yield 2, defending.learn2weight_of, own
    if name in BASELINES:
        yield 1 + (name in FROM_SETS), defending.baseline_of, (*own, name)
    if name == "static_twin":
        yield 3, defending.twin_of, own
    if name.endswith("_plus") and ":" not in name:
        yield 1, defending.swap_table_of, own
        yield 2, defending.plus_of, (*own, name == "static_twin_plus")
    if trial.threat not in ("clean", "unperturbed"):
        yield (
            (0, attacking.trained_bert, source[:2]) if trial.architecture == "bert" else (0, attacking.trained, source)
        )
        yield 1, attacking.attacked, (*source, "fgsm" if trial.threat in (*VARIANTS, "unattacked") else trial.threat)
    if trial.threat in VARIANTS:
        yield 2, scoring.fgsm_variant, (*source, trial.threat)


def prepare(s: Settings, trials: Iterable[Trial]) -> None:
    needs = dict.fromkeys(need for trial in trials for need in _needs(trial))
    for stage, title in enumerate(STAGES):
        together(title, [(step, s, case) for its_stage, step, case in needs if its_stage == stage])


def prepare_defenses(s: Settings, wanted: Iterable[tuple[str, int, str]]) -> None:
    """`wanted` holds (target, seed, defense)."""
    prepare(s, [Trial(target, target, seed, name, "clean") for target, seed, name in wanted])


def measure(s: Settings, trials: Iterable[Trial]) -> pd.DataFrame:
    """A row for each trial, with `n`, `accuracy`, `words_changed`, and `correct` for each review."""
    trials = list(dict.fromkeys(trials))
    prepare(s, [trial for trial in trials if not scoring.scored.cached(s, trial.canonical())])
    found = each(scoring.scored, s, [trial.canonical() for trial in trials])
    return scoring.results_frame((trial, found[trial.canonical()]) for trial in trials)
