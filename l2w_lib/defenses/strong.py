"""The strong reading of Algorithm 3: its sets keep a large ε, and so break its own bound d_max.

This is the reading that comes near the published score, and notebook 08 shows how it does.
"""

import dataclasses
from typing import Any, cast

from l2w_lib.defenses.base import Defense, defense_named
from l2w_lib.defenses.defender import Defender
from l2w_lib.options import DefenderOptions, StrongOptions
from l2w_lib.registry import STRONG, made_from


class StrongView:
    """The defender's options, as whatever is made from strong sets reads them. Each is looked up only if it is used."""

    delta_shared_seed = True  # so that two θ_j differ by their sets, and not by the order of their batches
    meta_normalize = True

    def __init__(self, defender: Defender) -> None:
        self.defender = defender

    def __getattr__(self, name: str) -> Any:
        s = self.defender.s
        if name == "set_epsilons":
            return (s.strong_epsilon,) * s.sets
        if name == "set_training_epochs":
            return self.defender.tuned("strong_set_training_epochs")
        return getattr(s, f"strong_{name}" if f"strong_{name}" in StrongOptions.model_fields else name)


class OnStrongSets(Defense):
    """Another defense, control or ingredient, made from strong sets."""

    options = StrongOptions

    def __init__(self, name: str) -> None:
        self.usual = defense_named(name.removesuffix(STRONG))
        self.needs = tuple(made_from("strong", need) for need in self.usual.needs)
        self.stored = self.usual.stored

    def fit(self, defender: Defender, seed: int) -> Any:
        made = {need: defender.build(made_from("strong", need)) for need in self.usual.needs}
        attack = dataclasses.replace(defender.attack, whole_budget=True)
        s = cast(DefenderOptions, StrongView(defender))
        strong = Defender(defender.lexicon, defender.train, defender.validation, attack, s, defender.seed, made)
        return self.usual.fit(strong, seed)
