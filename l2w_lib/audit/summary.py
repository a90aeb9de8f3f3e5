"""`summary.json`, and the gates that a CI job may set."""

import json
import math
from typing import Any

from l2w_lib.audit.harm import false_alarms, harm_table, untested
from l2w_lib.audit.headline import verdict
from l2w_lib.audit.measuring import Audit
from l2w_lib.audit.recommending import recommendation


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
