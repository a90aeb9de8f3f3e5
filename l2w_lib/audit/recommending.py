"""Whether a finalist is worth switching to, judged on test texts against the model under attack."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from l2w_lib.audit import threats
from l2w_lib.audit.harm import false_alarms
from l2w_lib.audit.measuring import Audit
from l2w_lib.audit.pairing import originals_of, paired
from l2w_lib.intervals import Interval

TOLERANCE = 0.02  # of accuracy, that a candidate may lose on any one check
CLEAN = "your clean texts"
QUIET = "no false alarm"
REVERSED = "reversed swaps"
UNPRACTICED = "attacks that no defense practices on, pooled"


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
        found["your clean texts, balanced"] = Check(
            right * len(labels) / len(set(labels)) / np.bincount(labels)[labels], texts
        )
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
        reasons.insert(0, f"it has no clear gain under attacks that it did not practice on: {points(gain)}")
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
