"""Defenses and sources of words by name, and a user's own as `module:Class`."""

import functools
import importlib
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from l2w_lib.errors import InputError, unknown
from l2w_lib.extension import ANY_BASE, LSTM_ONLY, Entry, extension
from l2w_lib.files import searched_folders
from l2w_lib.recipes import BLIND, NEAR, RECIPES
from l2w_lib.settings import Algorithm


def _for_each_recipe(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """All recipes share a seed, so that their models differ by their sets alone."""
    return {
        recipe.named(name): entry._replace(
            title=entry.title if recipe is NEAR else f"{entry.title}, {recipe.title}", recipe=recipe, seeded_as=name
        )
        for recipe in RECIPES.values()
        for name, entry in entries.items()
    }


DEFENSES = {
    "none": Entry("l2w_lib.defenses.base:NoDefense", "No defense", ANY_BASE),
    "adversarial_training": Entry("l2w_lib.defenses.baselines:AdversarialTraining", "Adversarial training"),
    "distillation": Entry("l2w_lib.defenses.baselines:Distillation", "Distillation"),
    "learn2weight_plus": Entry("l2w_lib.defenses.word_filter:WordFilter", "Learn2Weight+ (ours)", LSTM_ONLY, BLIND),
    "opposite": Entry("l2w_lib.defenses.controls:AnswerTheOpposite", "Control: answer the opposite", ANY_BASE),
} | _for_each_recipe(
    {
        "set_training": Entry("l2w_lib.defenses.baselines:SetTraining", "Set training"),
        "learn2weight": Entry("l2w_lib.defenses.learn2weight:Learn2WeightDefense", "Learn2Weight"),
        "mean_delta": Entry("l2w_lib.defenses.controls:MeanDelta", "Control: mean Δθ"),
        "shuffled_delta": Entry("l2w_lib.defenses.controls:Shuffled", "Control: shuffled Δθ"),
        "static_twin": Entry("l2w_lib.defenses.controls:Twin", "Control: static baseline", LSTM_ONLY),
    }
)
# No defenses themselves, but made once for all that need them.
INGREDIENTS = _for_each_recipe(
    {
        "sets": Entry("l2w_lib.defenses.perturbation_sets:PerturbationSets", "Perturbation sets"),
        "differences": Entry("l2w_lib.defenses.learn2weight:Differences", "Weight differences"),
    }
)
SOURCES = {"synonyms": "l2w_lib.attacks.synonyms:Synonyms"}
FGSM_THREATS = ("fgsm_stop", "fgsm_whole", "fgsm_repeated", "fgsm_reversed")


def defenses() -> dict[str, Entry]:
    return {**DEFENSES, **extension().defenses}


@functools.cache
def entries() -> dict[str, Entry]:
    """All that a defense may need."""
    return {**defenses(), **INGREDIENTS, **extension().ingredients}


def sources() -> dict[str, str]:
    return {**SOURCES, **extension().sources}


def attacks() -> list[str]:
    return [*get_args(Algorithm), *FGSM_THREATS, *sources(), *extension().rewriters]


def look_in_current_folder() -> None:
    sys.path.extend(str(folder) for folder in searched_folders() if str(folder) not in sys.path)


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
    defense = load_object(spec)
    ways = ("predict", "predict_proba", "needs")  # the last marks a `Defense`
    if not (isinstance(defense, type) and hasattr(defense, "fit") and any(hasattr(defense, way) for way in ways)):
        raise InputError(f"{spec} must be a class with fit(texts, labels) and predict(texts).")
    return defense


def load_source(name: str) -> Any:
    require_known("source of candidates", name, ["neighbors", *sources()])
    return load_object(sources().get(name, name))


def require_known(what: str, name: str, known: Iterable[str]) -> None:
    if name not in known and not is_spec(name):
        raise InputError(f"{unknown(what, name, known)} Your own is written module:Class")


def base_kind(base: str) -> str:
    if base == "lstm":
        return "lstm"
    return "other" if base in ("tfidf", "ngrams") or is_spec(base) else "pretrained"


def works_on(defense: str, base: str) -> bool:
    entry = entries().get(defense)
    return not entry or base_kind(base) in entry.bases


def require_works_on(defense: str, base: str) -> None:
    if not works_on(defense, base):
        able = [name for name in defenses() if works_on(name, base)]
        lacks = "is built around the LSTM" if base_kind(base) == "pretrained" else "needs weights and gradients"
        raise InputError(f"{defense} {lacks}, so it cannot work on the base {base}. These can: {', '.join(able)}.")
