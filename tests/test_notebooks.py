import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from notebook_code import defined_in

from l2w_lib import registry
from l2w_lib.intervals import Interval
from l2w_lib.settings import TUNED, Settings

ROOT = Path(__file__).parent.parent
SOURCES = sorted((ROOT / "notebooks").glob("*.ipynb"))


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def prose(path):
    """On one line, and with the minus sign that Python prints."""
    return " ".join((ROOT / path).read_text(encoding="utf-8").replace("\N{MINUS SIGN}", "-").split())


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)
def test_a_notebook_is_stored_executed_with_a_checked_cell(path):
    cells = code_cells(path)
    assert "parameters" in cells[0].metadata.tags
    assert all(cell.execution_count for cell in cells), "nbval skips cells that were not executed: make notebooks"
    assert any("NBVAL_CHECK_OUTPUT" in cell.source and cell.outputs for cell in cells)


def test_committed_outputs_hold_no_paths_or_warnings():
    for path in [*SOURCES, *ROOT.glob("outputs/[pg]*/*.ipynb")]:
        for output in (output for cell in code_cells(path) for output in cell.outputs):
            assert output.get("name") != "stderr", path
            shown = {kind: value for kind, value in output.get("data", output).items() if kind != "image/png"}
            assert not re.search(r"/(home|Users|tmp|root)/|site-packages", str(shown)), path


def test_nbval_fails_when_the_attack_is_broken(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/02_attack_study.ipynb", 4)
    sabotage = "from l2w_lib.attacks import fgsm\nfgsm.FGSM.propose = fgsm.RandomSwaps.propose\n"
    next(cell for cell in notebook.cells if "start(globals())" in cell.source).source += f"\n{sabotage}"
    nbformat.write(notebook, tmp_path / "broken.ipynb")
    environment = os.environ | {"L2W_CACHE": str(tmp_path / "cache"), "L2W_OUT": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", "broken.ipynb"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert "1 failed" in result.stdout
    assert "Cell outputs differ" in result.stdout
    assert "The attack beats random swaps" in result.stdout


def spread(table, column):
    by_seed = table.groupby("seed")[column].mean()
    return f"{by_seed.mean():.3f} ± {by_seed.std():.3f} |"


def test_the_reference_run_has_every_cell_and_the_report_repeats_it():
    table2, table3, table4 = (pd.read_csv(ROOT / f"outputs/paper/tables/table{number}.csv") for number in (2, 3, 4))
    assert [len(table2), len(table3), len(table4)] == [9 * 10, 6 * 7 * 10, 9 * (4 * 3 + 1)]
    assert all(table.notna().all(axis=None) and (table.data == "real").all() for table in (table2, table3, table4))
    readme, report = prose("README.md"), prose("docs/report.md")
    for column in ("original", "after_attack", "stops_at_success", "random_control"):
        assert spread(table2, column) in report
    before, after, control = (f"{table2[name].mean():.0%}" for name in ("original", "after_attack", "random_control"))
    assert f"from {before} right to {after}. As many random changes leave it at {control}" in readme


def test_the_report_repeats_the_verdicts():
    claims = pd.read_csv(ROOT / "outputs/paper/tables/claims.csv", keep_default_na=False)
    assert claims.claim.nunique() == 10
    for number, rows in claims.groupby("claim"):
        found = rows.groupby("sets").verdict.last()
        verdict = found.item() if len(found) == 1 else f"{found.near} on near sets, {found.strong} on strong"
        assert re.search(rf"\| {number} \|[^|]*\| {verdict} \|", prose("docs/report.md"))


@pytest.mark.parametrize("name", [f"claim_{number}" for number in (1, 2, 3, 4, 7, 8, 9, 10)] + ["claims_5_and_6"])
def test_notebook_10_agrees_with_the_notebook_that_shows_a_claim(name):
    own, every = (
        pd.read_csv(ROOT / f"outputs/paper/tables/formatted/{one}.csv", dtype=str) for one in (name, "claims")
    )
    assert 0 < len(own) == len(own.merge(every))


def test_the_readme_repeats_the_headline_with_its_catch():
    table = pd.read_csv(ROOT / "outputs/paper/tables/table3.csv")
    assert (table.data == "real").all()
    assert (table.groupby(["defense", "seed"]).size() == 6).all()
    readme = prose("README.md")
    columns = ["accuracy", "unattacked", "reversed"]
    for _, rows in table.groupby("defense"):
        assert " ".join(spread(rows, column) for column in columns) in readme
    shares = table.groupby("defense")[columns].mean().map("{:.0%}".format)
    none, ours = shares.loc["none"], shares.loc["learn2weight_strong"]
    assert f"lifts {none.accuracy} to {ours.accuracy}" in readme
    assert f"leave {ours.reversed}, where no defense has {none.reversed}" in readme
    assert f"it scores {ours.unattacked}, against {none.unattacked}" in readme
    assert f"which obey it, it reaches {shares.accuracy.learn2weight}" in readme
    fooled = spread(table[table.defense == "learn2weight_strong"], "fooled_only").removesuffix(" |")
    assert f"it scores {fooled} on strong sets" in prose("docs/report.md")


def test_the_report_repeats_table_4():
    means = pd.read_csv(ROOT / "outputs/paper/tables/table4.csv").groupby("architecture").mean(numeric_only=True)
    ours, none = (means[column].map("{:.2f}".format) for column in ("after_defense_strong", "after_attack"))
    report = prose("docs/report.md")
    assert f"scores {ours.lstm} against an LSTM and {ours.logreg} against logistic regression" in report
    assert f"{ours.cnn} against a CNN and {ours.bert} against BERT" in report
    assert f"those are {none.lstm}, {none.logreg}, {none.cnn} and {none.bert}." in report


def test_the_report_repeats_the_gains_and_the_share_of_changed_meaning():
    report = prose("docs/report.md")
    claims = pd.read_csv(ROOT / "outputs/paper/tables/claims.csv")
    quoted = claims[claims.part.str.match(r"learn2weight\w* . none(, clean)?$|intra-attack")]
    assert len(quoted) == 5
    for row in quoted.itertuples():
        assert format(Interval(row.measured, row.low, row.high)) in report
    judged = pd.read_csv(ROOT / "outputs/pretrained/tables/stranger_validity.csv").set_index("threat")
    before, after = judged.judged_accuracy[["unattacked", "fgsm_whole"]]
    kept = judged.accuracy_meaning_kept.fgsm_whole
    assert f"from {before:.3f} to {after:.3f}" in report
    assert f"it leaves {kept:.3f}. By that measure {(kept - after) / (before - after):.0%}" in report


def test_the_report_repeats_why_it_works():
    strength, thetas, responses, robustness, readings = tables = [
        pd.read_csv(ROOT / f"outputs/paper/tables/{name}.csv")
        for name in ("strength", "thetas", "responses", "robustness", "readings")
    ]
    assert all(table.seed.nunique() == 3 and (table.data == "real").all() for table in tables)
    report = prose("docs/report.md")
    swept = strength[strength.defense == "learn2weight_strong"].pivot_table("accuracy", "epsilon", "threat")
    best = swept.fgsm.idxmax()
    assert f"rises to {swept.fgsm[best]:.2f} at ε = {best}" in report
    assert f"down to {swept.fgsm_reversed[best]:.2f}" in report
    alone = thetas.query("sets == 'strong' and j > 0").groupby("threat").accuracy.mean()
    assert f"score {alone.fgsm:.2f} under attack and {alone.clean:.2f}" in report
    along = responses.query("sets == 'strong'").groupby("threat").response.mean().map("{:.2f}".format)
    assert f"domain with {along.clean}, another domain with {along.unattacked}" in report
    assert f"random swaps with {along.random} and the attack with {along.fgsm}" in report
    means = robustness.pivot_table("accuracy", "defense", "threat").map("{:.3f}".format)
    ours, twin = means.loc["learn2weight_strong"], means.loc["static_twin_strong"]
    assert f"scores {ours.fgsm}, and its static twin {twin.fgsm}" in report
    assert f"{ours.clean} against {twin.clean}" in report
    tried = readings[readings.defense == "learn2weight_strong"].groupby("reading").mean(numeric_only=True)
    assert len(tried) == 4
    for row in tried.itertuples():
        assert f"{row.balanced_accuracy:.2f} and {row.balanced_reversed:.2f}" in report


def test_the_report_repeats_the_theory():
    pairs, views, appendix = (
        pd.read_csv(ROOT / f"outputs/paper/tables/{name}.csv") for name in ("theory", "claim_3_views", "appendix")
    )
    assert len(pairs) == 182 * 3
    report = prose("docs/report.md")
    holding = views.query("quantity == 'error after the attack' and low > 0 and p < 0.05").measured
    assert len(holding) == 5
    assert f"five measures of six, with rank correlations from {holding.min():.2f} to {holding.max():.2f}" in report
    close = pairs.groupby(["target", "attack"]).transfer_loss.mean() <= 0.1
    assert f"{close.mean():.0%} of pairs lie within 0.1" in report
    near, far = appendix[appendix.statement.str.startswith("Theorem 2")].verdict
    assert (near, far) == ("reproduced", "not reproduced")
    assert "Theorem 2 holds in part" in report


def test_the_grid_agrees_with_table_2():
    paper, grid = (
        pd.read_csv(ROOT / f"outputs/{run}/tables/table2.csv", index_col=["target", "attack", "seed"])
        for run in ("paper", "grid")
    )
    assert len(grid) == 182 * 3
    shared = paper.query("seed < 3")
    assert len(shared) == 9 * 3
    pd.testing.assert_frame_equal(grid.loc[shared.index], shared)


@pytest.mark.parametrize(("path", "most"), [("README.md", 750), ("docs/report.md", 2000)])
def test_the_story_stays_short(path, most):
    assert len([word for word in prose(path).split() if any(map(str.isalpha, word))]) < most


def test_the_defaults_are_what_tuning_chose():
    chosen = pd.read_csv(ROOT / "outputs/paper/tables/tuning.csv").query("chosen")
    assert len(chosen) >= 4
    assert [TUNED[name] for name in chosen.setting] == chosen.value.tolist()
    tried = pd.read_csv(ROOT / "outputs/strong_sets.csv")
    best = tried.loc[tried.score.idxmax()]
    frozen = {name.removeprefix("strong_"): value for name, value in Settings() if name.startswith("strong_") and value}
    assert frozen == best[list(frozen)].to_dict()


def test_the_pretrained_run_has_every_cell_and_the_report_repeats_it():
    table = pd.read_csv(ROOT / "outputs/pretrained/tables/strangers.csv")
    assert (table.data == "real").all()
    assert (table.groupby(["base", "defense", "threat"]).size() == 2 * 3).all()
    means = table.pivot_table("accuracy", ["base", "defense"], "threat")
    means["strangers"] = means[list(registry.SOURCES)].mean(axis=1)
    modern = means.strangers["intfloat/e5-small-v2", "none"]
    small, plus = means.strangers["lstm"][["none", "learn2weight_plus"]]
    assert f"{plus:.3f}, the undefended LSTM {small:.3f}, and `e5-small-v2` {modern:.3f}" in prose("docs/report.md")
    assert f"{modern:.0%}, where the small classifier has {small:.0%}" in prose("README.md")


@pytest.mark.parametrize(("name", "rows"), [("plus", 210), ("hardening", 288)])
def test_notebooks_11_and_13_agree_with_notebook_12(name, rows):
    strangers, other = (pd.read_csv(ROOT / f"outputs/pretrained/tables/{table}.csv") for table in ("strangers", name))
    other = other.assign(base=other.get("base", "lstm")).replace({"defense": {"repair, tune": "hardened"}})
    both = strangers.merge(other, on=["base", "target", "attack", "seed", "defense", "threat"])
    assert len(both) == rows
    assert both.accuracy_x.tolist() == both.accuracy_y.tolist()


def test_the_report_repeats_the_case_study():
    table = pd.read_csv(ROOT / "outputs/pretrained/tables/plus.csv")
    assert (table.data == "real").all()
    assert (table.groupby(["defense", "threat"]).size() == 2 * 3).all()
    means = table.pivot_table("accuracy", "defense", "threat").map("{:.3f}".format)
    ours, trained = means.loc["learn2weight_plus"], means.loc["adversarial_training"]
    report = prose("docs/report.md")
    assert f"it scores {ours.fgsm} under the attack" in report
    assert f"its static twin {means.fgsm.static_twin_plus}, and no defense {means.fgsm['none']}" in report
    assert f"from {ours.unattacked} to {ours.fgsm_reversed}, and random ones to {ours.random}" in report
    assert f"scores {trained.fgsm} there" in report
    assert f"from {trained.unattacked} to {trained.fgsm_reversed}" in report


def test_the_manual_repeats_the_run_of_the_strangers():
    table, won = (pd.read_csv(ROOT / f"outputs/pretrained/tables/{name}.csv") for name in ("strangers", "won_back"))
    means = table.pivot_table("accuracy", ["base", "defense"], "threat")
    found = {(row.base, row.defense, row.threat): Interval(row.measured, row.low, row.high) for row in won.itertuples()}
    manual = prose("docs/strangers.md")
    for base in table.base.unique():
        plain = f"{means.unattacked[base, 'none']:.3f}", f"{found[base, 'none', 'fgsm'].measured:.3f}"
        strangers = [
            format(found.get((base, defense, "all strangers"), "\N{EN DASH}"))
            for defense in ("none", "learn2weight", "hardened")
        ]
        assert f"| {' | '.join([*plain, *strangers])} |" in manual
    assert all(found[base, "hardened", "all strangers"].low > 0 for base in table.base.unique())
    assert "Only hardening wins back much" in manual
    others = won[(won.figure == "won_back") & (won.threat == "all strangers") & (won.defense != "hardened")]
    [clear] = others[others.low > 0].itertuples()
    assert (clear.defense, clear.base.partition("/")[0]) == ("learn2weight", "distilbert")
    assert f"Of the other {len(others)} rows of defenses, only Learn2Weight on DistilBERT" in manual
    own, strange = (found["lstm", "adversarial_training", threat].measured for threat in ("fgsm", "all strangers"))
    assert f"{own:.3f} under the attack that it trains against, and {strange:.3f} under the strangers" in manual


def test_the_manual_repeats_the_run_of_hardening():
    won, harm, flags = (
        pd.read_csv(ROOT / f"outputs/pretrained/tables/{name}.csv")
        for name in ("hardening_won_back", "hardening_harm", "flags")
    )
    assert all((table.data == "real").all() for table in (won, harm, flags))
    assert harm.parts.tolist() == list(defined_in("13").PARTS)
    manual = prose("docs/hardening.md")
    for part in harm.itertuples():
        rows = won[won.parts == part.parts].set_index("threat").loc[["spelling", "word swaps"]]
        gains = [f"{row.share:.0%}: {Interval(row.measured, row.low, row.high)}" for row in rows.itertuples()]
        assert f"| {part.parts} | {' | '.join(gains)} | {part.rewritten:.1%} | {part.made_wrong:.2%} |" in manual
    threats = ["clean", "unattacked", "typos", "lookalikes", "disguises", "fgsm", "synonyms", "masked_lm"]
    for name, shares in flags.pivot_table("flagged", "flag", "threat")[threats].map("{:.0%}".format).iterrows():
        assert f"| {name} | {' | '.join(shares)} |" in manual


def test_the_manual_repeats_the_trials_of_the_repair():
    table = pd.read_csv(ROOT / "outputs/repair.csv")
    manual = prose("docs/hardening.md")
    on_tasks = table[table.texts.isin(["support", "sms", "comments", "reviews"])]
    for (_, case), rows in on_tasks.groupby(["measure", "case"]):
        form = "{:.1%}" if case == "honest" else "{:.0%}"
        assert f"| {' | '.join(rows.value.map(form.format))} |" in manual
    for row in table[table.case == "correctly written"].itertuples():
        assert f"{row.value:.2%} of {row.n:,}" in manual


def test_the_manual_repeats_the_attacker_who_queries():
    table = pd.read_csv(ROOT / "outputs/pretrained/tables/hardening_queried.csv")
    assert (table.data == "real").all()
    left = table.pivot_table("accuracy", "threat", "defense").map("{:.2f}".format)
    manual = prose("docs/hardening.md")
    assert (
        f"{table.unattacked[0]:.2f} to {left.hardened.synonyms}, and the undefended one to {left.none.synonyms}"
        in manual
    )
    assert f"{left.hardened.typos} against {left.none.typos}. That is one seed and {table.n[0]} reviews" in manual
