"""The kinds of model that a user may give, each as functions of a list of texts."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from l2w_lib.errors import InputError
from l2w_lib.models.answers import plain
from l2w_lib.models.hub import expanded
from l2w_lib.models.pretrained import Checkpoint, class_names, load_checkpoint, token_limit
from l2w_lib.plugins import load_object

SAVED_OBJECTS = {".joblib", ".pkl", ".pickle", ".skops", ".pt", ".pth", ".bin", ".onnx", ".h5", ".keras", ".py"}


class Source(NamedTuple):
    decide: Callable[[list[str]], Any]
    classes: list[Any]  # where it states them
    score: Callable[[list[str]], Any] | None = None  # where its scores come from another method
    revision: str | None = None  # of a checkpoint


def _checkpoint(checkpoint: Checkpoint, device: str) -> Source:
    import torch

    from l2w_lib.models.base import pick_device
    from l2w_lib.models.speed import by_length

    network = checkpoint.network.to(pick_device(device, pretrained=True))
    tokenizer = checkpoint.tokenizer
    encode = partial(tokenizer, truncation=True, max_length=checkpoint.max_tokens)
    blank = "" if encode("")["input_ids"] else " "  # no network takes zero tokens

    @torch.no_grad()
    def run(texts: list[str]) -> np.ndarray:
        inputs = encode([text or blank for text in texts], padding=len(texts) > 1, return_tensors="pt")
        return network(**inputs.to(network.device)).logits.cpu().double().log_softmax(1).numpy()

    try:  # some models have no padding token, and others let padding change their answer
        pads = np.allclose(run(["a", "a " * 30])[0], run(["a"]), atol=1e-4)
    except ValueError:
        pads = False

    def decide(texts: list[str]) -> np.ndarray:
        passes = list(by_length([len(ids) for ids in encode(texts)["input_ids"]]))
        order = np.concatenate(passes)
        batches = [run([texts[row] for row in rows]) for rows in (passes if pads else order[:, None])]
        return np.concatenate(batches)[np.argsort(order)]

    return Source(decide, list(checkpoint.labels or []), revision=checkpoint.revision)


def _pipeline(name: str, pipeline: Any) -> Source:
    """Ask for every label's score, and cut long texts unless the pipeline was told how to."""
    options = {"top_k": None, "truncation": True, "max_length": token_limit(pipeline.model, pipeline.tokenizer)}
    call = partial(pipeline, **options | getattr(pipeline, "_preprocess_params", {}))
    classes = class_names(name, pipeline.model.config)
    if pipeline.model.config.num_labels == 1:
        return Source(lambda texts: [row[0]["score"] for row in call(texts)], classes)
    return Source(call, classes)


def _object(name: str, found: Any) -> Source:
    if any(kind.__name__ == "TextClassificationPipeline" for kind in type(found).__mro__):
        return _pipeline(name, found)
    methods = [getattr(found, way) for way in ("predict", "predict_proba", "decision_function") if hasattr(found, way)]
    decide, *others = methods or [found]
    if isinstance(found, type) or not callable(decide):
        raise InputError(f"{name} must be a fitted model with predict(texts), or a function of a list of texts.")
    owner = getattr(found, "__self__", found)  # of a method such as pipeline.predict_proba
    return Source(decide, plain(getattr(owner, "classes_", None)) or [], next(iter(others), None))


def open_source(name: str, spec: Any, device: str) -> Source:
    if isinstance(spec, Checkpoint):
        return _checkpoint(spec, device)
    if not isinstance(spec, str | os.PathLike):
        return _object(name, spec)
    path = Path(expanded(name))
    if not path.is_dir() and (path.is_file() or path.suffix in SAVED_OBJECTS):
        raise InputError(
            f"{name} is a single file, which is never opened as a model. Give module:name, such as mine:model, where "
            "mine.py loads it and calls it `model`. For a Hugging Face model, give its folder."
        )
    if not path.is_dir() and ":" in name:
        return _object(name, load_object(name))
    return _checkpoint(load_checkpoint(name, "classifier"), device)
