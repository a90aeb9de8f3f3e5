"""Read a sheet of an Excel workbook."""

import io
import warnings
import zipfile
from itertools import islice
from typing import Any

from l2w_lib.errors import InputError

from . import limits
from .header import split_header
from .options import Options, option, position
from .table import Log, Row, Table, listing, to_cell


def read_workbook(data: bytes, options: Options, log: Log) -> Table:
    """Read the sheet that was asked for, or the only one that holds a table."""
    log.unit = "row"
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limits.check_bytes(sum(member.file_size for member in archive.infolist()), "after decompression")
            if not any(name.startswith("xl/") for name in archive.namelist()):
                raise InputError(
                    "it is a zip archive but not an .xlsx workbook. Unpack it, or save it as .xlsx or CSV."
                )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no data
            rows = _read_sheet(data, options, log)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"it is not a readable .xlsx workbook ({error}). Save it again, or as CSV.") from error
    return split_header(rows, options, log)


def _read_sheet(data: bytes, options: Options, log: Log) -> list[Row]:
    from openpyxl import load_workbook

    def sheets(data_only: bool) -> dict[str, Any]:
        found = load_workbook(io.BytesIO(data), read_only=True, data_only=data_only).worksheets
        for sheet in found:
            sheet.reset_dimensions()  # some programs declare too few rows
        return {sheet.title: sheet for sheet in found}

    written = sheets(data_only=False)
    title = log.choices["sheet"] = _choose_sheet(written, options.sheet)
    if others := [other for other in written if other != title]:
        log.notes.append(f"Sheets not used: {listing(others)}.")
    rows = _rows(written[title])
    if any(cell.startswith("=") for row in rows for cell in row.cells):
        # A formula gives its saved result. Without one, it is most likely a text that begins with "=".
        for row, results in zip(rows, _rows(sheets(data_only=True)[title]), strict=True):
            row.cells[:] = [results.cell(column) or cell for column, cell in enumerate(row.cells)]
    width = max((len(row.cells) for row in rows), default=0)
    limits.check_cells(width * len(rows))
    return [Row(row.line, row.cells + [""] * (width - len(row.cells))) for row in rows if row.cells]


def _rows(sheet: Any) -> list[Row]:
    from openpyxl.utils.escape import unescape

    rows, cells, characters = [], 0, 0
    for number, values in enumerate(sheet.values, 1):
        rows.append(Row(number, [unescape(to_cell(value)) for value in values]))
        cells += len(values) + 1
        characters += sum(map(len, rows[-1].cells))
        limits.check_cells(cells)
        limits.check_bytes(characters, "after decompression")
    return rows


def _choose_sheet(sheets: dict[str, Any], asked: str | int | None) -> str:
    titles = list(sheets)
    if asked is not None:
        for title in titles:
            if isinstance(asked, str) and title.strip().casefold() == asked.strip().casefold():
                return title
        if (number := position(asked)) and number <= len(titles):
            return titles[number - 1]
        raise InputError(f"it has no sheet {asked!r}. Give {option('sheet')} one of {listing(titles, 30)}.")
    tables = [title for title, sheet in sheets.items() if _holds_table(sheet)]
    tables = [title for title in tables if sheets[title].sheet_state == "visible"] or tables
    if len(tables) > 1:
        raise InputError(f"the sheets {listing(tables)} each hold a table. Choose with {option('sheet')}.")
    return (tables or titles)[0]


def _holds_table(sheet: Any) -> bool:
    return sum(sum(value is not None for value in row) > 1 for row in islice(sheet.values, 100)) > 1
