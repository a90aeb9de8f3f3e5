"""Other ways to read the paper, each a change of settings. They are ranked on validation data, never on a table's."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from l2w_lib.config import PAPER_DEFENSES, Settings
from l2w_lib.errors import InputError, unknown
from l2w_lib.experiment.grading import Trial, grade, results_frame, trials
from l2w_lib.seeding import derive
from l2w_lib.study.attacking import RIVAL, attacker, data
from l2w_lib.study.defending import StudyDefender
from l2w_lib.study.domains import intra_attacks
from l2w_lib.study.parallel import run_tasks
from l2w_lib.study.preparing import measure
from l2w_lib.study.step import step

Readings = dict[str, dict[str, Any]]
PLAIN = "plain"
CONVERGED = "large meta learner"
COMPARED = ("none", "learn2weight", "mean_delta")
ATTACKED_COPIES = 4  # of the validation reviews, which are too few to rank readings by one


def _wanted(s: Settings, readings: Readings) -> Readings:
    return {name: changes for name, changes in readings.items() if s.readings is None or name in s.readings}


def _of_the_defense(s: Settings) -> Readings:
    shared = {"delta_shared_seed": True, "meta_normalize": True}
    large = {
        "meta_encoder": 2 * s.hidden,
        "meta_hidden": 2 * s.meta_hidden,
        "meta_chunks": 4 * s.meta_chunks,
        "meta_steps": 20 * s.meta_steps,
        "meta_rate": s.learning_rate / 5,
        "meta_stop_loss": 0.05,  # far below the paper's 0.5, to see where the curve ends
    }
    # These two make a set stronger at the same ε, so the search must be able to go lower, in smaller steps.
    finer = {"epsilon_start": min(s.epsilon_start, 0.3), "gamma": 0.02, "epsilon_min": 0.01}
    return {
        "shared order": {"delta_shared_seed": True},
        "normalized code": shared,
        CONVERGED: shared | large,
        "repeated steps": shared | finer | {"set_rounds": 3},
        "the attacker's step": shared | finer | {"set_step": s.epsilon},
        "d_max 0.3": shared | {"d_max": 0.3},
        "d_max 0.5": shared | {"d_max": 0.5},
        "spread ε": shared | {"set_epsilons": (0.2, 0.4, 0.6)},
        "shared random start": shared | {"delta_from_scratch": True},
        "d_max 0.5 and large meta learner": shared | large | {"d_max": 0.5, "set_step": s.epsilon},
    }


def _of_the_operating_point(s: Settings) -> Readings:
    readings: Readings = {
        "counter-fitted swaps": {"candidates": "synonyms", "practice_as_attacker": True},
        "whole budget": {"whole_budget": True, "practice_as_attacker": True},
        "trained word vectors": {"train_vectors": True},
        "dropout 0.8 and stop at 0.5": {"dropout": 0.8, "stop_loss": 0.5, "epochs": 5 * s.epochs},  # it learns slowly
    }
    return readings | {"all four": {name: value for changes in readings.values() for name, value in changes.items()}}


def defense_readings(s: Settings) -> Readings:
    known = _of_the_defense(s) | _of_the_operating_point(s)
    for name in set(s.readings or ()) - set(known):
        raise InputError(f"{unknown('reading', name, known)} The readings are: {'; '.join(known)}.")
    return _wanted(s, _of_the_defense(s))


def operating_points(s: Settings) -> Readings:
    return _wanted(s, _of_the_operating_point(s))


@step()
def on_validation(s: Settings, domain: str) -> pd.DataFrame:
    """The domain's validation reviews, attacked by a second model of its own. `correct` is a share of the copies."""
    validation = data(s, domain, 0).validation
    rival = attacker(s, domain, 0, RIVAL)
    copies = [
        dataclasses.replace(rival, seed=derive("readings", number)).rewrite("fgsm", validation)
        for number in range(ATTACKED_COPIES)
    ]
    shown = pd.concat(copies)
    defender = StudyDefender(s, domain, 0)
    results = []
    for name in COMPARED:
        right, changed = grade(defender.build(name), shown)
        results.append((Trial(domain, domain, 0, name), (right.reshape(ATTACKED_COPIES, -1).mean(0), changed)))
    return results_frame(results).assign(sets=len(defender.sets.copies) - 1)


def validation_results(s: Settings, readings: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    found = run_tasks(on_validation, [(s.replace(**changes), (s.tuning_domain,)) for changes in readings.values()])
    return pd.concat([part.assign(reading=name) for name, part in zip(readings, found, strict=True)], ignore_index=True)


def by_gain(results: pd.DataFrame, among: Sequence[str]) -> list[str]:
    """The readings, from the one in which Learn2Weight gains most over no defense."""
    accuracy = results.pivot_table("accuracy", "reading", "defense").loc[list(among)]
    return list(accuracy.index[np.argsort(accuracy["none"] - accuracy["learn2weight"], kind="stable")])


def reading_results(s: Settings, readings: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    """Table 3's pairs and seeds under each reading. The unattacked reviews show what is only a better classifier."""
    cases = trials(s.table3_pairs, s.seeds, COMPARED, ["fgsm", "unattacked"])
    parts = [measure(s.replace(**changes), cases).assign(reading=name) for name, changes in readings.items()]
    return pd.concat(parts, ignore_index=True).drop(columns="architecture")


def published_columns(s: Settings) -> pd.DataFrame:
    """Each column of Table 2 and each row of Table 3, named in `figure`."""
    threats = {"clean": "original", "unperturbed": "unperturbed", "fgsm": "after_attack"}
    table2 = measure(s, trials(s.attack_pairs, s.seeds, threats=threats))
    inside = intra_attacks(s, s.attack_pairs)
    table3 = measure(s, trials(s.table3_pairs, s.seeds, PAPER_DEFENSES))
    parts = [
        table2.assign(figure=table2["threat"].map(threats)),
        inside.assign(figure="intra_attack"),
        table3.assign(figure=table3["defense"]),
    ]
    return pd.concat(parts, ignore_index=True).drop(columns=["architecture", "defense"])
