"""A notebook's links are written for `notebooks/`. Its executed copy lies elsewhere."""

import os
import re
from collections.abc import Collection
from pathlib import Path

import nbformat

LINK = re.compile(r"\[([^\[\]]+)\]\(([^()#:\s]+)(#[^()\s]*)?\)")  # to a file, and not to the web
PLACES = ("outputs/pretrained", "outputs/paper", "notebooks")  # a real run is the better one to read


def relink(notebook: Path, folder: Path, beside: Collection[str]) -> None:
    """For its place in `folder`, among the notebooks `beside`. Outside a clone, any other link becomes plain text."""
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


def renew_links(copy: Path, source: Path) -> None:
    """Link a stored run as if it had just ended, since its neighbors come and go. Its code and outputs stay."""
    content = nbformat.read(copy, 4)
    first, *written, last = nbformat.read(source, 4).cells
    by_words = {LINK.sub(r"\1", cell.source): cell.source for cell in written}
    kept = [cell for cell in content.cells if "navigation" not in cell.metadata.get("tags", [])]
    for cell in kept:
        if cell.cell_type == "markdown":
            cell.source = by_words.get(LINK.sub(r"\1", cell.source), cell.source)
    content.cells = [first, *kept, last]
    nbformat.write(content, copy)
    relink(copy, copy.parent, [path.name for path in copy.parent.iterdir()])
