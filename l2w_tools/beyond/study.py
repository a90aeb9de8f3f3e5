"""What notebooks 12 and 13 share. Cleaning takes most of hardening's time and knows no base, so it is done once."""

from collections.abc import Iterable, Sequence

import pandas as pd

from l2w_lib import registry
from l2w_lib.data.corpus import is_sentiment
from l2w_lib.intervals import Interval, difference
from l2w_lib.seeding import derive
from l2w_lib.steps.step import Step, run_all, step
from l2w_lib.study.attacking import Trial, threat_texts
from l2w_lib.study.classifiers import data
from l2w_lib.study.defending import defender_of
from l2w_lib.study.scoring import Grade, by_defender, grade, measure, prepare, results_frame, scored
from l2w_tools.hardening.cleaner import Cleaner, Habits, learn_habits, own_options
from l2w_tools.hardening.fitting import tuned_base
from l2w_tools.settings import Settings

ON_THE_SAME_REVIEWS = ("unattacked", "random", "fgsm", "fgsm_whole", "fgsm_reversed", *registry.sources())


def threats_of(s: Settings) -> list[str]:
    """With a user's own attacks. AdvGLUE's sentences suit only a classifier of sentiment."""
    threats = ["clean", *ON_THE_SAME_REVIEWS, *filter(registry.is_spec, s.attacks)]
    return [*threats, "advglue"] if is_sentiment(s) else threats


@step(transformer=True)
def habits_of(s: Settings, target: str, seed: int) -> Habits:
    parts = data(s, target, seed)
    return learn_habits(parts.train, parts.validation, own_options(s), derive("habits", target, seed))


def cleaner_of(s: Settings, target: str, seed: int) -> Cleaner:
    return Cleaner(habits_of(s, target, seed), own_options(s))


@step(transformer=True)
def cleaned(s: Settings, trial: Trial) -> pd.DataFrame:
    """The cleaner's report on a trial's texts."""
    return cleaner_of(s, trial.target, trial.seed).report(threat_texts(s, trial)["adversarial"].tolist())


@step(transformer=True)
def scored_tuned(s: Settings, trial: Trial) -> Grade:
    """On the texts as they come."""
    defender = defender_of(s, trial.target, trial.seed)
    model = tuned_base(defender.base, defender.build("adapter"))
    if model is defender.base:
        return scored(s, trial._replace(defense="none"))
    return grade(model, threat_texts(s, trial))


@step(outcome=True, transformer=True)
def scored_hardened(s: Settings, trial: Trial) -> Grade:
    """Only the texts that cleaning changed are read again."""
    right, words_changed = scored_tuned(s, trial)
    shown = threat_texts(s, trial)
    texts = cleaned(s, trial)["cleaned"].to_numpy()
    if (changed := texts != shown["adversarial"].to_numpy()).any():
        defender = defender_of(s, trial.target, trial.seed)
        model = tuned_base(defender.base, defender.build("adapter"))
        right = right.copy()
        right[changed] = model.predict(texts[changed].tolist()) == shown["label"].to_numpy()[changed]
    return right, words_changed


def clean_ahead(s: Settings, outcome: Step, trials: Iterable[Trial]) -> None:
    """Clean the texts of the trials that still lack their outcome."""
    lacking = [trial for trial in trials if not outcome.call(s, trial).cached()]
    prepare((s, trial._replace(defense="none")) for trial in lacking if not cleaned.call(s, trial).cached())
    run_all([habits_of.call(s, trial.target, trial.seed) for trial in lacking], "habits")
    cleaned.each(s, trial=lacking)


def measure_hardened(s: Settings, trials: Sequence[Trial]) -> pd.DataFrame:
    """What `measure` gives for the defense `hardened`, sooner."""
    if registry.is_spec(s.base):
        return measure(s, trials)
    clean_ahead(s, scored_hardened, trials)
    grades = run_all([scored_hardened.call(s, trial) for trial in trials], "scoring", by_defender)
    return results_frame(zip(trials, grades, strict=True))


def damage(results: pd.DataFrame, defense: str, threats: Iterable[str], resamples: int) -> Interval:
    """The accuracy drop: before the attack minus after it, on the same reviews, as a mean over `threats`."""
    own = results[results["defense"] == defense]
    return difference(own[own["threat"] == "unattacked"], own[own["threat"].isin(list(threats))], resamples)


def won_back(
    results: pd.DataFrame, defense: str, threats: Iterable[str], resamples: int, against: str = "none"
) -> Interval:
    """What the defense recovers: the accuracy drop of `against` minus its own, paired review by review."""
    cell = [name for name in ("base", "target", "attack", "seed") if name in results]
    correct = results.set_index(["defense", "threat", *cell])["correct"].sort_index()
    attacked = results[(results["defense"] == defense) & results["threat"].isin(list(threats))]

    def lost(name: str) -> pd.DataFrame:
        rows = attacked[["threat", *cell]].itertuples(index=False)
        losses = [1.0 * correct[name, "unattacked", *key] - correct[name, threat, *key] for threat, *key in rows]
        return attacked.assign(correct=losses)

    return difference(lost(against), lost(defense), resamples)
