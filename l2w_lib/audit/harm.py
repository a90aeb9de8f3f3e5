"""What each attack does to one model: in all, and to each class."""

import numpy as np
import pandas as pd

from l2w_lib.audit import threats
from l2w_lib.audit.measuring import Audit
from l2w_lib.audit.pairing import originals_of, paired
from l2w_lib.errors import counted
from l2w_lib.intervals import Interval, wilson_bounds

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
