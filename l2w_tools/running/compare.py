"""`l2w compare`: does a rerun agree with the reference? Exactly, if the two round alike; else within the spread."""

from pathlib import Path

import numpy as np
import pandas as pd

from l2w_lib.errors import InputError
from l2w_lib.report.folder import listed, read_manifest

TABLE2 = ["original", "intra_attack", "unperturbed", "after_attack", "random_control", "stops_at_success"]
TABLE4 = ["after_attack", "after_defense", "after_defense_strong", "after_defense_plus"]
# For each table: what names a cell, what is measured in it, and which cells share one estimate of the spread.
TABLES = {
    "table2": (["target", "attack"], TABLE2, []),
    "table3": (["target", "attack", "defense"], ["accuracy", "clean_accuracy", "unattacked", "reversed"], []),
    "table4": (["target", "attack", "architecture", "checkpoint"], TABLE4, []),
    "robustness": (["target", "attack", "defense", "threat"], ["accuracy"], ["threat"]),
    "strength": (["target", "attack", "epsilon", "defense", "threat"], ["accuracy"], ["threat"]),
    "strangers": (["target", "attack", "base", "defense", "threat"], ["accuracy"], ["threat"]),
    "readings": (["target", "attack", "reading", "defense"], ["accuracy"], []),
    "similarity": (["target", "attack", "metric"], ["value"], ["metric"]),
}
OPTIONAL = ("stops_at_success", "unattacked", "reversed", "after_defense_strong", "after_defense_plus")
ERRORS = 3.5  # standard errors; among hundreds of honest cells, two would often be exceeded
ROUNDING = 1e-9  # of the figures in a file


def _measurements(path: Path, keys: list[str], measures: list[str]) -> pd.DataFrame:
    """A row for each cell and seed. `small` says that no transformer had a part in it."""
    try:
        table = pd.read_csv(path, encoding="utf-8-sig")
        measures = [name for name in measures if name in table or name not in OPTIONAL]
        table = table.astype(dict.fromkeys(measures, float))
        table[keys] = table[keys].astype(object).fillna("").map(str)
        table["n"] = table.get("n", np.inf)
        long = table.melt([*keys, "seed", "n"], measures, var_name="measure", value_name="measured")
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is not a table that `l2w run` wrote ({error}). Run it again.") from None
    large = long[keys].isin(["bert", "masked_lm", "hardened"]).any(axis=1)
    large |= ~long["base"].isin(["lstm", "tfidf", "ngrams"]) if "base" in keys else False
    names = [" ".join(row) for row in long[[*keys, "measure"]].to_numpy()]
    return long.assign(cell=pd.Series(names, long.index, object), small=~large).dropna(subset="measured")


def _fingerprint(folder: Path, table: str) -> str | None:
    """Of the arithmetic behind a table, where that is the small models' alone."""
    manifest = read_manifest(folder)
    for record in manifest.get("notebooks", {}).values():
        settings = manifest.get("parameters", {}) | record.get("other_settings", {})
        small = settings.get("base") == "lstm" and settings.get("candidates") != "masked_lm"
        if f"tables/{table}.csv" in record["files"] and small:
            return record.get("fingerprint")
    return None


def _by_spread(ours: pd.DataFrame, theirs: pd.DataFrame, pools: list[str]) -> pd.DataFrame:
    """A row for each cell of the reference. `run` is missing where the run lacks it."""
    run = ours.groupby("cell")["measured"].agg(["mean", "count"])
    grouped = theirs.groupby("cell")
    cells = grouped["measured"].agg(["mean", "var", "count"]).join(grouped[[*pools, "measure"]].first())
    # One seed shows no spread, so the sampling error of an accuracy on n reviews stands in for it.
    variance = cells["var"].fillna(0.25 / grouped["n"].mean())
    # Three seeds say little about one cell's spread, so it is at least that of like cells.
    variance = np.fmax(variance, variance.groupby([cells[name] for name in (*pools, "measure")]).transform("mean"))
    run = run.reindex(cells.index)
    tolerance = ERRORS * np.sqrt(variance * (1 / run["count"] + 1 / cells["count"]))
    return pd.DataFrame({"run": run["mean"], "reference": cells["mean"], "tolerance": tolerance, "exact": False})


def _exactly(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell in which the two share a seed: the seed on which they differ most."""
    both = ours[ours["small"]].merge(theirs, on=["cell", "seed"])
    both = both.assign(run=both["measured_x"], reference=both["measured_y"], tolerance=0.0, exact=True)
    worst = (both["run"] - both["reference"]).abs().groupby(both["cell"]).idxmax()
    return both.loc[worst].set_index("cell")[["run", "reference", "tolerance", "exact"]]


def compare(run: Path, reference: Path) -> pd.DataFrame:
    """A row for each cell of the reference, but for the tables that the run's manifest says it never made."""
    for folder in (run, reference):
        if not (folder / "tables").is_dir():
            raise InputError(f"{folder} has no tables/ folder. Give a folder that `l2w run` wrote.")
    made = listed(read_manifest(run))
    found = []
    for name, (keys, measures, pools) in TABLES.items():
        file = f"tables/{name}.csv"
        if not (reference / file).is_file() or (made and file not in made and not (run / file).is_file()):
            continue
        theirs = _measurements(reference / file, keys, measures)
        ours = _measurements(run / file, keys, measures) if (run / file).is_file() else theirs.head(0)
        if name == "similarity" and theirs["seed"].nunique() == 1:  # the others depend on the texts alone
            theirs = theirs[theirs["metric"] != "transfer_loss"]
        cells = _by_spread(ours, theirs, pools)
        if (fingerprint := _fingerprint(run, name)) and fingerprint == _fingerprint(reference, name):
            exact = _exactly(ours, theirs)
            cells = pd.concat([cells.drop(exact.index), exact])
        found.append(cells.reset_index().assign(table=name))
    if not any(cells["run"].notna().any() for cells in found):
        raise InputError(f"{run} and {reference} have no cell in common. Compare runs on the same corpus and pairs.")
    result = pd.concat(found, ignore_index=True)
    return result.assign(agrees=(result["run"] - result["reference"]).abs() <= result["tolerance"] + ROUNDING)


def _mostly_missing(cells: pd.DataFrame) -> list[str]:
    missing = cells["run"].isna().groupby(cells["table"]).mean()
    return list(missing.index[missing > 0.5])


def agrees(cells: pd.DataFrame) -> bool:
    return bool(cells.dropna(subset="run")["agrees"].all()) and not _mostly_missing(cells)


def describe(cells: pd.DataFrame) -> str:
    lines = []
    for name, part in cells.groupby("table"):
        notes = {"must be equal": part["exact"].sum(), "more are missing from the run": part["run"].isna().sum()}
        line = f"{name}: {part['agrees'].sum()} of {part['run'].notna().sum()} cells agree"
        lines.append("; ".join([line, *(f"{count} {note}" for note, count in notes.items() if count)]))
    different = cells[cells["run"].notna() & ~cells["agrees"]][["table", "cell", "run", "reference", "tolerance"]]
    if len(different):
        lines += ["", different.round(4).to_string(index=False), "", "The run differs from the reference."]
    elif lacking := _mostly_missing(cells):
        lines.append(f"The run lacks most cells of {', '.join(lacking)}, so it cannot be said to agree.")
    elif cells.dropna(subset="run")["exact"].all():
        lines.append("The run agrees with the reference exactly, as their equal fingerprints demand.")
    else:
        lines.append("The run agrees with the reference, within the spread over seeds.")
    return "\n".join(lines)
