"""Cached steps. A step is a pure function of the data, the settings and its arguments, so it can run anywhere."""

import functools
import importlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar, cast

import torch
from threadpoolctl import ThreadpoolController

from l2w_lib.cache import Entry, Slot, digest
from l2w_lib.config import Settings
from l2w_lib.data.corpus import data_digests
from l2w_lib.models.base import pick_device

T = TypeVar("T")
STEPS: dict[str, "Step[Any]"] = {}


class Recording:
    """Stands in for the settings while a step runs, and notes each one that it reads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.facts: dict[str, str] = {}

    def __getattr__(self, name: str) -> Any:
        if name not in Settings.model_fields:
            raise AttributeError(f"A step reads single settings only, not {name!r}")
        self.facts[name] = fact(self.settings, name)
        return getattr(self.settings, name)


def fact(s: Settings, name: str) -> str:
    """The present value of a setting, or the present version of a step."""
    if name.startswith("step "):
        return str(STEPS[name].version) if name in STEPS else "gone"
    return pick_device(s.device).type if name == "device" else repr(getattr(s, name, "gone"))


@functools.lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding them takes longer than many a step, so look again only after an import."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums then add up in one order, so results do not depend on the number of cores or jobs."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            yield
    finally:
        torch.set_num_threads(before)


class Step(Generic[T]):
    def __init__(self, function: Callable[..., T], version: int) -> None:
        self.function, self.version, self.name = function, version, function.__name__
        functools.update_wrapper(self, function)
        STEPS[f"step {self.name}"] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _by_name, (self.function.__module__, self.name)

    def slot(self, s: Settings, arguments: tuple[Any, ...]) -> Slot:
        return Slot(self.name, digest([arguments, data_digests(s)]))

    def cached(self, s: Settings, arguments: tuple[Any, ...]) -> Entry | None:
        return self.slot(s, arguments).find(lambda facts: all(fact(s, name) == was for name, was in facts.items()))

    def entry(self, s: Settings, arguments: tuple[Any, ...]) -> Entry:
        if found := self.cached(s, arguments):
            return found
        slot = self.slot(s, arguments)
        with slot.lock(digest(s.model_dump(exclude={"jobs", "notebooks"}))):
            if found := self.cached(s, arguments):  # another process finished it while we waited
                return found
            recording = Recording(s)
            with one_thread():
                value = self.function(cast(Settings, recording), *arguments)
            entry = Entry({**recording.facts, f"step {self.name}": str(self.version)}, pickle.dumps(value))
            slot.store(entry)
            return entry

    def __call__(self, s: Settings, *arguments: Any) -> T:
        caller = cast(object, s)
        entry = self.entry(caller.settings if isinstance(caller, Recording) else s, arguments)
        if isinstance(caller, Recording):  # what this step depends on, its caller depends on
            caller.facts.update(entry.facts)
        return cast(T, entry.value)


def step(*, version: int) -> Callable[[Callable[..., T]], Step[T]]:
    """Raise `version` whenever a change to the code changes the result. Steps that call this one follow."""
    return lambda function: Step(function, version)


def _by_name(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module) or importlib.import_module(module), name)
