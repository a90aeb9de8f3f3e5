"""A run's folder. New results gather beside the last good ones, and replace them only when the run has finished."""

import json
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from filelock import FileLock, Timeout

from l2w_lib.errors import InputError
from l2w_lib.files import cannot_write, in_the_way, refuse_to_change
from l2w_lib.report.folder import (
    AUDIT,
    MANIFEST,
    STAGE,
    earlier_audit,
    listed,
    planned,
    read_manifest,
    replace,
    require_room,
)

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
        require_room(out, names, inputs)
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
    stale = (listed(read_manifest(out)) | earlier_audit(out)) - listed(manifest)
    if notice := replace(out, new | {MANIFEST: content.encode()}, stale, AUDIT in manifest["notebooks"]):
        print(f"Notice: {notice}", file=sys.stderr)


LINK = re.compile(r"\[([^\[\]]+)\]\(([^()#:\s]+)(#[^()\s]*)?\)")  # to a file, and not to the web
PLACES = ("outputs/pretrained", "outputs/paper", "notebooks")  # a real run is the better one to read


def relink(notebook: Path, folder: Path, beside: Collection[str]) -> None:
    """Its links are written for `notebooks/`, and it will lie in `folder`, among the notebooks `beside`.

    Outside a clone, any other link becomes plain text.
    """
    folder = folder.resolve()
    clones = [parent for parent in (folder, *folder.parents) if (parent / "l2w_lib").is_dir()]

    def moved(link: re.Match[str]) -> str:
        label, target, anchor = link.groups("")
        if target in beside:
            return link[0]
        found = next(filter(Path.exists, (root / place / target for root in clones for place in PLACES)), None)
        return f"[{label}]({Path(os.path.relpath(found, folder)).as_posix()}{anchor})" if found else label

    content = nbformat.read(notebook, 4)
    for cell in content.cells:
        if cell.cell_type == "markdown":
            cell.source = LINK.sub(moved, cell.source)
    nbformat.write(content, notebook)
