"""Many cases of one step at once: in a run's shared workers, in local ones, or on a Dask cluster."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar

import joblib

from l2w_lib import workers
from l2w_lib.cache import Entry, Slot
from l2w_lib.config import Settings
from l2w_lib.errors import InputError
from l2w_lib.progress import progress
from l2w_lib.study.step import Step

T = TypeVar("T")
Case = tuple[Any, ...]  # a step's arguments
Task = tuple[Settings, Case]
Errand = dict[int, tuple[Step[Any], Settings, Case, Slot]]  # numbered tasks for one worker


def _compute(errand: Errand) -> dict[int, Entry]:
    if any(step.slot(s, case) != slot for step, s, case, slot in errand.values()):
        raise InputError("A worker holds other data or code than this run. Give each the same L2W_DATA and version.")
    return {number: step.entry(s, case) for number, (step, s, case, _) in errand.items()}


def _as_finished(errands: list[Errand], jobs: int) -> Iterator[dict[int, Entry]]:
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
            yield from joblib.Parallel(jobs if len(errands) > 1 else 1, **options)(
                map(joblib.delayed(_compute), errands)
            )


def run_steps(
    title: str, tasks: Iterable[tuple[Step[Any], Settings, Case]], group: Callable[[Case], Hashable] | None = None
) -> list[Any]:
    """The result of each (step, settings, arguments), in order. The cases of one `group` go to one worker."""
    tasks = list(tasks)
    entries: dict[int, Entry] = {}
    errands: dict[Hashable, Errand] = {}
    for number, (step, s, case) in enumerate(tasks):
        if entry := step.cached(s, case):
            entries[number] = entry
        else:
            errands.setdefault(group(case) if group else number, {})[number] = step, s, case, step.slot(s, case)
    if errands:
        for finished in progress(_as_finished(list(errands.values()), tasks[0][1].jobs), len(errands), title):
            for number, entry in finished.items():
                step, s, case = tasks[number]
                if not step.cached(s, case):  # a remote worker has a cache of its own
                    step.store(s, case, entry)
            entries |= finished
    return [entries[number].value for number in range(len(tasks))]


def run_tasks(step: Step[T], tasks: Iterable[Task]) -> list[T]:
    """One step's result for each (settings, arguments), in order."""
    return run_steps(step.name.replace("_", " "), [(step, *task) for task in tasks])


def run_cases(step: Step[T], s: Settings, cases: Iterable[Case]) -> dict[Case, T]:
    """The step's result for each tuple of arguments."""
    distinct = list(dict.fromkeys(cases))
    return dict(zip(distinct, run_tasks(step, [(s, case) for case in distinct]), strict=True))
