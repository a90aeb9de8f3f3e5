"""The classifiers on a pretrained base. The checkpoints are tiny and random, but for a head that is fitted here."""

import json

import numpy as np
import pytest
import torch
import transformers
from sklearn.base import clone
from tiny_models import ARCHITECTURES, tiny_checkpoint

import l2w_lib
from l2w_lib import InputError, InputWarning, Learn2WeightClassifier, SampleShieldingClassifier, UndefendedClassifier
from l2w_lib.data import demo
from l2w_lib.models.base import flatten, with_weights
from l2w_tools.beyond.shielding import Shielded

pytestmark = pytest.mark.filterwarnings("ignore:.*meant for another estimator")
FAST = {"set_epsilons": [0.2, 0.4], "base_set_reviews": 40, "meta_steps": 5, "meta_hidden": 4, "adversarial_epochs": 1}
TEXTS = demo.reviews("novels").texts[:160]
LABELS = np.array(["negative", "positive"])[demo.reviews("novels").labels[:160]]
CLASSIFIERS = [name for name in l2w_lib.__all__ if name.endswith("Classifier")]


def checkpoint(folder, architecture="bert", head="encoder", **more):
    return tiny_checkpoint(folder, architecture, head, words=demo.vectors()[0], **more)


def own_probabilities(name, texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(name).requires_grad_(False)
    inputs = (tokenizer(text, truncation=True, max_length=64, return_tensors="pt") for text in texts)
    return torch.cat([network(**one).logits for one in inputs]).softmax(1).numpy()


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_classifier_learns_on_a_frozen_encoder_and_is_saved(name, tmp_path):
    model = getattr(l2w_lib, name)(base="stand-in", random_state=0, learning_rate=0.05, settings=FAST)
    if name == "HardenedClassifier":
        model.set_params(language_model="stand-in")
    assert clone(model).fit(TEXTS, LABELS).score(TEXTS, LABELS) > 0.8
    model.fit(TEXTS[:40], LABELS[:40]).save(tmp_path)
    loaded = l2w_lib.load_model(tmp_path)
    assert type(loaded) is type(model)
    np.testing.assert_allclose(loaded.predict_proba(["", *TEXTS[:9]]), model.predict_proba(["", *TEXTS[:9]]), atol=1e-4)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_fine_tuned_classifier_is_used_as_it_comes_whatever_its_order_of_classes(architecture, tmp_path):
    name = checkpoint(tmp_path, architecture, "classifier")
    network = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    odds = np.log(own_probabilities(name, TEXTS)) @ [-1, 1]
    list(network.parameters())[-1].data[1] -= float(np.median(odds))  # so that it gives both answers
    network.save_pretrained(name)
    texts = [*TEXTS, "good " * 500]
    expected = own_probabilities(name, texts)
    model = UndefendedClassifier(base=name, random_state=0).fit(texts, np.array(["z", "a"])[expected.argmax(1)])
    np.testing.assert_allclose(model.predict_proba(texts), expected[:, ::-1], atol=1e-3)
    with pytest.warns(InputWarning, match="trained anew"):
        assert len(UndefendedClassifier(base=name, epochs=1).fit(TEXTS, np.arange(160) % 3).classes_) == 3


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_learn2weight_changes_the_head_for_each_review(architecture, tmp_path):
    options = {"base": checkpoint(tmp_path, architecture), "random_state": 0, "epochs": 2, "settings": FAST}
    model = Learn2WeightClassifier(**options).fit(TEXTS, LABELS).model_
    assert len(flatten(model.base)) == 2 * (16 + 1)
    batch = model.batch(model.ids(TEXTS[:3]))
    deltas = model.delta(batch).detach()
    assert not torch.allclose(deltas[0], deltas[1], atol=0, rtol=1e-7)
    by_hand = [
        with_weights(model.base, flatten(model.base) + delta).logits(model.ids([text]))[0]
        for delta, text in zip(deltas, TEXTS, strict=False)
    ]
    np.testing.assert_allclose(model.logits(model.ids(TEXTS[:3])), by_hand, atol=1e-4)


def test_each_text_is_encoded_once_and_as_if_it_were_alone():
    model = UndefendedClassifier(base="stand-in", random_state=0, epochs=1).fit(TEXTS, LABELS)
    encoder, passes = model.model_.lexicon, []
    together = model.predict_proba(["good", *TEXTS[:5]])
    encoder.remembered.clear()
    encoder.network.register_forward_hook(lambda *_: passes.append(1))
    for _ in range(2):
        alone = np.concatenate([model.predict_proba([text]) for text in ["good", *TEXTS[:5]]])
    assert len(passes) == 6
    np.testing.assert_allclose(alone, together, atol=1e-4)


def test_sixteen_bits_give_nearly_the_same_answers():
    full, half = (
        UndefendedClassifier(base="stand-in", random_state=0, settings={"bfloat16": wanted}).fit(TEXTS, LABELS)
        for wanted in (False, True)
    )
    np.testing.assert_allclose(half.predict_proba(TEXTS), full.predict_proba(TEXTS), atol=0.05)


def test_a_saved_model_pins_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    checkpoint(tmp_path / "encoder")
    UndefendedClassifier(base="encoder", epochs=1).fit(TEXTS, LABELS).save("model")
    description = json.loads((tmp_path / "model/model.json").read_text())
    assert (description["format_version"], description["checkpoint"]) == (2, str(tmp_path / "encoder"))
    checkpoint(tmp_path / "encoder", seed=1)
    with pytest.raises(InputError, match=description["revision"][:8]):
        l2w_lib.load_model("model")


@pytest.mark.parametrize(("base", "method", "why"), [("stand-in", "plus", "LSTM"), ("tfidf", "paper", "gradients")])
def test_a_method_that_cannot_work_on_a_base_says_so(base, method, why):
    with pytest.raises(InputError, match=f"{why}.*cannot work on the base {base}.*sample_shielding"):
        Learn2WeightClassifier(base=base, method=method).fit(TEXTS, LABELS)


def test_sample_shielding_outvotes_one_planted_word():
    class Gullible:
        def predict_proba(self, texts):
            assert all(text.split() == sorted(text.split()) and len(text.split()) == 3 for text in texts)
            return np.array([[0.0, 1.0] if "j" in text else [0.6, 0.4] for text in texts])

    assert Shielded(Gullible(), 2000, 0.3).predict_proba(["a b c d e f g h i j"])[0] == pytest.approx(
        [0.7, 0.3], abs=0.03
    )
    assert SampleShieldingClassifier(base="tfidf").fit(TEXTS, LABELS).score(TEXTS, LABELS) > 0.8
