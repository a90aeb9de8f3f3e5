"""Cached steps. A step is a pure function of the data, the settings and its arguments, so it can run anywhere."""

import dataclasses
import functools
import importlib
import inspect
import itertools
import pickle
import threading
import warnings
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, NamedTuple, TypeVar, cast

import cloudpickle
import pandas as pd

from l2w_lib import registry
from l2w_lib.data.corpus import data_digests, vectors_digest
from l2w_lib.data.splits import Split
from l2w_lib.errors import InputError, InputWarning
from l2w_lib.files import digest
from l2w_lib.progress import progress
from l2w_lib.seeding import one_thread
from l2w_lib.settings import Settings
from l2w_lib.steps import outcomes, workers
from l2w_lib.steps.arithmetic import capped
from l2w_lib.steps.cache import Entry, Slot
from l2w_lib.steps.code import CELL, cell_digest, our_digest
from l2w_lib.steps.facts import Recording, of_the_experiment, still_true

T = TypeVar("T")
CODE = "step code"  # the fact that holds the digest of the code
# Steps seed torch's generator, which all the threads of a process share. So only one of them may compute at a time.
COMPUTING = threading.RLock()


def on_a_pretrained_base(s: Settings, *arguments: Any) -> bool:
    return registry.base_kind(s.base) == "pretrained"


class Step(Generic[T]):
    """Call it like its function. `each` and `table` give many results at once, from the run's workers."""

    def __init__(self, function: Callable[..., T], outcome: bool, transformer: bool | Callable[..., bool]) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.outcome = outcome
        self.transformer = transformer
        self.name = function.__name__
        self.parameters = list(inspect.signature(function).parameters)[1:]
        our_digest()  # now, since this process will not notice a later edit

    def __reduce__(self) -> tuple[Any, ...]:
        if self.function.__module__ == CELL:
            return Step, (self.function, self.outcome, self.transformer)
        return _imported, (self.function.__module__, self.name)

    def call(self, s: Settings, *arguments: Any) -> "Call":
        """To be run later. An argument that has `canonical()` is replaced by that."""
        arguments = tuple(one.canonical() if hasattr(one, "canonical") else one for one in arguments)
        return Call(self, s, arguments, cell_digest(self.function) if self.function.__module__ == CELL else "")

    def __call__(self, s: Settings, *arguments: Any) -> T:
        caller = cast(object, s)
        entry = self.call(caller.settings if isinstance(caller, Recording) else s, *arguments).entry()
        if isinstance(caller, Recording):  # what this step depends on, its caller depends on
            caller.facts.update(entry.facts)
        return cast(T, entry.result())

    def is_available(self, s: Settings, *arguments: Any) -> bool:
        """False only in a redraw whose `seeds_folder` lacks this outcome."""
        return not s.redraw or self.call(s, *arguments).redrawn() is not None

    def each(self, s: Settings, **values: Any) -> list[T]:
        """The result for every combination of the arguments, which are given by name: one value, or a list."""
        if set(values) != set(self.parameters):
            raise TypeError(f"{self.name} takes {', '.join(self.parameters)}, and was given {', '.join(values)}.")
        calls = [self.call(s, *(case[name] for name in self.parameters)) for case in _combinations(values)]
        return run_all(calls, self.name.replace("_", " "))

    def table(self, s: Settings, **values: Any) -> pd.DataFrame:
        """`each`, as rows that begin with the arguments. A result that is no table or dictionary has one column."""
        rows = []
        for case, result in zip(_combinations(values), self.each(s, **values), strict=True):
            arguments = _by_field(case)
            if isinstance(result, pd.DataFrame):
                rows += [arguments | row for row in result.to_dict("records")]
            else:
                rows.append(arguments | (result if isinstance(result, dict) else {self.name: result}))
        return pd.DataFrame(rows)


def step(
    *, outcome: bool = False, transformer: bool | Callable[..., bool] = on_a_pretrained_base
) -> Callable[[Callable[..., T]], Step[T]]:
    """For a function of the settings and more, in a module or in a notebook's cell. A change to its code is noticed.

    An `outcome` is small and holds no text, and is stored in `seeds_folder` too. `transformer` says whether it runs
    one, or is a function of the step's own arguments that says so: `portable` would slow it several times, and does not
    apply.
    """
    return lambda function: Step(function, outcome, transformer)


def _imported(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _combinations(values: dict[str, Any]) -> list[dict[str, Any]]:
    def listed(value: Any) -> Any:
        is_one = isinstance(value, str) or hasattr(value, "_asdict") or not isinstance(value, Iterable)
        return [value] if is_one else value

    return [dict(zip(values, case, strict=True)) for case in itertools.product(*map(listed, values.values()))]


def _by_field(arguments: dict[str, Any]) -> dict[str, Any]:
    """With the fields of a pair or a trial in its place."""
    fields: dict[str, Any] = {}
    for name, value in arguments.items():
        fields |= value._asdict() if hasattr(value, "_asdict") else {name: value}
    return fields


def _as_json(argument: Any) -> Any:
    if dataclasses.is_dataclass(argument):
        return list(map(_as_json, vars(argument).values()))
    return outcomes.encoded(argument)


class Call(NamedTuple):
    """One result of a step: where it is stored, and how it is made."""

    step: Step[Any]
    s: Settings
    arguments: tuple[Any, ...]
    cell: str  # the digest of its function, if a notebook defines that

    @property
    def flat(self) -> tuple[Any, ...]:
        return tuple(part for one in self.arguments for part in (one if isinstance(one, tuple) else [one]))

    @property
    def code(self) -> str:
        return digest([our_digest(), self.cell])

    @property
    def slot(self) -> Slot:
        """Arguments that hold a user's own texts take the place of the corpus."""
        has_texts = any(isinstance(one, Split) for one in self.arguments)
        data = vectors_digest(self.s) if has_texts else data_digests(self.s)
        arguments = list(map(_as_json, self.arguments))
        return Slot(self.step.name, digest([self.step.function.__module__, self.code, arguments, data]))

    def _holds(self, facts: dict[str, str]) -> bool:
        return facts.get(CODE) == self.code and still_true(self.s, {n: was for n, was in facts.items() if n != CODE})

    def redrawn(self) -> Entry | None:
        """The outcome that `seeds_folder` has for these settings, whatever code and device measured it."""
        found = {
            pickle.dumps(value): facts
            for facts, value in outcomes.candidates(self.s, self.step.name, self.flat)
            if still_true(self.s, of_the_experiment(facts))
        }
        if len(found) > 1:
            raise InputError(
                f"{self.s.seeds_folder} holds {len(found)} different outcomes of {self.step.name}{self.flat} for these "
                "settings, and redraw needs one. Leave redraw out to measure it."
            )
        return next((Entry(facts, payload) for payload, facts in found.items()), None)

    def cached(self) -> Entry | None:
        """From `seeds_folder` or else from the cache. An outcome that only the cache had is then in both."""
        if self.step.outcome and self.s.redraw and outcomes.of_step(self.s, self.step.name):
            if entry := self.redrawn():
                return entry
            raise InputError(  # measuring it would pool the results of two versions of the code
                f"{self.s.seeds_folder} holds no outcome of {self.step.name}{self.flat} for these settings. "
                "Leave redraw out to measure it."
            )
        for facts, value in outcomes.candidates(self.s, self.step.name, self.flat) if self.step.outcome else ():
            if self._holds(facts):
                return Entry(facts, pickle.dumps(value))
        if entry := self.slot.find(self._holds):
            self._store_outcome(entry)
        return entry

    def _store_outcome(self, entry: Entry) -> None:
        if self.step.outcome and self.s.seeds_folder and not self.s.redraw:
            seed = _by_field(dict(zip(self.step.parameters, self.arguments, strict=False))).get("seed", 0)
            outcomes.store(self.s, self.step.name, seed, self.flat, entry.facts, pickle.loads(entry.payload))

    def store(self, entry: Entry) -> None:
        self.slot.store(entry)
        self._store_outcome(entry)

    def compute(self) -> Entry:
        recording = Recording(self.s)
        recording.note("portable")
        recording.note_code(self.step.function.__module__)
        for argument in self.flat:
            recording.note_spec(argument)
        with one_thread(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InputWarning)
            value = self.step.function(recording, *self.arguments)
        recording.note_code()  # with what it has imported meanwhile
        for found in caught:
            if found.category is not InputWarning:
                warnings.showwarning(found.message, found.category, found.filename, found.lineno)
        messages = dict.fromkeys(str(found.message) for found in caught if found.category is InputWarning)
        return Entry(recording.facts | {CODE: self.code}, cloudpickle.dumps(value), list(messages))

    def _is_capped(self) -> bool:
        transformer = self.step.transformer
        return self.s.portable and not (transformer(self.s, *self.arguments) if callable(transformer) else transformer)

    def entry(self) -> Entry:
        if found := self.cached():
            return found
        with COMPUTING, self.slot.lock(digest(self.s.model_dump(exclude={"jobs", "notebooks"}))):
            if found := self.cached():  # another process finished it while we waited
                return found
            entry = capped(Call.compute, self) if self._is_capped() else self.compute()
            self.store(entry)
            return entry


Errand = list[tuple[Call, Slot]]  # for one worker


def _compute(errand: Errand) -> dict[tuple[Slot, Settings], Entry]:
    if any(call.slot != slot for call, slot in errand):
        raise InputError(
            "A worker holds other data or code than this run. Give each the same L2W_DATA and version, and restart "
            "the kernel after an edit to the library."
        )
    return {(slot, call.s): call.entry() for call, slot in errand}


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
        for finished in progress(workers.as_finished(_compute, list(errands.values()), jobs), len(errands), title):
            for key, entry in finished.items():
                if not distinct[key].cached():  # a remote worker has a cache of its own
                    distinct[key].store(entry)
            entries |= finished
    return [entries[key].result() for key, _ in keyed]
