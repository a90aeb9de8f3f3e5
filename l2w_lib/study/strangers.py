"""Every base, with its defenses, against attackers that none of them has met."""

from collections.abc import Iterable

import pandas as pd

from l2w_lib import registry
from l2w_lib.config import Settings
from l2w_lib.data.corpus import is_sentiment
from l2w_lib.experiment.grading import Trial, trials
from l2w_lib.intervals import Interval, difference
from l2w_lib.plugins import is_spec
from l2w_lib.study.fgws import fgws_flags
from l2w_lib.study.hardening import PARTS, flag_table, measure_hardened
from l2w_lib.study.preparing import measure
from l2w_lib.study.tuning import tuned

ON_THE_SAME_REVIEWS = ("unattacked", "random", "fgsm", "fgsm_whole", "fgsm_reversed", *registry.SOURCES)
# Adversarial training and a vote each take hours of passes through a transformer on a CPU.
ON_PRETRAINED = ("none", "set_training", "learn2weight")


def threats_of(s: Settings) -> list[str]:
    """With a user's own attacks. AdvGLUE's sentences suit only a classifier of sentiment."""
    return ["clean", *ON_THE_SAME_REVIEWS, *filter(is_spec, s.attacks), *["advglue"] * is_sentiment(s)]


def defenses_of(s: Settings) -> list[str]:
    if registry.base_kind(s.base) == "pretrained":
        return list(ON_PRETRAINED)
    wanted = [name for name in dict.fromkeys(["none", *s.defenses, "sample_shielding"]) if name != "hardened"]
    return [name for name in wanted if s.base == "lstm" or (registry.works_on(name, s.base) and not is_spec(name))]


def hardened_trials(s: Settings) -> list[Trial]:
    return trials(s.table3_pairs, s.seeds, ["hardened"], threats_of(s))


def stranger_results(s: Settings) -> pd.DataFrame:
    """`measure` for each of `bases`, named in a column `base`. Each base's defenses are tuned on that base."""
    parts = []
    for base in s.bases:
        own = s.replace(base=base)
        defenses = defenses_of(own)
        cases = trials(s.table3_pairs, s.seeds, defenses, threats_of(s))
        parts.append(measure(tuned(own, defenses), cases).assign(base=base))
        if s.repair or s.restore or s.tune:  # with every part off, hardening is no defense
            parts.append(measure_hardened(own, hardened_trials(s)).assign(base=base))
    return pd.concat(parts, ignore_index=True).drop(columns="architecture")


def ablation_results(s: Settings) -> pd.DataFrame:
    """For the pretrained `bases`, or else for all: no defense, and as `defense` each of hardening's `PARTS`."""
    parts = []
    for base in [base for base in s.bases if registry.base_kind(base) == "pretrained"] or s.bases:
        own = s.replace(base=base)
        parts.append(measure(own, trials(s.table3_pairs, s.seeds, ["none"], threats_of(s))).assign(base=base))
        for name, changes in PARTS.items():
            parts.append(measure_hardened(own.replace(**changes), hardened_trials(s)).assign(base=base, defense=name))
    return pd.concat(parts, ignore_index=True).drop(columns="architecture")


def flag_results(s: Settings) -> pd.DataFrame:
    """By each way of flagging, which is named in a column `flag`."""
    cases = hardened_trials(s)
    found = {
        "repair": flag_table(s.replace(**PARTS["repair"]), cases),
        "repair, language model": flag_table(s.replace(**PARTS["repair, restore"]), cases),
        "word frequencies (FGWS)": flag_table(s.replace(base=s.bases[-1]), cases, fgws_flags),
    }
    return pd.concat([table.assign(flag=name) for name, table in found.items()], ignore_index=True)


def damage(results: pd.DataFrame, defense: str, threats: Iterable[str], resamples: int) -> Interval:
    """Unattacked minus attacked accuracy on the same reviews, as a mean over `threats`."""
    own = results[results["defense"] == defense]
    return difference(own[own["threat"] == "unattacked"], own[own["threat"].isin(list(threats))], resamples)


def won_back(
    results: pd.DataFrame, defense: str, threats: Iterable[str], resamples: int, against: str = "none"
) -> Interval:
    """The damage to the undefended base, or to `against`, minus that to the defense, paired review by review."""
    cell = [name for name in ("base", "target", "attack", "seed") if name in results]
    correct = results.set_index(["defense", "threat", *cell])["correct"].sort_index()
    attacked = results[(results["defense"] == defense) & results["threat"].isin(list(threats))]

    def lost(name: str) -> pd.DataFrame:
        rows = attacked[["threat", *cell]].itertuples(index=False)
        losses = [1.0 * correct[name, "unattacked", *key] - correct[name, threat, *key] for threat, *key in rows]
        return attacked.assign(correct=losses)

    return difference(lost(against), lost(defense), resamples)
