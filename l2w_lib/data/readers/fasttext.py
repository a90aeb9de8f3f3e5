"""Read fastText lines: `__label__NAME` and a text."""

import re

from .decoding import split_lines
from .table import Log, Row, Table

_LABEL = re.compile(r"(?<!\S)__label__(\S+)[ \t]?")


def looks_like_fasttext(text: str) -> bool:
    """Tell whether most of the first lines begin or end with a label that no CSV separator touches."""
    lines = [line.strip() for line in text[:100_000].splitlines()[:50] if line.strip()]
    labeled = sum(bool(re.search(r"^__label__[^\s,;|]+\s|[^,;|] __label__[^\s,;|]+$", line)) for line in lines)
    return 2 * labeled > len(lines)


def read_fasttext(text: str, log: Log) -> Table:
    """Read the lines that have exactly one label."""
    rows = []
    for number, line in enumerate(split_lines(text), 1):
        labels = set(_LABEL.findall(line))
        if len(labels) == 1:
            rows.append(Row(number, [_LABEL.sub("", line).strip(), labels.pop()]))
        elif line.strip():
            log.skip(Row(number, []), "several labels" if labels else "no label")
    return Table(["text", "label"], rows)
