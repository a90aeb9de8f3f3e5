import gzip

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from l2w_lib import InputError
from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.nearest import NearestWord
from l2w_lib.data.text import is_word, tokens
from l2w_lib.data.vectors import read_vectors

WORDS = ["good", "bad", "do", "it", "cafe", "café", "nice", "n't", "."]
LEXICON = Lexicon.from_vectors(WORDS, np.eye(len(WORDS)), max_tokens=12)
PIECES = st.sampled_from(
    [*WORDS, "Good", "BAD", " ", "  ", "\n", "\t", "\u00a0", "'s", "’", "-", "!!!", "\u0301", "İ", "😀"]
)


def test_tokens_are_gloves():
    assert tokens("I DON’T think it's well-made...") == [
        "i",
        "do",
        "n't",
        "think",
        "it",
        "'s",
        "well",
        "-",
        "made",
        "...",
    ]


def test_combining_marks_stay_with_their_word():
    assert tokens("फिल्म ดีมาก cafe\u0301!") == ["फिल्म", "ดีมาก", "café", "!"]
    assert LEXICON.ids("Cafe\u0301").tolist() == LEXICON.ids("café").tolist()


@pytest.mark.parametrize(
    "protected",
    [
        "https://good.example/good?bad=good",
        "www.good.com",
        "good.bad@good.org",
        "@good",
        "#good",
        "/good/bad",
        r"C:\good\bad",
        "good.txt",
        '<a title="a good one">',
        "</good>",
        "&good;",
        "[good]",
        "{{ good }}",
        "[x](good/bad)",
        "`good`",
    ],
)
def test_addresses_and_markup_are_never_rewritten(protected):
    lexicon = Lexicon.from_vectors(WORDS, np.eye(len(WORDS)), max_tokens=99)
    text = f"good {protected} good/bad <b>bad</b>"
    review = lexicon.encode_one(text)
    changed = np.where(review.swappable, lexicon.index["nice"], review.ids)
    assert lexicon.rewrite(text, review, changed) == f"nice {protected} nice/nice <b>nice</b>"


def test_fragments_are_no_words():
    assert list(filter(is_word, ["wo", "ca", "didn", "ll", "www", "won", "can", "a", "फिल्म"])) == [
        "won",
        "can",
        "a",
        "फिल्म",
    ]


def test_a_swap_keeps_case_spacing_and_the_tail():
    text = "Good,\tBAD!  don't good" + " ." * 10 + " good"
    review = LEXICON.encode_one(text)
    changed = np.where(review.swappable, LEXICON.index["nice"], review.ids)
    assert LEXICON.rewrite(text, review, changed) == "Nice,\tNICE!  don't nice" + " ." * 10 + " good"


@given(st.lists(PIECES | st.text(max_size=3), max_size=30).map("".join))
def test_text_round_trip(text):
    review = LEXICON.encode_one(text)
    assert LEXICON.rewrite(text, review, review.ids) == text
    assert LEXICON.ids(text).tolist() == review.ids.tolist()
    changed = np.where(review.swappable, LEXICON.index["nice"], review.ids)
    rewritten = LEXICON.rewrite(text, review, changed)
    assert LEXICON.ids(rewritten).tolist() == changed.tolist()
    assert [mark for mark in rewritten if not mark.isalpha()] == [mark for mark in text if not mark.isalpha()]


@pytest.mark.parametrize("epsilon", [0, 0.05, 0.1, 0.4, 2])
def test_fast_nearest_word_equals_the_plain_search(epsilon):
    rng = np.random.default_rng(0)
    vectors, candidates = rng.normal(size=(2500, 12)).astype(np.float32), rng.random(2500) < 0.9
    words = rng.integers(2500, size=300)
    queries = (vectors[words] + epsilon * rng.choice([-1, 1], (300, 12))).astype(np.float32)
    distance = ((queries[:, None].astype(float) - vectors) ** 2).sum(2)
    distance[:, ~candidates] = distance[np.arange(300), words] = np.inf
    nearest = NearestWord(vectors, candidates)
    assert nearest(words, queries).tolist() == distance.argmin(1).tolist()
    assert nearest.scan_with_torch(words, queries, torch.device("cpu")).tolist() == distance.argmin(1).tolist()
    if epsilon == 0:
        assert nearest.neighbors(words).tolist() == distance.argsort(1)[:, :64].tolist()


GLOVE = "the 1 2\nof 3 4\ncafé 5 6\n"


@pytest.mark.parametrize(
    "content",
    [
        GLOVE.encode(),
        ("3 2\n" + GLOVE.replace("\n", " \r\n")).encode("utf-8-sig"),
        GLOVE.replace(" ", "\t").encode("utf-16"),
        gzip.compress(GLOVE.encode()),
        (GLOVE + "\nThe 7 8\n").encode(),
    ],
)
def test_vectors_as_people_have_them(content, tmp_path):
    (tmp_path / "v").write_bytes(content)
    words, vectors = read_vectors(tmp_path / "v", 10)
    assert (words, vectors.tolist()) == (["the", "of", "café"], [[1, 2], [3, 4], [5, 6]])


@pytest.mark.parametrize(
    "content",
    [b"", b"the\nof\nto\n", b"\x80\x81 binary", gzip.compress(GLOVE.encode())[:20]]
    + [(GLOVE + line).encode() for line in ("to 1", "to 1 2 3", "to 1 nan", "to 1 x")],
)
def test_bad_vectors_are_refused(content, tmp_path):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(InputError):
        read_vectors(tmp_path / "v", 10)
