"""Outcomes in `seeds_folder` outlast the cache, and are never taken for those of other settings, data or code."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from l2w_lib import InputError, notebook
from l2w_lib.models.base import TextModel
from l2w_lib.profiles import load_settings
from l2w_lib.steps import outcomes
from l2w_lib.steps.facts import of_the_experiment, still_true
from l2w_lib.steps.step import Call
from l2w_lib.study import measure, trials
from l2w_lib.study.scoring import scored
from l2w_tools.beyond.old_seeds import old_tables
from l2w_tools.beyond.study import measure_hardened

ROOT = Path(__file__).parents[2]
EDITED = "l2w_lib.steps.step.our_digest", lambda: "edited"


@pytest.fixture
def small(s, tmp_path, empty_cache):
    pairs = {"bases": ["tfidf"], "table3_pairs": [["novels", "films"]], "language_model": None}
    return s.replace(**pairs, max_reviews=100, epochs=2, seeds_folder=str(tmp_path / "seeds"))


@pytest.fixture
def elsewhere(empty_cache, monkeypatch):
    """As on another machine, where nothing may be computed."""

    def move():
        shutil.rmtree(empty_cache)
        monkeypatch.setattr(Call, "compute", lambda call: pytest.fail(f"{call.step.name} was measured"))

    return move


def accuracies(s, threat="fgsm"):
    return measure(s, trials(s.table3_pairs, s.seeds, threats=[threat]))


def test_seeds_from_separate_machines_give_the_tables_of_one_run(small, tmp_path, elsewhere):
    measurements = accuracies, lambda s: measure_hardened(s, trials(s.table3_pairs, s.seeds, ["hardened"]))
    for seed in (1, 0):
        own = small.replace(seeds=[seed], seeds_folder=str(tmp_path / f"machine{seed}"))
        for measurement in measurements:
            measurement(own)
        shutil.copytree(own.seeds_folder, small.seeds_folder, dirs_exist_ok=True)
    whole = [measurement(small.replace(seeds=[0, 1], seeds_folder=None)) for measurement in measurements]
    elsewhere()
    for measurement, expected in zip(measurements, whole, strict=True):
        pd.testing.assert_frame_equal(measurement(small.replace(seeds=[0, 1], jobs=5)), expected, check_exact=True)
    assert sorted(path.name[:6] for path in tmp_path.glob("seeds/scored/*")) == ["seed-0", "seed-1"]
    assert not any("the " in path.read_text() for path in tmp_path.glob("seeds/*/*"))


def test_a_run_that_dies_keeps_the_seeds_that_it_finished(small, monkeypatch, elsewhere):
    compute = Call.compute
    monkeypatch.setattr(Call, "compute", lambda call: 1 / 0 if 1 in call.flat else compute(call))
    with pytest.raises(ZeroDivisionError):
        accuracies(small.replace(seeds=[0, 1]))
    elsewhere()
    assert accuracies(small.replace(seeds=[0])).seed.tolist() == [0]


@pytest.mark.parametrize("change", ["setting", "code", "synonyms", "data"])
def test_an_outcome_is_measured_anew_after_a_change(change, small, tmp_path, monkeypatch, elsewhere):
    table = tmp_path / "synonyms.json"
    table.write_text('{"good": ["fine"]}')
    own = small.replace(synonym_table=str(table))
    accuracies(own, "synonyms")
    elsewhere()
    accuracies(own, "synonyms")
    if change == "code":
        monkeypatch.setattr(*EDITED)
    if change == "synonyms":
        table.write_text('{"good": ["nice"]}')
    changes = {"setting": {"stranger_budget": 0.1}, "data": {"max_reviews": 90}}.get(change, {})
    with pytest.raises(pytest.fail.Exception, match="was measured"):
        accuracies(own.replace(**changes), "synonyms")


def test_a_redrawn_run_reads_other_code_but_pools_nothing_with_it(small, monkeypatch, elsewhere):
    before = accuracies(small)
    elsewhere()
    monkeypatch.setattr(*EDITED)
    pd.testing.assert_frame_equal(accuracies(small.replace(redraw=True)), before)
    for changes in ({"seeds": [0, 1]}, {"epsilon": 0.2}):
        with pytest.raises(InputError, match="holds no outcome of"):
            accuracies(small.replace(redraw=True, **changes))


def test_a_machine_with_a_gpu_reads_what_one_without_measured(small, monkeypatch, elsewhere):
    small = small.replace(device="auto")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    before = accuracies(small)
    elsewhere()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("l2w_lib.models.base._works", lambda name: True)
    pd.testing.assert_frame_equal(accuracies(small.replace(redraw=True)), before)
    pd.testing.assert_frame_equal(accuracies(small), before)


@pytest.mark.parametrize("redraw", [True, False])
def test_only_a_redraw_credits_the_commit_that_measured(redraw, small, monkeypatch):
    elsewhen = outcomes.provenance() | {"commit": "abcdef0123"}
    monkeypatch.setattr(outcomes, "provenance", lambda: elsewhen)
    outcomes.store(small, "scored", 0, (), {}, 0)
    said = []
    monkeypatch.setattr(notebook, "say", said.append)
    notebook.start({"seeds_folder": small.seeds_folder, "redraw": redraw})
    assert "are read" in said[-1]
    assert ("commit abcdef0," in said[-1]) == redraw


def test_a_redraw_of_many_commits_counts_them(small, monkeypatch):
    for seed, commit in enumerate(["abcdef0123", "9876543210"]):
        monkeypatch.setattr(outcomes, "provenance", (outcomes.provenance() | {"commit": commit}).copy)
        outcomes.store(small, "scored", seed, (seed,), {}, 0)
    assert "at 2 commits" in notebook.measured_by(outcomes.every_line(small))


def test_only_a_redraw_that_lacks_an_outcome_finds_it_unavailable(small):
    accuracies(small)
    stored, lacking = trials(small.table3_pairs, [small.seeds[0], 7], threats=["fgsm"])
    redrawn = small.replace(redraw=True)
    assert scored.is_available(small, lacking)
    assert scored.is_available(redrawn, stored)
    assert not scored.is_available(redrawn, lacking)


def test_a_damaged_file_is_refused_and_kept(small, tmp_path):
    accuracies(small)
    [path] = tmp_path.glob("seeds/scored/*")
    path.write_text(cut := path.read_text()[:100])
    with pytest.raises(InputError, match="no outcomes that this version"):
        accuracies(small)
    assert path.read_text() == cut


def test_an_outcome_survives_json_exactly():
    table = pd.DataFrame({"word": ["é", "1"], "right": [True, False], "x": np.float32([0.1, np.nan]), "n": [1, 2]})
    value = (table, {"answers": np.eye(2, 3, dtype=bool), "share": np.float64(1 / 3), "none": None})
    again, more = outcomes.decoded(json.loads(json.dumps(outcomes.encoded(value))))
    pd.testing.assert_frame_equal(again, table, check_exact=True)
    np.testing.assert_equal(more, value[1])


def test_seed_files_of_format_1_open_when_redrawn_and_are_otherwise_refused():
    """The fixture is a released file, cut to its first three rows."""

    def tables(**changes):
        s = load_settings("pretrained", {"seeds_folder": str(ROOT / "tests/fixtures/seeds"), "seeds": [0], **changes})
        return old_tables(s, "strangers")

    with pytest.raises(InputError, match="earlier release"):
        tables()
    with pytest.raises(InputError, match="whole_budget = False"):
        tables(redraw=True)
    hardening = {"restore": True, "language_model": "distilbert/distilbert-base-uncased"}
    then = json.loads((ROOT / "tests/fixtures/seeds/strangers_0.json").read_text())["parameters"]
    plus = {name: then[name] for name in ("defenses", "plus_steps")}
    [found] = tables(redraw=True, whole_budget=False, practice_as_attacker=False, **hardening, **plus)
    assert found.threat.tolist() == ["clean", "unattacked", "random"]
    assert found.correct.map(np.mean).tolist() == pytest.approx(found.accuracy.tolist())


def test_a_row_is_added_beside_stored_ones_and_none_of_those_is_trained(small, empty_cache, tmp_path, monkeypatch):
    def rows(s, *defenses):
        return measure(s, trials(s.table3_pairs, s.seeds, ["none", *defenses]))

    expected = rows(small.replace(seeds_folder=None), "distillation", "adversarial_training")
    rows(small, "distillation")
    stored = {path: path.read_bytes() for path in tmp_path.glob("seeds/*/*")}
    monkeypatch.setattr(*EDITED)
    monkeypatch.setattr("l2w_lib.defenses.baselines.distillation", lambda *arguments: pytest.fail("trained again"))
    redrawn = small.replace(redraw=True)
    pd.testing.assert_frame_equal(rows(redrawn, "distillation", "adversarial_training"), expected)
    assert {path: path.read_bytes() for path in tmp_path.glob("seeds/*/*")} == stored

    shutil.rmtree(empty_cache)
    monkeypatch.setattr(TextModel, "predict", lambda model, texts: 1 - model.predict_proba(texts).argmax(1))
    with pytest.raises(InputError, match="does not repeat the stored answers"):
        rows(redrawn, "adversarial_training")


def test_a_file_of_the_release_before_opens():
    """The fixture is a released file, whole."""
    s = load_settings("paper", {"seeds_folder": str(ROOT / "tests/fixtures/seeds/format_2")})
    [line] = outcomes.of_step(s, "literal_search")['["magazines", 0]']
    trace = outcomes.decoded(line.results['["magazines", 0]'])
    assert (len(trace), trace.accepted.sum()) == (26, 9)
    assert still_true(s, of_the_experiment(line.facts))


@pytest.mark.parametrize(("part", "is_read"), [("None", True), ("'gate'", False)])
def test_an_outcome_of_the_earlier_learn2weight_plus_is_read_unless_it_is_an_ablation(part, is_read, s):
    assert still_true(s, {"plus_hidden": "48", "plus_without": part}) == is_read
