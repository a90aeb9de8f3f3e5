"""Read the `.review` files of Blitzer, Dredze and Pereira (2007).

They look like XML but are not: they have no root, and hold bare ampersands and control characters.
"""

import html
import re
from collections.abc import Iterator

from .table import Log, Row, Table

_START = re.compile(r"^[ \t]*<review>", re.MULTILINE)
_ENTITY = re.compile(r"&#?\w{1,10};")  # html.unescape alone would also change the "&copy" of "cut&copy"
_CONTROL = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f]")


def read_blitzer(text: str, log: Log) -> Table:
    """Read a file by itself, where only the ratings can give the labels."""
    return Table(["review_text", "rating"], list(reviews(text, log)))


def reviews(text: str, log: Log, file: str | None = None) -> Iterator[Row]:
    """Yield a row of (text, rating) for each review."""
    before, *blocks = _START.split(re.sub(r"\r\n?", "\n", text))
    if before.strip():
        log.skip(Row(1, [], file), "not inside a <review>")
    line = before.count("\n") + 1
    for block in blocks:
        body = _field(block, "review_text")
        if body is None:
            log.skip(Row(line, [], file), "no complete <review_text>")
        else:
            body = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _CONTROL.sub("", body))
            yield Row(line, [body.strip(), (_field(block, "rating") or "").strip()], file)
        line += block.count("\n")


def _field(block: str, tag: str) -> str | None:
    inside, closed, _ = block.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")
    return inside if closed else None
