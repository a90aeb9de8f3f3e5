"""What the answers mean: each attack's harm, the verdict, the recommendation, the doubts and the gates."""

import json
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.utils import compute_sample_weight

from l2w_lib.errors import counted
from l2w_lib.intervals import Interval, paired, wilson_bounds
from l2w_tools.audit import threats
from l2w_tools.audit.measuring import Audit

LEAST_CHANGED = 0.5  # of its texts, for one of our attacks to count as a test


def drop(audit: Audit, defense: str, file: str, threat: str, before: str | None = None) -> Interval:
    """The accuracy that a threat costs, against the same texts unattacked or under the threat `before`."""
    before = before or threats.untouched_twin(threat)
    if (file, before) not in audit.cases:
        return Interval(np.nan, np.nan, np.nan)
    first, second = (audit.row(defense, file, name)["correct"] for name in (before, threat))
    return paired(first, second, originals_of(audit.cases[file, threat]), audit.s.resamples)


def harm_table(audit: Audit, defense: str = "none") -> pd.DataFrame:
    """A row for each attack that was asked for, the most harmful first."""
    rows = []
    for file, threat in audit.cases:
        if threat.removeprefix(threats.OWN) in (*audit.s.attacks, threats.READY):
            row = audit.row(defense, file, threat)
            lost = drop(audit, defense, file, threat)
            rows.append(
                {"attack": file, "threat": threat, "kind": threats.kind(threat), "seen": audit.is_seen(threat)}
                | row[["n", "accuracy", "low", "high", "balanced_accuracy", "words_changed"]].to_dict()
                | {"before": row["accuracy"] + lost.measured}
                | {"drop": lost.measured, "drop_low": lost.low, "drop_high": lost.high}
            )
    return pd.DataFrame(rows).sort_values(["drop", "accuracy"], ascending=[False, True], ignore_index=True)


def untested(audit: Audit) -> list[str]:
    """Each attack that was asked for, and whose figure says little because it did not run or changed too few texts."""
    found = [f"{threat} did not run." for threat in audit.not_run]
    for (file, threat), shown in audit.cases.items():
        asked = threat.removeprefix(threats.OWN) in (*audit.s.attacks, threats.READY)
        if asked and "original" in shown and file not in audit.inputs.recipes:
            changed = (shown["adversarial"] != shown["original"]).sum()
            # Other people's logs keep the texts that they skipped.
            if changed < (1 if threat == threats.READY else LEAST_CHANGED * len(shown)):
                found.append(f"{threat} from {file} changed only {changed} of {counted(len(shown), 'text')}.")
    return found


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


def false_alarms(audit: Audit, defense: str = "none") -> np.ndarray:
    """For each of the user's test texts of another class, whether it is taken for the one that attackers hide."""
    others = audit.inputs.target.test.labels != audit.inputs.evade
    return audit.row(defense, "", "clean")["predicted"][others] == audit.inputs.evade


TOLERANCE = 0.02  # of accuracy, that a candidate may lose on any one check
CLEAN = "your clean texts"
QUIET = "no false alarm"
REVERSED = "reversed swaps"
UNPRACTICED = "attacks that no defense trains on, pooled"


class Check(NamedTuple):
    """The mean of `scores` is a model's figure."""

    scores: np.ndarray
    originals: list[str]


def _pooled(audit: Audit, defense: str, names: list[str], own_too: bool = True) -> Check:
    """Over every attacker, on their texts and on the user's."""
    wanted = [*names, *(threats.OWN + name for name in names if own_too)]
    keys = [(file, threat) for file, threat in audit.cases if threat in wanted and file not in audit.inputs.recipes]
    scores = np.concatenate([audit.row(defense, *key)["correct"] for key in keys])
    return Check(scores, [text for key in keys for text in originals_of(audit.cases[key])])


def checks(audit: Audit, defense: str) -> dict[str, Check]:
    """Everything that a recommendation must survive, and last the gain that it rests on."""
    names = {CLEAN: "clean", "their unperturbed texts": "unperturbed", "random swaps": "random"}
    if audit.inputs.one_file:
        del names["their unperturbed texts"]
    names |= {threats.method(threat): threat for threat in threats.tried(audit.s)}
    if audit.inputs.ready_made:
        names[threats.method(threats.READY)] = threats.READY
    found = {title: _pooled(audit, defense, [threat]) for title, threat in names.items()}
    labels = audit.inputs.target.test.labels
    right, texts = found[CLEAN]
    if audit.inputs.evade is None:
        found["your clean texts, balanced"] = Check(right * compute_sample_weight("balanced", labels), texts)
    elif len(alarms := false_alarms(audit, defense)):
        found[QUIET] = Check(~alarms, np.array(texts, object)[labels != audit.inputs.evade].tolist())
    found[REVERSED] = _pooled(audit, defense, ["fgsm_reversed"])
    if defense == "none":  # swaps toward the true class may be a gift to it, which a candidate is free to decline
        found[REVERSED] = min(
            found[REVERSED], _pooled(audit, defense, ["unattacked"], False), key=lambda c: c.scores.mean()
        )
    return found | {UNPRACTICED: _pooled(audit, defense, threats.unpracticed(audit.s))}


def check_table(audit: Audit) -> pd.DataFrame:
    """A row for each check and a column for each model, rounded as the report shows it and the rule reads it."""
    scores = {name: checks(audit, name) for name in audit.costs.index}
    return pd.DataFrame(
        {name: {title: check.scores.mean() for title, check in its.items()} for name, its in scores.items()}
    ).round(3)


def changes(audit: Audit, defense: str) -> dict[str, Interval]:
    """Against the model under attack, on each check, in thousandths as the report shows them."""
    theirs = checks(audit, "none")
    found = {}
    for title, (scores, originals) in checks(audit, defense).items():
        _, low, high = paired(scores, theirs[title].scores, originals, audit.s.resamples)
        measured = round(scores.mean(), 3) - round(theirs[title].scores.mean(), 3)
        found[title] = Interval(*(round(float(value), 3) + 0.0 for value in (measured, low, high)))
    return found


def objections(audit: Audit, defense: str) -> list[str]:
    """Why it is not recommended; nothing, if it is."""
    found = changes(audit, defense)
    gain = found.pop(UNPRACTICED)
    losses = {title: change for title, change in found.items() if change.measured < -TOLERANCE and change.high < 0}
    reasons = [f"it changes accuracy on {title} by {points(change)}" for title, change in losses.items()]
    if gain.low <= 0:
        reasons.insert(0, f"it has no clear gain under attacks that it did not train on: {points(gain)}")
    return reasons


def points(change: Interval) -> str:
    return "{:+.1f} points ({:+.1f} to {:+.1f})".format(*(100 * value for value in change))


def recommendation(audit: Audit) -> str | None:
    """People would rather keep their own model, so that one is asked first."""
    return next((name for name in audit.finalists if not objections(audit, name)), None)


def flag_rates(audit: Audit) -> pd.DataFrame:
    """The share of each kind of text that hardening flags. Of an attack's texts, only those count that it changed."""
    rows = []
    for (file, threat), flagged in audit.flagged.items():
        shown = audit.cases[file, threat]
        changed = (shown["adversarial"] != originals_of(shown)).to_numpy()
        is_clean_again = threat == "unperturbed" and audit.inputs.one_file
        if threat not in ("unattacked", "own_unattacked", *threats.CONTROLS) and not is_clean_again:
            counted = flagged[changed] if changed.any() else flagged
            rows.append({"attack": file, "threat": threat, "n": len(counted), "flagged": counted.mean()})
    return pd.DataFrame(rows, columns=["attack", "threat", "n", "flagged"])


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


def _apart(figure: float, gate: float) -> str:
    """With as many digits as it takes to differ from the gate."""
    digits = next((digits for digits in range(1, 9) if f"{figure:.{digits}%}" != f"{gate:.{digits}%}"), 1)
    return f"{figure:.{digits}%}"


def failed_gates(audit: Audit, defense: str, fail_under: float | None, max_drop: float | None) -> list[str]:
    """A gate is held against the measured figure of every attack, and fails where there is none to hold it against."""
    if fail_under is None and max_drop is None:
        return []
    failures = [f"Not tested: {reason}" for reason in untested(audit)]
    if fail_under is not None and audit.inputs.seen and audit.inputs.one_file:
        failures.append("Not tested: --fail-under needs texts that your model has not seen. Give --target-test.")
    for row in harm_table(audit, defense).itertuples():
        name = f"{row.threat} from {row.attack}"
        if fail_under is not None and row.accuracy < fail_under:
            failures.append(f"{name} leaves {_apart(row.accuracy, fail_under)}, which is under {100 * fail_under:g}%.")
        if max_drop is not None and math.isnan(row.drop):
            failures.append(f"Not tested: {row.attack} has no column `original`, which --max-drop needs.")
        if max_drop is not None and row.drop > max_drop + 1e-9:
            failures.append(f"{name} costs {_apart(row.drop, max_drop)}, which is over {100 * max_drop:g}%.")
    return failures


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
        "false_alarms": None if evade is None else float(false_alarms(audit, defense).mean()),
        "recommended": recommendation(audit),
        "saved": audit.folders,
        "synthetic": audit.inputs.synthetic,
        "warnings": warnings,
    }


def originals_of(shown: pd.DataFrame) -> list[str]:
    return shown.get("original", shown["adversarial"]).tolist()


def _telling(table: pd.DataFrame) -> pd.DataFrame:
    """Rows on texts that the model has seen count only where there are no others of their kind."""
    return table[table["seen"] == table.groupby("kind")["seen"].transform("min")]


def verdict(audit: Audit, defense: str = "none") -> tuple[str, pd.Series]:
    """A key of `VERDICTS`, and the row of `harm_table` that it rests on."""
    table = _telling(harm_table(audit, defense))
    clear = table[table["drop_low"] > 0]
    # Padded spam is still spam. A review or a question with another one added may no longer have its label.
    faithful = ["keeps the meaning", *([] if audit.inputs.evade is None else ["adds text"])]
    for kinds, name in ((faithful, "fooled"), (["ready-made"], "fooled_by_ready_made")):
        if len(rows := clear[clear["kind"].isin(kinds)]):
            return name, rows.iloc[0]
    for _, row in clear.sort_values("kind", ascending=False, kind="stable").iterrows():  # word swaps before padding
        if drop(audit, defense, row["attack"], row["threat"].removeprefix(threats.OWN), "random").low > 0:
            return "fooled_loosely", row
    return ("hurt_by_any_swap", clear.iloc[0]) if len(clear) else ("not_shown", table.iloc[0])
