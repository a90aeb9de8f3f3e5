"""The reasons to doubt an audit."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from l2w_lib.audit.harm import untested
from l2w_lib.audit.measuring import Audit
from l2w_lib.errors import counted


def doubts(audit: Audit) -> list[str]:
    """Signs that the result should not be trusted."""
    found = [*audit.inputs.warnings, *(f"Not tested: {reason}" for reason in untested(audit))]
    chance = 1 / len(audit.inputs.classes)
    clean = audit.row("none", "", "clean")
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
        shifted = audit.results.query("attack == @name and threat == 'unperturbed'")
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
