import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from l2w_lib import files
from l2w_tools.cli import main

ROOT = Path(__file__).parent.parent
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT = PYPROJECT["project"]
SHIPPED = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
COLAB = {"torch": "2.11.0", "pandas": "2.2.2", "numpy": "2.0.2", "ipykernel": "6.17.1", "psutil": "5.9.5"}


def test_the_package_has_floors_that_admit_the_pins_and_colab():
    pins = dict(re.findall(r"^([\w-]+)==(\S+)$", (ROOT / "requirements.txt").read_text(), re.MULTILINE))
    for needed in map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["lab"]):
        assert [bound.operator for bound in needed.specifier] == [">="]
        assert pins[needed.name] in needed.specifier
        assert COLAB.get(needed.name, pins[needed.name]) in needed.specifier


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"l2w {PROJECT['version']}\n"


def test_the_benchmarks_can_be_imported():
    modules = "benchmarks.run, benchmarks.repair, benchmarks.strong_sets"
    subprocess.run([sys.executable, "-c", f"import {modules}"], cwd=ROOT, check=True)


@pytest.mark.parametrize(("name", "place"), SHIPPED.items())
def test_what_the_wheel_ships_is_found_in_a_clone_and_when_installed(name, place, tmp_path, monkeypatch):
    assert files.bundled(name).samefile(ROOT / name)
    installed = tmp_path / place
    installed.parent.mkdir(parents=True)
    if (ROOT / name).is_dir():
        installed.mkdir()
    else:
        installed.touch()
    monkeypatch.setattr(files, "__file__", str(tmp_path / "l2w_lib/files.py"))
    assert files.bundled(name) == installed
