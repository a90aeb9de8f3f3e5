import re
import shutil
from pathlib import Path

import nbformat
import pytest

from l2w_lib.running.links import LINK, relink, renew_links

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
    titles = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_somewhere_in_the_project(page):
    for link in links(prose(page)):
        name, _, anchor = link.partition("#")
        target = (page.parent / name).resolve() if name else page
        assert target.exists(), link
        assert target.is_relative_to(ROOT.resolve()), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("at", range(len(SOURCES)))
def test_a_notebook_begins_and_ends_with_its_neighbors_and_the_contents(at):
    before, after = ([path.name for path in part] for part in (SOURCES[:at][-1:], SOURCES[at + 1 :][:1]))
    cells = nbformat.read(SOURCES[at], 4).cells
    assert links(cells[0].source) == links(cells[-1].source) == [*before, "../README.md#the-notebooks", *after]


@pytest.mark.parametrize("path", REAL_RUNS, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_a_real_run_has_the_links_of_its_source_wherever_it_has_its_words(path):
    def targets(notebook):
        cells = [cell.source for cell in nbformat.read(notebook, 4).cells if cell.cell_type == "markdown"]
        return {LINK.sub(r"\1", cell): [Path(link).name for link in links(cell)] for cell in cells}

    stored, source = targets(path), targets(ROOT / "notebooks" / path.name)
    assert next(iter(stored)) == next(iter(source)), "make notebooks"
    assert all(stored[words] == source[words] for words in stored.keys() & source.keys()), "make notebooks"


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
    assert links(nbformat.read(copy, 4).cells[0].source) == [before, "../../README.md#the-notebooks", after]


def test_renewed_links_reach_a_later_run_and_no_code_or_output_changes(other_clone, tmp_path_factory):
    copy = Path(shutil.copy(SOURCES[3], other_clone / "outputs/paper"))
    relink(copy, tmp_path_factory.mktemp("no_clone"), [])
    earlier = nbformat.read(copy, 4).cells
    shutil.copy(SOURCES[4], copy.parent)
    renew_links(copy, SOURCES[3])
    cells = nbformat.read(copy, 4).cells
    assert links(cells[0].source)[-1] == links(cells[-1].source)[-1] == SOURCES[4].name
    assert links(cells[1].source) == [f"../../notebooks/{SOURCES[at].name}" for at in (0, 5, 8)]
    assert {new.cell_type for new, old in zip(cells, earlier, strict=True) if new != old} == {"markdown"}


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        (
            True,
            [
                "01_data_and_similarity.ipynb",
                "../../../README.md#the-notebooks",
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
