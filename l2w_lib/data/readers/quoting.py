"""Split lines into cells, so that a stray quote harms no row but its own."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from l2w_lib.errors import InputError

from . import limits
from .header import recurring_cells
from .options import option
from .table import Row


@dataclass
class Split:
    """Rows, with the lines whose quotes are not valid CSV and the last line of each row that spans several."""

    rows: list[Row] = field(default_factory=list)
    broken: list[int] = field(default_factory=list)
    spans: dict[int, int] = field(default_factory=dict)


def split_plain(line: str, separator: str) -> list[str]:
    """Split a line, taking quotes as part of the text."""
    return line.rstrip("\r\n").split(separator)


def split_quoted(lines: list[str], separator: str, **dialect: Any) -> Split:
    """Parse as CSV. Where that fails, split the row's first line plainly and go on with the next one."""
    split = Split()
    done = wasted = 0
    with _long_cells():
        while done < len(lines):
            offset = done
            rest = map(lines.__getitem__, range(offset, len(lines)))
            reader = csv.reader(rest, delimiter=separator, strict=True, **dialect)
            try:
                for cells in reader:
                    split.rows.append(Row(done + 1, cells))
                    if offset + reader.line_num > done + 1:
                        split.spans[done + 1] = offset + reader.line_num
                    done = offset + reader.line_num
            except csv.Error:
                wasted += offset + reader.line_num - done
                if wasted > 20 * len(lines) + 100_000:  # each restart reads ahead again, which could take hours
                    raise InputError(f"its quotes do not pair up. Set {option('quotes')} to no.") from None
                split.rows.append(Row(done + 1, _split_broken(lines[done], separator)))
                split.broken.append(done + 1)
                done += 1
    return split


def _split_broken(line: str, separator: str) -> list[str]:
    """Forgive spaces after a closing quote; take any other odd quote as text."""
    tight = re.sub(rf'" +(?={re.escape(separator)}|[\r\n]*$)', '"', line)
    try:
        return next(csv.reader([tight], delimiter=separator, strict=True, skipinitialspace=True))
    except csv.Error:
        return split_plain(line, separator)


def free_swallowed_rows(split: Split, lines: list[str], separator: str) -> None:
    """Undo each cell that runs from one stray quote to another: every line of it is a labeled row in its own right."""
    if not split.spans:
        return
    single = [row for row in split.rows if row.line not in split.spans]
    width, labels = usual_width(single), recurring_cells(single)

    def is_row(cells: list[str]) -> bool:
        extra = len(cells) - width  # separators in the text shift the cells after it
        return extra >= 0 and any(
            cells[column + shift].strip().casefold() in values
            for column, values in labels.items()
            if column < width
            for shift in (0, extra)
        )

    rows = []
    for row in split.rows:
        span = range(row.line, split.spans.get(row.line, 0) + 1)
        parts = [Row(line, split_plain(lines[line - 1], separator)) for line in span if lines[line - 1].strip()]
        if parts and all(is_row(part.cells) for part in parts):
            rows += parts
            split.broken.append(row.line)
            del split.spans[row.line]
        else:
            rows.append(row)
    split.rows = rows


def usual_width(rows: list[Row]) -> int:
    """Return the most common number of cells, among the rows that have several."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return widths.most_common(1)[0][0] if widths else 0


@contextmanager
def _long_cells() -> Iterator[None]:
    """Lift the csv module's process-wide limit on a cell for a moment; ours is checked later."""
    before = csv.field_size_limit(limits.MAX_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)
