import json

import numpy as np
import pandas as pd
import pytest

from l2w_lib.errors import InputError
from l2w_lib.notebook import Run
from l2w_lib.study.strangers import ablation_results, flag_results, won_back


def coins(s):
    rows = [{"seed": seed, "accuracy": 1 / 3, "correct": np.array([False, False, True])} for seed in s.seeds]
    return pd.DataFrame(rows)


def never(s):
    raise AssertionError(f"seeds {s.seeds} were measured")


@pytest.fixture
def run_with(s, tmp_path):
    def run(**changes):
        return Run(s.replace(**{"seeds_folder": str(tmp_path / "seeds"), **changes}), tmp_path / "out", True)

    return run


def test_seeds_from_separate_runs_give_the_tables_and_intervals_of_one(run_with):
    small = {"bases": ["tfidf"], "table3_pairs": [["novels", "films"]], "max_reviews": 200, "language_model": None}
    measurements = ablation_results, flag_results
    whole = run_with(**small, seeds=[0, 1], seeds_folder=None).by_seed("hardening", *measurements)
    for seed in (1, 0):
        run_with(**small, seeds=[seed]).by_seed("hardening", *measurements)
    pooled = run_with(**small, seeds=[0, 1]).by_seed("hardening", never, never)

    for one, other in zip(whole, pooled, strict=True):
        pd.testing.assert_frame_equal(
            one.sort_values("seed", kind="stable", ignore_index=True), other, check_exact=True
        )
    expected = won_back(whole[0], "repair", ["typos"], 200)
    assert expected.measured > 0
    assert won_back(pooled[0], "repair", ["typos"], 200) == pytest.approx(expected)


def test_a_run_that_dies_keeps_the_seeds_that_it_finished(run_with, monkeypatch):
    with pytest.raises(AssertionError, match=r"seeds \(1,\)"):
        run_with(seeds=[0, 1]).by_seed("coins", lambda s: never(s) if 1 in s.seeds else coins(s))
    said = []
    monkeypatch.setattr("l2w_lib.notebook.say", said.append)
    [table] = run_with(seeds=[0, 1], jobs=5).by_seed("coins", lambda s: never(s) if 0 in s.seeds else coins(s))
    assert table.seed.tolist() == [0, 1]
    assert table.correct[0].tolist() == [False, False, True]
    assert [line[:14] for line in said] == ["Seed 0 is read"]


@pytest.mark.parametrize(
    ("changes", "edit", "message"),
    [
        ({"epsilon": 0.25}, str, "epsilon = 0.4, and this run has 0.25"),
        ({}, lambda text: text.replace('"seeds":[1]', '"seeds":[7]'), r"seeds = \[7\], and this run has \[1\]"),
        ({}, lambda text: json.dumps(json.loads(text) | {"data": {}}), "other reviews"),
        ({}, lambda text: json.dumps(json.loads(text) | {"format_version": 2}), "not a seed that this version"),
        ({}, lambda text: text[:100], "not a seed"),
    ],
)
def test_a_seed_that_does_not_belong_is_refused_before_any_work_and_kept(changes, edit, message, run_with, tmp_path):
    run_with(seeds=[1]).by_seed("coins", coins)
    path = tmp_path / "seeds" / "coins_1.json"
    path.write_text(text := edit(path.read_text()))
    with pytest.raises(InputError, match=message):
        run_with(seeds=[0, 1], **changes).by_seed("coins", never)
    assert path.read_text() == text
