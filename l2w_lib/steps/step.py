"""Cached steps. A step is a pure function of the data, the settings and its arguments, so it can run anywhere."""

import dataclasses
import functools
import importlib
import inspect
import itertools
import os
import pickle
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Generic, Literal, NamedTuple, TypeVar, cast

import cloudpickle
import joblib
import pandas as pd

from l2w_lib import registry
from l2w_lib.data.corpus import data_digests, vectors_digest
from l2w_lib.data.splits import Split
from l2w_lib.errors import InputError, InputWarning
from l2w_lib.files import digest
from l2w_lib.progress import progress
from l2w_lib.seeding import one_thread
from l2w_lib.settings import Settings
from l2w_lib.steps import kept, workers
from l2w_lib.steps.arithmetic import capped
from l2w_lib.steps.cache import Entry, Slot
from l2w_lib.steps.facts import CELL, OF_MEANS, Recording, cell_digest, code_digest, still_true

T = TypeVar("T")
Models = Literal["small", "base", "large"]  # what a step works with; `base` is large if the base is pretrained
LARGE = ("bert", "masked_lm", "hardened", "habits")  # an argument that brings in a transformer
OWN_CODE = "step code"  # the fact that covers a step and all that it calls


class Step(Generic[T]):
    """Call it like its function. `each` and `table` give many results at once, from the run's workers."""

    def __init__(self, function: Callable[..., T], outcome: bool, models: Models) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.outcome = outcome
        self.models = models
        self.name = function.__name__
        self.module_code = None if function.__module__ == CELL else code_digest(function.__module__)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.module_code:
            return _imported, (self.function.__module__, self.name)
        return Step, (self.function, self.outcome, self.models)

    def code(self) -> str:
        """A cell's helpers may have been edited since it ran."""
        return self.module_code or cell_digest(self.function)

    def call(self, s: Settings, *arguments: Any) -> "Call":
        """To be run later. An argument that has `canonical()` is replaced by that."""
        arguments = tuple(one.canonical() if hasattr(one, "canonical") else one for one in arguments)
        return Call(self, s, arguments, self.code())

    def __call__(self, s: Settings, *arguments: Any) -> T:
        caller = cast(object, s)
        entry = self.call(caller.settings if isinstance(caller, Recording) else s, *arguments).entry()
        if isinstance(caller, Recording):  # what this step depends on, its caller depends on
            caller.facts.update(entry.facts)
        return cast(T, entry.result())

    def each(self, s: Settings, **values: Any) -> list[T]:
        """The result for every combination of the arguments, which are given by name: one value, or a list."""
        names = list(inspect.signature(self.function).parameters)[1:]
        if set(values) != set(names):
            raise TypeError(f"{self.name} takes {', '.join(names)}, and was given {', '.join(values)}.")
        calls = [self.call(s, *(case[name] for name in names)) for case in _combinations(values)]
        return run_all(calls, self.name.replace("_", " "))

    def table(self, s: Settings, **values: Any) -> pd.DataFrame:
        """`each`, as rows that begin with the arguments. A result that is no table or dictionary has one column."""
        rows = []
        for case, result in zip(_combinations(values), self.each(s, **values), strict=True):
            arguments: dict[str, Any] = {}
            for name, value in case.items():
                arguments |= value._asdict() if hasattr(value, "_asdict") else {name: value}
            if isinstance(result, pd.DataFrame):
                rows += [arguments | row for row in result.to_dict("records")]
            else:
                rows.append(arguments | (result if isinstance(result, dict) else {self.name: result}))
        return pd.DataFrame(rows)


def step(*, outcome: bool = False, models: Models = "base") -> Callable[[Callable[..., T]], Step[T]]:
    """For a function of the settings and more, in a module or in a notebook's cell. A change to its code is noticed.

    An `outcome` is small and holds no text, and is kept in `seeds_folder` too.
    """
    return lambda function: Step(function, outcome, models)


def _imported(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _combinations(values: dict[str, Any]) -> list[dict[str, Any]]:
    def listed(value: Any) -> Any:
        is_one = isinstance(value, str) or hasattr(value, "_asdict") or not isinstance(value, Iterable)
        return [value] if is_one else value

    return [dict(zip(values, case, strict=True)) for case in itertools.product(*map(listed, values.values()))]


def _as_json(argument: Any) -> Any:
    if dataclasses.is_dataclass(argument):
        return list(map(_as_json, vars(argument).values()))
    return kept.encoded(argument)


class Call(NamedTuple):
    """One result of a step: where it is kept, and how it is made."""

    step: Step[Any]
    s: Settings
    arguments: tuple[Any, ...]
    code: str

    @property
    def flat(self) -> tuple[Any, ...]:
        """The arguments, with the fields of a pair or a trial in its place."""
        return tuple(part for one in self.arguments for part in (one if isinstance(one, tuple) else [one]))

    @property
    def slot(self) -> Slot:
        """Arguments that hold a user's own texts take the place of the corpus."""
        has_texts = any(isinstance(one, Split) for one in self.arguments)
        data = vectors_digest(self.s) if has_texts else data_digests(self.s)
        arguments = list(map(_as_json, self.arguments))
        return Slot(self.step.name, digest([self.step.function.__module__, self.code, arguments, data]))

    def _holds(self, facts: dict[str, str]) -> bool:
        others = {name: was for name, was in facts.items() if name != OWN_CODE}
        return facts.get(OWN_CODE) == self.code and still_true(self.s, others)

    def _redrawn(self) -> Entry:
        """Whatever code and device measured it. A missing one is refused, since measuring it would pool old and new."""
        entries = {
            pickle.dumps(value): found.facts
            for found, value in kept.candidates(self.s, self.step.name, self.flat)
            if still_true(self.s, {name: was for name, was in found.facts.items() if not name.startswith(OF_MEANS)})
        }
        if len(entries) != 1:
            raise InputError(
                f"{self.s.seeds_folder} holds {len(entries) or 'no'} outcomes of {self.step.name}{self.flat} for these "
                "settings, and redraw needs one. Leave redraw out to measure it."
            )
        [(payload, facts)] = entries.items()
        return Entry(facts, payload)

    def cached(self) -> Entry | None:
        """From `seeds_folder` or else from the cache. An outcome that only the cache had is then in both."""
        if self.step.outcome:
            if self.s.redraw and any(kept.files(self.s, self.step.name)):
                return self._redrawn()
            for found, value in kept.candidates(self.s, self.step.name, self.flat):
                if self._holds(found.facts):
                    return Entry(found.facts, pickle.dumps(value))
        if entry := self.slot.find(self._holds):
            self._keep(entry)
        return entry

    def _keep(self, entry: Entry) -> None:
        if self.step.outcome and self.s.seeds_folder and not self.s.redraw:
            kept.keep(self.s, self.step.name, self.flat, entry.facts, pickle.loads(entry.payload))

    def store(self, entry: Entry) -> None:
        self.slot.store(entry)
        self._keep(entry)

    def compute(self) -> Entry:
        recording = Recording(self.s)
        used = {"portable"}
        token = registry.LOADED.set(used)
        try:
            with one_thread(), warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", InputWarning)
                value = self.step.function(recording, *self.arguments)
        finally:
            registry.LOADED.reset(token)
        for name in used:
            recording.note(name)
        for found in caught:
            if found.category is not InputWarning:
                warnings.showwarning(found.message, found.category, found.filename, found.lineno)
        messages = dict.fromkeys(str(found.message) for found in caught if found.category is InputWarning)
        return Entry(recording.facts | {OWN_CODE: self.code}, cloudpickle.dumps(value), list(messages))

    def _is_capped(self) -> bool:
        """A transformer would take several times as long."""
        if not self.s.portable or self.step.models == "large":
            return False
        if self.step.models == "base" and registry.base_kind(self.s.base) == "pretrained":
            return False
        return not any(isinstance(argument, str) and argument in LARGE for argument in self.flat)

    def entry(self) -> Entry:
        if found := self.cached():
            return found
        with self.slot.lock(digest(self.s.model_dump(exclude={"jobs", "notebooks"}))):
            if found := self.cached():  # another process finished it while we waited
                return found
            entry = capped(Call.compute, self) if self._is_capped() else self.compute()
            self.store(entry)
            return entry


Errand = list[tuple[Call, Slot]]  # for one worker


def _compute(errand: Errand) -> dict[tuple[Slot, Settings], Entry]:
    for call, slot in errand:
        if call.slot != slot or call.step.module_code not in (None, call.code):
            raise InputError(
                "A worker holds other data or code than this run. Give each the same L2W_DATA and version."
            )
    return {(slot, call.s): call.entry() for call, slot in errand}


def _as_finished(errands: list[Errand], jobs: int) -> Iterator[dict[tuple[Slot, Settings], Entry]]:
    """On a Dask cluster, in a run's shared workers, or in local ones."""
    if address := os.environ.get("L2W_SCHEDULER"):
        from distributed import Client, as_completed

        with Client(address) as client:
            futures = [client.submit(_compute, errand, pure=False) for errand in errands]
            yield from (future.result() for future in as_completed(futures))
    elif os.environ.get(workers.VARIABLE):
        yield from workers.as_finished(_compute, errands)
    else:
        workers.ignore_replacements()
        with joblib.parallel_config("loky", initializer=workers.end_with, initargs=(os.getpid(),)):
            options = {"batch_size": 1, "pre_dispatch": "all", "return_as": "generator_unordered"}
            in_parallel = joblib.Parallel(jobs if len(errands) > 1 else 1, **options)
            yield from in_parallel(map(joblib.delayed(_compute), errands))


def run_all(calls: Iterable[Call], title: str, group: Callable[..., Hashable] | None = None) -> list[Any]:
    """The result of each, in order. Calls whose arguments give the same `group` go to one worker."""
    keyed = [((call.slot, call.s), call) for call in calls]
    distinct = dict(keyed)
    entries = {key: entry for key, call in distinct.items() if (entry := call.cached())}
    errands: dict[Hashable, Errand] = {}
    for (slot, s), call in distinct.items():
        if (slot, s) not in entries:
            errands.setdefault(group(*call.arguments) if group else (slot, s), []).append((call, slot))
    if errands:
        jobs = max(s.jobs for _, s in distinct)
        for finished in progress(_as_finished(list(errands.values()), jobs), len(errands), title):
            for key, entry in finished.items():
                if not distinct[key].cached():  # a remote worker has a cache of its own
                    distinct[key].store(entry)
            entries |= finished
    return [entries[key].result() for key, _ in keyed]
