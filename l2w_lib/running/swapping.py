"""Exchange a set of files for another, all or nothing.

New files are first put beside their places under hidden names, since a subfolder may lie on another disk. What is left
are renames within folders. Those are listed beforehand, so that even after a kill they can be taken back.
"""

import fnmatch
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from l2w_lib.files import PARTIAL, remove, write_atomically

JOURNAL = ".swapping.json"


def is_inside(name: str) -> bool:
    """False for what an edited list of files might name elsewhere."""
    return not Path(name).anchor and ".." not in Path(name).parts


def _hidden(name: str) -> str:
    return str(PurePosixPath(name).with_name(f".{uuid.uuid4().hex}.partial"))


def _is_hidden(name: str) -> bool:
    return fnmatch.fnmatch(Path(name).name, PARTIAL)


def undo(out: Path) -> None:
    """Take back a swap that did not finish, if there is one."""
    if not (out / JOURNAL).exists():
        return
    renames = [pair for pair in json.loads((out / JOURNAL).read_bytes()) if all(map(is_inside, pair))]
    for source, target in reversed(renames):
        if os.path.lexists(out / target) and not os.path.lexists(out / source):
            (out / target).replace(out / source)
    (out / JOURNAL).unlink()
    remove([out / source for source, _ in renames if _is_hidden(source)], out)


def swap(out: Path, new: Mapping[str, Path | bytes], old: Iterable[str]) -> None:
    leaving = {name: _hidden(name) for name in sorted({*old, *new}) if os.path.lexists(out / name)}
    arriving = {name: _hidden(name) for name in new}
    renames = [*leaving.items(), *((hidden, name) for name, hidden in arriving.items())]
    try:
        for name, content in new.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copyfile(content, out / arriving[name])
            else:
                (out / arriving[name]).write_bytes(content)
        write_atomically(out / JOURNAL, json.dumps(renames).encode())
        for source, target in renames:
            (out / source).replace(out / target)
        (out / JOURNAL).unlink()
    except BaseException:
        undo(out)
        remove([out / hidden for hidden in arriving.values()], out)
        raise
    remove([out / hidden for hidden in leaving.values()], out)
