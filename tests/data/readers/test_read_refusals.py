"""Bad input and input past a limit get an `InputError` that names the cause."""

import gzip

import pandas as pd
import pytest

from l2w_lib import InputError, read_reviews
from l2w_tools.readers import limits

CSV = b"text,label\nGood one.,1\nBad one.,0\nFine one.,1\nPoor one.,0\n"


@pytest.fixture
def refusal(tmp_path):
    def refusal(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError) as caught:
            read_reviews(tmp_path / name, **options)
        return str(caught.value).replace(str(tmp_path), "")

    return refusal


BAD = {
    "it is empty": b" \n",
    "no rows": b"text,label\n",
    "binary": bytes(range(256)) * 4,
    "cut short": gzip.compress(CSV)[:-12],
    "Parquet": b"PAR1 and nothing more",
    "xlsx": b"PK\x03\x04 and nothing more",
    "old .xls": b"\xd0\xcf\x11\xe0" + bytes(40),
    "web page": b"<!DOCTYPE html>\n<html>Not found, sorry</html>",
    "not valid JSON": b'[{"text": "a", "label": 1},',
    "twice": b'[{"text": "a", "label": 1, "label": 0}]',
    "nested too deeply": b'{"a":' * 100_000,
    "several lists": b'{"train": [["a", 1]], "test": [["b", 0]]}',
    "differ in length": b'{"text": ["a", "b"], "label": [1]}',
    "--separator (separator=)": b"only a text\nand another\n",
    "--text-column (text_column=)": b"sentence1,sentence2,label\na b,c d,1\ne f,g h,0\n",
    "--label-column (label_column=)": b"text,category,rating\na,mug,1\nb,pan,5\nc,mug,5\nd,pan,1\n",
    "--ratings (ratings=)": b"text,rating\na,20\nb,90\n",
    "one for each row": b"id,text\n" + b"".join(b"%d,Text number %d\n" % (n, n) for n in range(20)),
    "unusable": b"text,label\nLoud, slow,0\nGood, quiet,1\nFine,1\n",
    "quotes do not pair up": b'x","y\n' * 5000,
}


@pytest.mark.parametrize("words", BAD)
def test_bad_content(refusal, words):
    assert words in refusal(BAD[words])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("format", "docx"),
        ("format", "json"),
        ("format", "folder"),
        ("encoding", "klingon"),
        ("encoding", "hex"),
        ("encoding", "utf-32"),
        ("separator", ""),
        ("separator", '"'),
        ("header", 0),
        ("header", 99),
        ("text_column", "body"),
        ("label_column", 3),
        ("quotes", "maybe"),
        ("ratings", 7),
    ],
)
def test_bad_option_is_named(refusal, name, value):
    assert f"({name}=)" in refusal(CSV, **{name: value})


def test_misspelled_option(refusal):
    assert "label_column" in refusal(CSV, label_col="label")


def test_bad_paths(tmp_path):
    for path in tmp_path / "missing.csv", tmp_path, "", "a\0b", None, "x" * 5000:
        with pytest.raises(InputError):
            read_reviews(path)


def test_size_on_disk(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="512 MiB"):
        read_reviews(tmp_path / "big.csv")


@pytest.mark.parametrize("name", ["data.csv.gz", "data.xlsx", "data.parquet"])
def test_size_after_decompression(tmp_path, monkeypatch, name):
    frame = pd.DataFrame({"text": "good " * 2000, "label": [0, 1] * 10})
    {".gz": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[(tmp_path / name).suffix](
        tmp_path / name
    )
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000)
    with pytest.raises(InputError, match="after decompression"):
        read_reviews(tmp_path / name)


def test_text_length(refusal):
    assert "line 6 has 1,000,001 characters" in refusal(CSV + b"a" * (limits.MAX_TEXT_CHARACTERS + 1) + b",1\n")


def test_number_of_classes(refusal):
    rows = b"".join(b"Text %d,%d\n" % (n, n // 2) for n in range(2 * limits.MAX_CLASSES + 2))
    assert "limit of 1,000 classes" in refusal(b"text,label\n" + rows)


def test_number_of_cells(refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 6)
    assert "limit of 6 cells" in refusal(CSV)
