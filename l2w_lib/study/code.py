"""A digest of the code behind a result: one module, and the modules that it imports. Nothing is imported to find it."""

import ast
import functools
import importlib.metadata
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from l2w_lib.cache import digest
from l2w_lib.plugins import look_in_current_folder

# These change no result, or only through the data and the settings, which are in a result's key themselves.
PLUMBING = tuple(
    f"l2w_lib.{name}."
    for name in (
        *("data.readers", "data.download", "data.fetching", "report", "notebook", "config", "options", "profiles"),
        *("registry", "plugins", "errors", "files", "cache", "progress", "workers"),
        *("study.step", "study.code", "study.parallel", "study.facts", "study.preparing"),
    )
)
# Where a library is not installed under the name that is imported, or another does its work.
DISTRIBUTIONS = {"sklearn": ("scikit-learn",), "transformers": ("transformers", "tokenizers")}
LIBRARIES = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]


@functools.cache
def _file(module: str) -> Path | None:
    top, *inner = module.split(".")
    try:
        found = importlib.util.find_spec(top)
    except ValueError:  # a notebook's own code
        return None
    places = [Path(folder, *inner) for folder in (found and found.submodule_search_locations) or ()]
    files = [file for place in places for file in (place / "__init__.py", place.with_suffix(".py"))]
    if found and found.origin and not places and not inner:
        files = [Path(found.origin)]
    return next((file for file in files if file.suffix == ".py" and file.is_file()), None)


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        yield from (f"{parent}.{alias.name}" if _file(f"{parent}.{alias.name}") else parent for alias in node.names)


@functools.cache
def _read(module: str) -> tuple[str, set[str]]:
    """The digest of a module's statements, without comments and docstrings, and the modules that it imports."""
    if not (file := _file(module)):
        return "", set()
    tree = ast.parse(file.read_bytes())
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    imported: set[str] = set()
    for node in ast.walk(tree):
        imported.update(_imports(node, package))
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return digest(ast.dump(tree)), imported


@functools.cache
def _version(library: str) -> str:
    """Without the name of its build, such as `+cpu`."""
    try:
        return importlib.metadata.version(library).partition("+")[0]
    except importlib.metadata.PackageNotFoundError:
        return ""


@functools.cache
def code_digest(module: str) -> str:
    """Of ours, and of a user's own files, as they were when this process first asked; and their libraries' versions."""
    look_in_current_folder()

    def counts(name: str) -> bool:
        if not (file := _file(name)) or f"{name}.".startswith(PLUMBING):
            return False
        same_package = name.partition(".")[0] in ("l2w_lib", module.partition(".")[0])
        return same_package or not any(map(file.is_relative_to, LIBRARIES))

    digests: dict[str, str] = {}
    libraries: set[str] = set()
    waiting = {module}
    while waiting:
        name = waiting.pop()
        digests[name], imported = _read(name)
        waiting |= set(filter(counts, imported - digests.keys()))
        libraries |= {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
    versions = {name: _version(name) for top in libraries for name in DISTRIBUTIONS.get(top, [top])}
    return digest([digests, versions])
