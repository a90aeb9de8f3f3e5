"""`l2w compare` on two audits: two versions of a model, paired text by text."""

import json
from pathlib import Path

import pandas as pd

from l2w_lib.errors import InputError, counted
from l2w_lib.intervals import paired

EXAMPLES = Path("tables", "adversarial_examples.csv")
KEY = ["threat", "original", "adversarial", "label"]
RESAMPLES = 2000


def _answers(folder: Path) -> pd.DataFrame:
    """Whether the model was right on each text, attacked and unattacked. For `l2w harden` that is the hardened one."""
    try:
        defense = json.loads((folder / "summary.json").read_bytes())["defense"]
        table = pd.read_csv(folder / EXAMPLES, dtype=str, keep_default_na=False, encoding="utf-8-sig")
        whose = "predicted" if defense == "none" else defense
        if f"{whose}_after" not in table and "predicted_after" in table:
            raise InputError(f"{folder} holds only the answers of the model before hardening. Run `l2w harden` again.")
        attacked = table.assign(said=table[f"{whose}_after"])
        unattacked = table.assign(threat="unattacked", adversarial=table["original"], said=table[f"{whose}_before"])
        both = pd.concat([unattacked[unattacked["said"] != ""], attacked]).drop_duplicates(KEY)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is not an audit ({error}). Give two folders that `l2w audit` wrote.") from None
    return both.assign(right=both["said"] == both["label"])[[*KEY, "right"]]


def compare_audits(first: Path, second: Path) -> pd.DataFrame:
    """A row for each threat, on the texts that both audits scored."""
    answers = [_answers(first), _answers(second)]
    both = pd.merge(*answers, on=KEY, suffixes=("_first", "_second"))
    if (both["threat"] == "unattacked").all():
        raise InputError(f"{first} and {second} have no attacked text in common. Use the same files and settings.")
    rows = []
    for threat, part in both.groupby("threat", sort=False):
        old = part["right_first"].to_numpy()
        new = part["right_second"].to_numpy()
        change = paired(new, old, part["original"].where(part["original"] != "", part["adversarial"]), RESAMPLES)
        rows.append(
            {"threat": threat, "n": len(part), "first": old.mean(), "second": new.mean()}
            | {"change": change.measured, "low": change.low, "high": change.high}
            | {"fixed": (new & ~old).sum(), "broken": (old & ~new).sum()}
        )
    table = pd.DataFrame(rows)
    table.attrs["unpaired"] = sum(map(len, answers)) - 2 * len(both)
    shared, *own = ((rows["threat"] != "unattacked").sum() for rows in (both, *answers))
    table.attrs["enough"] = 2 * shared >= max(own)
    return table.assign(agrees=(table["low"] <= 0) & (table["high"] >= 0) & table.attrs["enough"])


def describe_audits(table: pd.DataFrame) -> str:
    lines = [table.drop(columns="agrees").round(3).to_string(index=False), ""]
    if unpaired := table.attrs["unpaired"]:
        lines.append(f"Left out {counted(unpaired, 'text')} that only one audit has.")
    for word, clear in (("better", table["low"] > 0), ("worse", table["high"] < 0)):
        if clear.any():
            lines.append(f"The second is clearly {word} on: {', '.join(table['threat'][clear])}.")
    if not table.attrs["enough"]:
        lines.append("Most attacked texts are in only one of the two, so they cannot be said to agree.")
    if table["agrees"].all():
        lines.append("The two do not clearly differ.")
    return "\n".join(lines)
