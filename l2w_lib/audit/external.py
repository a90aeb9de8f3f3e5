"""A user's own classifier, which is only ever given text."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from l2w_lib.errors import InputError
from l2w_lib.plugins import load_object

PROBE = 200  # texts that show which labels a plain function gives


def _hugging_face(name: str, device: str) -> tuple[Callable[[list[str]], Any], list[Any]]:
    import torch
    import transformers

    from l2w_lib.models.base import pick_device
    from l2w_lib.models.pretrained import from_pretrained

    model, report = from_pretrained(transformers.AutoModelForSequenceClassification, name, output_loading_info=True)
    if report["missing_keys"]:
        raise InputError(f"{name} has no trained classification layer. Give a model fine-tuned to classify text.")
    tokenizer, model = from_pretrained(transformers.AutoTokenizer, name), model.to(pick_device(device))
    longest = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512))

    @torch.no_grad()
    def predict(texts: list[str]) -> list[Any]:
        inputs = (tokenizer(text, truncation=True, max_length=longest, return_tensors="pt") for text in texts)
        return [model.config.id2label[int(model(**each.to(model.device)).logits.argmax())] for each in inputs]

    return predict, list(model.config.id2label.values())


class ExternalModel:
    """`spec` is a Hugging Face name or folder, or `module:name` for an object with `predict` or a function."""

    def __init__(self, spec: str, sample: Sequence[str], device: str) -> None:
        self.spec = spec
        self.columns: int | None = None  # of its probabilities
        self.numbers: dict[Any, int] = {}  # its labels as the target's class numbers, once they are matched
        if ":" in spec and not Path(spec).is_dir():
            found = load_object(spec)
            self.function = getattr(found, "predict", found)
            if isinstance(found, type) or not callable(self.function):
                raise InputError(
                    f"{spec} must be a fitted model with predict(texts), or a function of a list of texts."
                )
            names = list(getattr(found, "classes_", []))
        else:
            self.function, names = _hugging_face(spec, device)
        self.scores: bool | None = None
        if not names:
            seen = self._labels(list(sample[:PROBE]))
            names = list(range(self.columns)) if self.columns else sorted(set(seen), key=str)
        self.names = names

    def _labels(self, texts: list[str]) -> list[Any]:
        try:
            output = self.function(list(texts))
            rows = output.tolist() if hasattr(output, "tolist") else list(np.asarray(output, object).tolist())
            rows = [row["label"] if isinstance(row, Mapping) and "label" in row else row for row in rows]
            rows = [max(row, key=row.__getitem__) if isinstance(row, Mapping) else row for row in rows]
            rows = [row[0] if isinstance(row, list) and len(row) == 1 else row for row in rows]
        except Exception as error:  # the user's code may raise anything
            raise InputError(
                f"{self.spec} failed on a list of texts: {type(error).__name__}: {error}. It must take a list of "
                "strings, and return a label or a row of probabilities for each."
            ) from None
        if len(rows) != len(texts):
            raise InputError(f"{self.spec} gave {len(rows)} answers for {len(texts)} texts. It must give one for each.")
        if isinstance(rows[0], list):
            self.columns = len(rows[0])
            return np.argmax(rows, 1).tolist()
        if self.scores is None:  # one number a text, not always whole, is the probability of the second class
            self.scores = any(isinstance(row, float) and 0 < row < 1 for row in rows)
        if self.scores:
            self.columns = 2
            return [int(row > 0.5) for row in rows]
        return rows

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        labels = self._labels(list(texts))
        for label in set(labels) - set(self.numbers):
            raise InputError(
                f"{self.spec} answered {label!r}, which is none of {self.names}. Give it a `classes_` list."
            )
        return np.array([self.numbers[label] for label in labels], np.int64)
