"""Runs only where there is a GPU."""

import numpy as np
import pytest
import torch

import l2w_lib
from l2w_lib.attacks import ALGORITHMS, attack_texts, make_attack
from l2w_lib.data import demo
from l2w_lib.registry import defenses, works_on
from l2w_lib.seeding import seeded
from l2w_lib.study import adaptive_results, classifier, measure, trials

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_the_devices_generator_is_seeded_and_given_back():
    before, draws = torch.cuda.get_rng_state(), []
    for seed in (0, 0, 1):
        with seeded(seed, torch.device("cuda", 0)):
            draws.append(torch.rand(4, device="cuda").tolist())
    assert draws[0] == draws[1] != draws[2]
    assert torch.cuda.get_rng_state().equal(before)


@pytest.mark.parametrize("base", ["lstm", "stand-in"])
def test_every_defense(base, s):
    s = s.replace(device="cuda", base=base)
    names = [name for name in defenses() if works_on(name, base)]
    accuracy = measure(s, trials(s.table3_pairs[:1], [0], names, ["clean", "fgsm"])).pivot_table(
        "accuracy", "defense", "threat"
    )
    assert accuracy.clean.drop("opposite").min() > 0.7
    assert accuracy.clean["opposite"] == pytest.approx(1 - accuracy.clean["none"])
    assert accuracy.fgsm["none"] < 0.6
    assert adaptive_results(s, ["learn2weight"]).accuracy.mean() < 0.5


@pytest.mark.parametrize("architecture", ["lstm", "gru", "cnn", "logreg", "bert"])
def test_every_attack(architecture, s, novels):
    s, test = s.replace(device="cuda"), novels.test.head(20)
    model = classifier(s, "novels", 0, architecture)
    assert model.device.type == "cuda"
    attacks = [make_attack(name, s) for name in ALGORITHMS] + [
        make_attack("hotflip", s.replace(candidates="masked_lm"))
    ]
    for attack in attacks:
        attack.fit(model, model.lexicon.encode(test.texts), test.labels)
        assert attack_texts(attack, model, test.texts, test.labels, 0).swaps.sum() > 0


def test_auto_puts_a_pretrained_base_there_and_its_saved_model_runs_on_the_cpu(tmp_path):
    reviews = demo.reviews("novels")
    options = {"base": "stand-in", "random_state": 0, "settings": {"set_epsilons": [0.2], "meta_steps": 5}}
    first, second = (l2w_lib.Learn2WeightClassifier(**options).fit(reviews.texts, reviews.labels) for _ in "ab")
    first.save(tmp_path)
    loaded = l2w_lib.load_model(tmp_path, device="cpu")
    assert (first.model_.device.type, loaded.model_.device.type) == ("cuda", "cpu")
    for other in (second, loaded):
        np.testing.assert_allclose(other.predict_proba(reviews.texts), first.predict_proba(reviews.texts), atol=1e-3)


def test_a_model_hardened_there_cleans_and_answers_alike_on_the_cpu(tmp_path):
    reviews = demo.reviews("novels")
    options = {"base": "stand-in", "language_model": "stand-in", "settings": {"tune_updates": 10}}
    model = l2w_lib.HardenedClassifier(**options, random_state=0).fit(reviews.texts, reviews.labels)
    assert model.model_.base.device.type == "cuda"
    model.save(tmp_path)
    loaded, texts = l2w_lib.load_model(tmp_path, device="cpu"), reviews.texts[:50]
    np.testing.assert_allclose(loaded.explain(texts).suspicion, model.explain(texts).suspicion, atol=1e-3)
    np.testing.assert_allclose(loaded.predict_proba(texts), model.predict_proba(texts), atol=1e-3)
