"""The values in a notebook's parameters cell as it was last run, since a kernel's variables outlive their cell."""

import ast
import itertools
from collections.abc import Collection, Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

KERNEL_NAMES = {"In", "Out", "exit", "quit", "open", "get_ipython"}
INJECTED = "# Parameters\n"  # how papermill begins the cell that it adds
READER = "globals()"  # in the cell that reads the parameters


def assigned(source: str) -> set[str]:
    with suppress(SyntaxError):
        lines = [line for line in ast.parse(source).body if isinstance(line, ast.Assign | ast.AnnAssign)]
        targets = [
            target for line in lines for target in (line.targets if isinstance(line, ast.Assign) else [line.target])
        ]
        names = [node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
        return {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return set()


def _cells(history: Sequence[str], marks: Sequence[str], known: Collection[str]) -> list[str]:
    """The last cell that set the `marks`. Then, up to the one that reads them: papermill's, and any of settings."""
    stretches = [list(cells) for reads, cells in itertools.groupby(history, lambda cell: READER in cell) if not reads]
    cells = next((cells for cells in reversed(stretches) if any(marks[0] in assigned(cell) for cell in cells)), [])
    own = [at for at, cell in enumerate(cells) if not cell.startswith(INJECTED) and marks[0] in assigned(cell)]
    first = max(own, key=lambda at: (len(assigned(cells[at]) & set(marks)), at), default=0)
    later = [cell for cell in cells[first + 1 :] if cell.startswith(INJECTED) or set() < assigned(cell) <= set(known)]
    return cells[first : first + 1] + later


def parameters(namespace: dict[str, Any], marks: Sequence[str], known: Collection[str]) -> dict[str, Any]:
    """The cell is run again, since the notebook may have reused a name. With no history, every variable counts."""
    names = set(namespace)
    if cells := _cells(namespace.get("_ih", []), marks, known):
        names &= set().union(*map(assigned, cells))
        namespace = dict(namespace)
        for cell in cells:
            exec(cell, namespace)
    return {
        name: value
        for name, value in namespace.items()
        if name in names and not (name.startswith("_") or name.isupper() or name in KERNEL_NAMES)
        if not isinstance(value, ModuleType) and (name in known or not callable(value))
    }
