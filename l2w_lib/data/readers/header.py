"""Find the row that names the columns, below any title."""

import re
from collections import Counter
from itertools import takewhile

from l2w_lib.errors import InputError, counted

from . import limits
from .names import label_rank, text_rank
from .options import Options, option
from .table import Log, Row, Table, folded, listing

_SAMPLE_ROWS = 1000
TITLE_ROWS = 30
_NUMBER = re.compile(r"[-+]?[\d.,]+")


def split_header(rows: list[Row], options: Options, log: Log) -> Table:
    """Divide the rows of a text file or a sheet into title, header and data. Blank rows hold nothing and go."""
    rows = [row for row in rows if any(map(str.strip, row.cells))]
    if not rows:
        raise InputError("it is empty. Name a file that holds texts and labels.")
    at = _locate(rows, options, log)
    log.choices["header"] = None if at is None else rows[at].line
    if at is None:
        names = [""] * (usual_width(rows) or 1)
        body = rows
    else:
        names = [cell.strip() for cell in rows[at].cells]
        body = rows[at + 1 :]
        if at:
            titles = [" ".join(row.cells).strip() for row in rows[:at]]
            log.notes.append(f"Ignored {counted(at, 'line')} above the header: {listing(titles, 3)}.")
        numbers = {row.cells[0] for row in body if len(row.cells) == len(names) + 1 and row.cells[0].isdigit()}
        if len(numbers) == len(body):
            names = ["", *names]  # R writes no name over its row numbers
    limits.check_cells(len(names) * len(body))

    kept = []
    for row in body:
        if any(map(str.strip, row.cells[len(names) :])):
            log.skip(row, f"{len(row.cells)} cells where {len(names)} are expected (quote a text that has separators)")
        elif at is not None and [cell.strip("\ufeff ") for cell in row.cells] == names:
            log.skip(row, "repeats the header")
        else:
            kept.append(row)
    return Table(names, kept)


def usual_width(rows: list[Row]) -> int:
    """Return the most common number of cells, among the rows that fill several."""
    widths = Counter(len(row.cells) for row in rows if row.filled() > 1)
    return max(widths, key=widths.__getitem__, default=0)


def recurring_cells(rows: list[Row]) -> dict[int, set[str]]:
    """Map each column that mostly repeats short values, as labels do, to the values that it repeats."""
    step = max(len(rows) // _SAMPLE_ROWS, 1)
    sample = {tuple(row.cells) for row in rows[:_SAMPLE_ROWS] + rows[::step] if row.filled() > 1}
    counts = Counter((column, folded(cell)) for cells in sample for column, cell in enumerate(cells))
    values: dict[int, set[str]] = {}
    for (column, value), count in counts.items():
        if count > 1 and 0 < len(value) <= 60:
            values.setdefault(column, set()).add(value)
    return {
        column: found
        for column, found in values.items()
        if 2 * sum(counts[column, value] for value in found) >= len(sample)
    }


def _locate(rows: list[Row], options: Options, log: Log) -> int | None:
    if options.header is False:
        return None
    if options.header is not None and options.header is not True:
        for at, row in enumerate(rows):
            if row.line == options.header:
                return at
        raise InputError(f"no row starts on {log.unit} {options.header}. Give {option('header')} another number.")

    labels = recurring_cells(rows)
    wanted = (options.text_column, options.label_column, options.group_column)
    asked = {folded(str(name)) for name in wanted if name is not None}

    def new_cells(row: Row) -> list[str]:
        cells = [cell.strip() for cell in row.cells]
        return [cell for column, cell in enumerate(cells) if cell.casefold() not in labels.get(column, ())]

    def known_names(row: Row) -> int:
        cells = [cell for cell in new_cells(row) if _is_name(cell)]
        found = any(map(text_rank, cells)) + any(map(label_rank, cells)) + sum(c.casefold() in asked for c in cells)
        return found if found > 1 or all(map(_is_name, row.cells)) else 0

    # The header is at or above the first row that carries a label seen elsewhere.
    wide = [at for at, row in enumerate(rows[:TITLE_ROWS]) if row.filled() > 1]
    if not wide:
        return 0 if options.header else None
    above = list(takewhile(lambda at: len(new_cells(rows[at])) == len(rows[at].cells), wide))
    best = max(wide[: len(above) + 1], key=lambda at: (known_names(rows[at]), rows[at].filled()))
    if known_names(rows[best]) > (best not in above):
        return best
    if known_names(rows[best]) and best == wide[0] and any(text_rank(cell) == 2 for cell in rows[best].cells):
        return _in_doubt(best, rows, options, log)  # a column named after one of its classes, as in "text,spam"
    first = max(above, key=lambda at: len(rows[at].cells)) if above else wide[0]
    cells = [cell.strip() for cell in rows[first].cells if cell.strip()]
    numbered = cells == [str(number) for number in range(len(cells))]  # as pandas writes columns without names
    if options.header or numbered or (above and all(map(_is_name, cells))):
        return _in_doubt(first, rows, options, log)
    return None


def _in_doubt(at: int, rows: list[Row], options: Options, log: Log) -> int:
    if options.header is None:
        log.doubts.append(
            f"Took {log.place(rows[at])} as the header: {listing(rows[at].cells)}. "
            f"If it is data, set {option('header')} to no."
        )
    return at


def _is_name(cell: str) -> bool:
    cell = cell.strip()
    return len(cell) <= 60 and len(cell.split()) <= 5 and not cell.endswith((".", "!")) and not _NUMBER.fullmatch(cell)
