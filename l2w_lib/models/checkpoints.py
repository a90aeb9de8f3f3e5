"""A Hugging Face checkpoint, on the hub or in a folder: loaded with all of its own weights, or refused by its cause."""

import hashlib
import itertools
import json
import re
import traceback
import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from safetensors import SafetensorError

from l2w_lib.data.download import bounded_hub_waits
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


Kind = Literal["encoder", "classifier", "masked_lm", "auto"]
HEAD = "ForSequenceClassification"
LOADERS = {"encoder": "AutoModel", "classifier": f"AutoModel{HEAD}", "masked_lm": "AutoModelForMaskedLM"}
IN_PEFT = "base_model.model."  # before the name of each weight in an adapter's file
SETFIT = ("config_setfit.json", "model_head.pkl")
USUAL_TOKENS = 512  # for a model that states no limit


class Checkpoint(NamedTuple):
    network: Any  # float32, eval mode, on the CPU, requires_grad off; a LoRA adapter is merged in
    tokenizer: Any
    max_tokens: int  # the longest input that it really takes, special tokens included
    revision: str  # the hub's commit, or a digest of a folder's files
    labels: list[str] | None  # class names in order, for a fine-tuned classifier


class NoHead(InputError):
    def __str__(self) -> str:
        return f"{self.args[0]} has no trained classification layer. Give a model fine-tuned to classify whole texts."


def from_pretrained(loader: Any, name: str, **options: Any) -> Any:
    with loading(expanded(name)):
        return loader.from_pretrained(expanded(name), **{"trust_remote_code": False, **options})


def output_layer(network: Any) -> str:
    """The dotted name of the linear layer that gives a classifier's logits."""
    from torch import nn

    layers = [(name, layer) for name, layer in network.named_modules() if isinstance(layer, nn.Linear)]
    return [name for name, layer in layers if layer.out_features == network.config.num_labels][-1]


def token_limit(network: Any, tokenizer: Any) -> int:
    positions = getattr(network.config, "max_position_embeddings", None) or 0
    for name, table in network.named_modules():
        if name.endswith("position_embeddings") and getattr(table, "padding_idx", None) is not None:
            positions -= table.padding_idx + 1  # RoBERTa and its kin count positions from there
    stated = [positions, tokenizer.model_max_length or 0]  # "none" is written as -1, or as 1e30
    return int(min((limit for limit in stated if 2 < limit < 1e9), default=USUAL_TOKENS))


def _resize_output(network: Any, count: int) -> None:
    """Make the output layer `count` wide. Its last row is kept, and the others are zero."""
    import torch

    layer = network.get_submodule(output_layer(network))
    for weights in layer.parameters():
        weights.data = torch.cat([weights.new_zeros(count - 1, *weights.shape[1:]), weights.data[-1:]])
    layer.out_features = network.num_labels = network.config.num_labels = count


def class_names(name: str, config: Any) -> list[str]:
    """Refuses a head that does not pick one class. One logit has two classes."""
    if config.problem_type == "regression":
        raise InputError(f"{name} is a regression model. Give a function that turns its numbers into classes.")
    if config.problem_type == "multi_label_classification" and config.num_labels > 1:
        raise InputError(f"{name} has a multi-label head. Give a function that picks one class for each text.")
    labels = [str(label) for _, label in sorted(config.id2label.items())]
    if len(set(labels)) < len(labels):
        raise InputError(f"{name} gives two classes the same name. Correct id2label in its {CONFIG}.")
    if len(labels) == 1:
        return ["LABEL_0", "LABEL_1"] if labels == ["LABEL_0"] else [f"not {labels[0]}", labels[0]]
    return labels


def _labels(name: str, network: Any) -> list[str]:
    config = network.config
    labels = class_names(name, config)
    if config.num_labels == 1:  # sigmoid(x) is the second entry of softmax(0, x)
        _resize_output(network, 2)
        config.id2label = dict(enumerate(labels))
        config.label2id = {label: at for at, label in enumerate(labels)}
        config.problem_type = "single_label_classification"
    return labels


def _plain(name: str, kind: str, revision: str | None, config: Any) -> Any:
    """Weights that the files lack are NaN, where transformers would leave them random."""
    import torch
    import transformers

    options = {"revision": revision, "config": config, "dtype": torch.float32, "ignore_mismatched_sizes": True}
    network, report = from_pretrained(getattr(transformers, LOADERS[kind]), name, output_loading_info=True, **options)
    absent = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    for key, weights in network.named_parameters():
        if key in absent:
            weights.data.fill_(0 if kind == "encoder" and key.startswith("pooler.") else torch.nan)
    return network


class PeftAdapter(NamedTuple):
    config: Any
    base: str
    base_revision: str
    weights: dict[str, Any]
    names_its_classes: bool  # in a config.json of its own


def _fit_to_adapter(network: Any, adapter: PeftAdapter, classifies: bool) -> None:
    """Only its saved weights say how many tokens and classes an adapter has."""
    embeddings = next(name for name, layer in network.named_modules() if layer is network.get_input_embeddings())
    for key, weights in adapter.weights.items():
        if key.startswith(f"{IN_PEFT}{embeddings}.") and key.endswith("weight"):
            network.resize_token_embeddings(len(weights), mean_resizing=False)
    if classifies and (head := adapter.weights.get(f"{IN_PEFT}{output_layer(network)}.weight")) is not None:
        if len(head) != network.config.num_labels:
            _resize_output(network, len(head))
        if not adapter.names_its_classes:  # the base's names belong to the head that this one replaces
            network.config.id2label = {number: f"LABEL_{number}" for number in range(len(head))}
            network.config.problem_type = None


def _adapted(name: str, kind: str, revision: str | None, adapter: PeftAdapter, config: Any) -> Any:
    import peft

    if any(Path(name).glob("model*.safetensors")) or any(Path(name).glob("pytorch_model*.bin")):
        raise InputError(f"{name} holds both a whole model and an adapter. Give a folder with one of them.")
    classifies = adapter.config.task_type == "SEQ_CLS" or HEAD in str(adapter.config.auto_mapping)
    if kind == "classifier" and not classifies:
        raise NoHead(name)
    network = _plain(adapter.base, "classifier" if classifies else kind, adapter.base_revision, config)
    _fit_to_adapter(network, adapter, classifies)
    options: dict[str, Any] = {"revision": revision, "torch_device": "cpu", "strict_adapter_check": "error"}
    network = peft.PeftModel.from_pretrained(network, name, **options).merge_and_unload()
    return network.base_model if kind == "encoder" else network


def read_adapter(name: str, revision: str) -> PeftAdapter | None:
    """`revision` is one that `revision_of` gave."""
    own, _, of_base = revision.partition("+")
    if not of_base:
        return None
    import peft

    config = peft.PeftConfig.from_pretrained(name, revision=own)
    weights = peft.load_peft_weights(name, device="cpu", revision=own)
    return PeftAdapter(
        config, str(config.base_model_name_or_path), of_base, weights, bool(find_file(name, CONFIG, own))
    )


def _network(name: str, kind: str, revision: str | None, adapter: PeftAdapter | None, config: Any) -> Any:
    import transformers

    declared = (config.architectures or [""])[0]
    if kind == "classifier" and not adapter and hasattr(transformers, declared) and HEAD not in declared:
        raise NoHead(name)  # a tagger's head has the same name and shape, and would load
    writes = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    fills = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if kind == "encoder" and (config.is_encoder_decoder or (writes and not fills)):
        shape = "an encoder-decoder" if config.is_encoder_decoder else "a decoder"
        raise InputError(f"{name} is {shape} ({config.model_type}). Give an encoder, such as BERT or RoBERTa.")
    if kind == "masked_lm" and (config.is_encoder_decoder or not fills):
        raise InputError(f"{name} is no masked language model ({config.model_type}). Give one, such as DistilBERT.")
    network = _adapted(name, kind, revision, adapter, config) if adapter else _plain(name, kind, revision, config)
    if network.main_input_name != "input_ids":
        raise InputError(f"{name} does not read text ({config.model_type}). Give a text model.")
    lacking = [key for key, weights in network.named_parameters() if weights.sum().isnan()]
    if kind == "classifier" and HEAD not in declared and f"{output_layer(network)}.weight" in lacking:
        raise NoHead(name)
    if lacking:
        raise InputError(
            f"{name} has missing weights: {len(lacking)}, such as {lacking[0]}, are absent, NaN or of the wrong shape. "
            f"Give a complete {kind.replace('masked_lm', 'masked language model')}."
        )
    return network.requires_grad_(False).eval()


def _tokenizer(name: str, revision: str | None, config: Any) -> Any:
    import transformers

    tokenizer = from_pretrained(transformers.AutoTokenizer, name, revision=revision)
    pieces = set(tokenizer.get_vocab()) - set(tokenizer.all_special_tokens)
    if not any(map(str.isalnum, pieces)):  # without files, transformers makes one that knows no word
        raise InputError(f"{name} has no tokenizer files. Add them with tokenizer.save_pretrained.")
    if tokenizer.vocab_size > getattr(config, "vocab_size", tokenizer.vocab_size):
        raise InputError(f"The tokenizer of {name} has more pieces than its model. Give the one it was trained with.")
    return tokenizer


def load_checkpoint(name: str, kind: Kind = "auto", revision: str | None = None) -> Checkpoint:
    """`auto` gives the classifier if there is a trained one, or else the bare encoder."""
    import transformers

    from l2w_lib.models.speed import with_quick_layers

    name = expanded(name)
    revision = revision_of(name, revision)
    own = revision.partition("+")[0]
    with loading(name):
        if kind in ("auto", "classifier") and any(find_file(name, file, own) for file in SETFIT):
            raise InputError(
                f"{name} is a SetFit model, whose head is a pickle that we never open. Give module:name, such as "
                "mine:model, where mine.py loads it with SetFitModel.from_pretrained and calls it `model`."
            )
        adapter = read_adapter(name, revision)

        def holder_of(file: str) -> tuple[str, str | None]:
            """An adapter takes from its base model the files that it lacks."""
            if adapter and not find_file(name, file, own):
                return adapter.base, adapter.base_revision
            return name, own

        holder, commit = holder_of(CONFIG)
        config = from_pretrained(transformers.AutoConfig, holder, revision=commit)
        labels = None
        try:
            network = _network(name, "classifier" if kind == "auto" else kind, own, adapter, config)
            labels = _labels(name, network) if kind in ("auto", "classifier") else None
        except NoHead:
            if kind != "auto":
                raise
            network = _network(name, "encoder", own, adapter, config)
        tokenizer = _tokenizer(*holder_of("tokenizer_config.json"), network.config)
    if kind == "masked_lm" and tokenizer.mask_token_id is None:
        raise InputError(f"The tokenizer of {name} has no mask token. Give a masked language model that has one.")
    return Checkpoint(with_quick_layers(network), tokenizer, token_limit(network, tokenizer), revision, labels)
