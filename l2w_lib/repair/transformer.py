"""`TextRepair`, for the front of a scikit-learn pipeline."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from l2w_lib.data.checks import TakesTexts, as_texts, as_words
from l2w_lib.repair.texts import Repair
from l2w_lib.repair.vocabulary import count_words


class TextRepair(TakesTexts, TransformerMixin, BaseEstimator):
    """Undoes disguised and mistyped words, and leaves the rest as it is written. Ours, and not the paper's.

    `protect` lists words that are never changed, in any letter case.
    """

    def __init__(self, protect: Iterable[str] | None = None) -> None:
        self.protect = protect

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the language of the texts, and the words that five or more of them share."""
        self.repair_ = Repair(count_words(as_texts(X)), as_words(self.protect))
        return self

    def transform(self, X: Any) -> list[str]:
        check_is_fitted(self)
        return [self.repair_(text).text for text in as_texts(X)]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.asarray(["text"] if input_features is None else input_features, object)
