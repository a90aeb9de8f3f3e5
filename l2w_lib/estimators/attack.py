"""The attacker, for a user's own data."""

from dataclasses import dataclass
from typing import Any, Self, get_args

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from l2w_lib.attacks import attack_texts, make_attack
from l2w_lib.config import Architecture, Settings, unknown
from l2w_lib.data import checks
from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.splits import Reviews
from l2w_lib.errors import InputError
from l2w_lib.estimators.base import TextEstimator
from l2w_lib.models.base import TextModel
from l2w_lib.models.bert import train_bert
from l2w_lib.models.training import train_classifier
from l2w_lib.seeding import derive


def train_substitute(
    architecture: str, lexicon: Lexicon, train: Reviews, validation: Reviews, s: Settings, seed: int
) -> TextModel:
    if architecture == "bert":
        return train_bert(lexicon, train, s, seed)
    return train_classifier(architecture, lexicon, train, validation, s, seed)


@dataclass(kw_only=True, repr=False, eq=False)
class SimilarDomainAttack(TextEstimator):
    """Trains a substitute on the attacker's data, and rewrites texts against it. It never sees the target.

    `architecture` is lstm, gru, cnn, logreg or bert. `algorithm` is fgsm (the paper's), rand_fgsm, bim, deepfool,
    hotflip, triggers, textfooler, salient (ours), or random, the control.
    """

    architecture: str = "lstm"
    algorithm: str = "fgsm"
    whole_budget: bool = False
    protect_stop_words: bool = False
    min_similarity: float | None = None

    def fit(self, X: Any, y: Any) -> Self:
        if self.architecture not in get_args(Architecture):
            raise InputError(unknown("architecture", self.architecture, get_args(Architecture)))
        s, seed = self._settings(), derive("attacker", self._seed())
        attack = make_attack(self.algorithm, s)
        classes, lexicon, train, validation = self._prepare(X, y, s, seed)
        model = train_substitute(self.architecture, lexicon, train, validation, s, seed)
        self.attack_ = attack.fit(model, model.lexicon.encode(train.texts), train.labels)
        self.classes_, self.substitute_, self.seed_ = classes, model, seed
        return self

    def generate(self, texts: Any, labels: Any = None) -> pd.DataFrame:
        """A row for each text, in order. Without `labels`, the substitute's own predictions aim the attack.

        Columns: original, adversarial, label, words_changed (a share), fooled_substitute, swaps and status. A text is
        `skipped`, and left as it was, if the substitute is wrong already or the budget is less than one word.
        """
        check_is_fitted(self)
        texts = checks.as_texts(texts)
        if labels is None:
            numbers = self.substitute_.predict(texts)
        else:
            numbers = checks.class_numbers(checks.as_labels(labels, len(texts)), self.classes_)
        return attack_texts(self.attack_, self.substitute_, texts, numbers, self.seed_).assign(
            label=self.classes_[numbers]
        )
