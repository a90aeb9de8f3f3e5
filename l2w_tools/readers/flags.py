"""The reading options on the command line, and which file each is for."""

import argparse
import re
from collections.abc import Mapping, Sequence
from os.path import expanduser, realpath
from pathlib import PurePath
from typing import Any

from l2w_lib.errors import InputError
from l2w_tools.readers.table import FORMATS, OPTION_NAMES, listing

_FLAGS = {
    "format": ("NAME", ", ".join(FORMATS)),
    "encoding": ("NAME", "for example utf-8, utf-16 or cp1252"),
    "separator": ("CHAR", "one character, or tab, comma, semicolon or pipe"),
    "header": ("yes|no|LINE", "whether a line names the columns, or which line does"),
    "text_column": ("COLUMN", "a name, or a number from 1"),
    "label_column": ("COLUMN", "a name, or a number from 1"),
    "sheet": ("SHEET", "the sheet of a workbook: a name, or a number from 1"),
    "quotes": ("yes|no", "whether double quotes enclose cells, or are part of the text"),
    "ratings": ("keep|5|10", "keep ratings as classes, or give the top of their scale"),
}
_DATA_FILE = re.compile(r".+\.(csv|tsv|txt|jsonl?|ndjson|parquet|xlsx|review|gz)", re.IGNORECASE)


def add_reader_arguments(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each reading option to a command."""
    about = "Each is worked out when left out. A value serves every file; FILE:VALUE serves one, and may be repeated."
    group = parser.add_argument_group("reading the data", about)
    for name, (metavar, meaning) in _FLAGS.items():
        group.add_argument("--" + name.replace("_", "-"), action="append", metavar=metavar, help=meaning)


def reader_options(args: argparse.Namespace) -> dict[str, Any]:
    """Collect the flags that were given as keywords. Those for one file go in a dictionary under its name."""
    given = {name: value if isinstance(value, list) else [value] for name, value in vars(args).items()}
    paths = [str(value) for name in given.keys() - _FLAGS for value in given[name] if value is not None]
    reader: dict[str, Any] = {}
    for name in _FLAGS:
        for value in given.get(name, []):
            if file := _named_file(str(value), paths):
                key = f"./{file}" if file in (*OPTION_NAMES, "path") else file  # a keyword cannot be a file's key
                reader.setdefault(key, {})[name] = value.removeprefix(file + ":")
            elif value is not None:
                reader[name] = value
    return reader


def _named_file(value: str, paths: list[str]) -> str | None:
    """Find the FILE of FILE:VALUE. A column's name, a separator and a Windows path may all hold colons too."""
    starts = (value[:at] for at, character in enumerate(value) if character == ":")
    return next((start for start in starts if _DATA_FILE.fullmatch(start) or _meant(start, paths)), None)


def _meant(name: str, paths: Sequence[str]) -> set[str]:
    """Return the files that a name stands for: the one at that path, else those whose paths end in it."""
    files = {_full(path): PurePath(path).parts for path in paths}
    parts = PurePath(name).parts
    same = files.keys() & {_full(name)} if name else set()
    return same or {file for file, whole in files.items() if parts and whole[-len(parts) :] == parts}


def _full(path: str) -> str:
    return realpath(expanduser(path))  # noqa: PTH111, since Path.expanduser raises on an unknown user


def options_for(reader: Mapping[str, Any], path: str, paths: Sequence[str]) -> dict[str, Any]:
    """Return the keywords for one of `paths`: those of `reader` for every file, overridden by those under its name."""
    options = {name: value for name, value in reader.items() if not isinstance(value, Mapping)}
    for name in [name for name in reader if name not in options]:
        files = _meant(str(name), paths)
        if len(files) != 1:
            raise InputError(
                f"Reading options are given for {str(name)!r}, which names {'several' if files else 'none'} of the "
                f"files {listing(paths)}. Write the path of one as it was given."
            )
        if _full(path) in files:
            options |= reader[name]
    return options
