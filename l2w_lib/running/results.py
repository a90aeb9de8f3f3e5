"""A run's folder. New results gather beside the last good ones, and replace them only when the run has finished."""

import json
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from l2w_lib.errors import InputError
from l2w_lib.files import cannot_write, in_the_way, refuse_to_change
from l2w_lib.running import ownership
from l2w_lib.running.ownership import AUDIT, MANIFEST, STAGE, listed, planned

FORMAT_VERSION = 1


@contextmanager
def staging(
    out: Path, notebooks: Iterable[Path] = (), others: Iterable[str] = (), inputs: Iterable[object] = ()
) -> Iterator[Path]:
    """An empty folder inside `out`, for the files of `notebooks` and for `others`. It is kept if the block fails."""
    stage = out / STAGE
    try:
        inputs = list(inputs)
        names = {MANIFEST, *others}.union(*({path.name, *planned(path)} for path in notebooks))
        ownership.require_room(out, names, inputs)
        refuse_to_change(inputs, stage.rglob("*"))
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


def publish(stage: Path, out: Path, manifest: dict[str, Any]) -> None:
    """Our earlier files go, but for those that the new manifest lists."""
    content = json.dumps({"format_version": FORMAT_VERSION, **manifest}, indent=1) + "\n"
    new: dict[str, Path | bytes] = {name: stage / name for name in sorted(files_in(stage))}
    stale = (listed(ownership.read_manifest(out)) | ownership.earlier_audit(out)) - listed(manifest)
    if notice := ownership.replace(out, new | {MANIFEST: content.encode()}, stale, AUDIT in manifest["notebooks"]):
        print(f"Notice: {notice}", file=sys.stderr)
