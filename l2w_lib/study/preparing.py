"""Compute what a list of trials needs, a stage at a time, so that no worker waits for another's model."""

from collections.abc import Iterable

import pandas as pd

from l2w_lib.config import Settings
from l2w_lib.study import attacking, defending, scoring
from l2w_lib.study.parallel import each
from l2w_lib.study.scoring import Trial

FROM_SETS = ("set_training", "learn2weight", "mean_delta", "shuffled_delta", "static_twin")
BASELINES = ("adversarial_training", "distillation", "set_training")
VARIANTS = ("random", "fgsm_predicted_label", "fgsm_true_label")


def prepare_defenses(s: Settings, wanted: Iterable[tuple[str, int, str]]) -> None:
    """`wanted` holds (target, seed, defense)."""
    cases = list(dict.fromkeys(wanted))
    each(attacking.trained, s, [(target, seed, "lstm") for target, seed, _ in cases])
    each(defending.sets_of, s, [(target, seed, False) for target, seed, name in cases if name in FROM_SETS])
    each(defending.learn2weight_of, s, [(target, seed) for target, seed, name in cases if name in FROM_SETS[1:]])
    each(defending.baseline_of, s, [case for case in cases if case[2] in BASELINES])
    each(defending.twin_of, s, [(target, seed) for target, seed, name in cases if name == "static_twin"])
    plus = [(target, seed, name == "static_twin_plus") for target, seed, name in cases if name.endswith("_plus")]
    each(defending.swap_table_of, s, [case[:2] for case in plus])
    each(defending.plus_of, s, plus)


def prepare_attacks(s: Settings, trials: Iterable[Trial]) -> None:
    cases = [(t.attack, t.seed, t.architecture, t.threat) for t in trials if t.threat not in ("clean", "unperturbed")]
    each(attacking.trained_bert, s, [case[:2] for case in cases if case[2] == "bert"])
    each(attacking.trained, s, [case[:3] for case in cases if case[2] != "bert"])
    on_fgsm = (*VARIANTS, "unattacked")
    each(attacking.attacked, s, [(*case[:3], "fgsm" if case[3] in on_fgsm else case[3]) for case in cases])
    each(scoring.fgsm_variant, s, [case for case in cases if case[3] in VARIANTS])


def measure(s: Settings, trials: Iterable[Trial]) -> pd.DataFrame:
    """A row for each trial, with `n`, `accuracy`, `words_changed`, and `correct` for each review."""
    trials = list(dict.fromkeys(trials))
    if new := [trial for trial in trials if not scoring.scored.cached(s, trial.canonical())]:
        prepare_defenses(s, [(trial.target, trial.seed, trial.defense) for trial in new])
        prepare_attacks(s, new)
    found = each(scoring.scored, s, [trial.canonical() for trial in trials])
    return scoring.results_frame((trial, found[trial.canonical()]) for trial in trials)
