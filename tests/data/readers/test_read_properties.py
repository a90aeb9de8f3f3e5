"""Whatever is written comes back, and whatever is given is either read or refused."""

import csv
import io
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from l2w_lib import InputError, read_reviews

INPUTS = Path(__file__).parents[2] / "fixtures" / "inputs"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)

pieces = st.sampled_from([*"\"',;|\t\n\\ <>{}[]=é良👍", "\r\n", "NA", "null", "123", "good", "text", "label", "a mug"])
texts = st.lists(pieces, min_size=1, max_size=8).map("".join).filter(str.strip)


@st.composite
def tables(draw):
    classes = draw(st.sampled_from([(0, 1), (-1, 1), ("bad", "good"), ("billing", "shipping", "quality")]))
    labels = draw(st.permutations(classes * draw(st.integers(2, 4))))
    return [(draw(texts), label) for label in labels]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "data"


def read(path, content):
    path.write_bytes(content)
    frame = read_reviews(path).frame
    return list(zip(frame.text, frame.label, strict=True))


@seeded
@given(
    rows=tables(),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    step=st.sampled_from([1, -1]),
)
def test_delimited_round_trip(path, rows, separator, quoting, encoding, step):
    out = io.StringIO(newline="")
    csv.writer(out, delimiter=separator, quoting=quoting).writerows(row[::step] for row in [("text", "label"), *rows])
    assert read(path, out.getvalue().encode(encoding)) == rows


@seeded
@given(rows=tables(), lines=st.booleans(), escape=st.booleans())
def test_json_round_trip(path, rows, lines, escape):
    records = [json.dumps({"text": text, "label": label}, ensure_ascii=escape) for text, label in rows]
    assert read(path, ("\n".join(records) if lines else f"[{','.join(records)}]").encode()) == rows


@seeded
@given(
    name=st.sampled_from(["clean.csv", "stars.csv", "unbalanced_quote.tsv", "sorted_by_label.jsonl", "fasttext.txt"]),
    start=st.integers(0, 500),
    length=st.integers(0, 500),
    noise=st.binary(max_size=8) | texts.map(str.encode),
)
def test_a_damaged_file_is_read_or_refused(path, name, start, length, noise):
    data = (INPUTS / name).read_bytes()
    with suppress(InputError):
        assert all(text.strip() for text, _ in read(path, data[:start] + noise + data[start + length :]))


@seeded
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers(0, 3) | texts,
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["text", "label", "data", "columns"]), inner),
        max_leaves=12,
    )
)
def test_any_json_is_read_or_refused(path, document):
    path.write_text(json.dumps(document))
    with suppress(InputError):
        read_reviews(path, format="json").describe()
