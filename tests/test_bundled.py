import tomllib
from pathlib import Path

import pytest

from l2w_lib import files

ROOT = Path(__file__).parent.parent
BUILD = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["hatch"]["build"]


@pytest.mark.parametrize(("name", "place"), BUILD["targets"]["wheel"]["force-include"].items())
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
