"""Limits that make a swap likelier to keep a review's meaning."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.text import NEGATIONS

CANDIDATES = 50  # a word's nearest neighbors, as in TextFooler


@lru_cache(maxsize=1)
def protected_words() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return NEGATIONS | ENGLISH_STOP_WORDS


@lru_cache(maxsize=4)
def stop_words(lexicon: Lexicon) -> np.ndarray:
    return np.array([word in protected_words() for word in lexicon.words])


@dataclass(frozen=True, kw_only=True)
class Constraints:
    protect_stop_words: bool = False
    min_similarity: float | None = None  # cosine between the two words' vectors

    def __bool__(self) -> bool:
        return self.protect_stop_words or self.min_similarity is not None

    def may_change(self, lexicon: Lexicon, ids: np.ndarray) -> np.ndarray:
        return ~stop_words(lexicon)[ids] if self.protect_stop_words else np.ones(ids.shape, bool)

    def allows(self, lexicon: Lexicon, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Whether each of `new` [N, K] may replace its word in `old` [N]."""
        allowed = lexicon.is_word[new] & self.may_change(lexicon, new)
        if self.min_similarity is not None:
            before = lexicon.vectors[old]
            after = lexicon.vectors[new]
            norms = np.linalg.norm(before, axis=1)[:, None] * np.linalg.norm(after, axis=2)
            allowed &= np.einsum("nd,nkd->nk", before, after) >= self.min_similarity * norms
        return allowed

    def allowed_words(self, lexicon: Lexicon | None, old: str, offered: Sequence[str]) -> list[str]:
        """The same limits on plain words. A word that has no vector, such as a misspelling, counts as similar."""
        protected = protected_words() if self.protect_stop_words else frozenset()
        words = [word for word in dict.fromkeys(offered) if word and word.lower() != old and word not in protected]
        if self.min_similarity is None or not lexicon or old not in lexicon.index:
            return [] if old in protected else words
        ids = np.array([[lexicon.index.get(word, lexicon.index[old]) for word in words]], np.int64)
        allowed = self.allows(lexicon, np.array([lexicon.index[old]]), ids)[0] & (old not in protected)
        return [word for word, near in zip(words, allowed, strict=True) if near]

    def candidates(self, lexicon: Lexicon, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each word's nearest neighbors [N, K], and which of them are allowed."""
        near = lexicon.nearest.neighbors(words)[:, :CANDIDATES]
        return near, self.allows(lexicon, words, near)
