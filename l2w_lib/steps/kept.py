"""Measured outcomes in `seeds_folder`, which outlasts the cache and can move between machines.

A file holds the outcomes of one step that rest on the same facts: settings, data and code. It holds no text of a review
and no model.
"""

import functools
import importlib.metadata
import json
import os
import platform
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import psutil
from pydantic import BaseModel, ValidationError

from l2w_lib.data.corpus import data_digests
from l2w_lib.errors import InputError
from l2w_lib.files import cache_folder, digest, lock, while_unchanged, write_atomically
from l2w_lib.settings import Settings
from l2w_lib.steps.arithmetic import fingerprint

PACKAGES = ("learn2weight", "torch", "numpy", "pandas", "scikit-learn", "scipy", "transformers", "papermill")


class Outcomes(BaseModel):
    format_version: Literal[2]
    commit: str | None
    versions: dict[str, str]
    hardware: dict[str, Any]
    fingerprint: str | None
    synthetic: bool
    data: str
    facts: dict[str, str]
    results: dict[str, Any]  # by the step's arguments, as JSON


def encoded(value: Any) -> Any:
    """In JSON's types. A row of answers is written as digits, 1 for right."""
    if isinstance(value, pd.DataFrame):
        return {"$table": {name: encoded(column.to_numpy()) for name, column in value.items()}}
    if isinstance(value, np.ndarray) and value.dtype == bool:
        return {"$digits": "".join(np.where(value.ravel(), "1", "0")), "shape": value.shape}
    if isinstance(value, np.ndarray):
        return {"$array": value.tolist(), "type": value.dtype.name}
    if isinstance(value, dict):
        return {name: encoded(part) for name, part in value.items()}
    if isinstance(value, tuple | list):
        return [encoded(part) for part in value]
    return value.item() if isinstance(value, np.generic) else value


def decoded(value: Any) -> Any:
    match value:
        case {"$table": columns}:
            return pd.DataFrame(decoded(columns))
        case {"$digits": digits, "shape": shape}:
            return (np.array(list(digits)) == "1").reshape(shape)
        case {"$array": values, "type": kind}:
            return np.array(values, kind)
        case dict():
            return {name: decoded(part) for name, part in value.items()}
        case list():
            return tuple(map(decoded, value))
    return value


@while_unchanged(maxsize=None)
def _read(path: Path) -> Outcomes:
    try:
        return Outcomes.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise InputError(
            f"{path} holds no outcomes that this version of Learn2Weight can read. Move it, or choose another "
            "seeds_folder."
        ) from None


def files(s: Settings, step: str = "*") -> Iterator[Outcomes]:
    if s.seeds_folder:
        yield from map(_read, sorted(Path(s.seeds_folder).expanduser().glob(f"{step}/outcomes-*.json")))


def candidates(s: Settings, step: str, arguments: tuple[Any, ...]) -> list[tuple[Outcomes, Any]]:
    """Each file that has this outcome for this data, whatever its facts, with the outcome."""
    key = json.dumps(encoded(arguments))
    having = [found for found in files(s, step) if key in found.results]
    data = digest(data_digests(s)) if having else None
    return [(found, decoded(found.results[key])) for found in having if found.data == data]


def keep(s: Settings, step: str, arguments: tuple[Any, ...], facts: dict[str, str], value: Any) -> None:
    """Each machine and list of seeds has files of its own, so folders can be copied into one."""
    about = provenance() | {
        "format_version": 2,
        "fingerprint": fingerprint() if s.portable else None,
        "synthetic": s.synthetic,
        "data": digest(data_digests(s)),
        "facts": dict(sorted(facts.items())),
    }
    path = Path(str(s.seeds_folder), step, f"outcomes-{digest([about, s.seeds])}.json").expanduser()
    with lock(cache_folder() / "outcomes.lock"):
        earlier = _read(path).results if path.exists() else {}
        results = dict(sorted((earlier | {json.dumps(encoded(arguments)): encoded(value)}).items()))
        write_atomically(path, json.dumps(about | {"results": results}, separators=(",", ":")).encode() + b"\n")


def _commit() -> str | None:
    root = Path(__file__).parents[2]
    if not (root / ".git").exists() or not shutil.which("git"):
        return None

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=False).stdout.strip()

    changed = git("status", "--porcelain", "--", "l2w_lib", "l2w_tools", "notebooks", "params")
    return git("rev-parse", "HEAD") + ("+changes" if changed else "")


def processor() -> str:
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        return next(line for line in lines if line.startswith("model name")).partition(":")[2].strip()
    return platform.processor()


@functools.cache
def provenance() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    hardware = {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": processor(),
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
    }
    return {"commit": _commit(), "versions": versions, "hardware": hardware}
