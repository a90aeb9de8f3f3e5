import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from l2w_lib.notebook import Run
from l2w_lib.report import tables

ROOT = Path(__file__).parents[2]
KEYS = ["target", "attack", "defense"]


@pytest.fixture
def table3():
    scores = {"books": (0.4, 0.6), "dvd": (0.7, 0.5)}
    rows = [
        ("baby", attack, defense, seed, 100, score + seed / 50)
        for attack, both in scores.items()
        for defense, score in zip(("none", "learn2weight"), both, strict=True)
        for seed in (0, 1)
    ]
    table = pd.DataFrame(rows, columns=[*KEYS, "seed", "n", "accuracy"])
    return tables.beside_published(table, 3, KEYS, ["accuracy"])


def test_pairs_become_columns_with_the_paper_s_figures_below_ours(table3):
    shown = tables.as_grid(table3, ["figure", "source", "defense"], "pair").loc["accuracy"]
    assert list(shown) == ["baby ← books", "baby ← dvd"]
    assert list(shown.loc["measured", "No defense"]) == ["0.410 ± 0.014", "0.710 ± 0.014"]
    paper = tables.published(3).set_index(KEYS).accuracy
    assert shown.loc["published", "Learn2Weight"]["baby ← dvd"] == paper["baby", "dvd", "learn2weight"]


def test_the_best_of_each_column_is_bold_and_the_csv_keeps_its_columns(table3, s, tmp_path):
    shown = tables.as_grid(table3, ["figure", "source", "defense"], "pair")
    Run(s, tmp_path, False).export("table3", table3, "Table 3", shown, "max")
    tex = (tmp_path / "tables/formatted/table3.tex").read_text()
    bold = [figure for figure in ("0.410", "0.610", "0.710", "0.510") if rf"\textbf{{{figure}" in tex]
    assert bold == ["0.610", "0.710"]
    assert tex.count(r"\textbf") == 4  # and the paper's best, for each pair
    assert r"\label{tab:table3}" in tex
    columns = [*KEYS, "accuracy", "accuracy (paper)", "seeds", "n", "data"]
    assert list(pd.read_csv(tmp_path / "tables/formatted/table3.csv")) == columns


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_for_awkward_text_and_the_cells_of_every_real_table(tmp_path):
    awkward = pd.DataFrame({"‖Δθ‖ ≥ ε": ["Learn2Weight ✓", "50% & $5 #1 a_b ^ ~ \\ {", "[x] фильм 映画 😀 é ß"]})
    parts = [tables.as_latex(awkward, "τ ← λ … −1 × “so”", "awkward")]
    for path in ROOT.glob("outputs/[pg]*/tables/formatted/*.csv"):
        parts.append(tables.as_latex(pd.read_csv(path, dtype=str, keep_default_na=False), path.stem))
    body = "\\clearpage\n".join(parts)
    source = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "all.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, result.stdout[-1500:]


def test_a_mean_stays_with_its_deviation_and_an_excerpt_keeps_its_spaces():
    html = tables.as_html(pd.DataFrame({"accuracy": ["0.620 ± 0.006"], "excerpt": ["rated 4 ± 1"]}), ["excerpt"])
    assert "0.620&nbsp;±&nbsp;0.006" in html
    assert "rated 4 ± 1" in html
