"""What a notebook starts with: its settings, and where its tables and figures go."""

import base64
import io
import os
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from l2w_lib import retired
from l2w_lib.data import corpus
from l2w_lib.files import bundled
from l2w_lib.parameters import read_parameters
from l2w_lib.profiles import (
    as_mapping,
    differences_from_profile,
    given_values,
    load_settings,
    setting_names,
    with_paths_located,
)
from l2w_lib.report import escaping, figures, folder, manifest, stored_demo, tables
from l2w_lib.settings import Settings
from l2w_lib.steps import arithmetic, outcomes
from l2w_lib.steps.facts import of_the_experiment, still_true
from l2w_lib.study.benchmark import benchmark

SYNTHETIC = "Synthetic demo data"
LONG_RUN = (
    "**Whatever the cache lacks is trained now.** That takes from minutes to many hours for one notebook. To read "
    'committed results instead, set `seeds_folder = "outputs/{}/seeds"` and `redraw = True`.'
)


def say(text: str) -> None:
    """Show a sentence that carries computed figures."""
    display({"text/markdown": escaping.without_math(text), "text/plain": escaping.plain(text)}, raw=True)


def draw(figure: Figure, description: str) -> bytes:
    """Display it, and give it as a PNG."""
    png = io.BytesIO()
    figure.savefig(png, dpi=100)
    plt.close(figure)
    forms = {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": f"Figure: {description}"}
    display(forms, metadata={"image/png": {"alt": description}}, raw=True)
    return png.getvalue()


def diagram(figure: Figure, caption: str) -> None:
    """Display a drawing, which shows no data."""
    figure.suptitle(caption, weight="bold")
    draw(figure, caption)


def measured_by(files: Sequence[Any]) -> str:
    """For stored outcomes."""
    commits = sorted({f"{found.commit or 'unknown'!s:.7}" for found in files})
    processors = sorted({found.hardware["processor"] for found in files})
    code = f"commit {commits[0]}" if len(commits) == 1 else f"{len(commits)} commits, which the files there name"
    return f"They were measured at {code}, on {'; '.join(processors)}."


def _fingerprint(s: Settings) -> str | None:
    """None unless all of the small models' work is done with one arithmetic that other machines can have too."""
    if not s.portable or s.device not in ("auto", "cpu") or os.environ.get("L2W_SCHEDULER"):
        return None
    found = {line.fingerprint for line in outcomes.every_line(s)} | (set() if s.redraw else {arithmetic.fingerprint()})
    return found.pop() if len(found) == 1 else None


@dataclass
class Run:
    settings: Settings
    out: Path
    synthetic: bool
    name: str = "notebook"  # under which the manifest lists its files
    is_demo: bool = False  # with every setting as in the stored run
    files: set[str] = field(default_factory=set)
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        figures.use_style()
        warnings.filterwarnings("ignore", "IProgress not found")  # transformers' progress bars ask for widgets

    @cached_property
    def about(self) -> manifest.Manifest:
        s = self.settings
        return manifest.described(s, self.synthetic, _fingerprint(s), data=corpus.data_digests(s))

    def write_files(self, files: Mapping[str, bytes | Path], **options: Any) -> None:
        """Together with a manifest that lists them. The `options` are those of `folder.replace`."""
        self.files.update(files)
        about = self.about
        record = {"seconds": round(time.monotonic() - self.started, 1), "files": sorted(self.files)}
        with folder.locked(self.out / folder.MANIFEST):
            listing = manifest.with_notebooks(about, {self.name: record}, folder.read_manifest(self.out))
            notice = folder.replace(self.out, {**files, folder.MANIFEST: manifest.as_bytes(listing)}, **options)
        if notice:
            say(f"**Notice:** {escaping.markdown(notice)}")

    @property
    def place(self) -> str:
        """Where the files go, for a sentence. `l2w` moves them when the run ends."""
        return "the folder of this run" if folder.STAGE in self.out.parts else f"`{self.out}`"

    def _caption(self, caption: str) -> str:
        return f"{SYNTHETIC}. {caption}" if self.synthetic else caption

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data="synthetic" if self.synthetic else "real")

    def save(self, name: str, table: pd.DataFrame) -> None:
        """Write measured values to `tables/NAME.csv`."""
        table = table.drop(columns="correct", errors="ignore")
        self.write_files({f"tables/{name}.csv": escaping.csv_bytes(self._marked(table))})

    def save_benchmark(self, results: pd.DataFrame, prefix: str = "") -> None:
        """With `export_adversarial`, write the texts behind `results`. JSON Lines keeps them exactly as they are."""
        if self.settings.export_adversarial:
            splits, reviews = benchmark(self.settings, results)
            self.save(f"{prefix}adversarial_reviews", reviews)
            for name, table in {"splits": splits, "adversarial_reviews": reviews}.items():
                lines = self._marked(table).to_json(orient="records", lines=True)
                self.write_files({f"tables/{prefix}{name}.jsonl": lines.encode()})

    def export(
        self, name: str, table: pd.DataFrame, caption: str, shown: pd.DataFrame | None = None, best: str = ""
    ) -> None:
        """Write `table` as CSV to `tables/formatted/`, and as LaTeX in the layout `shown`."""
        shown = table if shown is None else shown
        numbers = tables.printable(table.select_dtypes("float").reset_index(drop=True)).columns
        csv = escaping.csv_bytes(self._marked(tables.printable(table)), numbers)
        tex = tables.as_latex(tables.for_reading(shown), self._caption(caption), name, tables.best_cells(shown, best))
        self.write_files({f"tables/formatted/{name}.csv": csv, f"tables/formatted/{name}.tex": tex.encode()})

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
        cells = tables.for_reading(shown)
        body = tables.as_html(cells, html, tables.best_cells(shown, best))
        title = f"<p><b>{escape(self._caption(caption))}</b></p>"
        forms = {
            "text/html": f'<div class="mathjax_ignore tex2jax_ignore">{title}\n{body}</div>',
            "text/plain": f"{self._caption(caption)}\n\n{tables.as_text(cells, html)}",
        }
        display(forms, raw=True)

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Display a figure, and write it to `figures/NAME.png`."""
        figure.suptitle(f"{caption} ({SYNTHETIC.lower()})" if self.synthetic else caption, weight="bold")
        self.write_files({f"figures/{name}.png": draw(figure, caption)})

    def check(self, **named: pd.DataFrame) -> None:
        """In the demo, say whether these tables are the stored run's.

        nbval fails if what is said changes. Any other run goes on, since its user may have changed the code on purpose.
        """
        for name, table in named.items() if self.is_demo else ():
            table = table.drop(columns="correct", errors="ignore").reset_index(drop=not any(table.index.names))
            if stored_demo.STORE in os.environ:
                stored_demo.store(name, table)
            elif found := stored_demo.differences(name, table):
                print(f"The table {name} DIFFERS from the stored demo run.")
                print(*(f"In {name}, {difference}." for difference in found), sep="\n")
                continue
            print(f"The table {name} agrees with the stored demo run.")


def out_folder(name: str, out: object = None) -> Path:
    """The parameter `out`, or where `l2w` says, or else outputs/runs/NAME, whichever folder the kernel started in."""
    installed = bundled("params").parent == Path(__file__).parent
    runs = (Path.cwd() if installed else bundled("params").parent) / "outputs" / "runs"
    return Path(str(os.environ.get("L2W_OUT") or runs / name if out in (None, "") else out)).expanduser()


def start(namespace: Mapping[str, Any], name: str = "notebook") -> Run:
    """Read `profile`, `out`, `overrides` and any setting, from the first cell and from papermill. The last one wins."""
    values: dict[str, Any] = {}
    for key, value in read_parameters(namespace, {"out", "overrides", *setting_names(), *retired.SETTINGS}).items():
        values |= as_mapping(key, value) if key == "overrides" else {key: value}
    out = values.pop("out", None)
    given = given_values(str(values.pop("profile", "demo")), values)
    s = corpus.with_own_domains(with_paths_located(load_settings(given["profile"], given)), given)
    changes = differences_from_profile(s)
    is_demo = s.profile == "demo" and changes.keys() <= {"jobs", "notebooks", "export_adversarial"}
    run = Run(s, out_folder(s.profile, out), s.synthetic, name, is_demo)
    kind = "**synthetic** reviews, so no figure below says anything about real ones" if s.synthetic else "real reviews"
    sentences = [f"Profile `{s.profile}`, seeds {', '.join(map(str, s.seeds))}, on {kind}."]
    if listed := [f"`{key} = {value!r}`" for key, value in changes.items() if key != "jobs"]:
        sentences.append(f"Changed from the profile: {', '.join(listed)}.")
    say(" ".join([*sentences, f"Tables and figures go to {run.place}."]))
    stored = outcomes.every_line(s)
    if stored and s.redraw:
        models = "If this page shows a model or its texts, that model is trained again."
        say(f"The predictions stored in `{s.seeds_folder}` are read as they are. {measured_by(stored)} {models}")
        earlier = [line.facts for line in stored if line.facts.keys() & retired.SETTINGS]
        if any(still_true(s, of_the_experiment(facts)) for facts in earlier):
            say(retired.EARLIER_PLUS)
    elif stored:
        say(f"The predictions stored in `{s.seeds_folder}` are read if their settings, data and code match.")
    if s.profile in ("paper", "grid", "pretrained") and not s.synthetic and not (stored and s.redraw):
        say(LONG_RUN.format(s.profile))
    return run
