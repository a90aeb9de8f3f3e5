"""Notebooks, run by papermill in this interpreter."""

import json
import logging
import os
import re
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn
from unittest.mock import patch

import nbformat
import papermill
import psutil
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync

from l2w_lib.errors import InputError, NotebookError
from l2w_lib.files import cannot_write
from l2w_lib.steps.workers import PROCESSES

KERNEL = "learn2weight"
ASSIGNED = re.compile(r"^(\w+) =", re.MULTILINE)
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
# A notebook's parameters name the user's files and models, which do not belong in their IPython history.
KERNEL_OPTIONS = ("--log-level=CRITICAL", "--HistoryManager.hist_file=:memory:")


@contextmanager
def own_kernel(environment: dict[str, str]) -> Iterator[Path]:
    """Register a kernel for the block only, whatever `python3` means here. Yields its progress log."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "kernels", KERNEL)
        log = Path(scratch, "progress")
        folder.mkdir(parents=True)
        log.touch()
        variables = {**PROCESSES, **environment, "L2W_PROGRESS": str(log)}
        spec = {
            "argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", *KERNEL_OPTIONS],
            "display_name": KERNEL,
            "language": "python",
            "env": {name: value.replace("$", "$$") for name, value in variables.items()},
        }
        (folder / "kernel.json").write_text(json.dumps(spec))
        places = os.pathsep.join(filter(None, [scratch, os.environ.get("JUPYTER_PATH")]))
        with patch.dict(os.environ, JUPYTER_PATH=places):
            yield log


def _kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _is_tracker(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return "resource_tracker" in " ".join(process.cmdline())
    return False


def _end_children(spare: list[psutil.Process]) -> None:
    """Resource trackers get a moment: once all else is dead, they remove the workers' semaphores, and then end."""
    children = set(psutil.Process().children(recursive=True)) - set(spare)
    trackers = set(filter(_is_tracker, children))
    _kill(children - trackers)
    _kill(psutil.wait_procs(trackers, 3)[1])


class Job(NamedTuple):
    notebook: Path
    result: Path  # where the executed notebook is saved
    environment: dict[str, str]
    news: str = ""  # printed when it starts


class WarmKernel(AsyncKernelManager):
    """Runs one notebook after another. Each starts with no variables, but finds the libraries imported."""

    def client(self, **options: Any) -> Any:
        self.talking = super().client(**options)
        return self.talking

    def run(self, job: Job, parameters: dict[str, Any]) -> None:
        async def begin(notebook: Any) -> None:
            code = f"import os; os.environ.update({job.environment!r}); get_ipython().reset()"
            await self.talking.execute(code, silent=True, reply=True)

        options = {"kernel_name": KERNEL, "progress_bar": False, "request_save_on_cell_execute": False}
        paths = job.notebook, job.result
        source, result = (str(path).replace("{", "{{").replace("}", "}}") for path in paths)  # it formats them
        try:
            papermill.execute_notebook(source, result, parameters, km=self, on_notebook_start=begin, **options)
        finally:
            if hasattr(self, "talking"):
                self.talking.stop_channels()


def _lane(waiting: deque[Job], parameters: dict[str, Any], in_place: bool) -> dict[Path, float]:
    """Take notebooks until none is left. Gives the seconds of each."""
    kernel = WarmKernel(kernel_name=KERNEL)
    seconds: dict[Path, float] = {}
    try:
        while True:
            try:
                job = waiting.popleft()
            except IndexError:
                return seconds
            if job.news:
                sys.stderr.write(f"{job.news}\n")
            start = time.monotonic()
            try:
                kernel.run(job, parameters)
            except Exception as error:
                _raise_for(error, job.notebook, job.result)
            _tidy(job.result, in_place)
            seconds[job.notebook] = round(time.monotonic() - start, 1)
    finally:
        if kernel.has_kernel:
            run_sync(kernel.shutdown_kernel)(now=True)


def execute_all(
    jobs: Sequence[Job], parameters: dict[str, Any], environment: dict[str, str], lanes: int, in_place: bool = False
) -> dict[Path, float]:
    """Run up to `lanes` notebooks side by side, passing their progress on. However this ends, their processes end."""
    logging.getLogger("traitlets").setLevel(logging.CRITICAL)
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    others = psutil.Process().children(recursive=True)
    waiting = deque(jobs)
    # In a thread, papermill leaves Ctrl-C to us.
    with own_kernel(environment) as log, log.open(encoding="utf-8") as progress, ThreadPoolExecutor(lanes) as threads:
        running = {threads.submit(_lane, waiting, parameters, in_place) for _ in jobs[:lanes]}
        seconds: dict[Path, float] = {}
        try:
            while running:
                finished, running = wait(running, 0.2, FIRST_COMPLETED)
                for line in filter(str.strip, progress.read().splitlines()):
                    print(line, file=sys.stderr, flush=True)
                for lane in finished:
                    seconds |= lane.result()
        finally:
            waiting.clear()
            _end_children(others)
            while wait(running, 0.2).not_done:
                _end_children(others)
    return seconds


def execute(
    source: Path, result: Path, parameters: dict[str, Any], environment: dict[str, str], in_place: bool = False
) -> None:
    """Run `source`, and save it as `result`."""
    execute_all([Job(source, result, {})], parameters, environment, 1, in_place)


def _raise_for(error: Exception, source: Path, result: Path) -> NoReturn:
    if isinstance(error, papermill.PapermillExecutionError):
        if error.ename == "InputError":
            raise InputError(f"{error.evalue} (in {source.stem}, cell {error.exec_count})")
        cause = f"{error.ename}: {error.evalue}"
        raise NotebookError(f"{source.stem} failed in cell {error.exec_count}: {cause}\nIts traceback is in {result}.")
    if isinstance(error, OSError):
        raise cannot_write(result, error)
    raise NotebookError(f"{source.stem} stopped: {type(error).__name__}: {error}. Is memory short? Try --jobs 1.")


def _tidy(path: Path, in_place: bool) -> None:
    """Drop times and paths, and refuse a notebook that left early: papermill takes `sys.exit(0)` for success."""
    notebook = nbformat.read(path, 4)
    if not in_place:  # these cells point a reader of notebooks/ to the real run
        notebook.cells = [cell for cell in notebook.cells if "source-only" not in cell.metadata.get("tags", [])]
    tagged = {tag: cell for cell in notebook.cells for tag in cell.metadata.get("tags", [])}
    defaults, given = tagged.get("parameters"), tagged.get("injected-parameters")
    if defaults and given and set(ASSIGNED.findall(defaults.source)) <= set(ASSIGNED.findall(given.source)):
        magics = [line for line in defaults.source.splitlines() if line.startswith("%")]  # no default is in force
        defaults.source = "\n".join([*magics, *given.source.splitlines()[1:]])
        notebook.cells.remove(given)
    for cell in notebook.cells:
        if any(output.output_type == "error" for output in cell.get("outputs", [])):
            raise NotebookError(f"{path.stem} ended early, in cell {cell.execution_count}. See {path}.")
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    notebook.metadata = METADATA
    nbformat.write(notebook, path)


def without_kernel_details(model: dict[str, Any], **_: Any) -> None:
    """Before JupyterLab saves. Its kernel's name and version would mark a notebook as changed that was only read."""
    if model["type"] == "notebook" and model["content"]["metadata"].get("kernelspec", {}).get("name") == "python3":
        model["content"]["metadata"] |= METADATA
