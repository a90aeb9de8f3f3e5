"""Labels match by name or by a map, and never by a guess."""

import argparse
import shlex

import numpy as np
import pytest

from l2w_lib import InputError
from l2w_tools.readers import match_labels, parse_label_map


def match(labels, known, *entries, **options):
    return match_labels(labels, known, parse_label_map(entries), owner="theirs.csv", **options)


@pytest.mark.parametrize(
    ("labels", "known"),
    [
        ([0, 1], [0, 1]),
        (["0", "1.0"], [0, 1]),
        (np.array([0.0, 1.0]), np.array([0, 1])),
        (["LABEL_0", "LABEL_1"], [0, 1]),
        (["NEGATIVE", "POSITIVE"], ["neg", "pos"]),
        ([False, True], ["false", "true"]),
        (["Billing", "quality"], ["billing", "quality", "shipping"]),
    ],
)
def test_names_settle_it(labels, known):
    assert match(labels, known[::-1]) == dict(zip(labels, known, strict=False))


@pytest.mark.parametrize(
    ("labels", "known"),
    [
        ([1, 2], [0, 1]),
        ([-1, 1], [0, 1]),
        ([0, 1], [0, 1, 2]),
        ([0, 1], ["negative", "positive"]),
        (["NEGATIVE", "POSITIVE"], [0, 1]),
        ([False, True], [0, 1]),
        (["very bad", "positive"], ["negative", "positive"]),
    ],
)
def test_otherwise_the_message_gives_flags_that_work(labels, known):
    with pytest.raises(InputError, match="theirs.csv.*--label-map A=B") as caught:
        match(labels, known)
    parser = argparse.ArgumentParser()
    parser.add_argument("--label-map", action="append")
    entries = parser.parse_args(shlex.split(str(caught.value).split("for example: ")[1])).label_map
    assert list(match(labels, known, *entries).values()) == known[:2]


def test_a_map_may_swap_merge_or_leave_the_obvious_out():
    assert match([0, 1], [0, 1], "0=1", "1=0") == match([0, 1], [0, 1], "0=1,1=0") == {0: 1, 1: 0}
    assert match([1, 2, 5], ["neg", "pos"], "1=neg", "2=neg", "5=Positive") == {1: "neg", 2: "neg", 5: "pos"}
    assert match([-1, 1], [0, 1], "-1=0") == {-1: 0, 1: 1}


def test_half_a_swap_is_refused():
    with pytest.raises(InputError, match="1=0"):
        match([0, 1], [0, 1], "0=1")


@pytest.mark.parametrize("entry", ["7=1", "1=7"])
def test_an_unknown_label_is_refused(entry):
    with pytest.raises(InputError, match="names '7'"):
        match([0, 1], [0, 1], entry)


def test_a_map_shared_by_several_sources():
    assert match([0, 1], [0, 1], "POSITIVE=1", allow_unused=True) == {0: 0, 1: 1}


@pytest.mark.parametrize("entries", [["1"], ["=1"], ["1="], ["a=b=c"], ["1=a", "1=b"]])
def test_malformed_map(entries):
    with pytest.raises(InputError, match="--label-map"):
        parse_label_map(entries)
