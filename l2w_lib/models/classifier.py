"""What an experiment asks of a model. It needs no torch."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np


class Classifier(Protocol):
    """Texts in, probabilities out."""

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray: ...

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        return self.predict_proba(texts).argmax(1)
