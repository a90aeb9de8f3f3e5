"""The kinds of model that a user may give, each as functions of a list of texts."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from l2w_lib.data.text import encodable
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


class _Network:
    """A checkpoint's log-probabilities for a list of texts."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        from l2w_lib.models.base import pick_device

        self.network = checkpoint.network.to(pick_device(device, pretrained=True))
        self.encode = partial(checkpoint.tokenizer, truncation=True, max_length=checkpoint.max_tokens)
        self.blank = "" if self.encode("")["input_ids"] else " "  # no network takes zero tokens
        try:  # some models have no padding token, and others let padding change their answer
            self.pads = np.allclose(self._run(["a", "a " * 30])[0], self._run(["a"]), atol=1e-4)
        except ValueError:
            self.pads = False

    def _run(self, texts: list[str]) -> np.ndarray:
        import torch

        inputs = self.encode([text or self.blank for text in texts], padding=len(texts) > 1, return_tensors="pt")
        with torch.no_grad():
            return self.network(**inputs.to(self.network.device)).logits.cpu().double().log_softmax(1).numpy()

    def __call__(self, texts: list[str]) -> np.ndarray:
        from l2w_lib.models.speed import by_length

        texts = list(map(encodable, texts))
        passes = list(by_length([len(ids) for ids in self.encode(texts)["input_ids"]]))
        order = np.concatenate(passes)
        batches = [self._run([texts[row] for row in rows]) for rows in (passes if self.pads else order[:, None])]
        return np.concatenate(batches)[np.argsort(order)]


def _checkpoint(checkpoint: Checkpoint, device: str) -> Source:
    return Source(_Network(checkpoint, device), list(checkpoint.labels or []), revision=checkpoint.revision)


def _ask_pipeline(pipeline: Any, texts: list[str]) -> Any:
    """For every label's score. Long texts are cut, unless the pipeline was told how to."""
    options = {"top_k": None, "truncation": True, "max_length": token_limit(pipeline.model, pipeline.tokenizer)}
    rows = pipeline(list(map(encodable, texts)), **options | getattr(pipeline, "_preprocess_params", {}))
    return [row[0]["score"] for row in rows] if pipeline.model.config.num_labels == 1 else rows


def _object(name: str, found: Any) -> Source:
    if any(kind.__name__ == "TextClassificationPipeline" for kind in type(found).__mro__):
        return Source(partial(_ask_pipeline, found), class_names(name, found.model.config))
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
