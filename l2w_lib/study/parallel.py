"""Many cases of one step at once: in local processes, or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import joblib

from l2w_lib.cache import Entry, Slot
from l2w_lib.config import Settings
from l2w_lib.errors import InputError
from l2w_lib.progress import progress
from l2w_lib.study.step import Step

T = TypeVar("T")
Task = tuple[Settings, tuple[Any, ...]]


def _compute(step: Step[Any], s: Settings, arguments: tuple[Any, ...], slot: Slot, number: int) -> tuple[int, Entry]:
    if step.slot(s, arguments) != slot:
        raise InputError("A worker holds other data than this run. Give every worker the same L2W_DATA.")
    return number, step.entry(s, arguments)


def _end_with(parent: int) -> None:
    """Let a local worker die with the kernel that started it, even one that was killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _workers(jobs: int) -> Iterator[joblib.Parallel]:
    options = {"batch_size": 1, "return_as": "generator_unordered"}
    if address := os.environ.get("L2W_SCHEDULER"):
        from distributed import Client

        with Client(address) as client, joblib.parallel_config("dask", client=client):
            yield joblib.Parallel(-1, pre_dispatch="all", **options)
    else:
        with joblib.parallel_config("loky", initializer=_end_with, initargs=(os.getpid(),)):
            yield joblib.Parallel(jobs, pre_dispatch="all", **options)


def together(title: str, tasks: Iterable[tuple[Step[Any], Settings, tuple[Any, ...]]]) -> list[Any]:
    """The result of each (step, settings, arguments), in order. Each is stored here as soon as it arrives."""
    tasks = list(tasks)
    entries = {n: entry for n, (step, s, case) in enumerate(tasks) if (entry := step.cached(s, case))}
    calls = [
        joblib.delayed(_compute)(step, s, case, step.slot(s, case), n)
        for n, (step, s, case) in enumerate(tasks)
        if n not in entries
    ]
    if calls:
        with _workers(tasks[0][1].jobs if len(calls) > 1 else 1) as workers:
            for number, entry in progress(workers(calls), len(calls), title):
                step, s, case = tasks[number]
                if not step.cached(s, case):  # a remote worker has a cache of its own
                    step.slot(s, case).store(entry)
                entries[number] = entry
    return [entries[number].value for number in range(len(tasks))]


def run_tasks(step: Step[T], tasks: Iterable[Task]) -> list[T]:
    """One step's result for each (settings, arguments), in order."""
    return together(step.name.replace("_", " "), [(step, *task) for task in tasks])


def each(step: Step[T], s: Settings, cases: Iterable[tuple[Any, ...]]) -> dict[tuple[Any, ...], T]:
    """The step's result for each tuple of arguments."""
    distinct = list(dict.fromkeys(cases))
    return dict(zip(distinct, run_tasks(step, [(s, case) for case in distinct]), strict=True))
