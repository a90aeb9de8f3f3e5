"""Word vectors in any encoding, of which only the first rows are read."""

import gzip

import numpy as np
import pytest

from l2w_lib import InputError, InputWarning
from l2w_lib.data import vectors
from l2w_lib.data.vectors import read_vectors, vector_lines

GLOVE = "the 1 2\nof 3 4\ncafé 5 6\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_gives_the_same_lines(tmp_path, encoding, pack):
    (tmp_path / "v").write_bytes(pack(("3 2\r\n" + GLOVE).encode(encoding)))
    assert list(vector_lines(tmp_path / "v", 10)) == [(2, "the 1 2\n"), (3, "of 3 4\n"), (4, "café 5 6\n")]


def test_a_legacy_encoding_is_read_with_a_warning(tmp_path):
    (tmp_path / "v").write_bytes(GLOVE.encode("cp1252"))
    with pytest.warns(InputWarning, match="cp1252"):
        words, numbers = read_vectors(tmp_path / "v", 10)
    assert (words, numbers.tolist()) == (["the", "of", "café"], [[1, 2], [3, 4], [5, 6]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", range(8, 16))
def test_the_sample_may_end_inside_a_character(tmp_path, monkeypatch, size):
    (tmp_path / "v").write_bytes("the 1 2\n良い 3 4\nкот 5 6\n".encode())
    monkeypatch.setattr(vectors, "_SAMPLE_BYTES", size)
    assert read_vectors(tmp_path / "v", 10)[0] == ["the", "良い", "кот"]


def test_the_end_of_a_long_file_is_never_read(tmp_path):
    (tmp_path / "v").write_bytes(gzip.compress((GLOVE * 100_000).encode())[:-100])
    assert read_vectors(tmp_path / "v", 3)[0] == ["the", "of", "café"]
    with pytest.raises(InputError, match="Cannot read"):
        list(vector_lines(tmp_path / "v", 300_000))


@pytest.mark.filterwarnings("ignore::l2w_lib.errors.InputWarning")
def test_binary_word2vec_is_refused(tmp_path):
    numbers = np.random.default_rng(0).normal(size=(50, 20)).astype(np.float32)
    (tmp_path / "v").write_bytes(b"50 20\n" + b"".join(b"word " + row.tobytes() + b"\n" for row in numbers))
    with pytest.raises(InputError, match="word2vec or fastText text"):
        read_vectors(tmp_path / "v", 10)
