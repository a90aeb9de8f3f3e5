"""What a notebook starts with: its settings, and where its tables and figures go."""

import io
import os
import warnings
from collections.abc import Mapping, Sequence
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
from l2w_lib.files import bundled, remove, write_atomically
from l2w_lib.parameters_cell import parameters
from l2w_lib.profiles import differences_from_profile, load_settings
from l2w_lib.report import escaping, figures, tables
from l2w_lib.running.ownership import AUDIT, STAGE, earlier_audit, inside, planned, refuse_strangers
from l2w_lib.running.seeds import Measurement, seed_by_seed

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


@dataclass(frozen=True)
class Run:
    settings: Settings
    out: Path
    synthetic: bool
    stale: set[str] = field(default_factory=set)  # earlier results, which stay until the first new one is ready

    def _write(self, files: dict[str, bytes]) -> None:
        refuse_strangers(self.out, files)
        remove(inside(self.out, self.stale), self.out)
        self.stale.clear()
        for name, content in files.items():
            write_atomically(self.out / name, content)

    @property
    def place(self) -> str:
        """Where the files go, for a sentence. `l2w` moves them when the run ends."""
        return "the folder of this run" if STAGE in self.out.parts else f"`{self.out}`"

    def _caption(self, caption: str) -> str:
        return f"{SYNTHETIC}. {caption}" if self.synthetic else caption

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data="synthetic" if self.synthetic else "real")

    def by_seed(self, name: str, *measurements: Measurement) -> list[pd.DataFrame]:
        """Each measurement's table. With a `seeds_folder`, a seed is measured only if the folder lacks it."""
        s = self.settings
        if s.seeds_folder is None:
            return [measure(s) for measure in measurements]
        results, found = seed_by_seed(s, Path(s.seeds_folder).expanduser(), name, measurements)
        for seed, kept in found.items():
            where = f"on {kept.hardware['processor']}" + f", at commit {kept.commit!s:.7}" * bool(kept.commit)
            say(f"Seed {seed} is read from `{s.seeds_folder}`. It was measured in {kept.seconds / 60:.0f} min {where}.")
        return results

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


def open_run(settings: Settings, name: str, synthetic: bool) -> Run:
    """Results go where `l2w` says, or else to outputs/runs/NAME, whichever folder the kernel started in."""
    figures.use_style()
    warnings.filterwarnings("ignore", "IProgress not found")  # transformers would like widgets for its progress bars
    installed = bundled("params").parent == Path(__file__).parent
    runs = (Path.cwd() if installed else bundled("params").parent) / "outputs" / "runs"
    out = Path(os.environ.get("L2W_OUT") or runs / name)
    if name != "audit" or out.name == STAGE:
        return Run(settings, out, synthetic)
    refuse_strangers(out, planned(bundled("notebooks") / f"{AUDIT}.ipynb"))
    return Run(settings, out, synthetic, earlier_audit(out))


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
    return run
