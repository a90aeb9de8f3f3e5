"""What a notebook starts with: its settings, and where its tables and figures go."""

import io
import os
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import HTML, Image, Markdown, display
from matplotlib.figure import Figure

from l2w_lib.config import Settings, unknown
from l2w_lib.errors import InputError
from l2w_lib.files import bundled, write_atomically
from l2w_lib.parameters_cell import parameters
from l2w_lib.profiles import differences_from_profile, load_settings
from l2w_lib.report import escaping, figures, tables
from l2w_lib.running import ownership
from l2w_lib.running.ownership import AUDIT, MODELS, STAGE, planned
from l2w_lib.running.results import files_in
from l2w_lib.running.seeds import KeptSeed, old_seeds, pooled
from l2w_lib.study import kept

SYNTHETIC = "Synthetic demo data"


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


def _measured_by(files: Sequence[KeptSeed | kept.Outcomes]) -> str:
    commits = sorted({f"{found.commit or 'unknown'!s:.7}" for found in files})
    processors = sorted({found.hardware["processor"] for found in files})
    return f"They were measured at commit {', '.join(commits)}, on {'; '.join(processors)}."


@dataclass(frozen=True)
class Run:
    settings: Settings
    out: Path
    synthetic: bool
    is_audit: bool = False
    earlier: set[str] = field(default_factory=set)  # an earlier audit's files, until their successors are ready
    precious: set[str] = field(default_factory=set)  # those of them that a command wrote, which this cannot make again

    def _write(self, files: Mapping[str, bytes | Path], model: str | None = None) -> None:
        """Under `l2w` they wait in its stage. A `model` replaces that earlier one, and any other file the rest."""
        if STAGE in self.out.parts:
            for name, content in files.items():
                write_atomically(self.out / name, content.read_bytes() if isinstance(content, Path) else content)
            return
        folders = {name: Path(name).parts[0] for name in self.earlier}
        stale = {name for name, folder in folders.items() if (folder == model if model else folder not in MODELS)}
        if notice := ownership.replace(self.out, files, stale, self.is_audit, self.precious):
            say(f"**Notice:** {escaping.markdown(notice)}")
        self.precious.difference_update(stale, files)
        self.earlier.difference_update(stale)
        self.earlier.update(files if model else ())

    def write(self, name: str, text: str) -> None:
        self._write({name: text.encode(errors="replace") + b"\n"})

    def save_model(self, name: str, model: Any) -> None:
        """With None, only an earlier one is removed."""
        with tempfile.TemporaryDirectory() as scratch:
            if model:
                model.save(Path(scratch, name))
            self._write({file: Path(scratch, file) for file in files_in(Path(scratch))}, name)

    @property
    def place(self) -> str:
        """Where the files go, for a sentence. `l2w` moves them when the run ends."""
        return "the folder of this run" if STAGE in self.out.parts else f"`{self.out}`"

    def _caption(self, caption: str) -> str:
        return f"{SYNTHETIC}. {caption}" if self.synthetic else caption

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data="synthetic" if self.synthetic else "real")

    def by_seed(self, name: str, *measurements: Callable[[Settings], pd.DataFrame]) -> list[pd.DataFrame]:
        """Each measurement's table, unless the run redraws seed files of format 1."""
        s = self.settings
        if seeds := old_seeds(s, name):
            say(f"These figures are read from `{s.seeds_folder}`. {_measured_by(seeds)}")
            return pooled(seeds)
        return [measure(s) for measure in measurements]

    def save(self, name: str, table: pd.DataFrame) -> None:
        """Write measured values to `tables/NAME.csv`."""
        table = table.drop(columns="correct", errors="ignore")
        self._write({f"tables/{name}.csv": escaping.csv_bytes(self._marked(table))})

    def export(
        self, name: str, table: pd.DataFrame, caption: str, shown: pd.DataFrame | None = None, best: str = ""
    ) -> None:
        """Write `table` as CSV to `tables/formatted/`, and as LaTeX in the layout `shown`."""
        shown = table if shown is None else shown
        csv = escaping.csv_bytes(self._marked(tables.printable(table)))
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


def _folder(name: str) -> Path:
    """Where `l2w` says, or else outputs/runs/NAME, whichever folder the kernel started in."""
    figures.use_style()
    warnings.filterwarnings("ignore", "IProgress not found")  # transformers would like widgets for its progress bars
    installed = bundled("params").parent == Path(__file__).parent
    runs = (Path.cwd() if installed else bundled("params").parent) / "outputs" / "runs"
    return Path(os.environ.get("L2W_OUT") or runs / name)


def open_run(settings: Settings, name: str, synthetic: bool) -> Run:
    return Run(settings, _folder(name), synthetic)


def open_audit(settings: Settings, name: str, synthetic: bool, inputs: Sequence[object]) -> Run:
    """It replaces the folder's earlier audit, and never one of its own `inputs`."""
    out = _folder(name)
    if STAGE in out.parts:
        return Run(settings, out, synthetic)
    ownership.require_room(out, planned(bundled("notebooks") / f"{AUDIT}.ipynb"), [*inputs, *settings.inputs])
    return Run(settings, out, synthetic, True, ownership.earlier_audit(out), ownership.audit_by_command(out))


def check_parameters(namespace: dict[str, Any], valid: Sequence[str]) -> dict[str, Any]:
    """Their values. papermill takes any name, so a misspelled one would leave its default in force."""
    given = parameters(namespace, valid[:2], valid)
    for name in sorted(given.keys() - set(valid)):
        raise InputError(f"{unknown('parameter', name, valid)} The parameters are {', '.join(valid)}.")
    return given


def start(namespace: dict[str, Any]) -> Run:
    """Read `profile`, `overrides` and any other setting, from the parameters cell and from papermill."""
    given = parameters(namespace, ("profile", "overrides"), {"overrides", *Settings.model_fields})
    profile = given.pop("profile", "demo")
    overrides = given.pop("overrides", None) or {}
    if not isinstance(overrides, Mapping):
        raise InputError(f'overrides cannot be {overrides!r}. Give a dictionary, such as {{"epsilon": 0.2}}.')
    s = load_settings(str(profile), {**given, **overrides})
    run = open_run(s, s.profile, s.synthetic)
    kind = "**synthetic** reviews, so no figure below says anything about real ones" if s.synthetic else "real reviews"
    changes = ", ".join(f"`{name} = {value!r}`" for name, value in differences_from_profile(s).items())
    say(
        f"Profile `{s.profile}`, seeds {', '.join(map(str, s.seeds))}, on {kind}. "
        + f"Changed from the profile: {changes}. " * bool(changes)
        + f"Tables and figures go to {run.place}."
    )
    if files := list(kept.files(s)):
        which = "are read as they are" if s.redraw else "are read where their settings, data and code are this run's"
        say(f"The outcomes in `{s.seeds_folder}` {which}. {_measured_by(files)}")
    return run
