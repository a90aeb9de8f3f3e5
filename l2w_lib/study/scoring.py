"""One trial of the study: the texts of its threat, shown to its defense."""

import pandas as pd

from l2w_lib import registry
from l2w_lib.config import Settings
from l2w_lib.data.advglue import advglue
from l2w_lib.experiment.attacker import untouched
from l2w_lib.experiment.grading import Grade, Trial, grade, graded, results_frame, trials
from l2w_lib.study.attacking import attacked, data
from l2w_lib.study.defending import predictor
from l2w_lib.study.step import step

__all__ = ["NO_ATTACKER", "Trial", "graded", "results_frame", "scored", "threat_texts", "trials"]
NO_ATTACKER = ("clean", "unperturbed", "advglue")


def threat_texts(s: Settings, trial: Trial) -> pd.DataFrame:
    """What the target is shown: `adversarial`, `label` and `words_changed`."""
    if trial.threat not in NO_ATTACKER:
        return attacked(s, trial.attack, trial.seed, trial.architecture, trial.threat)
    if trial.threat == "advglue":
        if s.corpus != "demo":
            registry.depends_on("advglue")
        return advglue(stand_in=s.corpus == "demo")
    return untouched(data(s, trial.target if trial.threat == "clean" else trial.attack, trial.seed).test)


@step(outcome=True)
def scored(s: Settings, *fields: str | int) -> Grade:
    trial = Trial._make(fields)
    return grade(predictor(s, trial.target, trial.seed, trial.defense), threat_texts(s, trial))


@step(outcome=True, models="small")
def about_reviews(s: Settings, domain: str, seed: int, architecture: str) -> pd.DataFrame:
    """Of each review that the attacker keeps: its label, and whether FGSM fooled the substitute."""
    return attacked(s, domain, seed, architecture, "fgsm")[["label", "fooled_substitute", "substitute_accuracy"]]
