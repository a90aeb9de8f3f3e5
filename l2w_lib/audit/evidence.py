"""The report's tables. Every figure of the headline stands in one of them, in the same form."""

import numpy as np
import pandas as pd

from l2w_lib.audit import threats
from l2w_lib.audit.defending import HARDENED
from l2w_lib.audit.harm import class_losses, class_table, false_alarms, harm_table
from l2w_lib.audit.headline import model_name, points_lost, verdict
from l2w_lib.audit.measuring import Audit
from l2w_lib.audit.recommending import changes, check_table, points
from l2w_lib.intervals import wilson


def _percent(table: pd.DataFrame) -> pd.DataFrame:
    """To a tenth of a point, as the headline gives them."""
    shares = table.select_dtypes(float)
    return table.assign(**shares.map("{:.1%}".format, na_action="ignore").astype(object).fillna("–"))


def _title(audit: Audit, threat: str) -> str:
    return threats.title(threat) + (" †" if audit.is_seen(threat) else "")


def _method(audit: Audit, threat: str) -> str:
    whose = ", on yours" if threat.startswith(threats.OWN) else ""
    return threats.method(threat) + whose + (" †" if audit.is_seen(threat) else "")


def attack_table(audit: Audit) -> pd.DataFrame:
    """What each attack does to the classifier, and what hardening leaves of that."""
    harm = harm_table(audit)
    table = pd.DataFrame(
        {
            "attack": [_method(audit, threat) for threat in harm["threat"]],
            "file": harm["attack"],
            "n": harm["n"],
            "words changed": harm["words_changed"],
            "unattacked": harm["before"],
            "attacked": harm["accuracy"],
            "points lost": [None if pd.isna(row.drop) else points_lost(row) for row in harm.itertuples()],
        }
    )
    if HARDENED in audit.costs.index:
        table["hardened"] = [audit.row(HARDENED, row.attack, row.threat)["accuracy"] for row in harm.itertuples()]
    if audit.inputs.evade is not None:
        table["gets through, unattacked"] = 1 - harm["before"]
        table["gets through"] = 1 - harm["accuracy"]
    return _percent(table)


def unattacked_table(audit: Audit) -> pd.DataFrame:
    """The classifier on honest texts, and under the controls."""
    shown = ["clean", "original", "unattacked", *threats.CONTROLS, *([] if audit.inputs.one_file else ["unperturbed"])]
    rows = audit.results[(audit.results["defense"] == "none") & audit.results["threat"].isin(shown)]
    rows = rows.assign(texts=[_title(audit, threat) for threat in rows["threat"]]).rename(columns={"attack": "file"})
    table = rows[["texts", "file", "n", "accuracy", "low", "high", "balanced_accuracy"]]
    if audit.inputs.evade is not None and len(alarms := false_alarms(audit)):
        _, low, high = wilson(alarms)
        table = table.reset_index(drop=True)
        table.loc[len(table)] = ["false alarms, on your other texts", "", len(alarms), alarms.mean(), low, high, np.nan]
    return _percent(table)


def classes_shown(audit: Audit, most: int = 12) -> pd.DataFrame:
    """On honest texts, and under the attack that the verdict rests on. The class that loses most comes first."""
    row = verdict(audit)[1]
    honest = ["clean", "original", *([] if audit.inputs.one_file else ["unperturbed"])]
    attacked = [(row["attack"], threats.untouched_twin(row["threat"])), (row["attack"], row["threat"])]
    cases = [(file, threat) for file, threat in audit.cases if threat in honest or (file, threat) in attacked]
    rows = class_table(audit).query("defense == 'none'")
    rows["right"] = [f"{one.accuracy:.1%} of {one.n}" for one in rows.itertuples()]
    cells = rows.pivot(index="label", columns=["attack", "threat"], values="right")[cases]
    cells.columns = [_title(audit, threat) + (f", of {file}" if file else "") for file, threat in cases]
    worst_first = dict.fromkeys([*class_losses(audit, row).index, *cells.index])
    return cells.loc[list(worst_first)[:most]].rename(str).fillna("–").rename_axis("class")


def _marked(audit: Audit, name: str) -> str:
    return model_name(audit, name) + (" ✓" if name in audit.finalists else "")


def checks_shown(audit: Audit) -> pd.DataFrame:
    return _percent(check_table(audit).rename(columns=lambda name: _marked(audit, name))).rename_axis("check")


def changes_shown(audit: Audit) -> pd.DataFrame:
    found = {model_name(audit, name): changes(audit, name) for name in audit.finalists}
    table = pd.DataFrame(
        {name: {title: points(change) for title, change in its.items()} for name, its in found.items()}
    )
    return table.rename_axis("check")


def defense_table(audit: Audit) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": _marked(audit, name),
            "validation score": cost["validation"],
            "seconds to train": None if pd.isna(cost["seconds"]) else f"{cost['seconds']:.1f}",
            "texts a second": f"{cost['speed']:,.0f}",
        }
        for name, cost in audit.costs.iterrows()
    )
