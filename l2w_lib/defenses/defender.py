"""Any defense by name, from one training set, outside the study's cache."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from l2w_lib.attacks.base import Attack
from l2w_lib.config import PLUS, TUNED, Settings
from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.splits import Reviews
from l2w_lib.defenses import baselines
from l2w_lib.defenses.learn2weight import fit_learn2weight, weight_differences
from l2w_lib.defenses.perturbation_sets import Sets, perturbation_sets
from l2w_lib.defenses.plus.fitting import fit_plus
from l2w_lib.defenses.plus.practice import swap_table
from l2w_lib.errors import InputWarning
from l2w_lib.models.base import TextModel
from l2w_lib.models.training import train_classifier
from l2w_lib.seeding import derive


@dataclass
class Defender:
    """The base model and the perturbation sets are made once, and shared by the defenses that need them."""

    lexicon: Lexicon
    train: Reviews
    validation: Reviews
    attack: Attack
    s: Settings
    seed: int

    @cached_property
    def base(self) -> TextModel:
        return train_classifier("lstm", self.lexicon, self.train, self.validation, self.s, derive("target", self.seed))

    @cached_property
    def sets(self) -> Sets:
        sets = perturbation_sets(self.base, self.train, self.validation, self.attack, self.s, derive("sets", self.seed))
        if sets.shortfall:
            warnings.warn(sets.shortfall, InputWarning, stacklevel=2)
        return sets

    def _tuned(self, setting: str) -> Any:
        return getattr(self.s, setting) or TUNED[setting]

    def build(self, name: str) -> TextModel:
        base, s, seed = self.base, self.s, derive(name, self.seed)
        if name == "adversarial_training":
            return baselines.adversarial_training(
                base, self.train, self.attack, self._tuned("adversarial_epochs"), s, seed
            )
        if name == "distillation":
            return baselines.distillation(base, self.train, self.validation, self._tuned("temperature"), s, seed)
        if name == "set_training":
            return baselines.set_training(base, self.sets, self._tuned("set_training_epochs"), s, seed)
        if name == "learn2weight":
            differences = weight_differences(base, self.sets.copies, self._tuned("delta_epochs"), s, seed)
            return fit_learn2weight(base, self.sets.copies, differences, s, seed).model
        if name == PLUS:
            return fit_plus(base, self.train, swap_table(base, self.train, s, seed), s, seed)
        return {"none": base}[name]
