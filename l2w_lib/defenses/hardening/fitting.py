"""The hardened classifier, and its two ingredients."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from l2w_lib.defenses.base import Defense
from l2w_lib.defenses.defender import Defender
from l2w_lib.defenses.hardening.cleaner import Cleaner, Habits, learn_habits, own_options
from l2w_lib.defenses.hardening.tune import Adapter, adapted, train_adapter
from l2w_lib.errors import InputWarning
from l2w_lib.models.classifier import Classifier
from l2w_lib.models.head import Head
from l2w_lib.options import CleaningOptions, HardeningOptions


def tuned_base(base: Classifier, adapter: Adapter | None) -> Classifier:
    """With the adapter in it, if that helped on validation texts."""
    return adapted(base, adapter)[0] if adapter and adapter.helps and isinstance(base, Head) else base


@dataclass
class Hardened(Classifier):
    """The base reads each text after the cleaner."""

    base: Classifier
    cleaner: Cleaner
    adapter: Adapter | None

    def __getstate__(self) -> dict[str, object]:
        return {"base": self.base, "cleaner": self.cleaner, "adapter": self.adapter}  # the rest is made again

    @property
    def tuned(self) -> bool:
        return bool(self.adapter and self.adapter.helps)

    @cached_property
    def reader(self) -> Classifier:
        return tuned_base(self.base, self.adapter)

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        return self.reader.predict_proba(self.cleaner.clean(texts))

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        return self.reader.predict(self.cleaner.clean(texts))


class OwnHabits(Defense):
    needs = ()
    options = CleaningOptions

    def fit(self, defender: Defender, seed: int) -> Habits:
        return learn_habits(defender.train, defender.validation, own_options(defender.s), seed)


class LowRankAdapter(Defense):
    """None for a base that is no checkpoint."""

    options = HardeningOptions

    def fit(self, defender: Defender, seed: int) -> Adapter | None:
        if not (isinstance(defender.base, Head) and defender.s.tune):
            return None
        try:
            return train_adapter(defender.base, defender.train, defender.validation, defender.s.tune_updates, seed)
        except (ValueError, TypeError, AttributeError, RuntimeError) as error:  # PEFT does not know every layer
            message = f"{defender.base.lexicon.name} takes no adapter, so it is hardened without tuning ({error})."
            warnings.warn(message, InputWarning, stacklevel=2)
            return None


class Hardening(Defense):
    needs = ("none", "habits", "adapter")
    options = HardeningOptions
    stored = False

    def fit(self, defender: Defender, seed: int) -> Hardened:
        cleaner = Cleaner(defender.build("habits"), own_options(defender.s))
        return Hardened(defender.base, cleaner, defender.build("adapter"))
