"""The defender's steps. Each reads the target's own domain and no other."""

from typing import Protocol, TypeVar, cast

import numpy as np

from l2w_lib.attacks import FGSM
from l2w_lib.config import Settings
from l2w_lib.defenses import baselines, controls
from l2w_lib.defenses.learn2weight import Adaptive, Learn2Weight, fit_learn2weight, weight_differences
from l2w_lib.defenses.perturbation_sets import Sets, perturbation_sets
from l2w_lib.defenses.plus.fitting import fit_plus
from l2w_lib.defenses.plus.practice import SwapTable, swap_table
from l2w_lib.errors import InputError
from l2w_lib.models.base import Packed, TextModel
from l2w_lib.seeding import derive
from l2w_lib.study.attacking import classifier, data, lexicon
from l2w_lib.study.step import step

T = TypeVar("T")


class Predictor(Protocol):
    def predict(self, texts: list[str]) -> np.ndarray: ...


def chosen(value: T | None) -> T:
    if value is None:
        raise InputError("A setting of this defense is still null. Use `settings = tuned(settings)` first.")
    return value


@step(version=1)
def sets_of(s: Settings, target: str, seed: int, literal: bool) -> Sets:
    parts, attack = data(s, target, seed), FGSM(stride=s.stride)
    base = classifier(s, target, seed)
    return perturbation_sets(base, parts.train, parts.validation, attack, s, derive("sets", target, seed), literal)


@step(version=1)
def differences_of(s: Settings, target: str, seed: int) -> np.ndarray:
    copies, epochs = sets_of(s, target, seed, False).copies, chosen(s.delta_epochs)
    return weight_differences(classifier(s, target, seed), copies, epochs, s, derive("differences", target, seed))


@step(version=1)
def learn2weight_of(s: Settings, target: str, seed: int) -> tuple[Packed, list[tuple[float, float]]]:
    base, copies = classifier(s, target, seed), sets_of(s, target, seed, False).copies
    model, history = fit_learn2weight(base, copies, differences_of(s, target, seed), s, derive("meta", target, seed))
    return model.pack(), history


@step(version=1)
def baseline_of(s: Settings, target: str, seed: int, name: str) -> Packed:
    base, parts, own = classifier(s, target, seed), data(s, target, seed), derive(name, target, seed)
    if name == "adversarial_training":
        attack = FGSM(epsilon=s.epsilon, stride=s.stride)
        return baselines.adversarial_training(base, parts.train, attack, chosen(s.adversarial_epochs), s, own).pack()
    if name == "distillation":
        return baselines.distillation(base, parts.train, parts.validation, chosen(s.temperature), s, own).pack()
    return baselines.set_training(base, sets_of(s, target, seed, False), chosen(s.set_training_epochs), s, own).pack()


def learn2weight(s: Settings, target: str, seed: int) -> Learn2Weight:
    return cast(Learn2Weight, learn2weight_of(s, target, seed)[0].unpack(lexicon(s), s.device))


@step(version=1)
def twin_of(s: Settings, target: str, seed: int) -> Packed:
    model, sets = learn2weight(s, target, seed), sets_of(s, target, seed, False)
    return controls.static_twin(model, sets, chosen(s.delta_epochs), s, derive("twin", target, seed)).pack()


@step(version=1)
def swap_table_of(s: Settings, target: str, seed: int) -> SwapTable:
    return swap_table(classifier(s, target, seed), data(s, target, seed).train, s, derive("swaps", target, seed))


@step(version=1)
def plus_of(s: Settings, target: str, seed: int, static: bool) -> Packed:
    base, train, table = classifier(s, target, seed), data(s, target, seed).train, swap_table_of(s, target, seed)
    return fit_plus(base, train, table, s, derive("plus", target, seed), static).pack()


def defended(s: Settings, target: str, seed: int, name: str) -> TextModel:
    """The model behind a defense's name. A shuffled control has its parent's."""
    if name == "none":
        return classifier(s, target, seed)
    if name in ("learn2weight", "shuffled_delta"):
        return learn2weight(s, target, seed)
    if name == "mean_delta":
        return controls.mean_delta(learn2weight(s, target, seed))
    if name.endswith("_plus"):
        return plus_of(s, target, seed, name == "static_twin_plus").unpack(lexicon(s), s.device)
    packed = twin_of(s, target, seed) if name == "static_twin" else baseline_of(s, target, seed, name)
    return packed.unpack(lexicon(s), s.device)


def predictor(s: Settings, target: str, seed: int, name: str) -> Predictor:
    model = defended(s, target, seed, name)
    return controls.ShuffledDelta(cast(Adaptive, model), seed) if name.startswith("shuffled_delta") else model
