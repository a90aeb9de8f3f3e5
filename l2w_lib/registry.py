"""Defenses and sources of words by name. They are imported when used, so names can be checked without torch."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

from l2w_lib.errors import InputError, unknown
from l2w_lib.plugins import is_spec, load_object

LSTM_ONLY = ("lstm",)
TRAINABLE = ("lstm", "pretrained")
ANY_BASE = ("lstm", "pretrained", "other")
STRONG = "_strong"  # after the name of whatever is made from strong sets
SETS = ("near", "strong")  # the two readings of Algorithm 3
ON_STRONG_SETS = "strong:OnStrongSets"


class Entry(NamedTuple):
    code: str  # module:Class, within l2w_lib.defenses
    title: str
    bases: tuple[str, ...] = TRAINABLE  # the kinds of base that it can defend


DEFENSES = {
    "none": Entry("base:NoDefense", "No defense", ANY_BASE),
    "adversarial_training": Entry("baselines:AdversarialTraining", "Adversarial training"),
    "distillation": Entry("baselines:Distillation", "Distillation"),
    "set_training": Entry("baselines:SetTraining", "Set training"),
    "learn2weight": Entry("learn2weight:Learn2WeightDefense", "Learn2Weight"),
    "set_training_strong": Entry(ON_STRONG_SETS, "Set training, strong sets"),
    "learn2weight_strong": Entry(ON_STRONG_SETS, "Learn2Weight, strong sets"),
    "learn2weight_plus": Entry("plus.fitting:Plus", "Learn2Weight+ (ours)", LSTM_ONLY),
    "sample_shielding": Entry("shielding:SampleShielding", "Sample Shielding", ANY_BASE),
    "hardened": Entry("hardening.fitting:Hardening", "Hardening (ours)", ANY_BASE),
    "mean_delta": Entry("controls:MeanDelta", "Control: mean Δθ"),
    "shuffled_delta": Entry("controls:Shuffled", "Control: shuffled Δθ"),
    "static_twin": Entry("controls:Twin", "Control: static twin", LSTM_ONLY),
    "mean_delta_strong": Entry(ON_STRONG_SETS, "Control: mean Δθ, strong sets"),
    "shuffled_delta_strong": Entry(ON_STRONG_SETS, "Control: shuffled Δθ, strong sets"),
    "static_twin_strong": Entry(ON_STRONG_SETS, "Control: static twin, strong sets", LSTM_ONLY),
    "opposite": Entry("controls:AnswerTheOpposite", "Control: answer the opposite", ANY_BASE),
    "shuffled_delta_plus": Entry("controls:ShuffledPlus", "Control for ours: shuffled Δθ", LSTM_ONLY),
    "static_twin_plus": Entry("plus.fitting:PlusTwin", "Control for ours: static twin", LSTM_ONLY),
}
# No defenses themselves, but made once for all that need them.
INGREDIENTS = {
    "sets": Entry("perturbation_sets:PerturbationSets", "Perturbation sets"),
    "differences": Entry("learn2weight:Differences", "Weight differences"),
    "sets_strong": Entry(ON_STRONG_SETS, "Strong perturbation sets"),
    "differences_strong": Entry(ON_STRONG_SETS, "Weight differences, strong sets"),
    "swaps": Entry("plus.practice:PracticeSwaps", "Practice swaps", LSTM_ONLY),
    "habits": Entry("hardening.fitting:OwnHabits", "Habits of the defender's texts", ANY_BASE),
    "adapter": Entry("hardening.fitting:LowRankAdapter", "Low-rank adapter", ANY_BASE),
}
SOURCES = {
    "synonyms": "synonyms:Synonyms",
    "masked_lm": "masked_lm:MaskedLM",
    "typos": "spelling:Typos",
    "lookalikes": "spelling:Lookalikes",
    "disguises": "spelling:Disguises",
}
# A cached step listens here, to learn which other facts than settings its result depends on.
LOADED: ContextVar[set[str] | None] = ContextVar("loaded", default=None)


def made_from(sets: str, name: str) -> str:
    """The name of a defense, control or ingredient that is made from `near` or `strong` sets."""
    return name + STRONG if sets == "strong" and name != "none" else name


def require_known(what: str, name: str, known: Iterable[str]) -> None:
    if name not in known and not is_spec(name):
        raise InputError(f"{unknown(what, name, known)} Your own is written module:Class")


def spec_of(name: str) -> str:
    """`module:Class` for a name of ours. A user's is that already."""
    if entry := (DEFENSES | INGREDIENTS).get(name):
        return f"l2w_lib.defenses.{entry.code}"
    return f"l2w_lib.attacks.sources.{SOURCES[name]}" if name in SOURCES else name


def depends_on(fact: str) -> None:
    if (listener := LOADED.get()) is not None:
        listener.add(fact)


def load(name: str) -> Any:
    depends_on(f"code {name}")
    return load_object(spec_of(name))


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
