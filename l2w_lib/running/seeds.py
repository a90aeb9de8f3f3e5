"""A run that outlasts its machine. Each seed's tables are kept as it ends, with the outcome of every review."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from l2w_lib.config import Settings
from l2w_lib.data.corpus import data_digests
from l2w_lib.errors import InputError
from l2w_lib.files import write_atomically
from l2w_lib.running.results import provenance

Measurement = Callable[[Settings], pd.DataFrame]
NO_SAY = {"profile", "notebooks", "jobs", "seeds_folder", "resamples"}  # in what a seed measures
ADVICE = "Move it, or choose another seeds_folder."


class KeptSeed(BaseModel):
    format_version: Literal[1]
    commit: str | None
    versions: dict[str, str]
    hardware: dict[str, Any]
    seconds: float
    synthetic: bool
    parameters: dict[str, Any]
    data: dict[str, str]
    tables: list[list[dict[str, Any]]]


def _rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    if "correct" in table:
        table = table.assign(correct=["".join(np.where(right, "1", "0")) for right in table["correct"]])
    return table.to_dict("records")


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    if "correct" in table:
        table["correct"] = [np.array(list(digits)) == "1" for digits in table["correct"]]
    return table


def _measure(s: Settings, path: Path, measurements: Sequence[Measurement]) -> KeptSeed:
    origin = provenance() | {"format_version": 1}
    start = time.monotonic()
    tables = [_rows(measure(s)) for measure in measurements]
    kept = KeptSeed(
        **origin,
        seconds=round(time.monotonic() - start, 1),
        synthetic=s.synthetic,
        parameters=s.model_dump(mode="json", exclude=NO_SAY),
        data=data_digests(s),
        tables=tables,
    )
    write_atomically(path, kept.model_dump_json().encode() + b"\n")
    return kept


def _read(s: Settings, path: Path) -> KeptSeed:
    try:
        kept = KeptSeed.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise InputError(f"{path} is not a seed that this version of Learn2Weight can read. {ADVICE}") from None
    for name, now in s.model_dump(mode="json", exclude=NO_SAY).items():
        if (then := kept.parameters.get(name, now)) != now:
            raise InputError(f"{path} was measured with {name} = {then!r}, and this run has {now!r}. {ADVICE}")
    if kept.data != data_digests(s):
        raise InputError(f"{path} was measured on other reviews or word vectors. {ADVICE}")
    return kept


def seed_by_seed(
    s: Settings, folder: Path, name: str, measurements: Sequence[Measurement]
) -> tuple[list[pd.DataFrame], dict[int, KeptSeed]]:
    """Each measurement's table for all seeds; and the seeds that `folder` held, which were not measured again."""
    paths = {seed: folder / f"{name}_{seed}.json" for seed in s.seeds}
    found = {seed: _read(s.replace(seeds=[seed]), path) for seed, path in paths.items() if path.exists()}
    seeds = [found.get(seed) or _measure(s.replace(seeds=[seed]), path, measurements) for seed, path in paths.items()]
    tables = zip(*(kept.tables for kept in seeds), strict=True)
    return [_table([row for rows in parts for row in rows]) for parts in tables], found
