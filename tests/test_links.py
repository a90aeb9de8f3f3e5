import re
import shutil
from pathlib import Path

import nbformat
import pytest

from l2w_tools.running.results import relink

ROOT = Path(__file__).parent.parent
SOURCES = sorted(ROOT.glob("notebooks/*.ipynb"))
REAL_RUNS = sorted(ROOT.glob("outputs/[pg]*/*.ipynb"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"), *SOURCES, *REAL_RUNS]


def prose(path):
    if path.suffix == ".md":
        return re.sub(r"```.*?```", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    return "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")


def links(text):
    return re.findall(r"\]\((?!https?:)([^()\s]+)\)", re.sub(r"`[^`]*`", "", text))


def anchors(path):
    """Those that work in both places: JupyterLab keeps capitals and punctuation, and GitHub ignores only the case."""
    return [title.replace(" ", "-") for title in re.findall(r"^#+ ([\w\- ]+)$", prose(path), re.MULTILINE)]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_somewhere_in_the_project(page):
    for link in links(prose(page)):
        name, _, anchor = link.partition("#")
        target = (page.parent / name).resolve() if name else page
        assert target.exists(), link
        assert target.is_relative_to(ROOT.resolve()), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.relative_to(ROOT).as_posix())
def test_a_mean_and_its_deviation_stay_on_one_line(page):
    cells = nbformat.read(page, 4).cells if page.suffix == ".ipynb" else []
    outputs = (output for cell in cells for output in cell.get("outputs", []))
    tables = [output.get("data", {}).get("text/html", "") for output in outputs]
    assert not re.search(r"\d ± \d", "".join([prose(page), *tables]))


@pytest.mark.parametrize("at", range(len(SOURCES)))
def test_a_notebook_begins_and_ends_with_its_neighbors_and_the_contents(at):
    before, after = ([path.name for path in part] for part in (SOURCES[:at][-1:], SOURCES[at + 1 :][:1]))
    cells = nbformat.read(SOURCES[at], 4).cells
    assert links(cells[0].source) == links(cells[-1].source) == [*before, "../README.md#The-notebooks", *after]


@pytest.fixture
def other_clone(tmp_path):
    """Not the one that the library is imported from, as after `pip install .`."""
    for folder in ("l2w_lib", "outputs/paper"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    (tmp_path / "README.md").touch()
    return tmp_path


def test_links_lead_into_the_clone_that_holds_the_run(other_clone):
    copy = Path(shutil.copy(SOURCES[1], other_clone / "outputs/paper"))
    relink(copy, copy.parent, [])
    before, after = (f"../../notebooks/{SOURCES[at].name}" for at in (0, 2))
    assert links(nbformat.read(copy, 4).cells[0].source) == [before, "../../README.md#The-notebooks", after]


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        (
            True,
            [
                "01_data_and_similarity.ipynb",
                "../../../README.md#The-notebooks",
                "../../paper/03_perturbation_sets.ipynb",
            ],
        ),
        (False, ["01_data_and_similarity.ipynb"]),
    ],
)
def test_an_executed_copy_keeps_only_links_that_work_from_its_folder(tmp_path, inside, expected):
    copy = tmp_path / "copy.ipynb"
    copy.write_bytes(SOURCES[2].read_bytes())
    relink(copy, ROOT / "outputs/runs/mine" if inside else tmp_path, [SOURCES[1].name])
    navigation = nbformat.read(copy, 4).cells[0].source
    assert links(navigation) == expected
    assert "Contents" in navigation
