"""What the answers mean: each attack's harm, the verdict, and the doubts."""

import json
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from l2w_lib.errors import counted
from l2w_tools.audit import threats
from l2w_tools.audit.advising import gain, recommendation
from l2w_tools.audit.gates import failed_gates, untested
from l2w_tools.audit.measuring import Audit, originals_of
from l2w_tools.audit.shares import paired, share, wilson_bounds


def harm_table(audit: Audit, defense: str = "none") -> pd.DataFrame:
    """A row for each attack that was asked for, the most harmful first."""
    rows = []
    for file, threat in audit.asked:
        row = audit.row(defense, file, threat)
        texts = audit.scored(defense, file, threat)
        lost = paired(texts["before"], texts["right"], texts["original"], texts["weight"])
        rows.append(
            {"attack": file, "threat": threat, "kind": threats.kind(threat), "seen": audit.is_seen(threat)}
            | row[["n", "accuracy", "low", "high", "balanced_accuracy", "words_changed"]].to_dict()
            | {"before": row["accuracy"] + lost.measured}
            | {"drop": lost.measured, "drop_low": lost.low, "drop_high": lost.high}
        )
    return pd.DataFrame(rows).sort_values(["drop", "accuracy"], ascending=[False, True], ignore_index=True)


def class_table(audit: Audit) -> pd.DataFrame:
    """The accuracy of every model on each class of every case."""
    parts = []
    for row in audit.results.itertuples():
        labels = audit.cases[row.attack, row.threat]["label"].to_numpy()
        present, n = np.unique(labels, return_counts=True)
        right = np.bincount(labels, row.correct)[present]
        key = {"defense": row.defense, "threat": row.threat, "attack": row.attack}
        figures = dict(zip(("accuracy", "low", "high"), wilson_bounds(right, n), strict=True))
        parts.append(pd.DataFrame(key | {"label": audit.inputs.classes[present], "n": n} | figures))
    return pd.concat(parts, ignore_index=True)


def class_losses(audit: Audit, attack: pd.Series) -> pd.DataFrame:
    """For a row of `harm_table`: each class's `n`, and its accuracy `before` and `after`. The worst hit comes first."""
    table = class_table(audit).query("defense == 'none' and attack == @attack.attack").set_index("label")
    after, before = (table[table["threat"] == name] for name in (attack.threat, threats.untouched_twin(attack.threat)))
    found = after[["n"]].assign(before=before["accuracy"], after=after["accuracy"])
    return found.iloc[np.argsort(((found["after"] - found["before"]) * found["n"]).to_numpy(), kind="stable")]


def false_alarms(audit: Audit, defense: str = "none") -> dict[str, float]:
    """The share of the user's other test texts that are taken for the class that attackers hide, if there is one."""
    texts = audit.scored(defense, "", "clean").assign(said=audit.row(defense, "", "clean")["predicted"])
    others = texts[texts["label"] != audit.inputs.evade]
    if audit.inputs.evade is None or others.empty:
        return {}
    rate, low, high = share(others["said"] == audit.inputs.evade, others["original"], others["weight"])
    return {"n": len(others), "rate": rate, "low": low, "high": high}


def flag_rates(audit: Audit) -> pd.DataFrame:
    """The share of each kind of text that hardening flags. Of an attack's texts, only those count that it changed."""
    rows = []
    for (file, threat), flagged in audit.flagged.items():
        shown = audit.cases[file, threat]
        changed = (shown["adversarial"] != originals_of(shown)).to_numpy()
        is_clean_again = threat == "unperturbed" and audit.inputs.one_file
        if threat not in ("unattacked", "own_unattacked", *threats.CONTROLS) and not is_clean_again:
            kept = changed if changed.any() else ~changed
            rate = np.average(flagged[kept], weights=shown["weight"][kept])
            rows.append({"attack": file, "threat": threat, "n": kept.sum(), "flagged": rate})
    return pd.DataFrame(rows, columns=["attack", "threat", "n", "flagged"])


def doubts(audit: Audit) -> list[str]:
    """Signs that the result should not be trusted."""
    found = [*audit.inputs.warnings, *untested(audit)]
    chance = 1 / len(audit.inputs.classes)
    clean = audit.row("none", "", "clean")
    labels = audit.inputs.target.test.labels
    weights = audit.inputs.weights[labels] / audit.inputs.weights[labels].sum()
    table = pd.crosstab(labels, clean["predicted"], weights, aggfunc="sum").fillna(0).to_numpy()
    renamed = table[linear_sum_assignment(table, maximize=True)].sum()  # under the best renaming
    if audit.inputs.model and renamed > clean["accuracy"] + 0.15:
        found.append(
            f"Your model scores {clean['accuracy']:.0%} on clean text, and would score {renamed:.0%} with its labels "
            "swapped. If they are the wrong way round, say so with --label-map model:A=B."
        )
    elif clean["low"] <= np.bincount(labels, weights).max():
        found.append(
            "The classifier is not clearly better than always predicting the majority class, so there is little to "
            "attack."
        )
    for name, attacker in audit.attackers.items():
        shifted = audit.results.query("attack == @name and threat == 'unperturbed'")
        if not audit.inputs.one_file and shifted["high"].max() < chance:
            found.append(
                f"Models of your data do worse than chance on {name}. Its labels may be swapped: see --label-map."
            )
        if attacker.accuracy < chance + 0.1:
            found.append(
                f"The attacker's substitute scores only {attacker.accuracy:.0%} on {name}, so the attack is weak."
            )
        if skipped := int((attacker.shown[audit.s.attacks[0]]["status"] == "skipped").sum()):
            found.append(f"Scored {counted(skipped, 'text')} of {name} unchanged, for lack of a known word.")
    return found


def summary(audit: Audit, defense: str, gates: dict[str, float | None], warnings: list[str]) -> dict[str, Any]:
    """Of the row `defense`: the classifier under attack, or for `l2w harden` that one hardened."""
    name, row = verdict(audit, defense)
    failures = failed_gates(audit, defense, **gates)
    clean = audit.row(defense, "", "clean")[["n", "accuracy", "low", "high", "balanced_accuracy"]]
    evade = audit.inputs.evade
    return {
        "verdict": name,
        "rests_on": {"attack": row["attack"], "threat": row["threat"]},
        "passed": not failures,
        "gates": gates,
        "failures": failures,
        "defense": defense,
        "clean": json.loads(clean.to_json()) | {"seen": audit.inputs.seen},
        "threats": json.loads(harm_table(audit, defense).to_json(orient="records")),
        "evade": None if evade is None else str(audit.inputs.classes[evade]),
        "false_alarms": false_alarms(audit, defense).get("rate"),
        "recommended": recommendation(audit),
        "saved": audit.folders,
        "synthetic": audit.inputs.synthetic,
        "warnings": warnings,
    }


def telling(table: pd.DataFrame) -> pd.DataFrame:
    """Rows on texts that the model has seen count only where there are no others of their kind."""
    return table[table["seen"] == table.groupby("kind")["seen"].transform("min")]


def verdict(audit: Audit, defense: str = "none") -> tuple[str, pd.Series]:
    """A key of `VERDICTS`, and the row of `harm_table` that it rests on."""
    table = telling(harm_table(audit, defense))
    clear = table[table["drop_low"] > 0]
    # Padded spam is still spam. A review or a question with another one added may no longer have its label.
    faithful = ["keeps the meaning", *([] if audit.inputs.evade is None else ["adds text"])]
    for kinds, name in ((faithful, "fooled"), (["ready-made"], "fooled_by_ready_made")):
        if len(rows := clear[clear["kind"].isin(kinds)]):
            return name, rows.iloc[0]
    for _, row in clear.sort_values("kind", ascending=False, kind="stable").iterrows():  # word swaps before padding
        aimed = audit.scored(defense, row["attack"], row["threat"].removeprefix(threats.OWN))
        if gain(audit.scored(defense, row["attack"], "random"), aimed).low > 0:
            return "fooled_loosely", row
    return ("hurt_by_any_swap", clear.iloc[0]) if len(clear) else ("not_shown", table.iloc[0])
