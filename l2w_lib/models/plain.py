"""Classifiers that only fit and answer, with no weights for us to change: TF-IDF, and a user's own class."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from l2w_lib import registry
from l2w_lib.data.splits import Reviews
from l2w_lib.errors import InputError
from l2w_lib.models.classifier import Classifier
from l2w_lib.plugins import load_defense
from l2w_lib.seeding import seeded


class Plain(Classifier):
    """Around any object with `fit`, and `predict_proba` or `predict`. Its answers are checked."""

    def __init__(self, name: str, model: Any, train: Reviews) -> None:
        self.name = name
        self.model = model
        self.classes = int(train.labels.max()) + 1
        model.fit(list(train.texts), train.labels.copy())

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        if not (texts and hasattr(self.model, "predict")):
            return self.predict_proba(texts).argmax(1)
        answers = np.asarray(self.model.predict(list(texts)))
        if answers.shape != (len(texts),) or not np.isin(answers, range(self.classes)).all():
            raise InputError(f"{self.name}.predict must return one label, from 0 to {self.classes - 1}, for each text.")
        return answers.astype(np.int64)

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        if not texts:
            return np.zeros((0, self.classes))
        if not hasattr(self.model, "predict_proba"):
            return np.eye(self.classes)[self.predict(texts)]
        rows = np.asarray(self.model.predict_proba(list(texts)), float)
        if rows.shape != (len(texts), self.classes) or not np.isfinite(rows).all():
            raise InputError(f"{self.name}.predict_proba must return {self.classes} probabilities for each text.")
        return rows


def train_tfidf(train: Reviews) -> Plain:
    """It shares no tokenizer and no vectors with our other models."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    return Plain("tfidf", make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)), train)


def train_users(spec: str, train: Reviews, seed: int) -> Plain:
    """The class is built without arguments, so global seeds are all that it can be given."""
    load_defense(spec)
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        with seeded(seed):
            return Plain(spec, registry.load(spec)(), train)
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
