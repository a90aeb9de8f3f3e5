"""Logistic regression on character n-grams. A mistyped word still shares most of them with the right one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_expit, softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from l2w_lib.data.splits import Reviews
from l2w_lib.models.classifier import Classifier

PIECES = {"analyzer": "char_wb", "ngram_range": (2, 5), "sublinear_tf": True}


@dataclass
class Ngrams(Classifier):
    """Plain arrays, so that it can be saved without pickle."""

    ngrams: list[str]
    idf: np.ndarray
    weight: np.ndarray  # [ngrams, classes]
    bias: np.ndarray

    @cached_property
    def vectorizer(self) -> TfidfVectorizer:
        vectorizer = TfidfVectorizer(vocabulary=self.ngrams, **PIECES)
        vectorizer.idf_ = self.idf
        return vectorizer

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        if not len(texts):
            return np.zeros((0, len(self.bias)))
        return softmax(log_expit(self.vectorizer.transform(texts) @ self.weight + self.bias), axis=1)


def train_ngrams(train: Reviews, seed: int) -> Ngrams:
    vectorizer = TfidfVectorizer(min_df=2, max_features=50_000, **PIECES)
    features = vectorizer.fit_transform(train.texts)
    linear = LogisticRegression(C=30, solver="liblinear", dual=True, max_iter=1000, random_state=seed % 2**32)
    each = OneVsRestClassifier(linear).fit(features, np.eye(train.labels.max() + 1)[train.labels]).estimators_
    weight = np.column_stack([one.coef_[0] for one in each]).astype(np.float32)
    bias = np.concatenate([one.intercept_ for one in each])
    return Ngrams(vectorizer.get_feature_names_out().tolist(), vectorizer.idf_, weight, bias)
