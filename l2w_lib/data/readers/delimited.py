"""Read CSV, TSV and their relatives, working out the separator and the use of quotes."""

import re

from l2w_lib.errors import InputError

from . import limits
from .decoding import split_lines
from .header import recurring_cells, split_header
from .names import label_rank, text_rank
from .options import Options, option
from .quoting import Split, free_swallowed_rows, split_plain, split_quoted, usual_width
from .table import Log, Row, Table

_SEPARATORS = "\t;|,"  # a tie goes to the one that is rarer in prose
_SAMPLE_LINES = 300


def read_delimited(text: str, options: Options, log: Log) -> Table:
    """Read text that has a row on each line."""
    lines = split_lines(text)
    limits.check_cells(len(lines))
    declared = re.fullmatch(r'"?sep=([^"\r\n])"?[\t;|,]*\s*', lines[0], re.IGNORECASE)  # Excel's convention
    if declared:
        lines[0] = "\n"
    separator = (
        options.separator
        or (declared[1] if declared else None)
        or ("\t" if options.format == "tsv" else _find_separator(lines[:_SAMPLE_LINES]))
    )
    log.choices.update(format="tsv" if separator == "\t" else "csv", separator=separator)
    return split_header(_split(lines, separator, options, log), options, log)


def _find_separator(lines: list[str]) -> str:
    """Choose the separator that gives rows of one width and, better still, labels and familiar names."""

    def score(separator: str) -> float:
        rows = [row for row in split_quoted(lines, separator).rows if "".join(row.cells).strip()]
        width = usual_width(rows)
        even = sum(len(row.cells) == width for row in rows) / max(len(rows), 1)
        labels = recurring_cells([row for row in rows if len(row.cells) == width])
        named = any(any(map(text_rank, row.cells)) and any(map(label_rank, row.cells)) for row in rows[:5])
        return even * (1 + bool(labels) + 3 * named)

    scores = {separator: score(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if not scores[best]:
        raise InputError(
            "no tab, comma, semicolon or pipe splits its lines into a text and a label. "
            f"Add a label column, or name the {option('separator')} or the {option('format')}."
        )
    return best


def _split(lines: list[str], separator: str, options: Options, log: Log) -> list[Row]:
    if options.quotes is not False:
        split = _split_in_best_dialect(lines, separator)
        if options.quotes is None:
            free_swallowed_rows(split, lines, separator)
        if options.quotes or separator != "\t" or not _quotes_are_text(split, lines):
            if split.broken:
                log.doubts.append(
                    f"Quotes do not enclose a cell on {len(split.broken):,} line(s), first line {min(split.broken)}; "
                    f"each was read as one row. Check them, or set {option('quotes')}."
                )
            return split.rows
    log.notes.append("Quotes are part of the text; they do not enclose cells.")
    return [Row(number, split_plain(line, separator)) for number, line in enumerate(lines, 1)]


def _split_in_best_dialect(lines: list[str], separator: str) -> Split:
    """Allow for a space after every separator, and for quotes escaped with a backslash."""
    sample = [row for row in split_quoted(lines[:_SAMPLE_LINES], separator).rows if "".join(row.cells[1:]).strip()]
    spaced = sum(row.cells[1].startswith(" ") for row in sample) > 0.8 * len(sample) > 0
    split = split_quoted(lines, separator, skipinitialspace=spaced)
    if split.broken and '\\"' in lines[split.broken[0] - 1]:
        escaped = split_quoted(lines, separator, skipinitialspace=spaced, escapechar="\\")
        if not escaped.broken and any(f'{separator}"' in line or line.startswith('"') for line in lines):
            return escaped
    return split


def _quotes_are_text(split: Split, lines: list[str]) -> bool:
    """Tell whether a TSV file was written without quoting: no row needs it, and some quote stands bare."""
    bare = False
    for row in split.rows:
        if '"' in lines[row.line - 1]:
            plain = split_plain(lines[row.line - 1], "\t")
            if row.line in split.spans or len(plain) != len(row.cells):
                return False
            for written, read in zip(plain, row.cells, strict=True):
                if written != read and '"' in read:
                    return False
                bare |= written == read and '"' in read
    return bare
