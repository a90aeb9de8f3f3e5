"""One defender: their data, and every model that they have made from it."""

from __future__ import annotations

import time
import warnings
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from l2w_lib import registry
from l2w_lib.data.splits import Reviews
from l2w_lib.defenses.base import NoDefense, all_needs, defense_named
from l2w_lib.errors import InputError, InputWarning
from l2w_lib.options import TUNED, DefenderOptions
from l2w_lib.seeding import derive

if TYPE_CHECKING:
    from l2w_lib.attacks.base import Attack
    from l2w_lib.data.lexicon import Lexicon

STREAMS = {"none": "target", "differences": "learn2weight", "swaps": "learn2weight_plus"}  # these share a seed's name


@dataclass
class Defender:
    """What several defenses need, such as the base model and the perturbation sets, is made once."""

    lexicon: Lexicon | None  # the base's frozen part: word vectors, or a pretrained encoder
    train: Reviews
    validation: Reviews
    attack: Attack  # to practice with; a defense sets its ε
    s: DefenderOptions
    seed: int
    made: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)  # that each took, apart from its needs

    @property
    def base(self) -> Any:
        return self.build("none")

    @property
    def sets(self) -> Any:
        return self.build("sets")

    def retrained(self, train: Reviews, seed: int) -> Any:
        """A new model of the base's kind, trained on other texts."""
        return NoDefense().fit(Defender(self.lexicon, train, self.validation, self.attack, self.s, seed), seed)

    def tuned(self, setting: str) -> Any:
        return getattr(self.s, setting) or TUNED[setting]

    def seed_for(self, name: str) -> int:
        name = name.removesuffix(registry.STRONG)
        return derive(STREAMS.get(name, name), self.seed)

    def check(self, name: str) -> None:
        """Refuse before any training what could not be finished."""
        for need in reversed(all_needs(name)):
            registry.require_works_on(need, self.s.base)
            if self.train.labels.max() >= (limit := defense_named(need).most_classes):
                raise InputError(f"{name} takes at most {limit} classes. Merge some, or choose another defense.")

    def fit(self, name: str) -> Any:
        self.check(name)
        defense = defense_named(name)
        for need in defense.needs:
            self.build(need)
        start = time.perf_counter()
        result = defense.fit(self, self.seed_for(name))
        self.seconds[name] = time.perf_counter() - start
        return result

    def obtain(self, name: str) -> Any:
        """The study looks in its cache instead."""
        result = self.fit(name)
        if shortfall := getattr(result, "shortfall", None):
            warnings.warn(shortfall, InputWarning, stacklevel=2)
        return result

    def build(self, name: str) -> Any:
        if name not in self.made:
            self.made[name] = self.obtain(name)
        return self.made[name]
