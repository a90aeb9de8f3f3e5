"""The files of a Hugging Face model, on the hub or in a folder: read quietly, and with a clear error."""

import hashlib
import itertools
import json
import re
import traceback
import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from safetensors import SafetensorError

from l2w_lib.data.fetching import bounded_hub_waits
from l2w_lib.errors import InputError

CONFIG = "config.json"
ADAPTER = "adapter_config.json"
MODEL_FILE = re.compile(
    r"(adapter_)?config\.json | .*\.(safetensors|model|spm|codes|tokenizer) | (pytorch|adapter)_model.*\.bin"
    r"| .*\.index\.json | (tokenizer.*|special_tokens_map|added_tokens)\.json | .*(vocab|merges|dict)\.(txt|json)",
    re.VERBOSE,
)
NEVER_COUNTED = {".md", ".pt", ".pth"}
MOST_OTHER_FILES = 14  # among which those are sought that an older revision counted
LOG_IN = "If it is gated or private, ask for access on its page, and log in with `hf auth login` or HF_TOKEN."


def expanded(name: str) -> str:
    return str(Path(name).expanduser()) if name.startswith("~") else name


def _files(name: str) -> list[Path]:
    return sorted(path for path in Path(name).glob("[!.]*") if path.is_file() and path.suffix not in NEVER_COUNTED)


def _cause(name: str, error: Exception) -> str:
    first = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
    small = [path for path in _files(name) if path.stat().st_size < 1024]
    if pointers := [path.name for path in small if path.read_bytes().startswith(b"version https://git-lfs")]:
        return f"{pointers[0]} is a Git LFS pointer, not the file itself. Run `git lfs pull` in that folder."
    modules = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)}
    if isinstance(error, SafetensorError) or "torch.serialization" in modules:
        return "its weights are cut short or damaged. Copy or download them again."
    if Path(name).is_dir():
        return f"{first}. Give a folder that save_pretrained wrote, for both the model and its tokenizer."
    return f"{first}. Give a folder, or a Hugging Face name (needs the network). {LOG_IN}"


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Inside, nothing is printed, torch's random state is kept, and any failure is an `InputError`."""
    import huggingface_hub.utils
    import torch
    from transformers.utils import logging

    with ExitStack() as restore, warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        restore.enter_context(bounded_hub_waits())
        for library in (logging, huggingface_hub.utils.logging):
            restore.callback(library.set_verbosity, library.get_verbosity())
            library.set_verbosity(library.CRITICAL)
        if logging.is_progress_bar_enabled():
            restore.callback(logging.enable_progress_bar)
        logging.disable_progress_bar()
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # each file has its own parser, and `tokenizers` raises a bare Exception
            raise InputError(f"Cannot load the model {name!r}: {_cause(name, error)}") from error


def find_file(name: str, file: str, revision: str | None) -> Path | None:
    from transformers.utils import cached_file

    missing_is_fine = {"_raise_exceptions_for_missing_entries": False, "_raise_exceptions_for_connection_errors": False}
    found = cached_file(name, file, revision=revision, **missing_is_fine)
    return Path(found) if found else None


def _folder_revision(name: str, wanted: str | None) -> str:
    """A digest of the model's own files. Saved models may hold an older kind, which counted the other files too."""
    parts = {}
    for path in _files(name):
        if wanted or MODEL_FILE.fullmatch(path.name):
            with path.open("rb") as file:
                parts[path.name] = path.name.encode() + hashlib.file_digest(file, "sha256").digest()
    others = [file for file in parts if not MODEL_FILE.fullmatch(file)]

    def without(left_out: Collection[str]) -> str:
        return hashlib.sha256(b"".join(part for file, part in parts.items() if file not in left_out)).hexdigest()

    counts = range(len(others)) if len(others) <= MOST_OTHER_FILES else range(2)
    choices = itertools.chain([others], *(itertools.combinations(others, count) for count in counts))
    if wanted and not any(without(left_out) == wanted for left_out in choices):
        raise InputError(f"The files in {name} have changed since revision {wanted[:12]}. Put the earlier ones back.")
    return without(others)


def revision_of(name: str, wanted: str | None = None) -> str:
    """The hub's commit (of `wanted`, or the newest), or a digest of a folder's files. No weights are loaded.

    That of an adapter is its own, `+`, and its base's.
    """
    name = expanded(name)
    own, _, of_base = (wanted or "").partition("+")
    with loading(name):
        adapter = find_file(name, ADAPTER, own or None)
        if not (found := adapter or find_file(name, CONFIG, own or None)):
            raise FileNotFoundError(f"found no {CONFIG} for it")
        # The hub's cache keeps each commit in a folder of that name.
        own = _folder_revision(name, own) if Path(name).is_dir() else found.parent.name
        if not adapter:
            return own
        about = json.loads(adapter.read_bytes())
        base = about["base_model_name_or_path"]
        pinned = None if Path(expanded(base)).is_dir() else about.get("revision")
        return f"{own}+{revision_of(base, of_base or pinned)}"


def comparable(revision: str, name: str) -> str | None:
    """A revision that `name` can be held to. A commit says nothing of a folder, nor a digest of the hub."""
    is_digest = len(revision.partition("+")[0]) == hashlib.sha256().digest_size * 2
    return revision if is_digest == Path(expanded(name)).is_dir() else None
