"""What a result may depend on, by name: a setting, a model or file that a setting names, or code."""

import functools
import hashlib
import importlib.metadata
import json
from pathlib import Path
from typing import Any

from l2w_lib import registry
from l2w_lib.config import Settings
from l2w_lib.data import download
from l2w_lib.errors import InputError
from l2w_lib.files import while_unchanged
from l2w_lib.models.hub import ADAPTER, CONFIG, expanded, revision_of
from l2w_lib.options import BUILT_IN, JUDGES, STAND_IN
from l2w_lib.plugins import is_spec
from l2w_lib.study.code import code_digest

STEP_CODE: dict[str, str] = {}  # of each step that this process has defined
MODEL_SETTINGS = ("base", "bert_checkpoint", "masked_lm", "language_model", "judges")
OF_CODE = ("step ", "code ", "model ")  # how the facts begin that a redrawn run does not compare


@while_unchanged(maxsize=None)
def _content(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "missing"


@while_unchanged(maxsize=None)
def _revision(name: str, *downloaded: object) -> str:
    """A checkpoint is hundreds of megabytes, and the hub is far, so each is asked again only after a change here."""
    try:
        return revision_of(name)
    except InputError:  # a step that needs it will say why
        return "missing"


def revision(name: str) -> str:
    from huggingface_hub import try_to_load_from_cache

    name = expanded(name)
    try:
        here = Path(name).exists()
        files = [Path(name, file) if here else try_to_load_from_cache(name, file) for file in (CONFIG, ADAPTER)]
        is_adapter = isinstance(files[1], str | Path) and Path(files[1]).is_file()
        base = json.loads(Path(str(files[1])).read_bytes())["base_model_name_or_path"] if is_adapter else None
        return _revision(name, *files, base and revision(base))
    except (ValueError, KeyError, TypeError, RecursionError):  # no name that the hub could have, or a damaged adapter
        return "missing"


@functools.cache
def _devices(name: str) -> str:
    """For small and for pretrained models. A build of torch for the CPU alone need not be asked."""
    if name == "cpu" or (name == "auto" and importlib.metadata.version("torch").endswith("+cpu")):
        return "cpu cpu"
    from l2w_lib.models.base import pick_device

    return f"{pick_device(name).type} {pick_device(name, pretrained=True).type}"


def fact(s: Settings, name: str) -> str:
    """Its present state."""
    kind, _, rest = name.partition(" ")
    if kind == "step":
        return STEP_CODE.get(name, "gone")
    if kind == "code":
        spec = registry.spec_of(rest)
        return f"{spec} {code_digest(spec.partition(':')[0].removesuffix('.py'))}"
    if kind == "model":
        return revision(rest)
    if name == "advglue":
        return _content(download.advglue_file())
    if name == "device":
        return _devices(s.device)
    if name == "synonym_table" and s.synonym_table != STAND_IN:
        usual = s.synonym_table == "counter-fitted"
        return _content(download.synonyms_file() if usual else Path(s.synonym_table).expanduser())
    return repr(getattr(s, name, "gone"))


def still_true(s: Settings, facts: dict[str, str]) -> bool:
    """Settings come first, since a model or file that this run does not name should not be fetched."""
    in_order = sorted(facts, key=lambda name: name.startswith(OF_CODE) or name in ("advglue", "synonym_table"))
    return all(fact(s, name) == facts[name] for name in in_order)


class Recording:
    """Stands in for the settings while a step runs, and notes each one that it reads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.facts: dict[str, str] = {}

    def note(self, name: str) -> None:
        if name not in self.facts:
            self.facts[name] = fact(self.settings, name)

    def __getattr__(self, name: str) -> Any:
        if name not in Settings.model_fields:
            raise AttributeError(f"A step reads single settings only, not {name!r}")
        self.note(name)
        value = getattr(self.settings, name)
        if name in MODEL_SETTINGS and value not in BUILT_IN and not is_spec(value):
            for model in JUDGES if name == "judges" else [value]:
                self.note(f"model {model}")
        return value
