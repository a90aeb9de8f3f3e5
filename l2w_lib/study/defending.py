"""The defender's steps. Each reads the target's own domain and no other."""

from functools import lru_cache
from typing import Any, cast

import pandas as pd
import torch

from l2w_lib import registry
from l2w_lib.attacks import FGSM, make_source
from l2w_lib.attacks.word_search import PracticeFGSM
from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.splits import Split
from l2w_lib.defenses.base import Defender, all_needs, defense_named
from l2w_lib.errors import InputError
from l2w_lib.models.base import Packed, TextModel, flatten
from l2w_lib.models.classifier import Classifier
from l2w_lib.registry import is_spec, made_from
from l2w_lib.seeding import derive
from l2w_lib.settings import STAND_IN, BaseOptions, Settings
from l2w_lib.steps.facts import revision
from l2w_lib.steps.step import step
from l2w_lib.study.classifiers import classifier, data, lexicon

STREAMS = {"learn2weight": "meta", "static_twin": "twin", "learn2weight_plus": "plus", "static_twin_plus": "plus"}


def targets(s: Settings) -> list[str]:
    """The domains that defend in Table 3."""
    return list(dict.fromkeys(pair.target for pair in s.table3_pairs))


@lru_cache(maxsize=1)
def _encoder(kind: Any, s: BaseOptions, revision: str) -> Lexicon:
    """It remembers the texts that it has read."""
    return kind(s)


def frozen_part(s: Settings) -> Lexicon | None:
    if registry.base_kind(s.base) == "pretrained":
        options = BaseOptions(base=s.base, max_tokens=s.max_tokens, device=s.device, bfloat16=s.bfloat16)
        return _encoder(registry.tool("Encoder"), options, s.base if s.base == STAND_IN else revision(s.base))
    return lexicon(s) if s.base == "lstm" else None


def practice_attack(s: Settings) -> FGSM:
    if not s.practice_as_attacker:
        return FGSM(stride=s.stride)
    source = None if s.candidates == "neighbors" else make_source(s.candidates, s)
    return PracticeFGSM(stride=s.stride, whole_budget=s.whole_budget, source=source)


def rests_on_users(s: Settings, name: str, theirs: Classifier | None = None) -> bool:
    """Then it is made afresh in each run, since a user's code may read anything and may not be picklable."""
    return is_spec(name) or ("none" in all_needs(name) and bool(theirs or is_spec(s.base)))


def is_stored(s: Settings, name: str, theirs: Classifier | None = None) -> bool:
    return not rests_on_users(s, name, theirs) and defense_named(name).stored


class CachedDefender(Defender):
    """Its models come from the cache. `target` is a domain, or a user's own texts; `theirs` is a user's own base."""

    s: Settings

    def __init__(self, s: Settings, target: str | Split, seed: int, theirs: Classifier | None = None) -> None:
        parts = data(s, target, seed) if isinstance(target, str) else target
        super().__init__(None, parts.train, parts.validation, practice_attack(s), s, seed)
        self.target = target
        self.domain = target if isinstance(target, str) else None
        self.theirs = theirs

    def tuned(self, setting: str) -> Any:
        if self.domain and getattr(self.s, setting) is None:
            raise InputError("A setting of this defense is still null. Use `s = study.tuned(s)` first.")
        return super().tuned(setting)

    def seed_for(self, name: str) -> int:
        """A user's texts get the seeds of the estimators, and each domain seeds of its own."""
        if not self.domain:
            return super().seed_for(name)
        if is_spec(name) or not defense_named(name).stored:
            return self.seed
        name = name.removesuffix(registry.STRONG)
        return derive(STREAMS.get(name, name), self.domain, self.seed)

    def obtain(self, name: str, from_cache: bool = True) -> Any:
        if name == "none" and self.theirs:
            return self.theirs
        if name == "none" and self.domain and self.s.base == "lstm":
            return classifier(self.s, self.domain, self.seed)
        if not (self.lexicon or self.theirs or name == "habits"):  # a pretrained one takes seconds to load
            self.lexicon = frozen_part(self.s)
        if not (from_cache and is_stored(self.s, name, self.theirs)):
            return super().obtain(name)
        result, seconds = fit_defense(self.s, self.target, self.seed, name)
        self.seconds |= seconds
        return result.unpack(cast(Lexicon, self.lexicon), self.s.device) if isinstance(result, Packed) else result


@step()
def fit_defense(s: Settings, target: str | Split, seed: int, name: str) -> tuple[Any, dict[str, float]]:
    """Any defense or ingredient of the registry, with the seconds that it and its needs took."""
    defender = CachedDefender(s, target, seed)
    result = defender.obtain(name, from_cache=False)
    return result.pack() if isinstance(result, TextModel) else result, defender.seconds


def defended(s: Settings, target: str, seed: int, name: str) -> Any:
    """A domain's model with that defense, or an ingredient such as its `sets` or its `differences`."""
    return CachedDefender(s, target, seed).build(name)


@step(outcome=True)
def search_of(s: Settings, target: str, seed: int, sets: str) -> tuple[pd.DataFrame, str | None]:
    """Each try of Algorithm 3 for `near` or `strong` sets, and why there are too few, if there are."""
    found = defended(s, target, seed, made_from(sets, "sets"))
    return found.trace, found.shortfall


@step(outcome=True)
@torch.no_grad()
def meta_quality(s: Settings, target: str, seed: int, sets: str) -> dict[str, float]:
    """On held-out reviews of every set, in units of the differences' own variance: error, and variation of output."""
    model = defended(s, target, seed, made_from(sets, "learn2weight"))
    copies = defended(s, target, seed, made_from(sets, "sets")).copies
    deltas = torch.from_numpy(defended(s, target, seed, made_from(sets, "differences"))).to(model.device)
    spread = float(deltas.var(0, correction=0).sum().clamp_min(1e-30))
    total = torch.zeros_like(deltas[0])
    squares = error = 0.0
    count = 0
    for copy, delta in zip(copies, deltas, strict=True):
        for rows, batch in model.batches(copy.validation):
            predicted = model.delta(batch)
            centered = predicted - model.meta.mean
            total += centered.sum(0)
            squares += float((centered**2).sum())
            count += len(rows)
            error += float(((predicted - delta) ** 2).sum())
    return {
        "reviews": count,
        "error_against_mean": error / count / spread,
        "variation": (squares / count - float(((total / count) ** 2).sum())) / spread,
        "delta_to_theta": float(deltas.norm(dim=1).mean() / flatten(model.base).norm()),
    }
