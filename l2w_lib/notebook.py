"""What a notebook starts with: its settings, and where its tables and figures go."""

import io
import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from types import ModuleType
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import HTML, Image, Markdown, display
from matplotlib.figure import Figure

from l2w_lib.errors import InputError, unknown
from l2w_lib.files import bundled, write_atomically
from l2w_lib.report import escaping, figures, tables
from l2w_lib.report.folder import STAGE, replace
from l2w_lib.settings import Settings, differences_from_profile, load_settings
from l2w_lib.steps import kept

SYNTHETIC = "Synthetic demo data"
KERNEL_NAMES = {"In", "Out"}


def say(text: str) -> None:
    """Show a sentence that carries computed figures."""
    display(Markdown(escaping.without_math(text)))


def draw(figure: Figure, description: str) -> bytes:
    """Display it, and give it as a PNG."""
    png = io.BytesIO()
    figure.savefig(png, dpi=100)
    plt.close(figure)
    display(Image(png.getvalue(), alt=description))
    return png.getvalue()


def diagram(figure: Figure, caption: str) -> None:
    """Display a drawing, which shows no data."""
    figure.suptitle(caption, weight="bold")
    draw(figure, caption)


def measured_by(files: Sequence[Any]) -> str:
    """For files of kept outcomes."""
    commits = sorted({f"{found.commit or 'unknown'!s:.7}" for found in files})
    processors = sorted({found.hardware["processor"] for found in files})
    return f"They were measured at commit {', '.join(commits)}, on {'; '.join(processors)}."


@dataclass(frozen=True)
class Run:
    settings: Settings
    out: Path
    synthetic: bool

    def __post_init__(self) -> None:
        figures.use_style()
        warnings.filterwarnings("ignore", "IProgress not found")  # transformers' progress bars ask for widgets

    def _write(self, files: Mapping[str, bytes | Path], model: str | None = None) -> None:
        """Under `l2w` they wait in its stage."""
        if STAGE in self.out.parts:
            for name, content in files.items():
                write_atomically(self.out / name, content.read_bytes() if isinstance(content, Path) else content)
        elif notice := self._replace(files, model):
            say(f"**Notice:** {escaping.markdown(notice)}")

    def _replace(self, files: Mapping[str, bytes | Path], model: str | None) -> str | None:
        return replace(self.out, files)

    @property
    def place(self) -> str:
        """Where the files go, for a sentence. `l2w` moves them when the run ends."""
        return "the folder of this run" if STAGE in self.out.parts else f"`{self.out}`"

    def _caption(self, caption: str) -> str:
        return f"{SYNTHETIC}. {caption}" if self.synthetic else caption

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data="synthetic" if self.synthetic else "real")

    def save(self, name: str, table: pd.DataFrame) -> None:
        """Write measured values to `tables/NAME.csv`."""
        table = table.drop(columns="correct", errors="ignore")
        self._write({f"tables/{name}.csv": escaping.csv_bytes(self._marked(table))})

    def export(
        self, name: str, table: pd.DataFrame, caption: str, shown: pd.DataFrame | None = None, best: str = ""
    ) -> None:
        """Write `table` as CSV to `tables/formatted/`, and as LaTeX in the layout `shown`."""
        shown = table if shown is None else shown
        numbers = tables.printable(table.select_dtypes("float").reset_index(drop=True)).columns
        csv = escaping.csv_bytes(self._marked(tables.printable(table)), numbers)
        tex = tables.as_latex(tables.for_reading(shown), self._caption(caption), name, tables.best_cells(shown, best))
        self._write({f"tables/formatted/{name}.csv": csv, f"tables/formatted/{name}.tex": tex.encode()})

    def show(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        html: Sequence[str] = (),
        shown: pd.DataFrame | None = None,
        best: str = "",
    ) -> None:
        """Display a table and `export` it. Columns in `html` are markup. `best` is "max" or "min", to set in bold."""
        if not html:
            self.export(name, table, caption, shown, best)
        shown = table if shown is None else shown
        body = tables.as_html(tables.for_reading(shown), html, tables.best_cells(shown, best))
        title = f"<p><b>{escape(self._caption(caption))}</b></p>"
        display(HTML(f'<div class="mathjax_ignore tex2jax_ignore">{title}\n{body}</div>'))

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Display a figure, and write it to `figures/NAME.png`."""
        figure.suptitle(f"{caption} ({SYNTHETIC.lower()})" if self.synthetic else caption, weight="bold")
        self._write({f"figures/{name}.png": draw(figure, caption)})


def out_folder(name: str) -> Path:
    """Where `l2w` says, or else outputs/runs/NAME, whichever folder the kernel started in."""
    installed = bundled("params").parent == Path(__file__).parent
    runs = (Path.cwd() if installed else bundled("params").parent) / "outputs" / "runs"
    return Path(os.environ.get("L2W_OUT") or runs / name)


def parameters(namespace: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """A notebook's first cell empties the kernel, so every variable since is a parameter: it counts or is refused."""
    if any(isinstance(value, Run) for value in namespace.values()):
        raise InputError("This kernel has run already. Run the first cell again, with its `%reset -f`, and then this.")
    given = {
        name: value
        for name, value in namespace.items()
        if not (name.startswith("_") or name in KERNEL_NAMES or isinstance(value, ModuleType))
        if name in known or not callable(value)
    }
    if strays := sorted(given.keys() - set(known)):
        raise InputError(f"{unknown('setting', strays[0], known)} Correct the first cell, and run it again.")
    return given


def start(namespace: Mapping[str, Any]) -> Run:
    """Read `profile`, `overrides` and any other setting, from the first cell and from papermill."""
    given = parameters(namespace, {"overrides", *Settings.model_fields})
    profile = given.pop("profile", "demo")
    overrides = given.pop("overrides", None) or {}
    if not isinstance(overrides, Mapping):
        raise InputError(f'overrides cannot be {overrides!r}. Give a dictionary, such as {{"epsilon": 0.2}}.')
    s = load_settings(str(profile), {**given, **overrides})
    run = Run(s, out_folder(s.profile), s.synthetic)
    kind = "**synthetic** reviews, so no figure below says anything about real ones" if s.synthetic else "real reviews"
    sentences = [f"Profile `{s.profile}`, seeds {', '.join(map(str, s.seeds))}, on {kind}."]
    if changes := [f"`{name} = {value!r}`" for name, value in differences_from_profile(s).items()]:
        sentences.append(f"Changed from the profile: {', '.join(changes)}.")
    say(" ".join([*sentences, f"Tables and figures go to {run.place}."]))
    if files := list(kept.files(s)):
        which = f"as they are. {measured_by(files)}" if s.redraw else "if their settings, data and code are this run's."
        say(f"The outcomes in `{s.seeds_folder}` are read {which}")
    return run
