"""Each sample file gives the reading that `expected.json` records."""

import argparse
import json
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from l2w_lib import InputError, InputWarning, load_reviews, read_reviews
from l2w_tools.readers import add_reader_arguments, reader_options

INPUTS = Path(__file__).parents[2] / "fixtures" / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", [name for name in EXPECTED if "rows" in EXPECTED[name]])
def test_sample_is_read(name):
    reading, expected = read_reviews(INPUTS / name), EXPECTED[name]
    summary = json.loads(json.dumps(reading.summary()))
    assert list(reading.frame.columns) == ["text", "label"]
    assert summary == reading.frame.attrs["reading"]
    assert summary["rows"] == expected["rows"]
    assert sorted(summary["labels"].values()) == expected["class_sizes"]
    assert summary["skipped"] == (name == "stars.csv")
    assert any(expected["contains"] in text for text in reading.frame.text)
    assert f"{expected['rows']:,} rows" in reading.describe()


@pytest.mark.parametrize("name", [name for name in EXPECTED if "refused_naming" in EXPECTED[name]])
def test_sample_is_refused(name):
    with pytest.raises(InputError) as caught:
        read_reviews(INPUTS / name)
    cause = str(caught.value).split(name, 1)[1]
    assert all(word in cause for word in EXPECTED[name]["refused_naming"])


@pytest.mark.parametrize(
    ("name", "positive"),
    [
        ("excel_european.csv", "positive"),
        ("pandas_export.csv", 1),
        ("stars.csv", "positive"),
        ("label_first.tsv", 1),
        ("sorted_by_label.jsonl", "positive"),
        ("fasttext.txt", 2),
        ("folder_per_class", "pos"),
    ],
)
def test_each_text_keeps_its_label(name, positive):
    clean, frame = read_reviews(INPUTS / "clean.csv").frame, read_reviews(INPUTS / name).frame
    assert set(zip(frame.text, frame.label == positive, strict=True)) == set(
        zip(clean.text, clean.label == 1, strict=True)
    )


def test_awkward_texts_stay_as_they_are():
    texts = list(load_reviews(INPUTS / "awkward_texts.csv").text)
    assert texts[:4] == ["Great", "NA", "null", ">" * 16]
    assert texts[6:10] == ["=1+1 is all it can do", "First line.\nSecond line, same review.", "とても良い", "5"]


def test_skipped_rows_warn_with_line_and_reason():
    with pytest.warns(InputWarning, match="line 13: a rating of 3"):
        frame = load_reviews(INPUTS / "stars.csv")
    assert frame.attrs["reading"]["skipped_rows"][0]["line"] == 13


@pytest.mark.parametrize("name", ["clean.csv", "pandas_export.csv", "label_first.tsv", "folder_per_class"])
def test_plain_files_do_not_warn(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        load_reviews(INPUTS / name)


def test_flags_settle_an_ambiguous_file():
    parser = argparse.ArgumentParser()
    add_reader_arguments(parser)
    assert reader_options(parser.parse_args([])) == {}
    flags = ["--label-column", "second_rater", "--text-column", "1", "--header", "yes", "--separator", "comma"]
    reading = read_reviews(INPUTS / "two_label_columns.csv", **reader_options(parser.parse_args(flags)))
    assert reading.summary()["labels"] == {"0": 8, "1": 3}


def test_importing_loads_no_heavy_library():
    code = "import sys, l2w_tools.readers; assert not {'pandas', 'pyarrow', 'openpyxl'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=INPUTS.parents[2])
