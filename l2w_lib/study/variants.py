"""Other settings than a table's, on its first target."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from l2w_lib.config import Settings
from l2w_lib.experiment.grading import results_frame, trials
from l2w_lib.study.parallel import run_tasks
from l2w_lib.study.scoring import scored


def first_target(s: Settings) -> tuple[str, list[tuple[str, str]]]:
    """The first target of Table 3, and its pairs."""
    target = s.table3_pairs[0][0]
    return target, [pair for pair in s.table3_pairs if pair[0] == target]


def other_readings(s: Settings) -> dict[str, Settings]:
    """Where the paper may have had another attack or classifier than ours."""
    readings: dict[str, dict[str, Any]] = {
        "counter-fitted swaps": {"candidates": "synonyms", "practice_as_attacker": True},
        "trained word vectors": {"train_vectors": True},
        "dropout 0.8 and stop at 0.5": {"dropout": 0.8, "stop_loss": 0.5, "epochs": 5 * s.epochs},  # it learns slowly
    }
    return {name: s.replace(**readings[name]) for name in (readings if s.readings is None else s.readings)}


def measure_variants(
    variants: Mapping[Any, Settings], defenses: Sequence[str], threats: Sequence[str] = ("fgsm",)
) -> pd.DataFrame:
    """`measure` under each of several settings, which are named in a column `variant`."""
    s = next(iter(variants.values()))
    parts = []
    for seed in s.seeds:
        cases = trials(first_target(s)[1], [seed], defenses, threats)
        for defense in defenses:  # their models, side by side
            first = cases[0]._replace(defense=defense).canonical()
            run_tasks(scored, [(variant, first) for variant in variants.values()])
        for name, variant in variants.items():
            found = run_tasks(scored, [(variant, case.canonical()) for case in cases])
            parts.append(results_frame(zip(cases, found, strict=True)).assign(variant=name))
    return pd.concat(parts, ignore_index=True)
