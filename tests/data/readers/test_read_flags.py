"""Options that name the file they are for."""

import argparse
import json
from pathlib import Path

import pytest

from l2w_lib import InputError, options_for, read_reviews
from l2w_tools.readers import add_reader_arguments, reader_options

INPUTS = Path(__file__).parents[2] / "fixtures" / "inputs"
PATHS = ["data/ours.csv", "data/theirs.csv", "old/ours.csv", "data/kitchen", "header"]


def parse(*flags, paths=PATHS):
    parser = argparse.ArgumentParser()
    parser.add_argument("files", nargs="+")
    add_reader_arguments(parser)
    return json.loads(json.dumps(reader_options(parser.parse_args([*paths, *flags]))))


@pytest.mark.parametrize("value", ["stars", "Q1: your verdict", ":", "meta.info:label"])
def test_a_plain_value_serves_every_file(value):
    reader = parse("--label-column", "first", "--label-column", value)
    assert reader == {"label_column": value}
    assert [options_for(reader, path, PATHS) for path in PATHS] == [reader] * len(PATHS)


def test_a_value_for_one_file_overrides_the_plain_one_there():
    reader = parse("--label-column=theirs.csv:stars", "--label-column=y", "--separator=theirs.csv::", "--quotes=no")
    assert reader == {"label_column": "y", "quotes": "no", "theirs.csv": {"label_column": "stars", "separator": ":"}}
    assert options_for(reader, "data/theirs.csv", PATHS) == {"label_column": "stars", "separator": ":", "quotes": "no"}
    assert options_for(reader, "data/ours.csv", PATHS) == {"label_column": "y", "quotes": "no"}


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("old/ours.csv", "old/ours.csv"),
        ("./data/ours.csv", "data/ours.csv"),
        (str(Path("data/theirs.csv").absolute()), "data/theirs.csv"),
        ("kitchen", "data/kitchen"),
        ("data/kitchen/", "data/kitchen"),
        ("header", "header"),
    ],
    ids=range(6),
)
def test_ways_to_name_a_file(name, meant):
    reader = parse("--encoding", f"{name}:cp1251", "--header", "yes")
    assert [path for path in PATHS if options_for(reader, path, PATHS).get("encoding") == "cp1251"] == [meant]


def test_a_windows_path_keeps_its_colon():
    assert parse("--sheet", r"C:\in\a.xlsx:May: all") == {r"C:\in\a.xlsx": {"sheet": "May: all"}}


@pytest.mark.parametrize(("name", "words"), [("thiers.csv", "none"), ("ours.csv", "several")])
def test_a_name_must_be_that_of_one_file(name, words):
    with pytest.raises(InputError, match=f"'{name}', which names {words} of the files 'data/ours.csv'"):
        options_for(parse("--label-column", f"{name}:stars"), "data/kitchen", PATHS)


def test_reading_one_file_takes_options_that_name_it():
    path = str(INPUTS / "two_label_columns.csv")
    reader = parse("--label-column", "two_label_columns.csv:second_rater", paths=[path])
    assert read_reviews(path, **reader).summary()["labels"] == {"0": 8, "1": 3}
    with pytest.raises(InputError, match="names none"):
        read_reviews(INPUTS / "clean.csv", **reader)
    with pytest.raises(InputError, match="no reading option 'label'"):
        read_reviews(path, **{path: {"label": 2}})
