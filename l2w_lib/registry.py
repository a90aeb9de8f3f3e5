"""Defenses and sources of words by name, and a user's own as `module:Class`. Each is imported when it is used."""

import importlib
import pkgutil
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from l2w_lib.errors import InputError, unknown

LSTM_ONLY = ("lstm",)
TRAINABLE = ("lstm", "pretrained")
ANY_BASE = ("lstm", "pretrained", "other")
STRONG = "_strong"  # after the name of whatever is made from strong sets
SETS = ("near", "strong")  # the two readings of Algorithm 3
ON_STRONG_SETS = "l2w_lib.defenses.base:OnStrongSets"


class Entry(NamedTuple):
    code: str  # module:Class
    title: str
    bases: tuple[str, ...] = TRAINABLE  # the kinds of base that it can defend


DEFENSES = {
    "none": Entry("l2w_lib.defenses.base:NoDefense", "No defense", ANY_BASE),
    "adversarial_training": Entry("l2w_lib.defenses.baselines:AdversarialTraining", "Adversarial training"),
    "distillation": Entry("l2w_lib.defenses.baselines:Distillation", "Distillation"),
    "set_training": Entry("l2w_lib.defenses.baselines:SetTraining", "Set training"),
    "learn2weight": Entry("l2w_lib.defenses.learn2weight:Learn2WeightDefense", "Learn2Weight"),
    "set_training_strong": Entry(ON_STRONG_SETS, "Set training, strong sets"),
    "learn2weight_strong": Entry(ON_STRONG_SETS, "Learn2Weight, strong sets"),
    "learn2weight_plus": Entry("l2w_tools.beyond.plus_training:Plus", "Learn2Weight+ (ours)", LSTM_ONLY),
    "sample_shielding": Entry("l2w_tools.beyond.shielding:SampleShielding", "Sample Shielding", ANY_BASE),
    "hardened": Entry("l2w_tools.hardening.fitting:Hardening", "Hardening (ours)", ANY_BASE),
    "mean_delta": Entry("l2w_lib.defenses.controls:MeanDelta", "Control: mean Δθ"),
    "shuffled_delta": Entry("l2w_lib.defenses.controls:Shuffled", "Control: shuffled Δθ"),
    "static_twin": Entry("l2w_lib.defenses.controls:Twin", "Control: static twin", LSTM_ONLY),
    "mean_delta_strong": Entry(ON_STRONG_SETS, "Control: mean Δθ, strong sets"),
    "shuffled_delta_strong": Entry(ON_STRONG_SETS, "Control: shuffled Δθ, strong sets"),
    "static_twin_strong": Entry(ON_STRONG_SETS, "Control: static twin, strong sets", LSTM_ONLY),
    "opposite": Entry("l2w_lib.defenses.controls:AnswerTheOpposite", "Control: answer the opposite", ANY_BASE),
    "shuffled_delta_plus": Entry(
        "l2w_tools.beyond.plus_training:ShuffledPlus", "Control for ours: shuffled Δθ", LSTM_ONLY
    ),
    "static_twin_plus": Entry("l2w_tools.beyond.plus_training:PlusTwin", "Control for ours: static twin", LSTM_ONLY),
}
# No defenses themselves, but made once for all that need them.
INGREDIENTS = {
    "sets": Entry("l2w_lib.defenses.perturbation_sets:PerturbationSets", "Perturbation sets"),
    "differences": Entry("l2w_lib.defenses.learn2weight:Differences", "Weight differences"),
    "sets_strong": Entry(ON_STRONG_SETS, "Strong perturbation sets"),
    "differences_strong": Entry(ON_STRONG_SETS, "Weight differences, strong sets"),
    "swaps": Entry("l2w_tools.beyond.plus_training:PracticeSwaps", "Practice swaps", LSTM_ONLY),
    "habits": Entry("l2w_tools.hardening.fitting:OwnHabits", "Habits of the defender's texts", ANY_BASE),
    "adapter": Entry("l2w_tools.hardening.fitting:LowRankAdapter", "Low-rank adapter", ANY_BASE),
}
SOURCES = {
    "synonyms": "l2w_lib.attacks.synonyms:Synonyms",
    "masked_lm": "l2w_tools.beyond.strangers:MaskedLM",
    "typos": "l2w_tools.beyond.strangers:Typos",
    "lookalikes": "l2w_tools.beyond.strangers:Lookalikes",
    "disguises": "l2w_tools.beyond.strangers:Disguises",
}
# What a setting may ask for beyond the paper.
TOOLS = {
    "main": "l2w_tools.cli:main",
    "open_files": "l2w_tools.readers.corpus:open_files",
    "Encoder": "l2w_tools.models.head:Encoder",
    "train_head": "l2w_tools.models.head:train_head",
    "train_ngrams": "l2w_tools.models.ngrams:train_ngrams",
    "train_users": "l2w_tools.models.external:train_users",
    "padded": "l2w_tools.beyond.strangers:padded",
    "advglue": "l2w_tools.beyond.strangers:advglue",
}
# A cached step listens here, to learn which other facts than settings its result depends on.
LOADED: ContextVar[set[str] | None] = ContextVar("loaded", default=None)


def look_in_current_folder() -> None:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def is_spec(name: str) -> bool:
    """A folder's name may hold a colon too."""
    return ":" in name and not Path(name).expanduser().exists()


def load_object(spec: str) -> Any:
    """The module may be installed, or lie in the current folder."""
    module, _, name = spec.partition(":")
    look_in_current_folder()
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), name)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise InputError(
            f"Cannot load {spec}: {type(error).__name__}: {error}. Write module:name, for a module that is installed "
            "or in the current folder."
        ) from None


def load_defense(spec: str) -> type:
    defense = load(spec)
    ways = ("predict", "predict_proba", "needs")  # the last marks a `Defense`
    if not (isinstance(defense, type) and hasattr(defense, "fit") and any(hasattr(defense, way) for way in ways)):
        raise InputError(f"{spec} must be a class with fit(texts, labels) and predict(texts).")
    return defense


def made_from(sets: str, name: str) -> str:
    """The name of a defense, control or ingredient that is made from `near` or `strong` sets."""
    return name + STRONG if sets == "strong" and name != "none" else name


def require_known(what: str, name: str, known: Iterable[str]) -> None:
    if name not in known and not is_spec(name):
        raise InputError(f"{unknown(what, name, known)} Your own is written module:Class")


def spec_of(name: str) -> str:
    """`module:Class` for a name of ours. A user's is that already."""
    entry = (DEFENSES | INGREDIENTS).get(name)
    return entry.code if entry else SOURCES.get(name, name)


def depends_on(fact: str) -> None:
    if (listener := LOADED.get()) is not None:
        listener.add(fact)


def load(name: str) -> Any:
    depends_on(f"code {spec_of(name)}")
    return load_object(spec_of(name))


def tool(name: str) -> Any:
    """Unlike a user's code, it is ours, so an error in importing it is no bad input."""
    depends_on(f"code {TOOLS[name]}")
    return pkgutil.resolve_name(TOOLS[name])


def base_kind(base: str) -> str:
    if base == "lstm":
        return "lstm"
    return "other" if base in ("tfidf", "ngrams") or is_spec(base) else "pretrained"


def works_on(defense: str, base: str) -> bool:
    entry = (DEFENSES | INGREDIENTS).get(defense)
    return not entry or base_kind(base) in entry.bases


def require_works_on(defense: str, base: str) -> None:
    if not works_on(defense, base):
        able = [name for name in DEFENSES if works_on(name, base)]
        lacks = "is built around the LSTM" if base_kind(base) == "pretrained" else "needs weights and gradients"
        raise InputError(f"{defense} {lacks}, so it cannot work on the base {base}. These can: {', '.join(able)}.")
