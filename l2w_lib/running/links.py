"""A notebook's links are written for `notebooks/`. Its executed copy lies elsewhere."""

import os
import re
from collections.abc import Collection
from pathlib import Path

import nbformat

from l2w_lib.files import bundled

LINK = re.compile(r"\[([^\[\]]+)\]\(([^()#:\s]+)(#[^()\s]*)?\)")  # to a file, and not to the web
REAL_RUNS = ("pretrained", "paper")


def relink(notebook: Path, folder: Path, beside: Collection[str]) -> None:
    """For its place in `folder`, among the notebooks `beside`. Outside a clone, any other link becomes plain text."""
    root = bundled("notebooks").parent.resolve()

    def moved(link: re.Match[str]) -> str:
        label, target, anchor = link.groups("")
        if target in beside:
            return link[0]
        places = [*(root / "outputs" / name / target for name in REAL_RUNS), root / "notebooks" / target]
        found = next(filter(Path.exists, places), None)
        if not (found and folder.resolve().is_relative_to(root)):
            return label
        return f"[{label}]({Path(os.path.relpath(found, folder.resolve())).as_posix()}{anchor})"

    content = nbformat.read(notebook, 4)
    for cell in content.cells:
        if cell.cell_type == "markdown":
            cell.source = LINK.sub(moved, cell.source)
    nbformat.write(content, notebook)
