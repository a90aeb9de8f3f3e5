"""The defended classifiers, and the undefended one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from l2w_lib.attacks import FGSM
from l2w_lib.config import PLUS, unknown
from l2w_lib.data import checks
from l2w_lib.defenses.defender import Defender
from l2w_lib.errors import InputError
from l2w_lib.estimators import storage
from l2w_lib.estimators.base import TextEstimator
from l2w_lib.models.base import TextModel

METHODS = {"paper": "learn2weight", "plus": PLUS}


@dataclass(kw_only=True, repr=False, eq=False)
class TextClassifier(ClassifierMixin, TextEstimator):
    defense: ClassVar[str]

    def _defense(self) -> str:
        return self.defense

    def fit(self, X: Any, y: Any) -> Self:
        """`X` holds texts. Repeats are dropped, and a part is held out for validation."""
        name, s, seed = self._defense(), self._settings(), self._seed()
        classes, lexicon, train, validation = self._prepare(X, y, s, seed)
        attack = FGSM(epsilon=s.epsilon, stride=s.stride)
        return self.holding(Defender(lexicon, train, validation, attack, s, seed).build(name), classes)

    def holding(self, model: TextModel, classes: np.ndarray) -> Self:
        """Become fitted, with a model that was trained elsewhere."""
        self.model_, self.classes_ = model, classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict_proba(checks.as_texts(X))

    def predict(self, X: Any) -> np.ndarray:
        numbers = self.predict_proba(X).argmax(1)
        return self.classes_[numbers]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, for labels of any type."""
        predicted = self.predict(X)
        return float(np.average(checks.as_labels(y, len(predicted)).to_numpy() == predicted, weights=sample_weight))

    def save(self, folder: str | Path) -> None:
        """Write safetensors and JSON, word vectors included."""
        check_is_fitted(self)
        storage.save(Path(folder), storage.Saved(type(self).__name__, self.get_params(), self.classes_, self.model_))

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto") -> "TextClassifier":
        """The same as `load_model`: the result has the class that was saved."""
        return load_model(folder, device)


class UndefendedClassifier(TextClassifier):
    """The paper's target: an LSTM over frozen word vectors."""

    defense = "none"


@dataclass(kw_only=True, repr=False, eq=False)
class AdversarialTrainingClassifier(TextClassifier):
    """The LSTM, trained further on each batch and a freshly attacked copy of it."""

    defense = "adversarial_training"
    adversarial_epochs: int | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class DistillationClassifier(TextClassifier):
    """A second LSTM, trained on the first one's softened probabilities."""

    defense = "distillation"
    temperature: float | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class SetTrainingClassifier(TextClassifier):
    """The LSTM, trained further on the perturbation sets of Algorithm 3."""

    defense = "set_training"
    sets: int = 10
    d_max: float = 0.1
    set_training_epochs: int | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class Learn2WeightClassifier(TextClassifier):
    """Weights that change with each text. `method` is "paper", as published, or "plus", our own Learn2Weight+."""

    method: str = "paper"
    sets: int = 10
    d_max: float = 0.1
    delta_epochs: int | None = None
    meta_steps: int = 400
    plus_steps: int = 600

    def _defense(self) -> str:
        if self.method not in METHODS:
            raise InputError(unknown("method", self.method, METHODS))
        return METHODS[self.method]


BY_DEFENSE: dict[str, type[TextClassifier]] = {
    "none": UndefendedClassifier,
    "adversarial_training": AdversarialTrainingClassifier,
    "distillation": DistillationClassifier,
    "set_training": SetTrainingClassifier,
    "learn2weight": Learn2WeightClassifier,
    PLUS: Learn2WeightClassifier,
}


def load_model(folder: str | Path, device: str = "auto") -> TextClassifier:
    """Any classifier that `save` or `l2w audit` wrote."""
    saved = storage.load(Path(folder), device)
    kind = {each.__name__: each for each in BY_DEFENSE.values()}.get(saved.estimator, UndefendedClassifier)
    known = kind().get_params()  # a user's subclass opens as a plain classifier with the same weights
    return kind(**{name: value for name, value in saved.params.items() if name in known}).holding(
        saved.model, saved.classes
    )
