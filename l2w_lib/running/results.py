"""A run's folder. New results gather beside the last good ones, and replace them only when the run has finished."""

import importlib.metadata
import json
import os
import platform
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from l2w_lib.errors import InputError
from l2w_lib.files import cannot_write, remove
from l2w_lib.running.ownership import (
    MANIFEST,
    STAGE,
    earlier_audit,
    in_the_way,
    inside,
    listed,
    planned,
    read_manifest,
    refuse_strangers,
)

FORMAT_VERSION = 1
PACKAGES = ("learn2weight", "torch", "numpy", "pandas", "scikit-learn", "scipy", "transformers", "papermill")


@contextmanager
def staging(out: Path, notebooks: Iterable[Path] = (), others: Iterable[str] = ()) -> Iterator[Path]:
    """An empty folder inside `out`, for the files of `notebooks` and for `others`. It is kept if the block fails."""
    stage = out / STAGE
    try:
        refuse_strangers(out, {MANIFEST, *others}.union(*({path.name, *planned(path)} for path in notebooks)))
        if stage.is_file() or (stage.is_dir() and any(stage.iterdir()) and not (stage / ".lock").exists()):
            raise in_the_way(stage)
        stage.mkdir(parents=True, exist_ok=True)
        with FileLock(stage / ".lock", timeout=0):
            for old in stage.iterdir():
                if old.name != ".lock":
                    shutil.rmtree(old) if old.is_dir() else old.unlink()
            yield stage
            shutil.rmtree(stage, ignore_errors=True)
    except Timeout:
        raise InputError(
            f"Another run is writing to {out}. Wait for it, or choose another folder with --out."
        ) from None
    except OSError as error:
        raise cannot_write(out, error) from None


def files_in(stage: Path) -> set[str]:
    return {path.relative_to(stage).as_posix() for path in stage.rglob("*") if path.is_file()} - {".lock"}


def gather(stage: Path, folder: str) -> set[str]:
    """Move the files of a folder in `stage` up into it, and name them."""
    names = files_in(stage / folder)
    for name in names:
        (stage / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / folder / name).replace(stage / name)
    return names


def publish(stage: Path, out: Path, manifest: dict[str, Any], replaces: Iterable[str] = ()) -> None:
    """Move everything in, the manifest last. Our earlier files go, but for those that the new manifest lists."""
    new = files_in(stage)
    refuse_strangers(out, {*new, MANIFEST})
    stale = {*replaces, *listed(read_manifest(out)), *earlier_audit(out)} - new - listed(manifest)
    (stage / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
    remove(inside(out, stale), out)
    for name in [*sorted(new), MANIFEST]:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).replace(out / name)


def _commit() -> str | None:
    root = Path(__file__).parents[2]
    if not (root / ".git").exists() or not shutil.which("git"):
        return None

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=False).stdout.strip()

    changed = git("status", "--porcelain", "--", "l2w_lib", "notebooks", "params")
    return git("rev-parse", "HEAD") + ("+changes" if changed else "")


def processor() -> str:
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        return next(line for line in lines if line.startswith("model name")).partition(":")[2].strip()
    return platform.processor()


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
    return {"format_version": FORMAT_VERSION, "commit": _commit(), "versions": versions, "hardware": hardware}
