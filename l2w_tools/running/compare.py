"""`l2w compare`: does a rerun agree with the reference? Exactly, if the two round alike; else within the spread."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from l2w_lib.errors import InputError
from l2w_lib.report.folder import listed, read_manifest
from l2w_lib.settings import every_pair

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
# The settings that list the values of a column, and those that list a table's pairs where they are not Table 3's.
LISTED_IN = {"defense": "defenses", "threat": "attacks", "architecture": "architectures", "base": "bases"}
LISTED_IN |= {"epsilon": "strengths", "reading": "readings"}
PAIRS_IN = {"table2": "table2_pairs", "table4": "table4_pairs", "similarity": "domains"}
ON_EVERY_SEED = ("table2", "table3", "similarity")
ON_THE_FIRST_TARGET = ("strength", "readings")
OPTIONAL = ("stops_at_success", "unattacked", "reversed", "after_defense_strong", "after_defense_plus")
ERRORS = 3.5  # standard errors; among hundreds of cells that truly agree, two would often be exceeded
ROUNDING = 1e-9  # of the figures in a file


def _measurements(path: Path, keys: list[str], measures: list[str]) -> pd.DataFrame:
    """A row for each cell and seed. `small` says that no transformer had a part in it."""
    try:
        table = pd.read_csv(path, encoding="utf-8-sig")
        measures = [name for name in measures if name in table or name not in OPTIONAL]
        table = table.astype(dict.fromkeys(measures, float))
        if "epsilon" in keys:  # that of near sets is a result of the seed, and names no cell
            table["epsilon"] = table["epsilon"].where(table["defense"] != "learn2weight")
        table[keys] = table[keys].astype(object).fillna("").map(str)
        table["n"] = table.get("n", np.inf)
        long = table.melt([*keys, "seed", "n"], measures, var_name="measure", value_name="measured")
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is not a table that `l2w run` wrote ({error}). Run it again.") from None
    large = long.isin({"architecture": ["bert"], "threat": ["masked_lm"], "defense": ["hardened"]}).any(axis=1)
    large |= ~long["base"].isin(["lstm", "tfidf", "ngrams"]) if "base" in keys else False
    names = [" ".join(row) for row in long[[*keys, "measure"]].to_numpy()]
    return long.assign(cell=pd.Series(names, long.index, object), small=~large).dropna(subset="measured")


def _origin(folder: Path, table: str) -> tuple[dict[str, Any], str | None]:
    """The settings behind a table, and the fingerprint of its arithmetic, where that is the small models' alone."""
    manifest = read_manifest(folder)
    for record in manifest.get("notebooks", {}).values():
        if f"tables/{table}.csv" in record["files"]:
            settings = manifest.get("parameters", {}) | record.get("other_settings", {})
            small = settings.get("base") == "lstm" and settings.get("candidates") != "masked_lm"
            return settings, record.get("fingerprint") if small else None
    return {}, None


def _asked_for(name: str, theirs: pd.DataFrame, ours: pd.DataFrame, run: dict, reference: dict) -> pd.Series:
    """Which of the reference's rows the settings of the run call for. With no settings, that is all of them."""
    asked = theirs["measure"].isin(ours["measure"]) | ~theirs["measure"].isin(OPTIONAL)
    if pairs := run.get(PAIRS_IN.get(name, "table3_pairs")):
        pairs = every_pair(run["domains"]) if pairs == "all" or name == "similarity" else list(map(tuple, pairs))
        pairs = [pair for pair in pairs if name not in ON_THE_FIRST_TARGET or pair[0] == pairs[0][0]]
        asked &= pd.MultiIndex.from_frame(theirs[["target", "attack"]]).isin(pairs)
    for column, setting in LISTED_IN.items():
        if column in theirs and run.get(setting) is not None:
            usual = set(map(str, reference.get(setting) or theirs[column])) - {"ours"}
            asked &= ~theirs[column].isin(usual - set(map(str, run[setting])))
    if "checkpoint" in theirs:  # a BERT that was trained otherwise is another cell
        asked &= theirs["checkpoint"].isin(ours["checkpoint"]) | ~theirs["architecture"].isin(ours["architecture"])
    return asked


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
    """A row for each cell of the reference that the run's settings ask for, in the tables that the run made."""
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
        (settings, fingerprint), (their_settings, their_fingerprint) = _origin(run, name), _origin(reference, name)
        theirs = theirs[_asked_for(name, theirs, ours, settings, their_settings) | theirs["cell"].isin(ours["cell"])]
        if name in ON_EVERY_SEED:  # a cell that lacks one counts as missing
            ours = ours[ours.groupby("cell")["seed"].transform("nunique") >= len(settings.get("seeds", ()))]
        cells = _by_spread(ours, theirs, pools)
        if fingerprint and fingerprint == their_fingerprint:
            exact = _exactly(ours, theirs)
            cells = pd.concat([cells.drop(exact.index), exact])
        found.append(cells.reset_index().assign(table=name))
    if not any(cells["run"].notna().any() for cells in found):
        raise InputError(f"{run} and {reference} have no cell in common. Compare runs on the same corpus and pairs.")
    result = pd.concat(found, ignore_index=True)
    return result.assign(agrees=(result["run"] - result["reference"]).abs() <= result["tolerance"] + ROUNDING)


def describe(cells: pd.DataFrame) -> str:
    lines = []
    for name, part in cells.groupby("table"):
        notes = {"must be equal": part["exact"].sum(), "more are missing from the run": part["run"].isna().sum()}
        line = f"{name}: {part['agrees'].sum()} of {part['run'].notna().sum()} cells agree"
        lines.append("; ".join([line, *(f"{count} {note}" for note, count in notes.items() if count)]))
    different = cells[cells["run"].notna() & ~cells["agrees"]][["table", "cell", "run", "reference", "tolerance"]]
    if len(different):
        lines += ["", different.round(4).to_string(index=False), "", "The run differs from the reference."]
    elif len(lacking := cells[cells["run"].isna()]):
        first = lacking.iloc[0]
        lines.append(f"The run lacks cells that its settings ask for, such as {first['cell']} in {first['table']}.")
    elif cells["exact"].all():
        lines.append("The run agrees with the reference exactly, as their equal fingerprints demand.")
    else:
        lines.append("The run agrees with the reference, within the spread over seeds.")
    return "\n".join(lines)
