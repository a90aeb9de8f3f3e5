"""Equal tuning for every defense: four values of one setting, on one domain's validation data, with one seed."""

import dataclasses
from collections.abc import Iterable

import pandas as pd

from l2w_lib.config import Settings
from l2w_lib.defenses.base import all_needs
from l2w_lib.experiment.attacker import substitute_view
from l2w_lib.registry import works_on
from l2w_lib.seeding import derive
from l2w_lib.study.attacking import attacker
from l2w_lib.study.classifiers import RIVAL, data
from l2w_lib.study.defending import defended
from l2w_lib.study.parallel import run_tasks
from l2w_lib.study.preparing import prepare_defenses
from l2w_lib.study.step import step

COPIES = 4  # of the attacked validation reviews, which are too few to rank by one
GRIDS: dict[str, tuple[str, tuple[float, ...]]] = {
    "learn2weight": ("delta_epochs", (1, 3, 6, 12)),
    "adversarial_training": ("adversarial_epochs", (2, 6, 12, 24)),
    "distillation": ("temperature", (1.0, 10.0, 30.0, 100.0)),
    "set_training": ("set_training_epochs", (1, 2, 4, 8)),
    "set_training_strong": ("strong_set_training_epochs", (1, 2, 4, 8)),
    "sample_shielding": ("shield_share", (0.1, 0.3, 0.5, 0.7)),
}


@step(models="small")
def validation_attack(s: Settings, domain: str, threat: str) -> pd.DataFrame:
    """The validation reviews that a second model of the same domain gets right, attacked through it several times."""
    rival = attacker(s, domain, 0, RIVAL)
    kept = substitute_view(rival.substitute, data(s, domain, 0).validation)
    return pd.concat(dataclasses.replace(rival, seed=derive("tune", n)).rewrite(threat, kept) for n in range(COPIES))


@step(outcome=True)
def validation_scores(s: Settings, domain: str, name: str) -> dict[str, float]:
    """Balanced accuracy, so that a model which gives one answer scores a half however skewed the reviews are."""
    from sklearn.metrics import balanced_accuracy_score

    validation = data(s, domain, 0).validation
    model = defended(s, domain, 0, name)
    shown = validation_attack(s, domain, "fgsm")
    clean = balanced_accuracy_score(validation.labels, model.predict(validation.texts))
    attacked = balanced_accuracy_score(shown["label"], model.predict(shown["adversarial"].tolist()))
    return {"n": len(validation), "clean": clean, "attacked": attacked, "score": (clean + attacked) / 2}


@step()
def behind(s: Settings, defense: str) -> set[str]:
    """Cached, since finding out imports the defenses, and with them torch."""
    return set(all_needs(defense))


def tuning_table(s: Settings, defenses: Iterable[str]) -> pd.DataFrame:
    """Every candidate's validation accuracy, for those of the defenses' settings that are null."""
    wanted = {need for name in defenses for need in behind(s, name)}
    cases = [
        {"defense": name, "setting": setting, "value": value}
        for name, (setting, values) in GRIDS.items()
        if name in wanted and works_on(name, s.base) and getattr(s, setting) is None
        for value in values
    ]
    tasks = [(s.replace(**{str(c["setting"]): c["value"]}), (s.tuning_domain, c["defense"])) for c in cases]
    missing = {str(case[1]) for variant, case in tasks if not validation_scores.cached(variant, case)}
    shared = {need for defense in missing for need in behind(s, defense)} & {"none", "sets", "sets_strong"}
    prepare_defenses(s, [(s.tuning_domain, 0, name) for name in sorted(shared)])
    rows = [{**case, **scores} for case, scores in zip(cases, run_tasks(validation_scores, tasks), strict=True)]
    table = pd.DataFrame(rows, columns=["defense", "setting", "value", "n", "clean", "attacked", "score"])
    return table.assign(chosen=table.index.isin(table.groupby("defense")["score"].idxmax()))


def tuned(s: Settings, defenses: Iterable[str] = GRIDS) -> Settings:
    """The settings, with the best candidate in place of each null that the defenses need."""
    best = tuning_table(s, defenses).query("chosen")
    return s.replace(**dict(zip(best["setting"], best["value"], strict=True)))
