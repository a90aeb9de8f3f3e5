"""What the benchmarks share."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple


class Row(NamedTuple):
    benchmark: str
    system: str
    value: float
    unit: str


def seconds(contenders: Mapping[str, Callable[[], object]], repeats: int = 7) -> dict[str, float]:
    """The median processor time of each, after one warm-up. They take turns, so drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(repeats + 1):
        for name, function in contenders.items():
            start = time.process_time()
            function()
            times[name].append(time.process_time() - start)
    return {name: statistics.median(values[1:]) for name, values in times.items()}
