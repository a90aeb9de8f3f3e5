"""The candidates of a default audit, the advice among them, and what the page says."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from l2w_lib import load_model
from l2w_lib.attacks.synonyms import Synonyms
from l2w_lib.data import demo
from l2w_lib.models.classifier import Tfidf
from l2w_lib.report.highlight import swaps_html
from l2w_tools.audit.advising import HELPING, changes, check_table, objections, recommendation
from l2w_tools.audit.gates import failed_gates
from l2w_tools.audit.inputs import load_inputs
from l2w_tools.audit.measuring import run_audit
from l2w_tools.audit.report import answer, before_and_after
from l2w_tools.audit.request import audit_settings
from l2w_tools.beyond.attackers import Typos, padded
from l2w_tools.cli import main


def audit_of(*settings, model="own_models:named", **files):
    s = audit_settings(["profile=demo", *settings], "audit", model is not None)
    return run_audit(load_inputs(s, "novels.csv", model=model, **{"target_test": "unseen.csv"} | files), s)


def test_a_candidate_is_blamed_only_for_what_it_does_worse_beyond_noise(folder):
    audit = audit_of("defenses=hardened", "attacks=typos")
    theirs, ours = (audit.row(name, "novels.csv", "random")["correct"] for name in ("none", "hardened"))
    theirs[:], ours[:] = True, True
    theirs[:20], ours[20:46] = False, False
    assert changes(audit, "hardened")["random substitutions"].measured < -0.02
    assert recommendation(audit) == "hardened"
    ours[20:90] = False
    assert objections(audit, "hardened")[0].startswith("it changes accuracy on random substitutions by -25.0 points")


def test_swaps_that_aim_to_help_are_shown_as_measured_and_may_be_declined(folder):
    audit = audit_of("defenses=hardened", "attacks=typos")
    for name in ("none", "hardened"):
        audit.row(name, "novels.csv", "fgsm_reversed")["correct"][:] = True
    assert check_table(audit).loc[HELPING].tolist() == [1, 1]
    assert changes(audit, "hardened")[HELPING].measured == 0
    unmoved = audit.row("hardened", "novels.csv", "fgsm_whole")["correct"]
    audit.row("hardened", "novels.csv", "fgsm_reversed")["correct"][:] = unmoved
    assert changes(audit, "hardened")[HELPING].high < 0
    assert recommendation(audit) == "hardened"


@pytest.mark.parametrize(("attacks", "is_open"), [("lookalikes,padding", True), ("lookalikes", False)])
def test_a_recommendation_first_says_if_it_leaves_the_worst_case_open(attacks, is_open, folder):
    audit = audit_of("defenses=hardened", f"attacks={attacks}", evade="positive")
    [advice] = [part for part in answer(audit).split("\n\n") if "Recommended: " in part]
    before = advice.partition("**Recommended: ")[0]
    assert bool(before) == is_open
    if is_open:
        through = 1 - audit.row("hardened", "novels.csv", "padding").accuracy
        assert f"{through:.1%} of positive gets through with padding" in before


def test_the_demo_files_need_no_download(folder, empty_cache, monkeypatch):
    monkeypatch.delenv("L2W_DATA", raising=False)
    for name in ("glove_file", "synonyms_file"):
        monkeypatch.setattr(f"l2w_lib.data.download.{name}", lambda: pytest.fail("a download began"))
    s = audit_settings(["defenses=none", "attacks=synonyms", "epochs=1", "jobs=1"], "audit")
    audit = run_audit(load_inputs(s, "novels.csv", ["films.csv"]), s)
    assert audit.row("none", "films.csv", "synonyms").words_changed > 0.1


def test_a_defense_that_reads_the_attack_is_rejected(folder, demo_files):
    (folder / "novels.csv").write_bytes((demo_files / "novels.csv").read_bytes())
    audit = audit_of("defenses=learn2weight_strong", "attacks=fgsm", "whole_budget=true", model=None, target_test=None)
    assert changes(audit, "learn2weight_strong")["word substitutions"].low > 0
    assert "label leaking" in " ".join(objections(audit, "learn2weight_strong"))
    assert recommendation(audit) is None


def test_many_classes_get_the_candidates_that_a_user_might_switch_to(folder):
    words = [word for word in demo.vectors()[0] if len(word) > 3][:60]
    rng = np.random.default_rng(0)
    rows = [(f"the {word} {' '.join(rng.choice(demo.PLAIN, 6))} {word}", word) for word in words for _ in range(12)]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv("novels.csv", index=False)
    asked = Counter()

    def router(texts):
        asked.update(texts)
        return [next((word for word in text.split() if word in words), words[0]) for text in texts]

    s = audit_settings(["profile=demo"], "audit", True)
    inputs = load_inputs(s, "novels.csv", model=router)
    asked.clear()
    audit = run_audit(inputs, s)
    assert list(audit.costs.index) == ["none", "hardened", "char_ngrams"]
    assert any("No pretrained base was tried" in warning for warning in inputs.warnings)
    assert max(asked.values()) == 1
    audit.model.save("saved")
    texts = [f"the {word[0]}{word[2]}{word[1]}{word[3:]} {word}" for word in words]
    np.testing.assert_allclose(load_model("saved").predict_proba(texts), audit.model.predict_proba(texts))
    assert load_model("saved").score(texts, words) > 0.9


@pytest.mark.parametrize("more", [[], ["--evade", "negative", "--attack", "films.csv"]])
def test_every_figure_of_the_headline_is_in_a_table(more, folder):
    files = ["--target", "novels.csv", "--target-test", "unseen.csv", "--model", "own_models:named"]
    assert main(["audit", *files, *more, "--set", "profile=demo", "--out", "out"]) == 0
    page = BeautifulSoup(Path("out/report.html").read_text(), "html.parser")
    figure = re.compile(r"\d+(?:\.\d+)?%?")
    in_tables = {found for table in page.select("table") for found in figure.findall(table.get_text(" "))}
    said = Path("out/summary.txt").read_text().partition("Warning:")[0]
    assert len(figure.findall(said)) > 20
    assert set(figure.findall(said)) - in_tables == set()
    assert "Not tried: a language model" in page.get_text()


def test_figures_on_training_texts_neither_lead_nor_pass_a_gate(folder):
    audit = audit_of("defenses=hardened", "attacks=typos", target_test=None, evade="negative")
    for said in (answer(audit), before_and_after(audit)):
        assert "--target-test" in said
        assert not re.search(r"%(?! of the words)", said)
    assert "--target-test" in " ".join(failed_gates(audit, "none", 0.0, None))
    audit = audit_of("defenses=none", "attacks=typos", target_test=None, attack=["films.csv"])
    assert "of films" in answer(audit)
    assert "of your test texts" not in answer(audit)
    assert "--target-test" in " ".join(failed_gates(audit, "none", None, 1.0))


def test_harden_counts_what_it_rewrote_and_offers_texts_exactly(folder, capsys):
    unseen = pd.read_csv("unseen.csv")
    unseen.loc[:2] = [["a weak film", "negative"], ["so l0usy", "positive"], ["so sp1endid", "positive"]]
    unseen.to_csv("unseen.csv", index=False)
    ours = pd.read_csv("novels.csv")
    ours.assign(text="=1 " + ours.text).to_csv("novels.csv", index=False)
    files = ["--target", "novels.csv", "--target-test", "unseen.csv", "--model", "own_models:named"]
    assert main(["harden", *files, "--set", "profile=demo", "--set", "attacks=typos", "--out", "out"]) == 0
    printed = capsys.readouterr().out
    assert "Hardening rewrote 2 of your 200 clean test texts, such as" in printed
    assert "“sp1endid” to “splendid”" in printed
    assert "That made 1 prediction right and 0 wrong." in printed
    lines = Path("out/tables/adversarial_training.jsonl").read_text().splitlines()
    assert {json.loads(line)["text"][:3] for line in lines} == {"=1 "}


def test_padding_keeps_the_content_and_adds_another_class():
    train, test = demo.reviews("novels"), demo.reviews("films").head(30)
    shown = padded(test, train, Tfidf(train), 0)
    for row, (original, text) in enumerate(zip(shown.original, shown.adversarial, strict=True)):
        assert text.startswith(original) if row % 3 == 1 else text.endswith(original)
    assert (shown.adversarial[2::3].str.split().map(len) > 600).all()
    assert shown.fooled_substitute.mean() > 0.7


def test_swaps_that_keep_the_meaning_keep_every_negation():
    table = {
        "something": ["nothing", "nada", "anything"],
        "never": ["ever"],
        "able": ["unable", "fit"],
        "use": ["useless"],
    }
    assert [Synonyms(table).of(word) for word in table] == [["anything"], [], ["fit"], []]
    assert [Typos().at(word, place) for word in ("nothing", "never") for place in range(5)] == [[]] * 10
    assert "dont" not in Typos().at("donut", 3)


def test_an_excerpt_follows_words_that_were_split_or_added():
    assert swaps_html("a bad old pan", "a b a d old pan") == "a <del>bad</del> <mark><b>b a d</b></mark> old pan"
    assert swaps_html("bad pan", "hello there bad pan") == "<mark><b>hello there</b></mark> bad pan"


@pytest.mark.parametrize("evade", [None, "negative"])
def test_the_swaps_in_the_texts_for_retraining_say_nothing_of_their_labels(evade, folder):
    from own_models import scores

    audit = audit_of("defenses=none", "attacks=fgsm", evade=evade)
    offered = audit.attackers["novels.csv"].on_training
    train = audit.inputs.target.train
    assert offered.label.tolist() == offered.original.map(dict(zip(train.texts, train.labels, strict=True))).tolist()
    shift = scores(offered.adversarial.tolist()) - scores(offered.original.tolist())
    # Within each class, some reviews are pushed toward praise and some toward blame.
    for label in (0, 1):
        own = shift[(offered.label == label) & (shift != 0)]
        assert 0.2 < np.mean(own > 0) < 0.8
