"""Cached steps. A step is a pure function of the data, the settings and its arguments, so it can run anywhere."""

import functools
import importlib.metadata
import inspect
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from l2w_lib import registry
from l2w_lib.cache import Entry, Slot, digest
from l2w_lib.config import Settings
from l2w_lib.data.corpus import data_digests
from l2w_lib.models.hub import revision_of
from l2w_lib.seeding import one_thread as one_thread
from l2w_lib.study.code import code_digest

T = TypeVar("T")
STEPS: dict[str, "Step[Any]"] = {}
# Each of these may name a file or folder that changes.
FILE_SETTINGS = ("base", "bert_checkpoint", "masked_lm", "language_model", "synonym_table")


class Recording:
    """Stands in for the settings while a step runs, and notes each one that it reads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.facts: dict[str, str] = {}

    def __getattr__(self, name: str) -> Any:
        if name not in Settings.model_fields:
            raise AttributeError(f"A step reads single settings only, not {name!r}")
        if name not in self.facts:
            self.facts[name] = fact(self.settings, name)
        return getattr(self.settings, name)


@functools.cache
def _content(path: Path, modified: tuple[int, ...]) -> str:
    """A checkpoint is hundreds of megabytes, so it is read again only when its times change."""
    return revision_of(str(path)) if path.is_dir() else digest(path.read_bytes().hex())


@functools.cache
def _devices(name: str) -> str:
    """For small and for pretrained models. A build of torch for the CPU alone need not be asked."""
    if name == "cpu" or (name == "auto" and importlib.metadata.version("torch").endswith("+cpu")):
        return "cpu cpu"
    from l2w_lib.models.base import pick_device

    return f"{pick_device(name).type} {pick_device(name, pretrained=True).type}"


def fact(s: Settings, name: str) -> str:
    """The present state of a step's code, of the code behind a name in the registry, or of a setting."""
    if name.startswith("step "):
        return f"{STEPS[name].version} {STEPS[name].code}" if name in STEPS else "gone"
    if name.startswith("code "):
        spec = registry.spec_of(name.removeprefix("code "))
        return f"{spec} {code_digest(spec.partition(':')[0].removesuffix('.py'))}"
    if name == "device":
        return _devices(s.device)
    value = getattr(s, name, "gone")
    if name in FILE_SETTINGS and value and (path := Path(value).expanduser()).exists():
        return _content(path, tuple(file.stat().st_mtime_ns for file in (path, *sorted(path.rglob("*")))))
    return repr(value)


class Step(Generic[T]):
    def __init__(self, function: Callable[..., T], version: int = 1) -> None:
        self.function = function
        self.version = version
        self.name = function.__name__
        self.key = f"step {function.__module__}.{function.__qualname__}"
        try:
            own = inspect.getsource(function) if function.__module__ == "__main__" else ""
        except OSError:  # typed at a prompt
            own = repr((function.__code__.co_code, function.__code__.co_consts))
        self.code = digest([own, code_digest(function.__module__)])
        functools.update_wrapper(self, function)
        STEPS[self.key] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _by_name, (self.function.__module__, self.name)

    def slot(self, s: Settings, arguments: tuple[Any, ...]) -> Slot:
        return Slot(self.name, digest([self.key, self.code, arguments, data_digests(s)]))

    def cached(self, s: Settings, arguments: tuple[Any, ...]) -> Entry | None:
        return self.slot(s, arguments).find(lambda facts: all(fact(s, name) == was for name, was in facts.items()))

    def _compute(self, s: Settings, arguments: tuple[Any, ...]) -> Entry:
        recording = Recording(s)
        loaded: set[str] = set()
        token = registry.LOADED.set(loaded)
        try:
            with one_thread():
                value = self.function(cast(Settings, recording), *arguments)
        finally:
            registry.LOADED.reset(token)
        code = {name: fact(s, name) for name in [self.key, *(f"code {name}" for name in loaded)]}
        return Entry(recording.facts | code, pickle.dumps(value))

    def entry(self, s: Settings, arguments: tuple[Any, ...]) -> Entry:
        if found := self.cached(s, arguments):
            return found
        slot = self.slot(s, arguments)
        with slot.lock(digest(s.model_dump(exclude={"jobs", "notebooks"}))):
            if found := self.cached(s, arguments):  # another process finished it while we waited
                return found
            entry = self._compute(s, arguments)
            slot.store(entry)
            return entry

    def __call__(self, s: Settings, *arguments: Any) -> T:
        caller = cast(object, s)
        entry = self.entry(caller.settings if isinstance(caller, Recording) else s, arguments)
        if isinstance(caller, Recording):  # what this step depends on, its caller depends on
            caller.facts.update(entry.facts)
        return cast(T, entry.value)


def step(*, version: int = 1) -> Callable[[Callable[..., T]], Step[T]]:
    """A change to the step's code is noticed. Raise `version` for any other change, such as to a file that it reads."""
    return lambda function: Step(function, version)


def _by_name(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module) or importlib.import_module(module), name)
