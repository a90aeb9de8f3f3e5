"""Worker processes that all the notebooks of a run share, so that each worker imports and loads things once."""

import json
import os
import pickle
import secrets
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager, suppress
from multiprocessing.connection import Client, Connection, Listener
from typing import Any, TypeVar
from unittest.mock import patch

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor

from l2w_lib.registry import look_in_current_folder

T = TypeVar("T")
VARIABLE = "L2W_WORKERS"  # tells a kernel where they are: a local socket, and its key
# glibc otherwise hands each batch's buffers back to the system, and faulting them in again costs a sixth of the time.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_TOP_PAD_": str(2**26)}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# After Ctrl-C a resource tracker would report what it removes as leaked. Older kernels warn about their debugger.
QUIET = {
    "PYTHONWARNINGS": f"ignore:resource_tracker,{os.environ.get('PYTHONWARNINGS', '')}",
    "PYDEVD_DISABLE_FILE_VALIDATION": "1",
}
PROCESSES = ALLOCATOR | ONE_THREAD | QUIET  # the environment of every kernel and worker


def end_with(parent: int) -> None:
    """Let a worker die with the process that started it, even one that was killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def ignore_replacements() -> None:
    """joblib replaces a worker that has grown by 300 MB, as one does that loads a transformer. No work is lost."""
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")


def begin(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the run ends its workers itself
    look_in_current_folder()
    end_with(parent)


def _call(request: bytes) -> bytes:
    """Requests pass through the run as bytes, since opening one would import torch there."""
    function, argument = pickle.loads(request)
    return pickle.dumps(function(argument))


def _answer(kernel: Connection, pool: Executor) -> None:
    with kernel, suppress(EOFError, OSError):  # the kernel has ended
        requests = kernel.recv()
        try:
            for future in as_completed([pool.submit(_call, request) for request in requests]):
                kernel.send(future.result())
        except Exception as error:
            error.add_note(str(error.__cause__ or ""))  # the worker's traceback, which pickle would drop
            kernel.send(error)


@contextmanager
def shared_workers(jobs: int, environment: dict[str, str]) -> Iterator[dict[str, str]]:
    """Yields the environment in which `as_finished` finds them. They start with the first request."""
    ignore_replacements()
    key = secrets.token_hex()
    with patch.dict(os.environ, environment):  # for the resource tracker, which starts now
        pool = ProcessPoolExecutor(jobs, initializer=begin, initargs=(os.getpid(),), env=environment)
    with Listener(backlog=jobs, authkey=key.encode()) as listener:

        def serve() -> None:
            with suppress(EOFError, OSError):
                while True:
                    threading.Thread(target=_answer, args=(listener.accept(), pool), daemon=True).start()

        threading.Thread(target=serve, daemon=True).start()
        try:
            yield {VARIABLE: json.dumps([listener.address, key])}
        finally:
            pool.shutdown(kill_workers=True)


def as_finished(function: Callable[[Any], T], arguments: Iterable[Any]) -> Iterator[T]:
    """The function's result for each argument, from the shared workers, the soonest first."""
    address, key = json.loads(os.environ[VARIABLE])
    requests = [cloudpickle.dumps((function, argument)) for argument in arguments]
    with Client(address, authkey=key.encode()) as run:
        run.send(requests)
        for _ in requests:
            if isinstance(answer := run.recv(), Exception):
                raise answer
            yield pickle.loads(answer)
