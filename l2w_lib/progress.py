"""Progress of long steps. Under `l2w run` it goes to the terminal, so that executed notebooks stay clean."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
QUIET_SECONDS = 5  # shorter steps show nothing


def announce(message: str) -> None:
    if not (log := os.environ.get("L2W_PROGRESS")):
        print(message, file=sys.stderr, flush=True)
        return
    with Path(log).open("a", encoding="utf-8") as file:
        print(message, file=file)


def progress(items: Iterable[T], total: int, title: str) -> Iterator[T]:
    if not (log := os.environ.get("L2W_PROGRESS")):
        stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr  # Jupyter would keep a red box for stderr
        yield from tqdm(items, title, total, leave=False, file=stream, delay=QUIET_SECONDS)
        return
    layout = "  {desc}: {n}/{total} [{elapsed}, about {remaining} left]\n"
    title = f"{os.environ.get('L2W_NOTEBOOK', '')} {title}".lstrip()  # several may be running
    with Path(log).open("a", encoding="utf-8") as file:
        yield from tqdm(
            items,
            title,
            total,
            False,
            file,
            mininterval=QUIET_SECONDS,
            delay=QUIET_SECONDS,
            bar_format=layout,
            smoothing=0,
            position=0,  # or a step inside another would write cursor movements
        )
