"""A model's dictionary: its words, their frozen vectors, and its way of reading text."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import torch

from l2w_lib.data.nearest import NearestWord
from l2w_lib.data.text import TOKEN, Encoded, encoded, normal_form, replace_spans, token_spans, tokens

UNKNOWN = "<unknown>"


class Lexicon:
    """Row 0 stands for padding and for every word that is not in the dictionary."""

    def __init__(self, words: Sequence[str], vectors: np.ndarray, max_tokens: int) -> None:
        self.words, self.max_tokens = list(words), max_tokens
        self.vectors = np.ascontiguousarray(vectors, np.float32)  # [vocabulary, D]
        self.index = {word: row for row, word in enumerate(self.words)}
        self.is_word = np.array([word.isalpha() and word == word.lower() for word in self.words])
        self._matrices: dict[torch.device, torch.Tensor] = {}

    @classmethod
    def from_vectors(cls, words: Sequence[str], vectors: np.ndarray, max_tokens: int) -> "Lexicon":
        return cls([UNKNOWN, *words], np.vstack([np.zeros_like(vectors[:1]), vectors]), max_tokens)

    def __deepcopy__(self, memo: object) -> "Lexicon":
        return self  # read-only, so copies of a model share it

    @property
    def dimension(self) -> int:
        return int(self.vectors.shape[1])

    @cached_property
    def nearest(self) -> NearestWord:
        return NearestWord(self.vectors, self.is_word)

    def matrix(self, device: torch.device) -> torch.Tensor:
        if device not in self._matrices:
            self._matrices[device] = torch.from_numpy(np.require(self.vectors, requirements="W")).to(device)
        return self._matrices[device]

    def encode_one(self, text: str) -> Encoded:
        spans = token_spans(text, self.max_tokens)
        ids = [self.index.get(normal_form(text[start:end]), 0) for start, end in spans]
        return encoded(text, ids, spans, self.is_word)

    def ids(self, text: str) -> np.ndarray:
        """`encode_one(text).ids`, several times faster."""
        found = [self.index.get(normal_form(token), 0) for token in TOKEN.findall(text)[: self.max_tokens]]
        return np.array(found or [0], np.int64)

    def encode(self, texts: Iterable[str]) -> list[Encoded]:
        return [self.encode_one(text) for text in texts]

    def rewrite(self, text: str, review: Encoded, ids: np.ndarray) -> str:
        """`text` with the words that differ between `review.ids` and `ids` replaced."""
        return replace_spans(
            text, [(review.spans[at], self.words[ids[at]]) for at in np.flatnonzero(ids != review.ids).tolist()]
        )

    def coverage(self, texts: Iterable[str]) -> float:
        """The share of the texts' words that have a vector."""
        known = [word in self.index for text in texts for word in tokens(text, self.max_tokens) if word.isalpha()]
        return float(np.mean(known)) if known else 0.0
