"""The same rounding on any x86-64 processor with AVX2.

Each library picks the widest instructions that it finds, and training magnifies the difference in the last digit until
accuracies differ by 0.02. The libraries choose as they load, which in a notebook is before any setting is read. So the
small models work in a process of their own, which starts with the choice made.
"""

import functools
import hashlib
import multiprocessing.util
import os
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

from l2w_lib.seeding import one_thread, seeded
from l2w_lib.steps import workers

T = TypeVar("T")
CAPS = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_CBWR": "COMPATIBLE",  # the only fixed choice that MKL honors on AMD's processors
    "OPENBLAS_CORETYPE": "Haswell",
    "L2W_CAPPED": "1",
}


@functools.cache
def caps() -> dict[str, str]:
    """Nothing, on a processor that lacks these instructions."""
    simd = np.show_config("dicts")["SIMD Extensions"]
    found = [*simd["baseline"], *simd.get("found", ())]
    if not {"AVX2", "X86_V3"} & set(found):
        return {}
    wider = [name for name in simd.get("found", ()) if name.startswith(("AVX512", "X86_V4"))]
    return CAPS | {"NPY_DISABLE_CPU_FEATURES": " ".join([os.environ.get("NPY_DISABLE_CPU_FEATURES", ""), *wider])}


@functools.lru_cache(maxsize=1)
def _helper(*surroundings: object) -> ProcessPoolExecutor:
    multiprocessing.current_process().daemon = False  # or a Dask worker could start no process
    environment = workers.PROCESSES | caps()
    with patch.dict(os.environ, workers.QUIET):  # for the resource tracker, which may start now
        helper = ProcessPoolExecutor(1, initializer=workers.begin, initargs=(os.getpid(),), env=environment)
    # A worker that ends waits for its children, before anything else has told them to end.
    multiprocessing.util.Finalize(None, helper.shutdown, kwargs={"kill_workers": True}, exitpriority=100)
    return helper


def capped(function: Callable[..., T], *arguments: Any) -> T:
    """The function's result, worked out with the instructions that all such processors share."""
    if os.environ.get("L2W_CAPPED") or not caps():
        return function(*arguments)
    workers.ignore_replacements()
    helper = _helper(Path.cwd(), os.environ.get("L2W_CACHE"), os.environ.get("L2W_DATA"))
    try:
        return helper.submit(function, *arguments).result()
    except (KeyboardInterrupt, BrokenExecutor):
        helper.shutdown(kill_workers=True)
        _helper.cache_clear()
        raise


def fixed_work() -> str:
    """A digest of a little training, at the study's sizes and through each library that it computes with."""
    import torch
    from sklearn.linear_model import LogisticRegression
    from torch import nn

    with one_thread(), seeded(0):
        lstm, gru = nn.LSTM(50, 64, batch_first=True), nn.GRU(50, 64, batch_first=True)
        convolution, wide = nn.Conv1d(50, 64, 3), nn.Linear(64, 3700)
        weights = list(nn.ModuleList([lstm, gru, convolution, wide]).parameters())
        adam = torch.optim.Adam(weights, 5e-3, fused=True)
        for size, length in ((32, 200), (31, 57), (1, 9)):
            words = torch.randn(size, length, 50)
            pooled = lstm(words)[0].amax(1) + gru(words)[0].amax(1) + convolution(words.transpose(1, 2)).amax(2)
            adam.zero_grad()
            nn.functional.cross_entropy(wide(pooled), torch.arange(size)).backward()
            adam.step()
        table = wide.weight.detach().numpy()
        scores = np.exp(table[:256] @ table[:1024].T)
        linear = LogisticRegression().fit(table.astype(np.float64), table.sum(1) > 0)
    results = [nn.utils.parameters_to_vector(weights).detach().numpy(), scores, linear.coef_]
    return hashlib.sha256(b"".join(array.tobytes() for array in results)).hexdigest()[:16]


@functools.cache
def fingerprint() -> str:
    """Machines that agree on it round alike."""
    return capped(fixed_work)
