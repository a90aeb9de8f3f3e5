"""`l2w compare`: does a rerun agree with the reference, within the spread over seeds?"""

from pathlib import Path

import numpy as np
import pandas as pd

from l2w_lib.errors import InputError

# For each table: what names a cell, what is measured in it, and which cells share one estimate of the spread.
TABLES = {
    "table2": (["target", "attack"], ["original", "intra_attack", "unperturbed", "after_attack", "random_control"], []),
    "table3": (["target", "attack", "defense"], ["accuracy", "clean_accuracy"], []),
    "table4": (
        ["target", "attack", "architecture", "checkpoint"],
        ["after_attack", "after_defense", "after_defense_plus"],
        [],
    ),
    "robustness": (["target", "attack", "defense", "threat"], ["accuracy"], ["threat"]),
    "strangers": (["target", "attack", "base", "defense", "threat"], ["accuracy"], ["threat"]),
    "readings": (["target", "attack", "reading", "defense"], ["accuracy"], []),
    "similarity": (["target", "attack", "metric"], ["value"], ["metric"]),
}
OPTIONAL = ("after_defense_plus",)  # only where the run had that defense
ERRORS = 3.5  # standard errors; among hundreds of honest cells, two would often be exceeded


def _cells(path: Path, keys: list[str], measures: list[str]) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, encoding="utf-8-sig")
        measures = [name for name in measures if name in table or name not in OPTIONAL]
        table = table.astype(dict.fromkeys(measures, float))
        table[keys] = table[keys].astype(object).fillna("")
        table["n"] = table.get("n", np.inf)
        long = table.melt([*keys, "seed", "n"], measures, var_name="measure", value_name="measured")
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is not a table that `l2w run` wrote ({error}). Run it again.") from None
    grouped = long.groupby([*keys, "measure"])
    cells = grouped["measured"].agg(["mean", "var", "count"])
    # One seed shows no spread, so the sampling error of an accuracy on n reviews stands in for it.
    return cells.assign(var=cells["var"].fillna(0.25 / grouped["n"].mean())).reset_index()


def compare(run: Path, reference: Path) -> pd.DataFrame:
    """A row for each cell that both have, with both means, the tolerance, and whether they agree."""
    for folder in (run, reference):
        if not (folder / "tables").is_dir():
            raise InputError(f"{folder} has no tables/ folder. Give a folder that `l2w run` wrote.")
    found = []
    for name, (keys, measures, pools) in TABLES.items():
        paths = [folder / "tables" / f"{name}.csv" for folder in (run, reference)]
        if not all(path.is_file() for path in paths):
            continue
        ours, theirs = (_cells(path, keys, measures) for path in paths)
        if name == "similarity":  # the others depend on the texts alone, so with one seed they must be equal
            theirs = theirs[(theirs["count"] > 1) | (theirs["metric"] != "transfer_loss")]
        # Three seeds say little about one cell's spread, so it is at least that of like cells.
        usual = theirs.groupby([*pools, "measure"])["var"].transform("mean")
        theirs["var"] = np.fmax(theirs["var"], usual)
        both = ours.merge(theirs, on=[*keys, "measure"], suffixes=("_run", "_reference"))
        tolerance = ERRORS * np.sqrt(both["var_reference"] * (1 / both["count_run"] + 1 / both["count_reference"]))
        if len(both):
            cells = {"table": name, "cell": both[[*keys, "measure"]].agg(" ".join, axis=1), "tolerance": tolerance}
            found.append(pd.DataFrame({**cells, "run": both["mean_run"], "reference": both["mean_reference"]}))
    if not found:
        raise InputError(f"{run} and {reference} have no cell in common. Compare runs on the same corpus and pairs.")
    result = pd.concat(found, ignore_index=True)
    return result.assign(agrees=(result["run"] - result["reference"]).abs() <= result["tolerance"] + 1e-9)


def describe(cells: pd.DataFrame) -> str:
    lines = [f"{name}: {part['agrees'].sum()} of {len(part)} cells agree" for name, part in cells.groupby("table")]
    if cells["agrees"].all():
        return "\n".join([*lines, "The run agrees with the reference, within the spread over seeds."])
    different = cells[~cells["agrees"]][["table", "cell", "run", "reference", "tolerance"]]
    return "\n".join([*lines, "", different.round(3).to_string(index=False), "", "The run differs from the reference."])
