"""Read a folder: one of Blitzer `.review` files, or one with a subfolder of text files for each class."""

import re
from pathlib import Path

from l2w_lib.errors import InputError

from . import blitzer, limits
from .decoding import decode
from .files import read_bytes
from .options import Options, option
from .table import Log, Row, Table, listing

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
_UNLABELED = {"unsup", "unlabeled", "unlabelled"}
_NOT_ONE_TEXT = {".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".review", ".docx", ".rtf", ".pdf"}


class _Files:
    """Decodes the files of a folder, holding their total to the size limit."""

    def __init__(self, root: Path, paths: list[Path], encoding: str | None, log: Log) -> None:
        limits.check_bytes(sum(path.stat().st_size for path in paths))
        self.root, self.encoding, self.log = root, encoding, log
        self.size = 0
        self.encodings: set[str] = set()

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def text(self, path: Path) -> str:
        own = Log()
        try:
            data = read_bytes(path)
            text = decode(data, self.encoding, own)
        except InputError as error:
            raise InputError(f"{self.name(path)}: {error}") from error
        self.size += len(data)
        limits.check_bytes(self.size, "after decompression")
        if own.choices["encoding"] not in self.encodings:  # one doubt for each encoding, not for each file
            self.encodings.add(own.choices["encoding"])
            self.log.doubts += [f"{self.name(path)}: {doubt}" for doubt in own.doubts]
            self.log.choices["encoding"] = ", ".join(sorted(self.encodings))
        return text


def read_folder(root: Path, options: Options, log: Log) -> Table:
    """Read texts whose labels are the names of their files or folders."""
    if options.format not in (None, "blitzer", "folder"):
        raise InputError(f"it is a folder, not a {options.format} file. Name a file, or leave out {option('format')}.")
    entries = _entries(root)
    reviews = [path for path in entries if path.name.lower() in ("positive.review", "negative.review")]
    if options.format == "blitzer" or (reviews and options.format is None):
        log.choices["format"] = "blitzer"
        used, rows = reviews, _read_reviews(root, reviews, options, log)
    else:
        log.choices["format"] = "folder"
        used = [path for path in entries if path.is_dir() and path.name.lower() not in _UNLABELED]
        rows = _read_classes(root, used, options, log)
    if unused := [path.name for path in entries if path not in used]:
        log.notes.append(f"Ignored, because they are not a class: {listing(unused)}.")
    return Table(["text", "label"], rows)


def _read_reviews(root: Path, paths: list[Path], options: Options, log: Log) -> list[Row]:
    if len(paths) < 2:
        raise InputError("it needs both positive.review and negative.review, one for each class. Add what is missing.")
    files = _Files(root, paths, options.encoding, log)
    return [
        row._replace(cells=[row.cells[0], path.stem.lower()])
        for path in paths
        for row in blitzer.reviews(files.text(path), log, path.name)
    ]


def _read_classes(root: Path, folders: list[Path], options: Options, log: Log) -> list[Row]:
    if len(folders) < 2:
        raise InputError(
            "it is a folder with neither a subfolder for each class nor positive.review and negative.review. "
            "Name a data file, or a folder laid out in one of those ways."
        )
    paths = []
    for folder in folders:
        entries = _entries(folder)
        if not entries:
            log.doubts.append(f"The class folder {folder.name!r} is empty.")
        for path in entries:
            if path.is_dir() or path.suffix.lower() == ".review":
                raise InputError(
                    f"{folder.name!r} holds {path.name!r}, so it is not a class. Name that folder instead."
                )
            if path.is_file() and path.suffix.lower() not in _NOT_ONE_TEXT:
                paths.append(path)
            else:
                log.skip(Row(1, [], f"{folder.name}/{path.name}"), "not a plain text file")
    files = _Files(root, paths, options.encoding, log)
    return [Row(1, [files.text(path).strip(), path.parent.name], files.name(path)) for path in paths]


def _entries(folder: Path) -> list[Path]:
    """List what a person put in a folder, with 2.txt before 10.txt."""
    paths = [path for path in folder.iterdir() if not path.name.startswith(".") and path.name.lower() not in _CLUTTER]
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda number: number[0].zfill(20), path.name), path.name))
