"""An audit's figures in small tables, and the reasons to doubt them."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from l2w_lib.audit import threats
from l2w_lib.audit.harm import untested
from l2w_lib.audit.headline import model_name
from l2w_lib.audit.measuring import Audit
from l2w_lib.errors import counted
from l2w_lib.intervals import Interval, difference


def strongest(audit: Audit) -> tuple[str, str]:
    """The attacker's file and the attack that leave the classifier the least accuracy."""
    attacked = audit.results[(audit.results["defense"] == "none") & audit.results["threat"].isin(audit.s.attacks)]
    row = attacked.loc[attacked["accuracy"].idxmin()]
    return row["attack"], row["threat"]


def cell(audit: Audit, defense: str, threat: str) -> pd.DataFrame:
    """One row of the results: on clean text, or against the strongest attacker."""
    attack = "" if threat == "clean" else strongest(audit)[0]
    return audit.results[(audit.results[["defense", "threat", "attack"]] == (defense, threat, attack)).all(axis=1)]


def accuracy(audit: Audit, defense: str, threat: str) -> float:
    return float(cell(audit, defense, threat)["accuracy"].iloc[0])


def gain(audit: Audit, defense: str, threat: str) -> Interval:
    return difference(cell(audit, defense, threat), cell(audit, "none", threat), audit.s.resamples)


def doubts(audit: Audit) -> list[str]:
    """Signs that the result should not be trusted."""
    found = [*audit.inputs.warnings, *(f"Not tested: {reason}" for reason in untested(audit))]
    chance = 1 / len(audit.inputs.classes)
    clean = cell(audit, "none", "clean").iloc[0]
    labels = audit.inputs.target.test.labels
    table = pd.crosstab(labels, clean["predicted"]).to_numpy()
    renamed = table[linear_sum_assignment(table, maximize=True)].sum() / len(labels)  # under the best renaming
    if audit.inputs.model and renamed > clean["accuracy"] + 0.15:
        found.append(
            f"Your model scores {clean['accuracy']:.0%} on clean text, and would score {renamed:.0%} with its labels "
            "swapped. If they are the wrong way round, say so with --label-map model:A=B."
        )
    elif clean["low"] <= np.bincount(labels).max() / len(labels):
        found.append(
            "The classifier is not clearly better than always giving the commonest label, so there is little to attack."
        )
    for name, attacker in audit.attackers.items():
        shifted = audit.results.query("attack == @name and threat == 'unperturbed' and model == 'ours'")
        if shifted["high"].max() < chance:
            found.append(
                f"Models of your data do worse than chance on {name}. Its labels may be swapped: see --label-map."
            )
        if attacker.accuracy < chance + 0.1:
            found.append(
                f"The attacker's own model scores only {attacker.accuracy:.0%} on {name}, so the attack is weak."
            )
        if skipped := int((attacker.shown[audit.s.attacks[0]]["status"] == "skipped").sum()):
            found.append(f"Scored {counted(skipped, 'text')} of {name} unchanged, for lack of a known word.")
    return found


def threat_table(audit: Audit) -> pd.DataFrame:
    rows = audit.results[audit.results["defense"] == "none"]
    columns = ["attack", "texts", "n", "accuracy", "low", "high", "balanced_accuracy"]
    return rows.assign(texts=rows["threat"].map(threats.title))[columns].rename(columns={"attack": "attacker's file"})


def defense_table(audit: Audit) -> pd.DataFrame:
    threat = strongest(audit)[1]
    return pd.DataFrame(
        {
            "model": model_name(audit, name) + " ✓" * (name in audit.finalists),
            "under attack": accuracy(audit, name, threat),
            "gain": None if name == "none" else format(gain(audit, name, threat), "+.2f"),
            "clean": accuracy(audit, name, "clean"),
            "change": None if name == "none" else format(gain(audit, name, "clean"), "+.2f"),
            "validation score": cost["validation"],
            "seconds to train": None if pd.isna(cost["seconds"]) else f"{cost['seconds']:.0f}",
            "texts a second": f"{cost['speed']:,.0f}",
        }
        for name, cost in audit.costs.iterrows()
    )
