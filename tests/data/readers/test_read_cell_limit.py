"""A small file of very many cells is refused before the cells are built."""

import gzip
import json
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from l2w_lib import InputError, read_reviews
from l2w_tools.readers import limits

ROWS = 300_000


def packed(text):
    return lambda path: path.write_bytes(gzip.compress(text.encode(), 1))


def parquet(**columns):
    return lambda path: pq.write_table(pa.table(columns), path)


def far_right(path):
    book = Workbook()
    for row in range(1, 200):
        book.active.cell(row, 16_384, "x")
    book.save(path)


TOO_MANY = {
    "csv": packed("text,label,other\n" + "ab,1,cd\n" * ROWS),
    "one line": packed("ab\t" * 3 * ROWS),
    "old mac lines": packed("ab\r" * ROWS),
    "declared separator": packed("sep=:\n" + "ab:" * 3 * ROWS),
    "short rows under a wide header": packed("text,label" + ",x" * 2000 + "\n" + "ab,1\nbc,0\n" * 20_000),
    "short records after a wide one": packed(json.dumps(dict.fromkeys(range(60))) + '\n{"a": 1}' * 45_000),
    "fasttext": packed("__label__a b\n" * ROWS),
    "json": packed("[" + "[10,11]," * ROWS + "[1,2]]"),
    "object of objects": packed(json.dumps({f"row {n}": {f"key {n}": 1} for n in range(2000)})),
    "records with different keys": packed("".join(f'{{"key {n}": 1}}\n' for n in range(2000))),
    "parquet": parquet(text=["ab"] * ROWS, label=[1] * ROWS),
    "parquet list": parquet(text=["ab"], label=[[1000] * 3 * ROWS]),
    "xlsx": far_right,
}


@pytest.mark.parametrize("kind", TOO_MANY)
def test_too_many_cells_are_refused_in_little_memory(tmp_path, monkeypatch, kind):
    TOO_MANY[kind](tmp_path / "data")
    (tmp_path / "small").write_text("text,label\na,1\nb,0\n")
    read_reviews(tmp_path / "small")  # imports take memory too
    monkeypatch.setattr(limits, "MAX_CELLS", 100_000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit of 100,000 cells"):
            read_reviews(tmp_path / "data")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 12 * 2**20


def test_a_workbook_is_counted_before_it_is_opened(tmp_path, monkeypatch):
    far_right(tmp_path / "data")
    monkeypatch.setattr(limits, "MAX_CELLS", 150)
    monkeypatch.delattr("openpyxl.load_workbook")
    with pytest.raises(InputError, match="limit of 150 cells"):
        read_reviews(tmp_path / "data")
