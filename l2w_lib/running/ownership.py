"""Which files in a results folder are ours to replace: those that its manifest lists, or that carry our marks."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from l2w_lib.errors import InputError
from l2w_lib.files import bundled

AUDIT = "your_own_data"
MANIFEST = "manifest.json"
STAGE = ".partial"
MODELS = ("model", "hardened")  # the folders of an audit's saved models
ADAPTER_FILES = ("adapter/adapter_model.safetensors", "adapter/adapter_config.json")
ADAPTER_MARK = "l2w_lib.HardenedClassifier"  # in the header of the first
MARKED_TABLE = re.compile(rb"[^\n]*,data\r\n(.*,(synthetic|real)\r\n)?", re.DOTALL)
# What `Run.save`, `Run.show` and `Run.figure` write for a name.
WRITES = {
    "save": ["tables/{}.csv"],
    "show": ["tables/formatted/{}.csv", "tables/formatted/{}.tex"],
    "figure": ["figures/{}.png"],
}
WRITES["export"] = WRITES["show"]


def listed(manifest: dict[str, Any]) -> set[str]:
    return {MANIFEST}.union(*(record["files"] for record in manifest["notebooks"].values())) if manifest else set()


def read_manifest(out: Path) -> dict[str, Any]:
    """Empty unless we wrote it."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        manifest = json.loads((out / MANIFEST).read_text(encoding="utf-8"))
        if "format_version" in manifest and listed(manifest):
            return manifest
    return {}


def planned(notebook: Path) -> set[str]:
    """The files that a notebook will write, as far as its source tells."""
    code = "".join("".join(cell["source"]) for cell in json.loads(notebook.read_bytes())["cells"])
    calls = re.findall(r'run\.(save|show|export|figure)\(\s*"(\w+)"', code)
    names = {pattern.format(name) for method, name in calls for pattern in WRITES[method]}
    names |= set(re.findall(r'run\.out / "(\w+\.\w+)"', code))
    return names | {f"{folder}/model.json" for folder in MODELS if f'run.out / "{folder}"' in code}


def our_adapter(folder: Path) -> tuple[str, ...]:
    """The files of the adapter beside a saved model, if we exported it."""
    with suppress(OSError), (folder / ADAPTER_FILES[0]).open("rb") as file:
        if ADAPTER_MARK.encode() in file.read(200):
            return ADAPTER_FILES
    return ()


def _marked(out: Path, name: str) -> bool:
    """A notebook that is run by hand writes no manifest, so its files are known by their content."""
    path = out / name
    if not path.is_file():
        return False
    if path.suffix == ".csv":
        return bool(MARKED_TABLE.fullmatch(path.read_bytes()))
    if path.suffix == ".tex":
        return _marked(out, name.removesuffix(".tex") + ".csv")
    if path.suffix == ".png":
        return b"Software\0Matplotlib" in path.read_bytes()
    if path.name == "model.json" and b'"weights_sha256"' not in path.read_bytes():
        return False
    by_hand = _marked(out, "tables/audit.csv") and "tables/audit.csv" not in listed(read_manifest(out))
    return by_hand and (path.stem == "summary" or path.name == "model.json")


def earlier_audit(out: Path) -> set[str]:
    """The files of the audit in `out`, whether the command made it or the notebook."""
    manifest = read_manifest(out)
    names = listed(manifest) if AUDIT in manifest.get("notebooks", {}) else set()
    if _marked(out, "tables/audit.csv"):
        unlisted = planned(bundled("notebooks") / f"{AUDIT}.ipynb") - listed(manifest)
        names |= {name for name in unlisted if _marked(out, name)}
    for folder in MODELS:
        if f"{folder}/model.json" in names:
            weights = [path.name for path in out.glob(f"{folder}/weights-{'[0-9a-f]' * 12}.safetensors")]
            names |= {f"{folder}/{name}" for name in [*weights, *our_adapter(out / folder)]}
    return names


def inside(out: Path, names: Iterable[str]) -> list[Path]:
    """Leaves out what an edited manifest or a link would lead to elsewhere."""
    return [out / name for name in names if (out / name).resolve().is_relative_to(out.resolve())]


def in_the_way(path: Path) -> InputError:
    return InputError(f"{path} is not as Learn2Weight wrote it, and would be lost. Move it, or choose another folder.")


def refuse_strangers(out: Path, names: Iterable[str]) -> None:
    """Refuse if writing these files would replace one that is not ours."""
    ours = listed(read_manifest(out)) | earlier_audit(out)
    for name in sorted(names):
        for path in (out / folder for folder in Path(name).parents[:-1]):
            if path.exists() and not path.is_dir():
                raise in_the_way(path)
        path = out / name
        if path.is_dir() or (path.exists() and name not in ours and not _marked(out, name)):
            raise in_the_way(path)
