"""What a result may depend on, by name: code, a setting, or a model or file that a setting names."""

import ast
import dis
import functools
import hashlib
import importlib.metadata
import importlib.util
import inspect
import json
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib

from l2w_lib.data import download
from l2w_lib.errors import InputError
from l2w_lib.files import digest, while_unchanged
from l2w_lib.models.base import pick_device
from l2w_lib.models.checkpoints import ADAPTER, CONFIG, expanded, revision_of
from l2w_lib.registry import is_spec, look_in_current_folder
from l2w_lib.settings import BUILT_IN, JUDGES, STAND_IN, Settings

# These change no result, or only through the data and the settings, which are in a result's key themselves.
PLUMBING = (
    *(f"l2w_lib.{name}." for name in ("steps", "report", "notebook", "settings", "registry", "errors", "files")),
    *("l2w_lib.progress.", "l2w_lib.data.download.", "l2w_tools.readers."),
)
OURS = ("l2w_lib", "l2w_tools")
CELL = "__main__"  # the module of whatever a notebook defines
# Where a library is not installed under the name that is imported, or another does its work.
DISTRIBUTIONS = {"sklearn": ("scikit-learn",), "transformers": ("transformers", "tokenizers")}
LIBRARIES = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]


MODEL_SETTINGS = ("base", "bert_checkpoint", "masked_lm", "language_model", "judges")
OF_MEANS = ("step ", "code ", "model ", "device")  # how the facts begin that a redrawn run does not compare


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


def _versions(libraries: Iterable[str]) -> dict[str, str]:
    return {name: _version(name) for top in libraries for name in DISTRIBUTIONS.get(top, [top])}


@functools.cache
def code_digest(module: str) -> str:
    """Of ours, and of a user's own files, as they were when this process first asked; and their libraries' versions."""
    look_in_current_folder()

    def counts(name: str) -> bool:
        if not (file := _file(name)) or f"{name}.".startswith(PLUMBING):
            return False
        same_package = name.partition(".")[0] in (*OURS, module.partition(".")[0])
        return same_package or not any(map(file.is_relative_to, LIBRARIES))

    digests: dict[str, str] = {}
    libraries: set[str] = set()
    waiting = {module}
    while waiting:
        name = waiting.pop()
        digests[name], imported = _read(name)
        waiting |= set(filter(counts, imported - digests.keys()))
        libraries |= {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
    return digest([digests, _versions(libraries)])


def _instructions(code: CodeType, names: Mapping[str, Any], seen: tuple[Any, ...]) -> Iterator[Any]:
    """Each with its argument. A global name counts by what it stands for, and so does a name in a module."""
    module = None
    for instruction in dis.get_instructions(code):
        value = instruction.argval
        if instruction.opcode in dis.hasconst:
            value = code.co_consts[instruction.arg or 0]
        elif instruction.opname == "LOAD_GLOBAL":
            value = names.get(value, value)
        elif module and instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            value = getattr(module, value, value)
        module = value if isinstance(value, ModuleType) else None
        if isinstance(value, CodeType):
            yield from _instructions(value, names, seen)
        elif not module:
            yield instruction.opname, cell_digest(value, seen)


def cell_digest(value: Any, seen: tuple[Any, ...] = ()) -> str:
    """Of a notebook's function, and of every helper, constant and import that it uses, as they are now."""
    if isinstance(value, str | int | float | None):
        return repr(value)
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, list | tuple):
        return digest([cell_digest(part, seen) for part in value])
    if isinstance(value, staticmethod | classmethod | property):
        return cell_digest(value.fget if isinstance(value, property) else value.__func__, seen)
    value = inspect.unwrap(value) if callable(value) else value
    if not isinstance(value, FunctionType | type):
        return digest([joblib.hash(value), cell_digest(type(value), seen) if type(value).__module__ == CELL else ""])
    if value.__module__ != CELL:
        library = value.__module__.partition(".")[0]
        is_own = library in OURS or ((file := _file(library)) and not any(map(file.is_relative_to, LIBRARIES)))
        return digest([value.__qualname__, code_digest(value.__module__) if is_own else _versions([library])])
    if value in seen:
        return value.__name__
    seen = *seen, value
    if isinstance(value, type):
        members = {name: part for name, part in vars(value).items() if not name.startswith("_")}
        methods = {name: part for name, part in vars(value).items() if isinstance(part, FunctionType)}
        return cell_digest([value.__bases__, members | methods], seen)
    enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
    given = cell_digest([value.__defaults__, value.__kwdefaults__, enclosed], seen)
    return digest([given, *_instructions(value.__code__, value.__globals__, seen)])


@while_unchanged(maxsize=None)
def _content(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "missing"


@while_unchanged(maxsize=None)
def _revision(name: str, *downloaded: object) -> str:
    """A checkpoint is hundreds of megabytes, and the hub is far, so each is asked again only after a change here."""
    try:
        return revision_of(name)
    except InputError:  # a step that needs it will say why
        return "missing"


def revision(name: str) -> str:
    from huggingface_hub import try_to_load_from_cache

    name = expanded(name)
    try:
        here = Path(name).exists()
        files = [Path(name, file) if here else try_to_load_from_cache(name, file) for file in (CONFIG, ADAPTER)]
        is_adapter = isinstance(files[1], str | Path) and Path(files[1]).is_file()
        base = json.loads(Path(str(files[1])).read_bytes())["base_model_name_or_path"] if is_adapter else None
        return _revision(name, *files, base and revision(base))
    except (ValueError, KeyError, TypeError, RecursionError):  # no name that the hub could have, or a damaged adapter
        return "missing"


def fact(s: Settings, name: str) -> str:
    """Its present state."""
    kind, _, rest = name.partition(" ")
    if kind == "code":
        return code_digest(rest.partition(":")[0].removesuffix(".py"))
    if kind == "model":
        return revision(rest)
    if name == "advglue":
        return _content(download.advglue_file())
    if name == "device":
        return f"{pick_device(s.device).type} {pick_device(s.device, pretrained=True).type}"
    if name == "synonym_table" and s.synonym_table != STAND_IN:
        usual = s.synonym_table == "counter-fitted"
        return _content(download.synonyms_file() if usual else Path(s.synonym_table).expanduser())
    return repr(getattr(s, name, "gone"))


def still_true(s: Settings, facts: dict[str, str]) -> bool:
    """Settings come first, since a model or file that this run does not name should not be fetched."""
    in_order = sorted(facts, key=lambda name: name.startswith(OF_MEANS) or name in ("advglue", "synonym_table"))
    return all(fact(s, name) == facts[name] for name in in_order)


class Recording:
    """Stands in for the settings while a step runs, and notes each one that it reads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.facts: dict[str, str] = {}

    def note(self, name: str) -> None:
        if name not in self.facts:
            self.facts[name] = fact(self.settings, name)

    def __getattr__(self, name: str) -> Any:
        if name not in Settings.model_fields:
            raise AttributeError(f"A step reads single settings only, not {name!r}")
        self.note(name)
        value = getattr(self.settings, name)
        if name in MODEL_SETTINGS and value not in BUILT_IN and not is_spec(value):
            for model in JUDGES if name == "judges" else [value]:
                self.note(f"model {model}")
        return value
