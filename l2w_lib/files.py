"""Where things are kept, and how to write them so that nobody sees half a file."""

import errno
import os
import uuid
from pathlib import Path

import platformdirs

from l2w_lib.errors import InputError


def cache_folder() -> Path:
    return Path(os.environ.get("L2W_CACHE") or platformdirs.user_cache_dir("learn2weight")).expanduser().absolute()


def bundled(name: str) -> Path:
    """The `notebooks` or `params` folder: inside the package when installed, beside it in a checkout."""
    inside = Path(__file__).parent / name
    return inside if inside.is_dir() else Path(__file__).parent.parent / name


def cannot_write(path: Path, error: OSError) -> InputError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return InputError(f"The disk is full, so {path} was not written. Free some space and run again to resume.")
    return InputError(f"Cannot write {path}: {error.strerror}. Choose another folder (--out, L2W_CACHE).")


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None
