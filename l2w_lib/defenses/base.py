"""What a defense is. Each has a class like these, and an entry in `registry.DEFENSES`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, cast

from l2w_lib import registry
from l2w_lib.data.readers import MAX_CLASSES
from l2w_lib.models.classifier import Classifier
from l2w_lib.models.plain import train_tfidf, train_users
from l2w_lib.options import Options, TrainingOptions
from l2w_lib.plugins import checked_defense, is_spec

if TYPE_CHECKING:
    from l2w_lib.defenses.defender import Defender


class Defense:
    """Makes a `Classifier` from what the defender has. An ingredient, such as the sets, is made in the same way."""

    needs: tuple[str, ...] = ("none",)  # what it asks `defender.build` for; `none` is the base model
    options: ClassVar[type[Options]] = TrainingOptions  # those of `defender.s` that it reads
    stored: bool = True  # false if it is put together at no cost from its needs, and so is never cached
    most_classes: ClassVar[int] = MAX_CLASSES

    def fit(self, defender: "Defender", seed: int) -> Any:
        raise NotImplementedError


class NoDefense(Defense):
    """The base model, which every other defense starts from."""

    needs = ()

    def fit(self, defender: "Defender", seed: int) -> Classifier:
        from l2w_lib.models.head import Encoder, train_head
        from l2w_lib.models.ngrams import train_ngrams
        from l2w_lib.models.training import train_classifier

        base = defender.s.base
        if base == "ngrams":
            return train_ngrams(defender.train, seed)
        if registry.base_kind(base) == "other":
            return train_tfidf(defender.train) if base == "tfidf" else train_users(base, defender.train, seed)
        lexicon = cast(Encoder, defender.lexicon)
        if base == "lstm":
            return train_classifier("lstm", lexicon, defender.train, defender.validation, defender.s, seed)
        return train_head(lexicon, defender.train, defender.validation, defender.s, seed)


@dataclass
class UsersModel(Defense):
    """A user's class with `fit(texts, labels)`, which stands on its own."""

    spec: str
    needs: tuple[str, ...] = ()

    def fit(self, defender: "Defender", seed: int) -> Classifier:
        return train_users(self.spec, defender.train, seed)


def defense_named(name: str) -> Defense:
    registry.require_known("defense", name, registry.DEFENSES | registry.INGREDIENTS)
    kind = registry.load(name)
    if is_spec(name) and not issubclass(checked_defense(kind, name), Defense):
        return UsersModel(name)
    defense: Defense = kind(name) if name.endswith(registry.STRONG) and not is_spec(name) else kind()
    return defense


def all_needs(name: str) -> dict[str, int]:
    """The defense and everything behind it, each with its stage: it needs only things of earlier stages."""
    stages: dict[str, int] = {}
    for need in defense_named(name).needs:
        stages |= all_needs(need)
    return stages | {name: 1 + max(stages.values(), default=-1)}
