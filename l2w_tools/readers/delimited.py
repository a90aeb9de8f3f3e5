"""Read CSV, TSV and their relatives, working out the separator, the use of quotes and the row of names."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise, takewhile
from typing import Any

from l2w_lib.errors import InputError, counted
from l2w_tools.readers import limits
from l2w_tools.readers.decoding import split_lines
from l2w_tools.readers.names import label_rank, text_rank
from l2w_tools.readers.table import Log, Options, Row, Table, folded, listing, option

SEPARATORS = "\t;|,"  # a tie goes to the one that is rarer in prose
_SAMPLE_LINES = 300


def read_delimited(text: str, options: Options, log: Log) -> Table:
    """Read text that has a row on each line, or on several where quotes enclose line breaks."""
    rest = split_lines(text)
    lines = list(islice(rest, _SAMPLE_LINES))
    separator = options.separator or ("\t" if options.format == "tsv" else None)
    if declared := re.fullmatch(r'"?sep=([^"\r\n])"?[\t;|,]*\s*', lines[0], re.IGNORECASE):  # Excel's convention
        lines[0] = "\n"
        separator = options.separator or declared[1]
        limits.check_cells(text.count(separator))
    cell_limit = csv.field_size_limit(limits.MAX_BYTES)  # process-wide, so it is put back; ours is checked later
    try:
        separator = separator or _find_separator(lines)
        start = [len(row.cells) for row in _parse(lines, separator)[0] if row.filled()]
        expected_rows = limits.count_lines(text) * len(start) // len(lines)
        limits.check_cells(expected_rows * max(start[:TITLE_ROWS], default=0))  # short rows count as wide as the header
        lines += rest
        rows = _plain(lines, separator) if options.quotes is False else _quoted(lines, separator, options, log)
    finally:
        csv.field_size_limit(cell_limit)
    log.choices.update(format="tsv" if separator == "\t" else "csv", separator=separator)
    return split_header(rows, options, log)


def _find_separator(lines: list[str]) -> str:
    """Choose the separator that gives rows of one width and, better still, labels and familiar names."""

    def score(separator: str) -> float:
        rows = [row for row in _parse(lines, separator)[0] if row.filled()]
        width = usual_width(rows)
        even = [row for row in rows if len(row.cells) == width]
        named = any(any(map(text_rank, row.cells)) and any(map(label_rank, row.cells)) for row in rows[:5])
        return len(even) / max(len(rows), 1) * (1 + bool(recurring_cells(even)) + 3 * named)

    best = max(SEPARATORS, key=score)
    if not score(best):
        raise InputError(
            "no tab, comma, semicolon or pipe splits its lines into a text and a label. "
            f"Add a label column, or name the {option('separator')} or the {option('format')}."
        )
    return best


def _plain(lines: list[str], separator: str, first: int = 1) -> list[Row]:
    """Split lines, taking quotes as part of the text."""
    return [Row(number, line.rstrip("\r\n").split(separator)) for number, line in enumerate(lines, first)]


def _parse(lines: list[str], separator: str, **dialect: Any) -> tuple[list[Row], list[int]]:
    """Return the rows, and the lines that are not valid CSV. Each of those is one row, and harms no other."""
    rows = []
    broken = []
    done = wasted = 0
    while done < len(lines):
        start = done
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, strict=True, **dialect)
        try:
            for cells in reader:
                rows.append(Row(done + 1, cells))
                done = start + reader.line_num
        except csv.Error:
            wasted += start + reader.line_num - done
            if wasted > 20 * len(lines) + 100_000:  # each restart reads ahead again, which could take hours
                raise InputError(f"its quotes do not pair up. Set {option('quotes')} to no.") from None
            padded = re.sub(rf'" +(?={re.escape(separator)}|[\r\n]*$)', '"', lines[done])  # spaces after a cell
            try:
                cells = next(csv.reader([padded], delimiter=separator, strict=True, skipinitialspace=True))
            except csv.Error:
                cells = lines[done].rstrip("\r\n").split(separator)
            done += 1
            rows.append(Row(done, cells))
            broken.append(done)
    return rows, broken


def _quoted(lines: list[str], separator: str, options: Options, log: Log) -> list[Row]:
    """Take a clean file as it parses. Only in one that has stray quotes may two of them have paired up by chance."""
    sample = [row for row in _parse(lines[:_SAMPLE_LINES], separator)[0] if "".join(row.cells[1:]).strip()]
    spaced = sum(row.cells[1].startswith(" ") for row in sample) > 0.8 * len(sample)
    rows, broken = _parse(lines, separator, skipinitialspace=spaced)
    if broken and '\\"' in lines[broken[0] - 1] and any(f'{separator}"' in separator + line for line in lines):
        escaped, still_broken = _parse(lines, separator, skipinitialspace=spaced, escapechar="\\")
        if not still_broken:
            return escaped

    if options.quotes is None:
        bare = any('"' in cell and cell in written for cell, written in _with_written(rows, lines, separator))
        swallowed = _swallowed_rows(rows, lines, separator)
        if broken or bare:
            rows = [part for row in rows for part in swallowed.get(row.line, [row])]
            broken += swallowed
        elif swallowed:
            log.doubts.append(
                f"{counted(len(swallowed), 'quoted text spans', 'quoted texts span')} lines that look like rows, "
                f"first on line {min(swallowed)}. "
                f"If those quotes are stray, set {option('quotes')} to no; if not, yes silences this."
            )
        needed = (cell not in written and re.search('["\t\n]', cell) for cell, written in _with_written(rows, lines))
        if separator == "\t" and (broken or bare) and not any(needed):
            log.notes.append("Quotes are part of the text; they do not enclose cells.")
            return _plain(lines, separator)
    if broken:
        log.doubts.append(
            f"Quotes do not enclose a cell on {counted(len(broken), 'line')}, first line {min(broken)}; "
            f"each was read as one row. Check them, or set {option('quotes')}."
        )
    return rows


def _with_written(rows: list[Row], lines: list[str], separator: str = "\t") -> Iterator[tuple[str, set[str]]]:
    """Pair each cell of a line that has quotes with the cells that the line would give without quoting."""
    for row in rows:
        if '"' in (line := lines[row.line - 1]):
            written = set(line.rstrip("\r\n").split(separator))
            yield from ((cell, written) for cell in row.cells)


def _swallowed_rows(rows: list[Row], lines: list[str], separator: str) -> dict[int, list[Row]]:
    """Find the rows of several lines in which every line could be a labeled row by itself, and split them so."""
    width = usual_width(rows)
    labels = set().union(*recurring_cells(rows).values())
    found = {}
    for row, following in pairwise([*rows, Row(len(lines) + 1, [])]):
        if following.line > row.line + 1:
            span = lines[row.line - 1 : following.line - 1]
            parts = [part for part in _plain(span, separator, row.line) if part.filled()]
            if all(len(part.cells) >= width and labels.intersection(map(folded, part.cells)) for part in parts):
                found[row.line] = parts
    return found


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
