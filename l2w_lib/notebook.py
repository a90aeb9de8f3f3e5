"""What a notebook starts with: its settings, and where its tables and figures go."""

import io
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from types import ModuleType
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import HTML, Image, Markdown, display
from matplotlib.figure import Figure

from l2w_lib.config import Settings
from l2w_lib.files import bundled, write_atomically
from l2w_lib.profiles import load_settings
from l2w_lib.report import escaping, figures, tables

SYNTHETIC = "Synthetic demo data"
NOT_SETTINGS = {"In", "Out", "exit", "quit", "open", "get_ipython", "profile", "overrides"}


def say(text: str) -> None:
    """Show a sentence that carries computed figures."""
    display(Markdown(text))


@dataclass(frozen=True)
class Run:
    settings: Settings
    out: Path
    synthetic: bool

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data="synthetic" if self.synthetic else "real")

    def save(self, name: str, table: pd.DataFrame) -> None:
        """Write measured values to `tables/NAME.csv`."""
        table = table.drop(columns="correct", errors="ignore")
        write_atomically(self.out / "tables" / f"{name}.csv", escaping.csv_bytes(self._marked(table)))

    def show(self, name: str, table: pd.DataFrame, caption: str, html: Sequence[str] = ()) -> None:
        """Display a table, and write it as CSV and LaTeX to `tables/formatted/`. Columns in `html` are markup."""
        caption = f"{SYNTHETIC}. {caption}" if self.synthetic else caption
        flat, path = tables.printable(table), self.out / "tables" / "formatted" / name
        if not html:
            write_atomically(path.with_suffix(".csv"), escaping.csv_bytes(self._marked(flat)))
            write_atomically(path.with_suffix(".tex"), tables.as_latex(flat, caption).encode())
        safe = flat.apply(lambda column: column if column.name in html else column.map(escape)).rename(columns=escape)
        with pd.option_context("display.max_colwidth", None):
            display(HTML(f"<p><b>{escape(caption)}</b></p>\n{safe.to_html(index=False, escape=False, border=0)}"))

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Display a figure, and write it to `figures/NAME.png`."""
        figure.suptitle(f"{caption} ({SYNTHETIC.lower()})" if self.synthetic else caption, weight="bold")
        png = io.BytesIO()
        figure.savefig(png, dpi=100)
        plt.close(figure)
        write_atomically(self.out / "figures" / f"{name}.png", png.getvalue())
        display(Image(png.getvalue(), alt=caption))


def open_run(settings: Settings, name: str, synthetic: bool) -> Run:
    """Results go where `l2w` says, or else to outputs/runs/NAME, whichever folder the kernel started in."""
    figures.use_style()
    warnings.filterwarnings("ignore", "IProgress not found")  # transformers would like widgets for its progress bars
    installed = bundled("params").parent == Path(__file__).parent
    runs = (Path.cwd() if installed else bundled("params").parent) / "outputs" / "runs"
    return Run(settings, Path(os.environ.get("L2W_OUT") or runs / name), synthetic)


def start(namespace: dict[str, Any]) -> Run:
    """Read `profile`, `overrides`, and any setting that papermill put in the notebook's namespace."""
    if "_given" not in namespace:  # only at first: later the namespace holds the notebook's own variables
        namespace["_given"] = {
            name: value
            for name, value in namespace.items()
            if not (name.startswith("_") or name in NOT_SETTINGS or callable(value) or isinstance(value, ModuleType))
            and not name.isupper()
        }
    settings = load_settings(namespace["profile"], namespace["_given"] | namespace["overrides"])
    kind = (
        "**synthetic** reviews, so no figure below says anything about real ones"
        if settings.synthetic
        else "real reviews"
    )
    say(f"Profile `{settings.profile}`, seeds {', '.join(map(str, settings.seeds))}, on {kind}.")
    return open_run(settings, settings.profile, settings.synthetic)
