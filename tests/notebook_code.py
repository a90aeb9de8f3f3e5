"""What a notebook defines, without running its experiments."""

import ast
import functools
from pathlib import Path
from types import SimpleNamespace

import nbformat

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def is_definition(statement):
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Dict):
        return ast.unparse(statement.targets[0]) == "PARTS"
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


@functools.cache
def defined_in(number):
    [path] = NOTEBOOKS.glob(f"{number}_*.ipynb")
    _, *cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    statements = list(filter(is_definition, ast.parse("\n".join(cells)).body))
    names = {"__name__": "__main__"}
    exec(compile(ast.Module(statements, []), path.name, "exec"), names)
    return SimpleNamespace(**names)
