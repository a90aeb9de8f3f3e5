"""Word vectors in the text formats of GloVe, word2vec and fastText."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from l2w_lib.data.text import normal_form
from l2w_lib.errors import InputError

FORMAT = "Each line must hold a word and then its numbers, separated by spaces (GloVe, word2vec or fastText text)."
MAX_LINE = 1_000_000  # characters; a vector of 4,096 numbers takes about 50,000


def vector_lines(path: Path, rows: int) -> Iterator[tuple[int, str]]:
    """The first `rows` lines that hold a vector, with their numbers. A `count dimension` header is not one."""
    try:
        with path.open("rb") as file:
            start = file.read(2)
        opener = gzip.open if start == b"\x1f\x8b" else open
        encoding = "utf-16" if start in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        with opener(path, "rt", encoding=encoding) as file:
            found = 0
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise InputError(f"{path}, line {number}: over {MAX_LINE:,} characters long. {FORMAT}")
                head = line.split(maxsplit=2) if not found else []
                if not line.strip() or (len(head) == 2 and "".join(head).isdigit()):
                    continue
                yield number, line
                found += 1
                if found == rows:
                    return
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save binary or legacy vectors as UTF-8 text. {FORMAT}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read the word vectors in {path}: {error}. Check the `embeddings` path.") from None


def read_vectors(path: str | Path, rows: int) -> tuple[list[str], np.ndarray]:
    """Words in lower case and their vectors. Where a cased file has a word twice, its first (commoner) form wins."""
    found: dict[str, np.ndarray] = {}
    dimension = 0
    for number, line in vector_lines(Path(path).expanduser(), rows):
        fields = [field for field in line.rstrip("\r\n").replace("\t", " ").split(" ") if field]
        dimension = dimension or len(fields) - 1
        word, numbers = fields[:-dimension], fields[-dimension:]  # a few of GloVe's words contain spaces
        try:
            vector = np.array(numbers, np.float32)
        except ValueError:
            raise InputError(f"{path}, line {number}: found text where a number belongs. {FORMAT}") from None
        too_long = len(word) > 1 and word[-1].lstrip("-").replace(".", "", 1).isdigit()
        if not word or too_long or not np.isfinite(vector).all():
            raise InputError(f"{path}, line {number}: expected a word and {dimension} finite numbers. {FORMAT}")
        found.setdefault(normal_form(" ".join(word)), vector)
    if sum(word.isalpha() for word in found) < 3:
        raise InputError(f"{path} holds fewer than three words. {FORMAT}")
    return list(found), np.stack(list(found.values()))
