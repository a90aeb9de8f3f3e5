"""Hand files to the user, without replacing any of theirs."""

from collections.abc import Mapping
from pathlib import Path

from l2w_lib.files import bundled, cannot_write, in_the_way, write_atomically


def write_new(folder: Path, contents: Mapping[str, bytes]) -> list[Path]:
    """Write nothing at all if one of the files is there with other content."""
    files = {folder / name: content for name, content in contents.items()}
    try:
        for path, content in files.items():
            if path.exists() and not (path.is_file() and path.read_bytes() == content):
                raise in_the_way(path)
    except OSError as error:
        raise cannot_write(folder, error) from None
    for path, content in files.items():
        if not path.exists():
            write_atomically(path, content)
    return list(files)


def notebooks_and_profiles() -> dict[str, bytes]:
    paths = [*sorted(bundled("notebooks").glob("*.ipynb")), *sorted(bundled("params").glob("*.yaml"))]
    return {f"{path.parent.name}/{path.name}": path.read_bytes() for path in paths}
