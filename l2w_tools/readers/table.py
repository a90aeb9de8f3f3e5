"""What the readers pass around: the user's options, rows of strings, and a log of choices and skipped rows."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from l2w_lib.errors import InputError
from l2w_tools.readers import limits

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can hold half an emoji, which no encoding can write


class Row(NamedTuple):
    """The cells of a row, and where it starts: a line, sheet row or record from 1, and its file within a folder."""

    line: int
    cells: list[str]
    file: str | None = None

    def cell(self, column: int) -> str:
        """Return a cell; those past the end of a short row are empty."""
        return self.cells[column] if column < len(self.cells) else ""

    def filled(self) -> int:
        """Count the cells that are not blank."""
        return sum(bool(cell.strip()) for cell in self.cells)


@dataclass
class Table:
    """Rows below their column names, where an unnamed column has the empty string."""

    names: list[str]
    rows: list[Row]
    class_names: dict[str, dict[str, str]] = field(default_factory=dict)  # by column, then by the code of the class


class Compound(str):
    """A cell that holds a list or binary data, and so is neither a text nor a label."""


@dataclass
class Log:
    """How a file was read. Doubts are the notes that deserve a warning."""

    unit: str = "line"
    choices: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    skipped: list[tuple[Row, str]] = field(default_factory=list)

    def skip(self, row: Row, reason: str) -> None:
        """Record that a row is left out."""
        self.skipped.append((row._replace(cells=[]), reason))

    def place(self, row: Row) -> str:
        """Say where a row is."""
        return f"{row.file + ', ' if row.file else ''}{self.unit} {row.line}"


def to_cell(value: object) -> str:
    """Write a value from JSON, Parquet or a workbook as a CSV file would hold it."""
    if isinstance(value, str):
        return _HALF_CHARACTER.sub("\ufffd", value)
    if value is None or value != value:  # NaN
        return ""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return Compound("binary data")
    if isinstance(value, list | dict):
        if isinstance(value, list) and len(value) < 2:
            return to_cell(value[0]) if value else ""
        return Compound(json.dumps(value, default=str))
    return str(value).lower() if isinstance(value, bool) else str(value)


def from_records(records: Iterable[tuple[int, Mapping[str, object]]]) -> Table:
    """Tabulate numbered records. A nested field becomes the column `outer.inner`."""
    columns: dict[str, int] = {}
    rows = []
    for line, record in records:
        flat = _flatten(record)
        for name in flat:
            columns.setdefault(name, len(columns))
        rows.append(Row(line, [flat.get(name, "") for name in columns]))
        limits.check_cells(len(rows) * len(columns))
    return Table(list(columns), rows)


def _flatten(record: Mapping[str, object], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = to_cell(value)
    return flat


def folded(cell: str) -> str:
    """Return a cell as it is compared: without case or surrounding space."""
    return cell.strip().casefold()


def listing(values: Sequence[object], most: int = 8) -> str:
    """Quote a few values for a message, cutting long ones short."""
    shown = [repr(text if len(text := str(value)) <= 50 else text[:47] + "...") for value in values[:most]]
    return ", ".join(shown) + (f" and {len(values) - most:,} more" if len(values) > most else "")


FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx", "fasttext", "blitzer", "folder")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_YES_NO = {"yes": True, "true": True, "no": False, "false": False, "none": False}


def option(name: str) -> str:
    """Spell an option both ways, for a message."""
    return f"--{name.replace('_', '-')} ({name}=)"


@dataclass
class Options:
    """Checked options; `None` leaves the choice to the reader."""

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: bool | int | str | None = None
    text_column: str | int | None = None
    label_column: str | int | None = None
    sheet: str | int | None = None
    quotes: bool | str | None = None
    ratings: str | int | None = None
    group_column: str | None = None

    def __post_init__(self) -> None:
        if self.format is not None:
            self.format = str(self.format).lower()
            self._require("format", self.format in FORMATS, "one of " + ", ".join(FORMATS))
        if self.encoding is not None:
            self._require("encoding", _is_encoding(self.encoding), "the name of an encoding, such as utf-8 or cp1252")
        if self.separator is not None:
            self.separator = SEPARATOR_NAMES.get(str(self.separator).lower(), str(self.separator))
            usable = len(self.separator) == 1 and self.separator not in '"\\\r\n\0'
            self._require("separator", usable, "one character, or tab, comma, semicolon or pipe")
        if self.header is not None:
            word = str(self.header).lower()
            self._require("header", word in _YES_NO or _position(word) is not None, "yes, no or a line number from 1")
            self.header = _YES_NO[word] if word in _YES_NO else int(word)
        if self.quotes is not None:
            self._require("quotes", str(self.quotes).lower() in _YES_NO, "yes or no")
            self.quotes = _YES_NO[str(self.quotes).lower()]
        if self.ratings is not None:
            self.ratings = str(self.ratings).lower()
            self._require("ratings", self.ratings in ("keep", "5", "10"), "keep, 5 or 10")

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise InputError(f"{option(name)} must be {wanted}, not {getattr(self, name)!r}.")


OPTION_NAMES = [field.name for field in fields(Options)]


def find_named(asked: str | int, names: list[str], name: str) -> int:
    """Return the place of the column or sheet that the option `name` asks for, by its name or its number from 1."""
    found = [at for at, other in enumerate(names) if other == asked]
    found = found or [at for at, other in enumerate(names) if isinstance(asked, str) and folded(other) == folded(asked)]
    if len(found) == 1:
        return found[0]
    if not found and (number := _position(asked)) and number <= len(names):
        return number - 1
    raise InputError(
        f"it has {'more than one' if found else 'no'} {name.rpartition('_')[2]} {asked!r}. "
        f"Give {option(name)} one of {listing(names, 30)}, or a number from 1."
    )


def _position(value: str | int) -> int | None:
    """Read a number that counts from 1, or return `None` if `value` is not one."""
    word = str(value).strip()
    return int(word) if word.isdecimal() and len(word) < 10 and int(word) > 0 else None


def _is_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        return False
    return True
