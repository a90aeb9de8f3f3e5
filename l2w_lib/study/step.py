"""Cached steps. A step is a pure function of the data, the settings and its arguments, so it can run anywhere."""

import functools
import importlib
import inspect
import pickle
import sys
from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar, cast

from l2w_lib import registry
from l2w_lib.arithmetic import capped
from l2w_lib.cache import Entry, Slot, digest
from l2w_lib.config import Settings
from l2w_lib.data.corpus import data_digests
from l2w_lib.errors import InputError
from l2w_lib.seeding import one_thread
from l2w_lib.study import kept
from l2w_lib.study.code import code_digest
from l2w_lib.study.facts import OF_CODE, STEP_CODE, Recording, still_true

T = TypeVar("T")
Models = Literal["small", "base", "large"]  # what a step works with; `base` is large if the base is pretrained
LARGE = ("bert", "masked_lm", "hardened", "habits")  # an argument that brings in a transformer


class Step(Generic[T]):
    def __init__(
        self, function: Callable[..., T], version: int = 1, outcome: bool = False, models: Models = "base"
    ) -> None:
        self.function = function
        self.outcome = outcome
        self.models = models
        self.name = function.__name__
        self.key = f"step {function.__module__}.{function.__qualname__}"
        try:
            own = inspect.getsource(function) if function.__module__ == "__main__" else ""
        except OSError:  # typed at a prompt
            own = repr((function.__code__.co_code, function.__code__.co_consts))
        self.code = digest([own, code_digest(function.__module__)])
        functools.update_wrapper(self, function)
        STEP_CODE[self.key] = f"{version} {self.code}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _by_name, (self.function.__module__, self.name)

    def slot(self, s: Settings, arguments: tuple[Any, ...]) -> Slot:
        return Slot(self.name, digest([self.key, self.code, arguments, data_digests(s)]))

    def _kept(self, s: Settings, arguments: tuple[Any, ...]) -> Entry | None:
        for found, value in kept.candidates(s, self.name, arguments):
            if still_true(s, found.facts):
                return Entry(found.facts, pickle.dumps(value))
        return None

    def _redrawn(self, s: Settings, arguments: tuple[Any, ...]) -> Entry:
        """Whatever code measured it. A missing one is refused, since measuring it would pool old and new."""
        entries = {
            pickle.dumps(value): found.facts
            for found, value in kept.candidates(s, self.name, arguments)
            if still_true(s, {name: was for name, was in found.facts.items() if not name.startswith(OF_CODE)})
        }
        if len(entries) != 1:
            raise InputError(
                f"{s.seeds_folder} holds {len(entries) or 'no'} outcomes of {self.name}{tuple(arguments)} for these "
                "settings, and redraw needs one. Leave redraw out to measure it."
            )
        [(payload, facts)] = entries.items()
        return Entry(facts, payload)

    def cached(self, s: Settings, arguments: tuple[Any, ...]) -> Entry | None:
        """From `seeds_folder` or else from the cache. An outcome that only the cache had is then in both."""
        if self.outcome and s.redraw and any(kept.files(s, self.name)):
            return self._redrawn(s, arguments)
        if self.outcome and (entry := self._kept(s, arguments)):
            return entry
        entry = self.slot(s, arguments).find(functools.partial(still_true, s))
        if entry:
            self._keep(s, arguments, entry)
        return entry

    def store(self, s: Settings, arguments: tuple[Any, ...], entry: Entry) -> None:
        self.slot(s, arguments).store(entry)
        self._keep(s, arguments, entry)

    def _keep(self, s: Settings, arguments: tuple[Any, ...], entry: Entry) -> None:
        if self.outcome and s.seeds_folder and not s.redraw:
            kept.keep(s, self.name, arguments, entry.facts, entry.value)

    def _compute(self, s: Settings, arguments: tuple[Any, ...]) -> Entry:
        recording = Recording(s)
        used = {self.key, "portable"}
        token = registry.LOADED.set(used)
        try:
            with one_thread():
                value = self.function(cast(Settings, recording), *arguments)
        finally:
            registry.LOADED.reset(token)
        for name in used:
            recording.note(name)
        return Entry(recording.facts, pickle.dumps(value))

    def _is_capped(self, s: Settings, arguments: tuple[Any, ...]) -> bool:
        """A transformer would take several times as long. A step in a notebook's cell cannot leave its process."""
        if not s.portable or self.models == "large" or self.function.__module__ == "__main__":
            return False
        if self.models == "base" and registry.base_kind(s.base) == "pretrained":
            return False
        return not any(isinstance(argument, str) and argument in LARGE for argument in arguments)

    def entry(self, s: Settings, arguments: tuple[Any, ...]) -> Entry:
        if found := self.cached(s, arguments):
            return found
        with self.slot(s, arguments).lock(digest(s.model_dump(exclude={"jobs", "notebooks"}))):
            if found := self.cached(s, arguments):  # another process finished it while we waited
                return found
            if self._is_capped(s, arguments):
                entry = capped(Step._compute, self, s, arguments)
            else:
                entry = self._compute(s, arguments)
            self.store(s, arguments, entry)
            return entry

    def __call__(self, s: Settings, *arguments: Any) -> T:
        caller = cast(object, s)
        entry = self.entry(caller.settings if isinstance(caller, Recording) else s, arguments)
        if isinstance(caller, Recording):  # what this step depends on, its caller depends on
            caller.facts.update(entry.facts)
        return cast(T, entry.value)


def step(*, version: int = 1, outcome: bool = False, models: Models = "base") -> Callable[[Callable[..., T]], Step[T]]:
    """A change to the step's code is noticed. Raise `version` for any other change, such as to a file that it reads.

    An `outcome` is small and holds no text, and is kept in `seeds_folder` too.
    """
    return lambda function: Step(function, version, outcome, models)


def _by_name(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module) or importlib.import_module(module), name)
