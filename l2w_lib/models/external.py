"""A user's own classifier, which is only ever given text."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from l2w_lib.errors import InputError, counted
from l2w_lib.models.answers import Scores, answers_in, as_scores, is_missing, probabilities, scale_of
from l2w_lib.models.hub import comparable
from l2w_lib.models.pretrained import load_checkpoint
from l2w_lib.models.sources import open_source
from l2w_lib.plugins import is_spec

PROBE = 200  # texts that are enough to show how a model scores
FEW = 20  # so few texts may well share one answer


def _best(scores: Scores) -> Any:
    return max(scores, key=scores.__getitem__)


class ExternalModel:
    """`spec` is a Hugging Face name or folder, an object with `predict`, a function, or `module:name` for either.

    Its answers on the clean texts of `sample` show how to read it, and which labels it has.
    """

    def __init__(self, spec: Any, sample: Sequence[str], device: str) -> None:
        named = isinstance(spec, str | os.PathLike)
        self.spec = str(spec) if named else getattr(spec, "__name__", type(spec).__name__)
        self.given = spec
        self.source = open_source(self.spec, spec, device)
        self.names: list[Any] = list(self.source.classes)  # its labels, as far as they are known
        self.complete = True  # whether `names` is sure to hold them all
        self.numbers: dict[Any, int] = {}  # its labels as our class numbers, once they are matched
        self.match: Callable[[list[Any]], Mapping[Any, int]] | None = None  # gives `numbers` when `names` has grown
        self.classes = 0  # how many we have, if that is more than `numbers` shows
        self.scales: dict[Callable, str] = {}  # how to read each of its methods
        if len(sample):
            self._probe(list(sample))

    @property
    def is_checkpoint(self) -> bool:
        return self.source.revision is not None

    def state(self) -> dict[str, Any]:
        """All that was learned about it, for JSON."""
        return {
            "spec": self.spec,
            "revision": self.source.revision,
            "numbers": [[label, self.numbers[label]] for label in self.names],
            "classes": self.classes,
            "scales": [self.scales.get(method) for method in (self.source.decide, self.source.score) if method],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], spec: Any, device: str) -> Self:
        """Without a `spec`, the checkpoint that `state` names. One that is given elsewhere must be the same."""
        name, revision = state["spec"], state["revision"]
        if revision and isinstance(spec, str | os.PathLike) and not is_spec(str(spec)):
            name, revision, spec = str(spec), comparable(revision, str(spec)), None
        model = cls(load_checkpoint(name, "classifier", revision) if spec is None else spec, [], device)
        model.spec = name
        model.numbers = dict(state["numbers"])
        model.names = list(model.numbers)
        model.classes = state["classes"]
        if model.source.classes and set(model.source.classes) != set(model.names):
            raise InputError(f"{model.spec} had the labels {model.names}, and this has others. Give the same model.")
        if len(state["scales"]) == 1:
            model.source = model.source._replace(score=None)
        methods = zip((model.source.decide, model.source.score), state["scales"], strict=False)
        model.scales = {method: scale for method, scale in methods if method and scale}
        return model

    def _probe(self, sample: list[str]) -> None:
        texts = [*sample[:PROBE], max(sample, key=len)]
        rows = self._scores(self.source.decide, texts)
        if len(sample) > PROBE and (not self.complete or len(set(map(_best, rows))) == 1):  # a class may be rare
            self.scales.clear()
            self.names = list(self.source.classes)
            texts = sample
            rows = self._scores(self.source.decide, texts)
        said = [_best(row) for row in rows]
        if len(set(said)) == 1 and len(set(texts)) >= FEW:
            raise InputError(
                f"{self.spec} answers {said[0]!r} for every one of {len(set(texts))} clean texts, so no attack could "
                "change it. Check that it is trained, and that it returns a label or a score for each class."
            )
        if self.source.score and not self._agrees(self.source.score, texts[:PROBE], said):
            self.source = self.source._replace(score=None)

    def _agrees(self, method: Callable, texts: list[str], said: list[Any]) -> bool:
        """Whether a second method gives scores for the labels that the first one decides on."""
        before = self.names, self.complete
        try:
            rows = self._scores(method, texts)
        except InputError:
            return False
        if sum(_best(row) == label for row, label in zip(rows, said, strict=False)) > len(rows) / 2:
            return True
        self.names, self.complete = before
        return False

    def _scores(self, method: Callable, texts: list[str]) -> list[Scores]:
        if not texts:
            return []
        classes = self.source.classes
        try:
            answers = answers_in(method(list(texts)), classes)
        except Exception as error:  # the user's code may raise anything
            raise InputError(
                f"{self.spec} failed on a list of texts: {type(error).__name__}: {error}. It must take a list of "
                "strings of any length (call a transformers pipeline with truncation=True), and return a label or a "
                "row of scores for each."
            ) from error
        if len(answers) != len(texts):
            raise InputError(
                f"{self.spec} gave {counted(len(answers), 'answer')} for {counted(len(texts), 'text')}. "
                "It must give one for each."
            )
        for text, answer in zip(texts, answers, strict=True):
            if is_missing(answer):
                raise InputError(f"{self.spec} gave NaN or no answer for the text {text[:60]!r}: {answer}.")
        if method not in self.scales:
            self.scales[method] = scale_of(self.spec, answers, classes)
        rows = [as_scores(self.spec, answer, self.scales[method], classes) for answer in answers]
        self.names = self.names + sorted({label for row in rows for label in row} - set(self.names), key=str)
        self.complete = bool(classes) or len(rows[0]) == len(self.names) > 1
        return rows

    def _matched(self, method: Callable, texts: Sequence[str]) -> list[Scores]:
        rows = self._scores(method, list(texts))
        if self.match and set(self.names) - set(self.numbers):
            self.numbers = {**self.match(self.names), **self.numbers}
        for label in set(self.names) - set(self.numbers):
            raise InputError(
                f"{self.spec} answered {label!r}, which is none of {[*self.numbers]}. Give it a `classes_` list."
            )
        return rows

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        """Our class numbers, by the model's own decision."""
        rows = self._matched(self.source.decide, texts)
        return np.array([self.numbers[_best(row)] for row in rows], np.int64)

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        """A column for each of our classes. One-hot, where the model gives only labels."""
        method = self.source.score or self.source.decide
        rows = self._matched(method, texts)
        theirs = np.reshape(
            [probabilities(row, self.names, self.scales[method]) for row in rows], (-1, len(self.names))
        )
        ours = np.eye(max(self.classes, max(self.numbers.values()) + 1))
        return theirs @ ours[[self.numbers[label] for label in self.names]]
