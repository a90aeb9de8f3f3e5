"""Hardening in the study. Cleaning takes most of its time and knows no base, so each text is cleaned once for all."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from l2w_lib.attacks import attack_texts, make_attack, make_source
from l2w_lib.config import Settings
from l2w_lib.defenses.hardening.cleaner import Cleaner, Habits, learn_habits, own_options
from l2w_lib.defenses.hardening.fitting import Hardened, tuned_base
from l2w_lib.experiment.grading import Grade, Trial, grade, results_frame
from l2w_lib.models.classifier import Classifier
from l2w_lib.plugins import is_spec
from l2w_lib.seeding import derive
from l2w_lib.study.attacking import attacked, data
from l2w_lib.study.defending import StudyDefender
from l2w_lib.study.parallel import run_cases, run_steps
from l2w_lib.study.preparing import measure, prepare
from l2w_lib.study.scoring import scored, threat_texts
from l2w_lib.study.step import Step, step

PARTS: dict[str, dict[str, Any]] = {
    "repair": {"restore": False, "language_model": None, "tune": False},
    "repair, restore (static twin)": {"restore": True, "restore_in_context": False, "tune": False},
    "repair, restore": {"restore": True, "tune": False},
    "tune (plain fine-tuning)": {"restore": False, "language_model": None, "repair": False},
    "repair, tune": {"restore": False, "language_model": None},  # the default
}


@step(models="large")
def habits_of(s: Settings, target: str, seed: int) -> Habits:
    parts = data(s, target, seed)
    return learn_habits(parts.train, parts.validation, own_options(s), derive("habits", target, seed))


def cleaner_of(s: Settings, target: str, seed: int) -> Cleaner:
    return Cleaner(habits_of(s, target, seed), own_options(s))


@step(models="large")
def cleaned(s: Settings, *fields: str | int) -> pd.DataFrame:
    """The cleaner's report on a trial's texts."""
    trial = Trial._make(fields)
    return cleaner_of(s, trial.target, trial.seed).report(threat_texts(s, trial)["adversarial"].tolist())


@step(models="large")
def scored_tuned(s: Settings, *fields: str | int) -> Grade:
    """On the texts as they come."""
    trial = Trial._make(fields)
    defender = StudyDefender(s, trial.target, trial.seed)
    model = tuned_base(defender.base, defender.build("adapter"))
    if model is defender.base:
        return scored(s, *trial._replace(defense="none"))
    return grade(model, threat_texts(s, trial))


@step(outcome=True, models="large")
def scored_hardened(s: Settings, *fields: str | int) -> Grade:
    """Only the texts that cleaning changed are read again."""
    trial = Trial._make(fields)
    right, words_changed = scored_tuned(s, *trial)
    shown = threat_texts(s, trial)
    texts = cleaned(s, *trial)["cleaned"].to_numpy()
    if (changed := texts != shown["adversarial"].to_numpy()).any():
        defender = StudyDefender(s, trial.target, trial.seed)
        model = tuned_base(defender.base, defender.build("adapter"))
        right = right.copy()
        right[changed] = model.predict(texts[changed].tolist()) == shown["label"].to_numpy()[changed]
    return right, words_changed


def _cleaned_for(outcome: Step[Any], s: Settings, trials: Iterable[Trial]) -> list[Trial]:
    """The distinct trials, once the texts are cleaned of those that still lack their outcome."""
    distinct = list(dict.fromkeys(trial.canonical() for trial in trials))
    lacking = [trial for trial in distinct if not outcome.cached(s, trial)]
    prepare(s, [trial._replace(defense="none") for trial in lacking if not cleaned.cached(s, trial)])
    run_cases(habits_of, s, [(trial.target, trial.seed) for trial in lacking])
    run_cases(cleaned, s, lacking)
    return distinct


def measure_hardened(s: Settings, trials: Sequence[Trial]) -> pd.DataFrame:
    """What `measure` gives for the defense `hardened`, sooner."""
    if is_spec(s.base):
        return measure(s, trials)
    distinct = _cleaned_for(scored_hardened, s, trials)
    found = run_steps("scoring", [(scored_hardened, s, trial) for trial in distinct], lambda case: (case[0], case[2]))
    grades = dict(zip(distinct, found, strict=True))
    return results_frame((trial, grades[trial.canonical()]) for trial in trials)


def of_changed(shown: pd.DataFrame, flagged: np.ndarray) -> np.ndarray:
    """Of an attack's texts, only those count that it changed."""
    changed = shown["words_changed"].to_numpy() > 0
    return flagged[changed | (not changed.any())]


@step(outcome=True, models="large")
def flags(s: Settings, *fields: str | int) -> np.ndarray:
    return of_changed(threat_texts(s, Trial._make(fields)), cleaned(s, *fields)["flagged"].to_numpy())


def flag_table(s: Settings, trials: Sequence[Trial], flag: Step[np.ndarray] = flags) -> pd.DataFrame:
    distinct = _cleaned_for(flags, s, trials) if flag is flags else [trial.canonical() for trial in trials]
    found = run_cases(flag, s, distinct)
    rows = []
    for trial in trials:
        flagged = found[trial.canonical()]
        rows.append({**trial._asdict(), "n": len(flagged), "flagged": flagged.mean()})
    return pd.DataFrame(rows).drop(columns=["defense", "architecture"])


@step(outcome=True, models="large")
def rewritten(s: Settings, *fields: str | int) -> np.ndarray:
    """Whether cleaning changes each text."""
    return cleaned(s, *fields)["cleaned"].to_numpy() != threat_texts(s, Trial._make(fields))["adversarial"].to_numpy()


@dataclass
class Watched(Classifier):
    """The hardened model as an attacker of one class sees it: a text that is flagged has failed."""

    model: Hardened
    label: int

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        scores = self.model.predict_proba(texts)
        scores[self.model.cleaner.flag(texts)] = np.eye(scores.shape[1])[self.label]
        return scores


@step(outcome=True, models="large")
def queried(s: Settings, target: str, domain: str, seed: int, defense: str, source: str) -> dict[str, float]:
    """An attacker who may ask the model itself, and see its flag, as often as they like. A stranger's budget."""
    kept = attacked(s, domain, seed, "lstm", "unattacked").head(s.adaptive_reviews)
    defender = StudyDefender(s, target, seed)
    model = defender.base
    if defense == "hardened":
        model = Hardened(model, cleaner_of(s, target, seed), defender.build("adapter"))
    attack = replace(make_attack("textfooler", s, make_source(source, s)), epsilon=min(s.epsilon, s.stranger_budget))
    parts = []
    for label, own in kept.groupby("label"):
        seen = Watched(model, label) if defense == "hardened" else model
        parts.append(
            attack_texts(attack, seen, own["original"].tolist(), own["label"].to_numpy(), derive(domain, seed))
        )
    shown = pd.concat(parts)
    return {
        "n": len(shown),
        "unattacked": grade(model, kept)[0].mean(),
        "accuracy": grade(model, shown)[0].mean(),
        "right_or_flagged": 1 - shown["fooled_substitute"].mean(),
        "words_changed": shown["words_changed"].mean(),
    }
