"""Whether a finalist is worth switching to, judged on test texts."""

import numpy as np
import pandas as pd

from l2w_lib.audit import threats
from l2w_lib.audit.harm import false_alarms
from l2w_lib.audit.measuring import Audit
from l2w_lib.audit.pairing import originals_of, paired
from l2w_lib.intervals import Interval

TOLERANCE = 0.02  # of accuracy, that a defense may lose on any one check
UNATTACKED = {"clean": "your clean texts", "unperturbed": "their unperturbed texts", "random": "random swaps"}
REVERSED = "reversed swaps"


def _pooled(audit: Audit, defense: str, names: list[str], column: str = "correct") -> np.ndarray:
    """Over every attacker, on their texts and on the user's."""
    keys = [(file, threat) for file, threat in audit.cases if threat.removeprefix(threats.OWN) in names]
    keys = [(file, threat) for file, threat in keys if file not in audit.inputs.recipes]
    if column == "original":
        return np.concatenate([np.array(originals_of(audit.cases[key]), object) for key in keys])
    return np.concatenate([audit.row(defense, *key)[column] for key in keys])


def check_table(audit: Audit) -> pd.DataFrame:
    """The accuracy of each model (a row) on everything that a recommendation must survive."""
    checks = {title: threat for threat, title in UNATTACKED.items()} | {REVERSED: "fgsm_reversed"}
    checks |= {threats.method(threat): threat for threat in threats.tried(audit.s)}
    checks |= {threats.method(threats.READY): threats.READY} if audit.inputs.ready_made else {}
    if audit.inputs.one_file:
        del checks[UNATTACKED["unperturbed"]]
    rows = {}
    for name in audit.costs.index:
        rows[name] = {title: _pooled(audit, name, [threat]).mean() for title, threat in checks.items()}
        if audit.inputs.evade is None:
            rows[name]["clean, balanced"] = audit.row(name, "", "clean")["balanced_accuracy"]
        else:
            rows[name]["no false alarm"] = 1 - false_alarms(audit, name).mean()
    return pd.DataFrame(rows).T


def unpracticed_gain(audit: Audit, defense: str) -> Interval:
    names = threats.unpracticed(audit.s)
    ours, theirs = (_pooled(audit, name, names) for name in (defense, "none"))
    return paired(ours, theirs, _pooled(audit, "none", names, "original").tolist(), audit.s.resamples)


def objections(audit: Audit, defense: str) -> list[str]:
    """Why it is not recommended; nothing, if it is."""
    table = check_table(audit)
    loss = table.loc["none"] - table.loc[defense]
    # Swaps toward the true class are a gift that a defense may decline. It must only not be misled by them.
    chosen = [audit.row(defense, file, "unattacked")["correct"] for file in audit.attackers]
    loss[REVERSED] = np.concatenate(chosen).mean() - table.loc[defense, REVERSED]
    found = [f"it loses {lost:.2f} on {check}" for check, lost in loss.items() if lost > TOLERANCE + 1e-9]
    if (gain := unpracticed_gain(audit, defense)).low <= 0:
        found.insert(0, f"its gain under attacks that it did not practice on is not clear, at {gain:+.2f}")
    return found


def recommendation(audit: Audit) -> str | None:
    """People would rather keep their own model, so that one is asked first."""
    return next((name for name in audit.finalists if not objections(audit, name)), None)


def flag_rates(audit: Audit) -> pd.DataFrame:
    """The share of each kind of text that hardening flags. Of an attack's texts, only those count that it changed."""
    rows = []
    for (file, threat), flagged in audit.flagged.items():
        shown = audit.cases[file, threat]
        changed = (shown["adversarial"] != originals_of(shown)).to_numpy()
        if threat not in ("unattacked", "own_unattacked", *threats.CONTROLS):
            counted = flagged[changed] if changed.any() else flagged
            rows.append({"attack": file, "threat": threat, "n": len(counted), "flagged": counted.mean()})
    return pd.DataFrame(rows, columns=["attack", "threat", "n", "flagged"])
