import numpy as np
import pytest
import torch
import transformers

from l2w_lib.attacks import FGSM, attack_texts
from l2w_lib.errors import InputError
from l2w_lib.models.base import pick_device
from l2w_lib.models.bert import starting_bert
from l2w_lib.models.training import optimize
from l2w_lib.models.weights import flatten, lstm_logits, with_weights
from l2w_lib.study.attacking import classifier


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
    transformers.BertTokenizer(vocab={piece: row for row, piece in enumerate(pieces)}).save_pretrained(tmp_path)
    size = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **size)).save_pretrained(tmp_path)
    model = starting_bert(lstm.lexicon, 2, s.replace(bert_checkpoint=str(tmp_path)), 0)
    found = attack_texts(FGSM(epsilon=1, whole_budget=True), model, ["Good bookish zebra!"], np.array([1]), 0)
    assert found.adversarial[0] in {f"{word} bookish zebra!" for word in ("Bad", "Fine", "Book")}


def test_auto_takes_an_accelerator_when_there_is_one(monkeypatch):
    for cuda, mps, expected in ((True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")):
        monkeypatch.setattr(torch.cuda, "is_available", lambda there=cuda: there)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda there=mps: there)
        assert pick_device("auto").type == expected
    with pytest.raises(InputError, match="no cuda device"):
        pick_device("cuda")
