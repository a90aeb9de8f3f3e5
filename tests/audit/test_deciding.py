"""What a user decides on: the verdict, the recommendation, the gates, and two versions side by side."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from l2w_lib import InputError, UndefendedClassifier, load_model
from l2w_tools.audit.advising import objections
from l2w_tools.audit.gates import failed_gates
from l2w_tools.audit.inputs import load_inputs
from l2w_tools.audit.judging import class_table, doubts, harm_table
from l2w_tools.audit.measuring import run_audit
from l2w_tools.audit.report import answer
from l2w_tools.audit.request import ATTACKS, audit_settings
from l2w_tools.cli import main

DEMO = ["--target", "novels.csv", "--set", "profile=demo"]


def audit_of(model, *settings, **files):
    s = audit_settings(["profile=demo", "defenses=hardened", *settings], "audit")
    files = {"target_test": "unseen.csv"} | files
    return run_audit(load_inputs(s, "novels.csv", model=f"own_models:{model}", **files), s)


def write_attacks():
    """Every second text has a Cyrillic letter for each e, a and o."""
    theirs = pd.read_csv("films.csv").head(100)
    disguised = theirs.text.str.translate(str.maketrans("eao", "\u0435\u0430\u043e"))
    recipes = np.where(theirs.index % 2, "disguise", "nothing")
    attacks = theirs.assign(adversarial=disguised.where(recipes == "disguise", theirs.text), attack=recipes)
    attacks.rename(columns={"text": "original"}).to_csv("attacks.csv", index=False)


def test_harden_with_one_file_writes_everything_and_then_fails_its_gate(folder, capsys):
    import own_models

    assert main(["harden", *DEMO, "--model", "own_models:named", "--out", "out", "--fail-under", "0.999"]) == 3
    printed = capsys.readouterr().out
    assert printed.startswith("Accuracy before and after hardening")
    assert "A gate failed" in printed
    summary = json.loads(Path("out/summary.json").read_text())
    assert (summary["passed"], summary["defense"], summary["synthetic"]) == (False, "hardened", True)
    assert {row["threat"] for row in summary["threats"]} == set(ATTACKS)
    assert "the most similar data" in Path("out/report.html").read_text()
    accuracy = pd.read_csv("out/tables/audit.csv").set_index(["threat", "defense"]).accuracy
    assert accuracy["lookalikes", "hardened"] > accuracy["lookalikes", "none"] + 0.1
    assert load_model("out/model", base=own_models.named).predict(["so b\u0430d"]).tolist() == ["negative"]
    exported, scored = (pd.read_csv(f"out/tables/adversarial_{name}.csv") for name in ("training", "examples"))
    assert set(exported.original) <= set(pd.read_csv("novels.csv").text) - set(scored.original)


def test_two_versions_are_compared_text_by_text(folder, capsys):
    small = [*DEMO, "--attack", "films.csv", "--set", "defenses=none", "--set", "attacks=lookalikes"]
    assert main(["audit", *small, "--model", "own_models:named", "--out", "old"]) == 0
    assert main(["audit", *small, "--model", "own_models:backwards", "--out", "new"]) == 0
    capsys.readouterr()
    assert main(["compare", "old", "old"]) == 0
    assert "do not clearly differ" in capsys.readouterr().out
    assert main(["compare", "old", "new"]) == 1
    assert "clearly worse on: unattacked" in capsys.readouterr().out
    assert [main(["compare", "old"]), main(["compare", "old", "."])] == [2, 2]


@pytest.mark.parametrize("attacks", ["typos,padding", "synonyms,hotflip"])
def test_evasion_attacks_one_class_and_leads_with_the_most_that_gets_through(attacks, folder):
    audit = audit_of("named", f"attacks={attacks}", attack=["films.csv"], evade="Negative")
    assert set(audit.examples.label) == {"negative"}
    least = harm_table(audit).accuracy.min()
    positive = class_table(audit).query("defense == 'none' and threat == 'clean' and label == 'positive'")
    first = answer(audit).split("\n\n")[0]
    assert f"{1 - least:.1%} of negative gets through" in first
    assert f"False alarms: {1 - positive.accuracy.item():.1%}" in first


def test_a_model_that_fails_on_their_untouched_texts_is_told_so(folder):
    theirs = pd.read_csv("films.csv")
    theirs.assign(text=theirs.text.str.upper()).to_csv("shouted.csv", index=False)
    assert "already fails" in answer(audit_of("named", "attacks=typos", attack=["shouted.csv"]))
    assert "already fails" not in answer(audit_of("named", "attacks=typos", attack=["films.csv"]))


def test_ready_made_attacks_are_scored_by_recipe_and_gated(folder):
    write_attacks()
    audit = audit_of("named", "attacks=typos", adversarial=["attacks.csv"])
    harm = harm_table(audit).set_index("attack")
    nothing, disguise, both = (harm.loc[f"attacks.csv{part}"] for part in (": nothing", ": disguise", ""))
    assert nothing.drop_low < nothing["drop"] == 0 < nothing.drop_high
    assert disguise.drop_low > 0
    assert (both.n, both["drop"]) == (100, pytest.approx(disguise["drop"] / 2))
    assert "attacks.csv: disguise" in " ".join(failed_gates(audit, "none", None, disguise["drop"]))


@pytest.mark.parametrize(
    ("threat", "objection"),
    [
        ("random", "on random substitutions"),
        ("fgsm_reversed", "label leaking"),
        ("unperturbed", "on the attacker's clean texts"),
        ("clean", "on your clean texts"),
        ("lookalikes", "did not train on"),
    ],
)
def test_a_defense_that_fails_one_check_is_not_recommended(threat, objection, folder):
    audit = audit_of("named", "attacks=lookalikes", "restore=false", attack=["films.csv"])
    assert "Recommended: Your model" in answer(audit)
    for right in audit.results.query("defense == 'hardened' and threat.str.endswith(@threat)").correct:
        right[:] = False
    assert objection in " ".join(objections(audit, "hardened"))
    assert "No defense is recommended" in answer(audit)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--evade", "negatve"], "negative"),
        (["--fail-under", "80"], "from 0 to 1"),
        (["--max-drop", "nan"], "from 0 to 1"),
        (["--adversarial", "films.csv"], "no column 'adversarial'"),
        (["--adversarial", "novels.csv"], "only one"),
    ],
)
def test_what_is_refused(more, message, folder, capsys):
    assert main(["audit", *DEMO, *more]) == 2
    assert message in capsys.readouterr().err


def test_a_model_that_has_seen_the_validation_texts_is_not_ranked_on_them(folder):
    audit = audit_of("named", "attacks=typos", "defenses=hardened,distillation,adversarial_training")
    scores = audit.costs.validation
    assert scores[["none", "hardened"]].isna().all()
    assert audit.finalists == ["hardened", scores[["distillation", "adversarial_training"]].idxmax()]
    assert audit.folders == dict(zip(audit.finalists, ["hardened", "model"], strict=True))


def gated(audit):
    return " ".join(failed_gates(audit, "none", 0.0, 1.0))


def test_texts_too_short_for_the_budget_are_attacked_all_the_same(folder):
    texts = pd.read_csv("novels.csv").text
    words = sorted({word for text in texts for word in text.split() if word.isalpha()})
    rows = [(f"{word} {one} book", label) for word in words[:60] for one, label in (("good", "pos"), ("bad", "neg"))]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv("novels.csv", index=False)
    pd.DataFrame(rows, columns=["text", "label"]).replace("book", "film", regex=True).to_csv("unseen.csv", index=False)
    audit = audit_of("named", "defenses=none")
    assert (audit.examples.adversarial != audit.examples.original).all()
    assert failed_gates(audit, "none", 0.9, None)
    assert not gated(audit)


def test_a_gate_fails_where_an_attack_changed_nothing(folder):
    Path("synonyms.json").write_text('{"zebra": ["horse"]}')
    audit = audit_of("named", "defenses=none", "attacks=synonyms,typos", "synonym_table=synonyms.json")
    assert gated(audit).startswith("Not tested: synonyms from novels.csv changed only 0 of")
    assert gated(audit) in doubts(audit)
    assert failed_gates(audit, "none", None, None) == []


def test_a_gate_fails_where_an_attack_could_not_be_downloaded(folder, monkeypatch):
    def offline():
        raise InputError("There is no network.")

    monkeypatch.setattr("l2w_lib.data.download.synonyms_file", offline)
    s = audit_settings(["profile=demo", "defenses=none", "attacks=synonyms,typos", "synonym_table=counter-fitted"])
    inputs = load_inputs(s, "novels.csv", model="own_models:named", target_test="unseen.csv")
    inputs.synthetic = False
    assert gated(run_audit(inputs, s)) == "Not tested: synonyms did not run."


def test_a_drop_cannot_be_judged_without_the_originals(folder):
    write_attacks()
    pd.read_csv("attacks.csv")[["adversarial", "label"]].to_csv("attacks.csv", index=False)
    audit = audit_of("named", "defenses=none", "attacks=typos", adversarial=["attacks.csv"])
    assert "has no column `original`" in gated(audit)
    assert failed_gates(audit, "none", 0.0, None) == []


def test_compare_reads_the_hardened_models_and_needs_most_texts_shared(tmp_path, capsys):
    def written(name, right, texts=range(100), defense="hardened"):
        (tmp_path / name / "tables").mkdir(parents=True)
        (tmp_path / name / "summary.json").write_text(json.dumps({"defense": defense}))
        same = dict.fromkeys(["label", "predicted_before", "predicted_after", "hardened_before"], "a")
        table = pd.DataFrame({"threat": "typos", "original": range(100), "adversarial": texts, **same})
        table["hardened_after"] = np.where(table.index < right, "a", "b")
        for file in ("adversarial_examples", "audit"):
            table.to_csv(tmp_path / name / f"tables/{file}.csv", index=False)
        return str(tmp_path / name)

    good = written("good", 90)
    assert main(["compare", good, written("poor", 55)]) == 1
    assert "clearly worse on: typos" in capsys.readouterr().out
    assert main(["compare", good, written("few", 90, [*range(10), *range(110, 200)])]) == 1
    assert "cannot be said to agree" in capsys.readouterr().out
    assert main(["compare", good, written("apart", 90, range(100, 200))]) == 2


def test_compare_counts_false_alarms_against_a_model_that_catches_more(folder, capsys):
    small = [*DEMO, "--target-test", "unseen.csv", "--evade", "negative", "--set", "defenses=none"]
    for model in ("named", "jumpy"):
        assert main(["audit", *small, "--set", "attacks=typos", "--model", f"own_models:{model}", "--out", model]) == 0
    capsys.readouterr()
    for folders, said, unsaid in ((["named", "jumpy"], "worse", "better"), (["jumpy", "named"], "better", "worse")):
        assert main(["compare", *folders]) == 1
        printed = capsys.readouterr().out
        assert f"clearly {said} on: unattacked" in printed
        assert unsaid not in printed


def test_a_base_of_ours_is_saved_whole_with_its_hardening(folder, demo_files):
    ours = pd.read_csv("novels.csv")
    base = UndefendedClassifier(embeddings=demo_files / "vectors.txt", hidden=8, learning_rate=0.02, random_state=0)
    base.fit(ours.text, ours.label).save("base")
    s = audit_settings(["profile=demo", "attacks=typos"], "harden")
    audit = run_audit(load_inputs(s, "novels.csv", model="base"), s)
    with pytest.raises(InputError, match="which is an input"):
        audit.model.save("base")
    audit.model.save("hardened")
    shutil.rmtree("base")
    expected = audit.model.predict_proba(ours.text)
    for model in (load_model("hardened"), pickle.loads(pickle.dumps(audit.model))):
        np.testing.assert_allclose(model.predict_proba(ours.text), expected)
    assert set(audit.examples.hardened_after) == {"negative", "positive"}
