import re

import numpy as np
import pytest
import torch
import transformers
from tiny_models import ARCHITECTURES, tiny_checkpoint

from l2w_lib import InputError
from l2w_lib.attacks import FGSM, attack_texts
from l2w_lib.models import base, bert
from l2w_lib.models.base import flatten, pick_device, with_weights
from l2w_lib.models.bert import starting_bert
from l2w_lib.models.networks import lstm_logits
from l2w_lib.models.training import optimize
from l2w_lib.profiles import load_settings
from l2w_lib.study import classifier


@pytest.mark.parametrize("architecture", ["lstm", "gru", "cnn", "logreg", "bert"])
def test_each_learns_and_ignores_the_rest_of_its_batch(architecture, s, novels):
    model = classifier(s, "novels", 0, architecture)
    assert (model.predict(novels.test.texts) == novels.test.labels).mean() > 0.7
    texts = ["good", "", *novels.test.texts[:6]]
    alone = np.concatenate([model.predict_proba([text]) for text in texts])
    np.testing.assert_allclose(model.predict_proba(texts), alone, atol=1e-5)


def test_per_review_inference_equals_loading_the_weights(lstm, novels):
    reviews = lstm.ids(["good", *novels.test.texts[:5]])
    thetas = flatten(lstm) + 0.3 * torch.randn(6, len(flatten(lstm)), generator=torch.Generator().manual_seed(0))
    loaded = [with_weights(lstm, theta).logits([ids])[0] for theta, ids in zip(thetas, reviews, strict=True)]
    assert isinstance(lstm.rnn, torch.nn.LSTM)
    np.testing.assert_allclose(lstm_logits(lstm, thetas, lstm.batch(reviews)).detach(), loaded, atol=1e-5)


def test_training_keeps_the_best_epoch_or_stops_at_the_papers_loss():
    def train(**rule):
        model = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.zeros_(model.weight)
        history = optimize(
            model,
            lambda rows: 1 - model.weight.sum(),  # Adam adds 0.2 to the weight each epoch
            [[np.zeros(1)]] * 9,
            rate=0.2,
            seed=0,
            validation_loss=lambda: abs(model.weight.item() - 0.4),
            **rule,
        )
        return round(model.weight.item(), 3), len(history)

    assert train(patience=3) == (0.4, 5)
    assert train(stop_loss=0.5) == (0.8, 4)


def test_bert_from_a_folder_swaps_whole_words_only(s, lstm, tmp_path):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "fine", "book", "##ish", "!"]
    transformers.BertTokenizer(
        vocab={piece: row for row, piece in enumerate(pieces)}, do_lower_case=True
    ).save_pretrained(tmp_path)
    size = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **size)).save_pretrained(tmp_path)
    model = starting_bert(lstm.lexicon, 2, s.replace(bert_checkpoint=str(tmp_path)), 0)
    texts = ["Good bookish zebra!"]
    found = attack_texts(FGSM(epsilon=1, whole_budget=True), model, texts, model.predict(texts), 0)
    assert found.adversarial[0] in {f"{word} bookish zebra!" for word in ("Bad", "Fine", "Book")}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_any_encoder_is_a_substitute_with_its_own_weights(architecture, s, lstm, tmp_path):
    name = tiny_checkpoint(tmp_path, architecture)
    model = starting_bert(lstm.lexicon, 2, s.replace(bert_checkpoint=name, bert_layers=1), 0)
    saved = transformers.AutoModel.from_pretrained(name).state_dict()
    assert all(weight.equal(saved[key]) for key, weight in model.encoder.state_dict().items())
    assert {key.partition("layer.")[2][:1] for key in model.learned()} == {"1", ""}
    found = attack_texts(
        FGSM(epsilon=1, whole_budget=True), model, ["So good, zebra film!"], model.predict(["So good, zebra film!"]), 0
    )
    swapped = re.fullmatch(r"So (\w+), zebra (\w+)!", found.adversarial[0])
    assert swapped[1] != "good"
    assert swapped[2] != "film"


@pytest.mark.parametrize("native", [False, True])
def test_bert_in_16_bits_keeps_its_weights_and_nearly_its_answers(native, s, lstm, novels, monkeypatch):
    monkeypatch.setattr(bert, "has_16_bits", lambda device: native)
    full, half = (starting_bert(lstm.lexicon, 2, s.replace(bfloat16=wanted), 0) for wanted in (False, True))
    reviews = lstm.ids(novels.test.texts[:8])
    assert {weight.dtype for weight in half.parameters()} == {torch.float32}
    assert np.array_equal(half.logits(reviews), full.logits(reviews)) != native
    np.testing.assert_allclose(half.logits(reviews), full.logits(reviews), atol=0.02)


@pytest.mark.parametrize(("listed", "works", "expected"), [(1, 1, "cuda"), (1, 0, "cpu"), (0, 0, "cpu")])
def test_auto_takes_cuda_for_pretrained_models_only_and_after_a_trial(listed, works, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: listed)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(base, "_works", lambda kind: works)
    assert pick_device("auto").type == "cpu"
    assert pick_device("auto", pretrained=True).type == expected


def test_the_demo_stays_on_the_cpu_so_that_a_machine_with_a_gpu_repeats_the_stored_run(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(base, "_works", lambda kind: True)
    assert pick_device(load_settings("demo").device, pretrained=True).type == "cpu"
    assert pick_device(load_settings("pretrained").device, pretrained=True).type == "cuda"


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has the device")
def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="no cuda device"):
        pick_device("cuda")
