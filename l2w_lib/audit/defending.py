"""The models that an audit sets beside the one under attack."""

from typing import Any, NamedTuple, cast

import numpy as np

from l2w_lib.attacks import FGSM
from l2w_lib.audit.inputs import Inputs
from l2w_lib.audit.steps import own_step
from l2w_lib.config import Settings
from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.splits import Reviews
from l2w_lib.defenses.base import all_needs
from l2w_lib.defenses.defender import Defender
from l2w_lib.estimators.classifiers import BY_DEFENSE, METHODS, TextClassifier
from l2w_lib.estimators.wrapping import tunable
from l2w_lib.models.base import Packed, TextModel
from l2w_lib.models.classifier import Classifier
from l2w_lib.plugins import is_spec
from l2w_lib.registry import base_kind
from l2w_lib.study.defending import frozen_part, is_cached

OUR_BASE = "our_undefended"  # our own undefended model, where `none` is the user's
PRETRAINED = "pretrained_base"
NGRAMS = "char_ngrams"
HARDENED = "hardened"


class AuditDefender(Defender):
    """What it makes comes from the cache, unless it rests on the user's model or code."""

    s: Settings

    def __init__(self, s: Settings, train: Reviews, validation: Reviews, theirs: Classifier | None = None) -> None:
        """`theirs` is the user's model, as the base."""
        made = {"none": theirs} if theirs else {}
        super().__init__(None, train, validation, FGSM(stride=s.stride), s, s.seeds[0], made)
        self.theirs = theirs

    def open_base(self, name: str) -> None:
        """Only once it is needed, since a pretrained one takes seconds to load."""
        if not (self.lexicon or self.theirs or name == "habits"):
            self.lexicon = frozen_part(self.s)

    @property
    def is_large(self) -> bool:
        """Enough to gain from a second thread."""
        return bool(self.theirs) or base_kind(self.s.base) == "pretrained"

    def may_cache(self, name: str) -> bool:
        return not (self.theirs or any(map(is_spec, [self.s.base, *all_needs(name)])))

    def is_stored(self, name: str) -> bool:
        is_ngrams = name == "none" and self.s.base == "ngrams"
        return name == "habits" or (self.may_cache(name) and (is_ngrams or is_cached(self.s, name)))

    def obtain(self, name: str) -> Any:
        self.open_base(name)
        if not self.is_stored(name):
            return super().obtain(name)
        result, seconds = own_fitted(self.s, self.train, self.validation, name).opened()
        self.seconds |= seconds
        return result.unpack(cast(Lexicon, self.lexicon), self.s.device) if isinstance(result, Packed) else result


@own_step
def own_fitted(s: Settings, train: Reviews, validation: Reviews, name: str) -> tuple[Any, dict[str, float]]:
    """With the seconds that it and its needs took."""
    defender = AuditDefender(s, train, validation)
    defender.open_base(name)
    result = Defender.obtain(defender, name)
    return result.pack() if isinstance(result, TextModel) else result, defender.seconds


class Recipe(NamedTuple):
    """How one row is made."""

    defender: AuditDefender
    defense: str

    def fits(self) -> dict[tuple[str, str], tuple[Any, Settings, tuple[Any, ...]]]:
        """The steps that workers can take ahead, each after its needs. A pretrained base is left to its scorer."""
        defender = self.defender
        names = [name for name in all_needs(self.defense) if name == "habits" or not defender.is_large]
        own = defender.train, defender.validation
        s = defender.s
        return {(s.base, name): (own_fitted, s, (*own, name)) for name in names if defender.is_stored(name)}

    def seconds(self) -> float:
        """What it took to train, once it is built: the base model and the sets count for all that need them."""
        times = [self.defender.seconds[need] for need in all_needs(self.defense) if need in self.defender.seconds]
        return sum(times) if times else np.nan


def recipes(inputs: Inputs, s: Settings) -> dict[str, Recipe]:
    """`none` is the classifier under attack, and `hardened` is that one hardened. Nothing is trained yet."""
    own = inputs.target.train, inputs.target.validation
    ours = AuditDefender(s, *own)
    rows = {"none": Recipe(ours, "none")}
    if inputs.model:
        rows["none"] = Recipe(AuditDefender(s, *own, inputs.model), "none")
        if set(s.defenses) - {"none", HARDENED}:  # what those defenses start from
            rows[OUR_BASE] = Recipe(ours, "none")
    rows |= {name: Recipe(ours, name) for name in s.defenses if name != "none"}
    if inputs.model and HARDENED in rows:
        rows[HARDENED] = Recipe(AuditDefender(s, *own, tunable(inputs.model, s)), HARDENED)
    if s.char_ngrams and (inputs.model or s.base != "ngrams"):
        rows[NGRAMS] = Recipe(AuditDefender(s.replace(base="ngrams"), *own), "none")
    if s.pretrained_base and (inputs.model or s.pretrained_base != s.base):
        rows[PRETRAINED] = Recipe(AuditDefender(s.replace(base=s.pretrained_base, bfloat16=True), *own), "none")
    for recipe in rows.values():
        recipe.defender.check(recipe.defense)
    return rows


def as_estimator(recipe: Recipe, inputs: Inputs) -> TextClassifier | None:
    """None for a model that cannot be saved."""
    s = recipe.defender.s
    users = inputs.model if recipe.defense == HARDENED else None
    if recipe.defense not in BY_DEFENSE or (base_kind(s.base) == "other" and s.base != "ngrams" and not users):
        return None
    estimator = BY_DEFENSE[recipe.defense](random_state=s.seeds[0])
    if method := {defense: method for method, defense in METHODS.items()}.get(recipe.defense):
        estimator.set_params(method=method)
    changed = s.model_dump(mode="json", exclude_defaults=True, include=estimator.settings_read())
    changed |= {"base": users.spec} if users else {}
    named = {key: changed.pop(key) for key in estimator.get_params() if key in changed}
    estimator.set_params(**named, settings=changed or None)
    return estimator.holding(recipe.defender.build(recipe.defense), inputs.classes)
