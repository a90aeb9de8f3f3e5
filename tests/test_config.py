import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from l2w_lib import InputError, InputWarning
from l2w_lib.profiles import load_settings, parse_overrides, profile_names
from l2w_tools.cli import main
from l2w_tools.settings import Settings

ROOT = Path(__file__).parent.parent


def test_the_paper_profile_is_the_defaults_with_bert_in_full():
    paper = load_settings("paper")
    changed = {name for name, value in paper if value != getattr(Settings(), name)}
    assert {name for name in changed if not name.startswith("bert_")} == {"notebooks", "seeds", "bfloat16", "portable"}
    assert (len(paper.seeds), len(paper.with_few_seeds.seeds)) == (10, 3)
    assert (paper.bert_layers, paper.bert_train_reviews, paper.bert_test_reviews) == (None, None, None)
    assert paper.bert_tokens >= 128
    assert [len(getattr(Settings(), f"table{n}_pairs")) for n in (2, 3, 4)] == [9, 6, 9]
    assert len(load_settings("grid").attack_pairs) == 182
    assert [name for name in profile_names() if load_settings(name).synthetic] == ["demo"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "--set", "epsilom=0.3"], "Did you mean 'epsilon'"),
        (["demo", "--set", "epsilon=big"], "epsilon cannot be 'big'"),
        (["demo", "--set", "epsilon=1.5"], "less than or equal to 1"),
        (["demo", "--set", "epochs=yes"], "valid integer"),
        (["demo", "--set", "seeds=[]"], "at least 1"),
        (["demo", "--set", "seeds=1,1"], "twice"),
        (["demo", "--set", "seeds"], "KEY=VALUE"),
        (["demo", "--set", "architectures=lstn"], "'lstm'"),
        (["demo", "--set", "defenses=distilation"], "Did you mean 'distillation'"),
        (["demo", "--set", "defenses=nowhere:Mine"], "Cannot load nowhere:Mine"),
        (["demo", "--set", "domains=novels,flims"], "Did you mean 'films'"),
        (["demo", "--set", "table2_pairs=[[films,films]]"], "two different domains"),
        (["demo", "--set", "embeddings=missing.txt"], "missing.txt"),
        (["demo", "--only", "99"], "Unknown notebook"),
        (["demo", "--jobs", "0"], "jobs"),
        (["demo", "--set", "attacks=fgsm,tpyos"], "Did you mean 'typos'"),
        (["demo", "--set", "candidates=synonym"], "Did you mean 'synonyms'"),
        (["demo", "--set", "base=stand-in", "--set", "defenses=learn2weight_plus"], "cannot work on the base"),
        (["demo", "--set", "corpus=nowhere"], "No such file or directory: nowhere. It was looked for in"),
        (["demo", "--set", "readings=trained vectors"], "trained word vectors"),
        (["demo", "--set", "redraw=true"], "needs a seeds_folder"),
        (["demo", "--set", "redraw=true", "--set", "seeds_folder=nowhere"], "No such file"),
        (["demo", "--set", "eps=0.2"], "Did you mean 'epsilon'"),
        (["dmeo"], "Did you mean 'demo'"),
        (["missing.yaml"], "No such file"),
    ],
)
def test_bad_input_is_refused_before_any_work(arguments, message, tmp_path, capsys):
    assert main(["run", *arguments, "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_values_that_yaml_misreads():
    values = parse_overrides(
        ["learning_rate=1e-3", "deduplicate=no", "seeds=0,1", "defenses=none,a:B", "notebooks=1,08"]
    )
    s = load_settings("demo", values)
    assert (s.learning_rate, s.deduplicate, s.seeds) == (0.001, False, (0, 1))
    assert (s.defenses, s.notebooks) == (("none", "a:B"), ("01", "08"))


def test_a_file_for_real_data_does_not_inherit_the_demo(tmp_path):
    (tmp_path / "mine.yaml").write_text("corpus: fdu-mtl\nseeds: [7]\n")
    assert load_settings(str(tmp_path / "mine.yaml")) == load_settings("paper").replace(seeds=(7,))


@pytest.mark.parametrize("content", ["- a list", "seeds: [0", "seeds: [0]\nseeds: [1]", "", "1: 2", "profile: fast"])
def test_a_bad_file_is_refused(content, tmp_path):
    (tmp_path / "mine.yaml").write_text(content)
    with pytest.raises(InputError):
        load_settings(str(tmp_path / "mine.yaml"))


def test_a_file_that_names_retired_notebooks_and_readings_still_opens(tmp_path):
    (tmp_path / "mine.yaml").write_text('notebooks: ["05", "14", "15"]\nreadings: [d_max 0.3, trained word vectors]')
    s = load_settings(str(tmp_path / "mine.yaml"))
    assert (s.notebooks, s.readings) == (("05", "08"), ("trained word vectors",))


def test_a_file_that_names_the_earlier_learn2weight_plus_still_opens(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "plus_hidden: 8\nplus_steps: 9\ndefenses: [learn2weight_plus, static_twin_plus]"
    )
    with pytest.warns(InputWarning, match="plus_hidden has no effect"):
        s = load_settings(str(tmp_path / "mine.yaml"))
    assert (s.plus_steps, s.defenses) == (9, ("learn2weight_plus",))


def test_pip_and_conda_pin_the_same_versions():
    pip = dict(re.findall(r"^([\w-]+)==(\S+)$", (ROOT / "requirements.txt").read_text(), re.MULTILINE))
    listed = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    conda = dict(entry.split("=") for entry in listed if isinstance(entry, str) and "=" in entry)
    conda |= dict(entry.split("==") for entry in listed[-1]["pip"] if "==" in entry)
    conda |= {"torch": conda.pop("pytorch-cpu"), "matplotlib": conda.pop("matplotlib-base")}
    assert pip | {"python": "3.11"} == conda


def test_every_setting_is_documented():
    text = (ROOT / "docs" / "parameters.md").read_text(encoding="utf-8")
    assert [
        name
        for name, field in Settings.model_fields.items()
        if f"`{name}`" not in text or field.description not in text
    ] == []


def test_no_name_is_suggested_unless_it_is_close():
    with pytest.raises(InputError, match=r"^Unknown setting 'lr'\.$"):
        load_settings("demo", {"lr": 0.1})


@pytest.mark.parametrize(
    ("name", "forms", "value"),
    [
        ("seeds", ["[0, 1]", "0,1", "(0, 1)", range(2), np.arange(2), [0, 1], ["0", "1"]], (0, 1)),
        ("seeds", [0, "0", "(0,)"], (0,)),
        ("table2_pairs", ["[[a, b]]", "(('a', 'b'),)", ["('a', 'b')"], "[['a', 'b']]"], (("a", "b"),)),
        ("max_reviews", ["null", "None", "", None], None),
        ("readings", ["", "[]", []], ()),
        ("whole_budget", ["false", "no", False], False),
        ("protect", ["no,all", "[no, all]"], ("no", "all")),
        ("embeddings", ["my #1: vectors.txt", Path("my #1: vectors.txt")], "my #1: vectors.txt"),
        ("tuning_domain", [2020, "2020", "'2020'"], "2020"),
    ],
)
def test_a_value_is_read_in_every_form_that_papermill_hands_over(name, forms, value):
    assert [getattr(load_settings("demo", {name: form}), name) for form in forms] == [value] * len(forms)
