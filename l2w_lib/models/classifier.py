"""What an experiment asks of a model, and the simplest model that offers it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from l2w_lib.data.splits import Reviews


class Classifier(Protocol):
    """Texts in, probabilities out."""

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray: ...

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        return self.predict_proba(texts).argmax(1)


class Tfidf(Classifier):
    """Logistic regression on word counts. It shares no tokenizer and no vectors with our other models."""

    def __init__(self, train: Reviews) -> None:
        self.pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(train.texts, train.labels)

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        return self.pipeline.predict_proba(texts) if len(texts) else np.zeros((0, len(self.pipeline.classes_)))
