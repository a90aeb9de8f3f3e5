"""Tables for reading. Published figures enter here, for display, and nowhere else."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd

from l2w_lib import registry
from l2w_lib.report.escaping import latex, plain

DEFENSE_NAMES = {name: entry.title for name, entry in registry.defenses().items()}
READ_AS = {"clean same reviews": "unattacked"}
PAPER = " (paper)"
LINE = 65  # characters that fit the line of a LaTeX article


def published(number: int) -> pd.DataFrame:
    """Table 2, 3 or 4 of Datta (2022)."""
    return pd.read_csv(Path(__file__).parent / "published" / f"table{number}.csv")


def spread(values: pd.Series) -> str:
    """Mean ± standard deviation; the mean alone for a single value."""
    return f"{values.mean():.3f} ± {values.std():.3f}" if values.count() > 1 else f"{values.mean():.3f}"


def over_seeds(table: pd.DataFrame, keys: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    """Each column's mean for each seed, then its spread over the seeds. `n` is the mean number of reviews in a cell."""
    by_seed = table.groupby([*keys, "seed"], sort=False)[list(columns)].mean().groupby(list(keys), sort=False)
    summary = by_seed.agg(spread).assign(seeds=by_seed.size())
    return summary.assign(n=table.groupby(list(keys))["n"].mean().round().astype(int)) if "n" in table else summary


def beside_published(table: pd.DataFrame, number: int, keys: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    """`over_seeds`, with the paper's figure after each of ours. Averages take the paper's cells that we measured."""
    summary = over_seeds(table, keys, columns)
    paper = published(number)
    cells = [name for name in ("target", "attack", "defense", "architecture") if name in paper]
    paper = paper.merge(table[cells].drop_duplicates())
    for column in [column for column in columns if column in paper and len(paper)]:
        figures = paper.groupby(list(keys))[column].mean().reindex(summary.index)
        summary.insert(summary.columns.get_loc(column) + 1, column + PAPER, figures)
    return summary


def seeds_note(seeds: Sequence[int]) -> str:
    return f"Mean ± standard deviation over {len(seeds)} seeds." if len(seeds) > 1 else "One seed."


def as_grid(summary: pd.DataFrame, rows: Sequence[str], columns: str) -> pd.DataFrame:
    """A table of `beside_published`, laid out by its other keys, `pair`, `source` and `figure`."""
    cells = summary.drop(columns=["seeds", "n"], errors="ignore").melt(ignore_index=False, var_name="figure").dropna()
    cells = cells.reset_index().replace({"defense": DEFENSE_NAMES})
    cells["source"] = np.where(cells["figure"].str.endswith(PAPER), "published", "measured")
    cells["figure"] = cells["figure"].str.removesuffix(PAPER).str.replace("_", " ").replace(READ_AS)
    cells["pair"] = (cells["target"] + " ← " + cells["attack"]).str.replace("_", " ")
    for name in (*rows, columns):  # so that each keeps its order
        cells[name] = pd.Categorical(cells[name], cells[name].unique())
    return cells.set_index([*rows, columns])["value"].unstack(columns).sort_index()


def claim_parts(claims: pd.DataFrame) -> pd.DataFrame:
    """Without the rows of whole claims, whose figures are shares of parts."""
    parts = claims[claims["part"] != "whole claim"].replace("", np.nan).dropna(axis="columns", how="all")
    columns = "claim", "sets", "part", "measured", "low", "high", "p", "verdict"
    return parts[[name for name in columns if name in parts]]


def beside_published_gains(parts: pd.DataFrame, pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """Beside each part `first − second`: that gain in the paper's Table 3, and whether our interval holds it."""
    paper = published(3).merge(pd.DataFrame(pairs, columns=["target", "attack"]))
    accuracy = paper.groupby("defense")["accuracy"].mean()
    sides = parts["part"].str.split(" − ", expand=True)
    gain = sides[0].map(accuracy) - sides[1].map(accuracy)
    within = gain.between(parts["low"], parts["high"]).map({True: "yes", False: "no"}).where(gain.notna())
    return parts.assign(published=gain, within_interval=within) if gain.notna().any() else parts


def printable(table: pd.DataFrame) -> pd.DataFrame:
    """A flat table of strings, with three decimals and a dash for what is missing."""
    flat = (table.reset_index() if any(table.index.names) else table).astype(object).replace({"defense": DEFENSE_NAMES})
    flat = flat.rename(columns=lambda name: str(name).replace("_", " "))
    cells = flat.map(lambda x: "–" if pd.isna(x) else f"{x:.3f}" if isinstance(x, float) else str(x))
    return cells.rename_axis(columns=None).reset_index(drop=True)


def for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """`printable`, with the names that the notebooks use, and each group of rows named once."""
    flat = printable(table).rename(columns=READ_AS)
    for level in reversed(range(table.index.nlevels - 1)):
        group = flat.iloc[:, : level + 1]
        flat.iloc[(group == group.shift()).all(axis="columns").to_numpy(), level] = ""
    return flat


def best_cells(table: pd.DataFrame, best: str) -> np.ndarray | None:
    """For the cells of `printable`: the `max` or `min` of each column's figures, in each group of rows."""
    if not best:
        return None
    figures = printable(table).apply(lambda column: column.str.extract(r"^(\d\.\d{3})\b")[0].astype(float))
    groups = pd.factorize(table.index.droplevel(-1))[0] if table.index.nlevels > 1 else np.zeros(len(table))
    return (figures == figures.groupby(groups).transform(best)).to_numpy()


def _in_bold(cells: pd.DataFrame, bold: np.ndarray | None, form: str) -> pd.DataFrame:
    return cells if bold is None else cells.mask(bold, cells.map(form.format))


def _cell(text: str) -> str:
    return escape(text).replace(" ± ", "&nbsp;±&nbsp;")  # a mean and its deviation stay on one line


def as_html(table: pd.DataFrame, markup: Sequence[str] = (), bold: np.ndarray | None = None) -> str:
    prose = '<div align="left">{}</div>'.format  # JupyterLab sets every cell flush right
    safe = table.apply(lambda column: column.map(prose if column.name in markup else _cell)).rename(columns=escape)
    with pd.option_context("display.max_colwidth", None):
        return str(_in_bold(safe, bold, "<b>{}</b>").to_html(index=False, escape=False, border=0))


def as_text(table: pd.DataFrame, markup: Sequence[str] = ()) -> str:
    """A table that is too wide for a page goes on below, with its first column again.

    One with excerpts has a paragraph for each row.
    """
    if markup:
        lines = table.apply(
            lambda column: f"{column.name}: " + (column.map(plain) if column.name in markup else column)
        )
        return "\n\n".join(map("\n".join, lines.to_numpy()))
    with pd.option_context("display.max_colwidth", None):
        if table.shape[1] == 1:
            return str(table.to_string(index=False))
        return str(table.set_index(table.columns[0]).to_string(line_width=80))


def as_latex(table: pd.DataFrame, caption: str, name: str | None = None, bold: np.ndarray | None = None) -> str:
    """Needs `\\usepackage{booktabs}`. A wide table shrinks to the line if `graphicx` is loaded too."""
    cells = _in_bold(table.map(latex), bold, r"\textbf{{{}}}").rename(columns=latex)
    options = {"caption": latex(caption), "label": name and f"tab:{name}", "hrules": True}
    text = str(cells.style.hide(axis="index").to_latex(**options))
    if len(table.to_string(index=False).partition("\n")[0]) < LINE:
        return text
    shrink = "\\providecommand{\\resizebox}[3]{#3}\n\\resizebox{\\linewidth}{!}{%\n"
    return text.replace("\\begin{tabular}", shrink + "\\begin{tabular}").replace("\\end{tabular}", "\\end{tabular}}")
