import re
import runpy
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from l2w_lib.settings import TUNED
from l2w_tools.settings import Settings

ROOT = Path(__file__).parent.parent
SOURCES = sorted((ROOT / "notebooks").glob("*.ipynb"))


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)
def test_a_notebook_is_stored_executed_with_a_checked_cell(path):
    cells = code_cells(path)
    assert "parameters" in cells[0].metadata.tags
    assert all(cell.execution_count for cell in cells), "nbval skips cells that were not executed: make notebooks"
    assert any("NBVAL_CHECK_OUTPUT" in cell.source and "agrees with the stored" in str(cell.outputs) for cell in cells)


def test_committed_outputs_hold_no_paths_or_warnings():
    for path in [*SOURCES, *ROOT.glob("outputs/[pg]*/*.ipynb")]:
        for output in (output for cell in code_cells(path) for output in cell.outputs):
            assert output.get("name") != "stderr", path
            shown = {kind: value for kind, value in output.get("data", output).items() if kind != "image/png"}
            assert not re.search(r"/(home|Users|tmp|root)/|site-packages", str(shown)), path


@pytest.mark.parametrize("folder", ["notebooks", "outputs/paper"])
@pytest.mark.parametrize("number", ["02", "05", "06"])
def test_the_cell_that_is_computed_by_hand_is_the_one_in_the_table(folder, number):
    [path] = (ROOT / folder).glob(f"{number}_*.ipynb")
    shown = str([cell.outputs for cell in code_cells(path)])
    [(by_hand, in_table)] = set(re.findall(r"These lines give (0\.\d+), and \S+ has (0\.\d+)", shown))
    assert by_hand == in_table


def test_the_committed_runs_have_every_cell():
    table2, table3, table4 = (pd.read_csv(ROOT / f"outputs/paper/tables/table{number}.csv") for number in (2, 3, 4))
    assert [len(table2), len(table3), len(table4)] == [9 * 10, 6 * 10 * 10, 9 * (4 * 3 + 1)]
    assert all(table.notna().all(axis=None) and (table.data == "real").all() for table in (table2, table3, table4))
    strangers = pd.read_csv(ROOT / "outputs/pretrained/tables/strangers.csv")
    assert (strangers.groupby(["base", "defense", "threat"]).size() == 2 * 3).all()


@pytest.mark.parametrize("page", ["README.md", "docs/report.md"])
def test_the_tables_of_the_manual_are_those_of_the_results(page):
    filled = runpy.run_path(ROOT / "docs/fill_tables.py")["filled"]
    assert filled(page) == (ROOT / page).read_text(encoding="utf-8"), "make tables"


@pytest.mark.parametrize("name", [f"claim_{number}" for number in (1, 2, 3, 4, 7, 8, 9, 10)] + ["claims_5_and_6"])
def test_notebook_10_agrees_with_the_notebook_that_shows_a_claim(name):
    own, every = (
        pd.read_csv(ROOT / f"outputs/paper/tables/formatted/{one}.csv", dtype=str) for one in (name, "claims")
    )
    assert 0 < len(own) == len(own.merge(every))


def test_the_grid_agrees_with_table_2():
    paper, grid = (
        pd.read_csv(ROOT / f"outputs/{run}/tables/table2.csv", index_col=["target", "attack", "seed"])
        for run in ("paper", "grid")
    )
    assert len(grid) == 182 * 3
    shared = paper.query("seed < 3")
    assert len(shared) == 9 * 3
    pd.testing.assert_frame_equal(grid.loc[shared.index], shared)


def test_the_defaults_are_what_tuning_chose():
    chosen = pd.read_csv(ROOT / "outputs/paper/tables/tuning.csv").query("chosen")
    assert len(chosen) >= 4
    assert [TUNED[name] for name in chosen.setting] == chosen.value.tolist()
    tried = pd.read_csv(ROOT / "outputs/strong_sets.csv")
    best = tried.loc[tried.score.idxmax()]
    frozen = {name.removeprefix("strong_"): value for name, value in Settings() if name.startswith("strong_") and value}
    assert frozen == best[list(frozen)].to_dict()


def test_the_label_blind_defaults_are_what_their_search_chose():
    chosen = pd.read_csv(ROOT / "outputs/blind_sets.csv").query("chosen").settings.dropna()
    values = dict(entry.split("=") for entry in " ".join(chosen).split())
    assert len(values) == 4
    assert values == {name: str(value) for name, value in Settings() if name in values}


def test_notebook_11_agrees_with_table_3():
    table3, own = (pd.read_csv(ROOT / f"outputs/paper/tables/{name}.csv") for name in ("table3", "no_leak"))
    both = table3.merge(own.query("threat == 'fgsm'"), on=["target", "attack", "seed", "defense"])
    assert len(both) == 6 * 6 * 10
    assert both.accuracy_x.tolist() == both.accuracy_y.tolist()


def test_notebook_13_agrees_with_notebook_12():
    strangers, other = (
        pd.read_csv(ROOT / f"outputs/pretrained/tables/{name}.csv") for name in ("strangers", "hardening")
    )
    other = other.replace({"defense": {"repair, tune": "hardened"}})
    both = strangers.merge(other, on=["base", "target", "attack", "seed", "defense", "threat"])
    assert len(both) == 288
    assert both.accuracy_x.tolist() == both.accuracy_y.tolist()
