"""The defender's steps. Each reads the target's own domain and no other."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from l2w_lib import registry
from l2w_lib.config import Settings
from l2w_lib.defenses.base import defense_named
from l2w_lib.defenses.defender import Defender
from l2w_lib.errors import InputError
from l2w_lib.models.classifier import Classifier
from l2w_lib.options import STAND_IN, BaseOptions
from l2w_lib.plugins import is_spec
from l2w_lib.seeding import derive
from l2w_lib.study.classifiers import classifier, data, lexicon
from l2w_lib.study.facts import revision
from l2w_lib.study.step import step

if TYPE_CHECKING:
    from l2w_lib.attacks.fgsm import FGSM
    from l2w_lib.data.lexicon import Lexicon

T = TypeVar("T")
STREAMS = {"learn2weight": "meta", "static_twin": "twin", "learn2weight_plus": "plus", "static_twin_plus": "plus"}


@lru_cache(maxsize=1)
def _encoder(s: BaseOptions, revision: str) -> Lexicon:
    """It remembers the texts that it has read."""
    from l2w_lib.models.head import Encoder

    return Encoder(s)


def require_tuned(value: T | None) -> T:
    if value is None:
        raise InputError("A setting of this defense is still null. Use `settings = tuned(settings)` first.")
    return value


def frozen_part(s: Settings) -> Lexicon | None:
    if registry.base_kind(s.base) == "pretrained":
        options = BaseOptions(base=s.base, max_tokens=s.max_tokens, device=s.device, bfloat16=s.bfloat16)
        return _encoder(options, s.base if s.base == STAND_IN else revision(s.base))
    return lexicon(s) if s.base == "lstm" else None


def is_cached(s: Settings, name: str) -> bool:
    """A user's model is trained afresh in each run, since it may read anything and may not be picklable."""
    return registry.base_kind(s.base) != "other" and not is_spec(name) and defense_named(name).stored


def practice_attack(s: Settings) -> FGSM:
    from l2w_lib.attacks import FGSM, make_source
    from l2w_lib.attacks.word_search import PracticeFGSM

    if not s.practice_as_attacker:
        return FGSM(stride=s.stride)
    source = None if s.candidates == "neighbors" else make_source(s.candidates, s)
    return PracticeFGSM(stride=s.stride, whole_budget=s.whole_budget, source=source)


class StudyDefender(Defender):
    """A domain's defender, whose models come from the cache."""

    s: Settings

    def __init__(self, s: Settings, target: str, seed: int) -> None:
        parts = data(s, target, seed)
        super().__init__(frozen_part(s), parts.train, parts.validation, practice_attack(s), s, seed)
        self.target = target

    def tuned(self, setting: str) -> Any:
        return require_tuned(getattr(self.s, setting))

    def seed_for(self, name: str) -> int:
        if is_spec(name) or not defense_named(name).stored:
            return self.seed
        name = name.removesuffix(registry.STRONG)
        return derive(STREAMS.get(name, name), self.target, self.seed)

    def obtain(self, name: str) -> Any:
        from l2w_lib.models.base import Packed

        if name == "none" and self.s.base == "lstm":
            return classifier(self.s, self.target, self.seed)
        if not is_cached(self.s, name):
            return self.fit(name)
        result = fitted(self.s, self.target, self.seed, name)
        return result.unpack(cast("Lexicon", self.lexicon), self.s.device) if isinstance(result, Packed) else result


@step()
def fitted(s: Settings, target: str, seed: int, name: str) -> Any:
    """Any defense or ingredient of the registry."""
    from l2w_lib.models.base import TextModel

    result = StudyDefender(s, target, seed).fit(name)
    return result.pack() if isinstance(result, TextModel) else result


def predictor(s: Settings, target: str, seed: int, name: str) -> Classifier:
    return StudyDefender(s, target, seed).build(name)


def defended(s: Settings, target: str, seed: int, name: str) -> Any:
    """The model behind a defense's name. A shuffled control has its parent's."""
    model = predictor(s, target, seed, name)
    return getattr(model, "parent", model)


@step()
def sets_of(s: Settings, target: str, seed: int, literal: bool) -> Any:
    """The `Sets` of Algorithm 3, by our reading or by its pseudo-code to the letter."""
    defender = StudyDefender(s, target, seed)
    return registry.load("sets")(literal).fit(defender, defender.seed_for("sets")) if literal else defender.sets


@step()
def differences_of(s: Settings, target: str, seed: int) -> np.ndarray:
    return fitted(s, target, seed, "differences")
