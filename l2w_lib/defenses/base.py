"""A `Defender` holds one domain's data, and each `Defense` makes a model from that."""

import dataclasses
import math
import time
import warnings
from dataclasses import dataclass, field
from typing import Any, ClassVar, cast

from l2w_lib import registry
from l2w_lib.attacks.base import Attack
from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.splits import Reviews
from l2w_lib.errors import InputError, InputWarning
from l2w_lib.models.classifier import Classifier, Tfidf
from l2w_lib.models.training import train_classifier
from l2w_lib.registry import STRONG, is_spec, load_defense, made_from
from l2w_lib.seeding import derive
from l2w_lib.settings import TUNED, DefenderOptions, Options, StrongOptions, TrainingOptions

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
        base = self.s.base
        if base == "lstm":
            return train_classifier("lstm", cast(Lexicon, self.lexicon), train, self.validation, self.s, seed)
        if base == "tfidf":
            return Tfidf(train)
        if base == "ngrams":
            return registry.tool("train_ngrams")(train, seed)
        if is_spec(base):
            return registry.tool("train_users")(base, train, seed)
        return registry.tool("train_head")(self.lexicon, train, self.validation, self.s, seed)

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
        """A `CachedDefender` looks in the cache first."""
        result = self.fit(name)
        if shortfall := getattr(result, "shortfall", None):
            warnings.warn(shortfall, InputWarning, stacklevel=2)
        return result

    def build(self, name: str) -> Any:
        if name not in self.made:
            self.made[name] = self.obtain(name)
        return self.made[name]


class Defense:
    """Makes a `Classifier` from what the defender has. An ingredient, such as the sets, is made in the same way."""

    needs: tuple[str, ...] = ("none",)  # what it asks `defender.build` for; `none` is the base model
    options: ClassVar[type[Options]] = TrainingOptions  # those of `defender.s` that it reads
    stored: bool = True  # false if it is put together at no cost from its needs, and so is never cached
    most_classes: ClassVar[float] = math.inf

    def fit(self, defender: Defender, seed: int) -> Any:
        raise NotImplementedError


class NoDefense(Defense):
    """The base model, which every other defense starts from."""

    needs = ()

    def fit(self, defender: Defender, seed: int) -> Classifier:
        return defender.retrained(defender.train, seed)


@dataclass
class UsersModel(Defense):
    """A user's class with `fit(texts, labels)`, which stands on its own."""

    spec: str
    needs: tuple[str, ...] = ()

    def fit(self, defender: Defender, seed: int) -> Classifier:
        return registry.tool("train_users")(self.spec, defender.train, seed)


def defense_named(name: str) -> Defense:
    registry.require_known("defense", name, registry.DEFENSES | registry.INGREDIENTS)
    if is_spec(name):
        kind = load_defense(name)
        return kind() if issubclass(kind, Defense) else UsersModel(name)
    return OnStrongSets(name) if name.endswith(STRONG) else registry.load(name)()


def all_needs(name: str) -> dict[str, int]:
    """The defense and everything behind it, each with its stage: it needs only things of earlier stages."""
    stages: dict[str, int] = {}
    for need in defense_named(name).needs:
        stages |= all_needs(need)
    return stages | {name: 1 + max(stages.values(), default=-1)}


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
    """Another defense, control or ingredient, made from strong sets.

    These keep a large ε, and so break Algorithm 3's own bound d_max. They come near the published score, and notebook
    08 shows how.
    """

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
