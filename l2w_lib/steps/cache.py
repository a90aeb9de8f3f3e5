"""Results on disk, each stored with the facts that it was computed from.

A slot is one step with one set of arguments. It holds an entry for each set of facts (the settings that the step
read, and its code), so changing a setting repeats only the work that used it.
"""

import hashlib
import json
import pickle
import shutil
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from l2w_lib.data import download
from l2w_lib.errors import InputWarning
from l2w_lib.files import PARTIAL, cache_folder, digest, lock, remove, write_atomically

DIGEST = "[0-9a-f]" * 24  # as a glob pattern


@dataclass(frozen=True)
class Entry:
    facts: dict[str, str]
    payload: bytes
    warnings: Sequence[str] = ()  # which must reach the user from a worker or from the cache too

    def result(self) -> Any:
        for message in self.warnings:
            warnings.warn(message, InputWarning, stacklevel=2)
        return pickle.loads(self.payload)


@dataclass(frozen=True)
class Slot:
    step: str
    key: str

    @property
    def folder(self) -> Path:
        return cache_folder() / "steps" / self.step / self.key

    def find(self, still_true: Callable[[dict[str, str]], bool]) -> Entry | None:
        """The entry whose facts hold now. A damaged file is removed, with a notice."""
        for path in sorted(self.folder.glob("*.entry")):
            try:
                with path.open("rb") as file:
                    header = json.loads(file.readline())
                    if not still_true(header["facts"]):
                        continue
                    payload = file.read()
                if hashlib.sha256(payload).hexdigest() == header["sha256"]:
                    pickle.loads(payload)  # fails if a library that wrote it has changed too much
                    return Entry(header["facts"], payload, header["warnings"])
            except FileNotFoundError:
                continue
            except (ValueError, KeyError, TypeError, AttributeError, ImportError, pickle.UnpicklingError):
                pass
            print(f"Notice: a cached result of {self.step} is damaged; computing it again.", file=sys.stderr)
            path.unlink(missing_ok=True)
        return None

    def store(self, entry: Entry) -> None:
        sha256 = hashlib.sha256(entry.payload).hexdigest()
        header = json.dumps({"facts": entry.facts, "warnings": entry.warnings, "sha256": sha256})
        write_atomically(self.folder / f"{digest(entry.facts)}.entry", header.encode() + b"\n" + entry.payload)

    def lock(self, name: str) -> FileLock:
        """Held while computing, so that a second process waits for the result."""
        return lock(self.folder / f"{name}.lock")


def sizes() -> dict[str, int]:
    """Bytes held for each step, and for downloads."""
    parts = [*sorted((cache_folder() / "steps").glob("*")), *cache_folder().glob("downloads")]
    return {part.name: sum(file.stat().st_size for file in part.rglob("*") if file.is_file()) for part in parts}


def clear(*, downloads: bool = False) -> None:
    """Remove only what this project put there: L2W_CACHE may name a folder that holds other things."""
    root = cache_folder()
    for name in (f"{DIGEST}.entry", f"{DIGEST}.lock", PARTIAL):
        remove(root.glob(f"steps/*/{DIGEST}/{name}"), root)
    if downloads:
        for path in list(root.glob(f"downloads/**/{PARTIAL}")):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        remove([*download.downloaded(), *root.glob("downloads/glove.lock")], root)
