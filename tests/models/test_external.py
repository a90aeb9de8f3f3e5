import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from scipy.special import logit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from tiny_models import ARCHITECTURES, MAX_TOKENS, WORDS, tiny_checkpoint, tiny_tokenizer

from l2w_lib import InputError
from l2w_tools.models.external import ExternalModel

CLASSIFIER = transformers.AutoModelForSequenceClassification
NUMBERS = {"neg": 0, "pos": 1, 0: 0, 1: 1}
SAMPLE = [str(chance) for chance in np.linspace(0.02, 0.98, 30)]  # each text spells its probability of `pos`
ASKED = np.array([0.9, 0.2, 0.55, 0.45])
TEXTS = [" ".join(np.random.default_rng(n).choice(WORDS, 1 + n * 7 % 23)) for n in range(17)] + ["good " * 900, ""]


def both(p):
    return np.c_[1 - p, p]


def named(p):
    return np.where(p > 0.5, "pos", "neg")


def ranked(p):
    rows = [[{"label": "neg", "score": 1 - each}, {"label": "pos", "score": each}] for each in p]
    return [sorted(row, key=lambda record: -record["score"]) for row in rows]


def of_texts(function):
    return lambda texts: function(np.array(texts, float))


def matched(spec, sample=SAMPLE, numbers=NUMBERS):
    model = ExternalModel(spec, sample, "cpu")
    model.numbers = {label: numbers[label] for label in model.names}
    return model


WITH_SCORES = {
    "rows": both,
    "one probability": lambda p: p,
    "one column": lambda p: p[:, None],
    "one named column": lambda p: pd.DataFrame({"chance": p}),
    "series": pd.Series,
    "percent": lambda p: 100 * p,
    "rows of percent": lambda p: 100 * both(p),
    "margins": logit,
    "logits": lambda p: np.log(both(p)) + 2,
    "log-probabilities": lambda p: np.log(both(p)),
    "tensor": lambda p: torch.tensor(both(p), requires_grad=True),
    "tensor for each": lambda p: list(torch.tensor(both(p))),
    "model output": lambda p: SimpleNamespace(logits=torch.tensor(logit(p))[:, None]),
    "generator": lambda p: (tuple(row) for row in both(p)),
    "frame in another order": lambda p: pd.DataFrame({"pos": p, "neg": 1 - p}),
    "frame with numbered columns": lambda p: pd.DataFrame({1: p, 0: 1 - p}),
    "dict of columns": lambda p: {"pos": p, "neg": 1 - p},
    "dict for each": lambda p: [{"pos": each, "neg": 1 - each} for each in p],
    "top_k": ranked,
    "top_k of one": lambda p: [row[:1] for row in ranked(p)],
    "best record": lambda p: [row[0] for row in ranked(p)],
    "frame of records": lambda p: pd.DataFrame([row[0] for row in ranked(p)]),
    "pair": lambda p: zip(named(p), both(p).max(1), strict=True),
    "pairs": lambda p: [[("pos", each), ("neg", 1 - each)] for each in p],
    "zero-shot": lambda p: [{"sequence": "", "labels": ["pos", "neg"], "scores": [each, 1 - each]} for each in p],
}
WITH_LABELS = {
    "names": named,
    "numbers": lambda p: (p > 0.5).astype(int),
    "whole floats": np.round,
    "booleans": lambda p: p > 0.5,
    "tensor": lambda p: torch.tensor(both(p)).argmax(1),
    "categories": lambda p: pd.Categorical(named(p)),
    "frame": lambda p: pd.DataFrame({"prediction": named(p)}),
    "records": lambda p: [{"label": label, "text": "x"} for label in named(p)],
}


@pytest.mark.parametrize(
    ("function", "expected"),
    [pytest.param(function, both(ASKED), id=name) for name, function in WITH_SCORES.items()]
    + [pytest.param(function, both(ASKED).round(), id=f"label {name}") for name, function in WITH_LABELS.items()],
)
def test_what_functions_return(function, expected):
    model, texts = matched(of_texts(function)), list(map(str, ASKED))
    assert model.predict(texts).tolist() == [1, 0, 1, 0]
    np.testing.assert_allclose(model.predict_proba(texts), expected)
    np.testing.assert_allclose(model.predict_proba(texts[2:3]), expected[2:3])
    assert (model.predict([]).shape, model.predict_proba([]).shape) == ((0,), (0, 2))


def test_a_label_with_the_score_of_another_class_is_still_the_answer():
    model = matched(of_texts(lambda p: pd.DataFrame({"label": named(p), "score": p})))
    assert model.predict(["0.1"]).tolist() == [0]
    assert model.predict_proba(["0.1"]).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda p: np.where(p > 0.9, np.nan, p), "NaN or no answer for the text '0.91"),
        (lambda p: both(np.where(p > 0.9, np.nan, p)), "NaN"),
        (lambda p: np.c_[p, np.where(p > 0.9, np.inf, 0.5)], "NaN"),
        (lambda p: np.where(p > 0.9, None, named(p)), "no answer"),
        (lambda p: [{"label": None, "score": each} for each in p], "no answer"),
        (lambda p: 1 + 4 * p, "from 1.08 to 4.92"),
        (lambda p: 1.2 * p - 0.1, "not clear where"),
        (np.log, "not clear where"),
        (lambda p: "pos", "returned one str"),
        (lambda p: None, "returned one NoneType"),
        (lambda p: [["pos", "neg"]] * len(p), "a label or a row of scores"),
        (lambda p: (1 / 0 for _ in p), "ZeroDivisionError"),
        (lambda p: ["pos"] * len(p), "'pos' for every one of 30 clean texts"),
        (lambda p: p / 3, "0 for every one"),
        (lambda p: both(p / 3), "0 for every one"),
    ],
)
def test_answers_that_are_refused(function, message):
    with pytest.raises(InputError, match=message):
        ExternalModel(of_texts(function), SAMPLE, "cpu")


def test_a_number_off_the_scale_of_the_sample():
    with pytest.raises(InputError, match="answered 2.0, which does not fit its probabilities"):
        matched(of_texts(np.round)).predict(["2"])


@pytest.mark.parametrize("function", [named, both, lambda p: p])
def test_a_rare_class_is_not_taken_for_a_constant_model(function):
    sample = [str(each) for each in np.linspace(0.1, 0.4, 500)] + ["0.9"]
    assert matched(of_texts(function), sample).predict(["0.9", "0.1"]).tolist() == [1, 0]


def test_a_label_that_turns_up_late():
    model = matched(of_texts(lambda p: np.where(p == 0.5, "neutral", named(p))))
    assert not model.complete
    assert matched(of_texts(both)).complete
    model.classes = 3
    assert model.predict_proba(["0.9"]).tolist() == [[0, 1, 0]]
    with pytest.raises(InputError, match="'neutral', which is none of"):
        model.predict(["0.5"])
    model.match = lambda names: {name: ["neg", "pos", "neutral"].index(name) for name in names}
    assert model.predict(["0.5", "0.1"]).tolist() == [2, 0]
    assert model.predict_proba(["0.5"]).tolist() == [[0, 0, 1]]


def test_labels_that_mean_one_class_of_ours_are_summed():
    model = matched(of_texts(lambda p: np.c_[(1 - p) / 2, (1 - p) / 2, p]), numbers={0: 1, 1: 1, 2: 0})
    np.testing.assert_allclose(model.predict_proba(["0.4"]), [[0.4, 0.6]])
    assert model.predict(["0.4"]).tolist() == [0]


@pytest.mark.parametrize("labels", [["b", "a"], [2, 1], ["c", "a", "b"]])
def test_scikit_learn_models_and_their_methods(labels):
    texts = ["good", "bad", "dull"][: len(labels)]
    numbers, rows = {label: at for at, label in enumerate(labels)}, list(range(len(labels)))
    fitted = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels)
    expected = fitted.predict_proba(texts)[:, [sorted(labels).index(label) for label in labels]]
    for spec in (fitted, fitted.predict_proba, fitted.predict_log_proba, fitted.decision_function):
        model = matched(spec, texts, numbers)
        assert model.predict(texts).tolist() == rows
        np.testing.assert_allclose(model.predict_proba(texts), expected)
    margins = matched(make_pipeline(CountVectorizer(), LinearSVC()).fit(texts, labels), texts, numbers)
    assert margins.predict_proba(texts).argmax(1).tolist() == rows
    assert margins.predict_proba(texts).max() < 1


def test_predict_follows_the_models_own_threshold():
    strict = SimpleNamespace(predict=of_texts(lambda p: named(p - 0.3)), predict_proba=of_texts(both))
    assert matched(strict).predict_proba(["0.7"]).tolist() == [[1, 0]]  # nothing says which column is `pos`
    strict.classes_ = ["neg", "pos"]
    assert matched(strict).predict(["0.7"]).tolist() == [0]
    np.testing.assert_allclose(matched(strict).predict_proba(["0.7"]), [[0.3, 0.7]])


@pytest.mark.parametrize("name", ["filter.joblib", "models/filter.pkl", "filter.pt", "mine.py", __file__])
def test_a_file_points_to_module_and_name(name):
    with pytest.raises(InputError, match="module:name"):
        ExternalModel(name, SAMPLE, "cpu")


def one_at_a_time(name):
    network, tokenizer = CLASSIFIER.from_pretrained(name), transformers.AutoTokenizer.from_pretrained(name)
    inputs = [tokenizer(text, truncation=True, max_length=MAX_TOKENS, return_tensors="pt") for text in TEXTS]
    logits = torch.cat([network(**each).logits for each in inputs]).detach()
    return both(logits.sigmoid().numpy()) if logits.shape[1] == 1 else logits.softmax(1).numpy()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(("labels", "names"), [("zxy", ["z", "x", "y"]), (["spam"], ["not spam", "spam"])])
def test_checkpoints_and_pipelines_answer_as_one_at_a_time(architecture, labels, names, tmp_path):
    name = tiny_checkpoint(tmp_path, architecture, "classifier", labels=labels)
    expected = one_at_a_time(name)
    pipelines = [transformers.pipeline("text-classification", name, **each) for each in ({}, {"top_k": 2})]
    for spec in (name, Path(name), *pipelines):
        model = matched(spec, TEXTS, {label: at for at, label in enumerate(names)})
        assert model.names == names
        np.testing.assert_allclose(model.predict_proba(TEXTS), expected, atol=1e-5)
        np.testing.assert_array_equal(model.predict(TEXTS), expected.argmax(1))


@pytest.mark.parametrize(
    "config",
    [
        transformers.GPT2Config(vocab_size=200, n_embd=8, n_head=1, n_layer=1, n_positions=MAX_TOKENS),
        transformers.FNetConfig(vocab_size=200, hidden_size=8, num_hidden_layers=1, initializer_range=0.3),
    ],
)
def test_checkpoints_that_cannot_be_padded(config, tmp_path):
    CLASSIFIER.from_config(config).save_pretrained(tmp_path)
    tokenizer = tiny_tokenizer()
    tokenizer.model_max_length = MAX_TOKENS
    tokenizer.save_pretrained(tmp_path)
    model = matched(tmp_path, TEXTS, {"LABEL_0": 0, "LABEL_1": 1})
    np.testing.assert_allclose(model.predict_proba(TEXTS), one_at_a_time(tmp_path), atol=1e-5)


def test_a_pipeline_keeps_its_own_length_limit(tmp_path):
    name = tiny_checkpoint(tmp_path, head="classifier")
    pipeline = transformers.pipeline("text-classification", name, truncation=True, max_length=4)
    model = matched(pipeline, TEXTS, {"NEGATIVE": 0, "POSITIVE": 1})
    np.testing.assert_array_equal(*model.predict_proba(["good film", "good film was awful"]))


def test_pipelines_that_are_refused_before_training(tmp_path):
    pipeline = transformers.pipeline("text-classification", tiny_checkpoint(tmp_path, head="classifier"))
    with pytest.raises(InputError, match="truncation=True"):
        ExternalModel(lambda texts: pipeline(texts), ["good"] * 300 + ["good " * 900], "cpu")
    pipeline.model.config.problem_type = "multi_label_classification"
    with pytest.raises(InputError, match="multi-label"):
        ExternalModel(pipeline, TEXTS, "cpu")


def test_a_function_needs_neither_torch_nor_transformers():
    code = (
        "import sys; from l2w_tools.models.external import ExternalModel;"
        "print(ExternalModel(sorted, ['a', 'b'], 'auto').names, {'torch', 'transformers'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['a', 'b'] set()\n"
