"""Ready-made attacks: a table with `adversarial` and `label`, or TextAttack's CSV log."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from l2w_lib.errors import InputError
from l2w_tools.readers.formats import read_table
from l2w_tools.readers.labels import unify_labels, usual_spellings
from l2w_tools.readers.limits import check_text
from l2w_tools.readers.load import Reading, blamed_on, usable_rows
from l2w_tools.readers.table import Log, Options, Table, find_named, folded, listing, option

_NAMES = {
    "text": ("adversarial", "perturbed_text"),
    "label": ("label", "ground_truth_output"),
    "original": ("original", "original_text"),
    "attack": ("attack",),
}
# TextAttack's ways to mark a word that it changed: `file` (its default), `html` and `ansi`. A log has one, or none.
_MARKS = (
    re.compile(r"\[\[([^\[\]]*)\]\]"),
    re.compile(r"<font color = \w+>((?:(?!<font color = ).)*?)</font>"),
    re.compile(r"\x1b\[[\d:;]+m()"),
)
_LINE_BREAKS = ("<SPLIT>", ">>>>")  # what it writes for one now, and what its older versions wrote
_FIELD = re.compile(r"^[\[<]*(?:font color = \w+>)?([A-Z]\w*)(?:</font>|\]\])?: ", re.MULTILINE)


def read_attacks(path: str, reader: Mapping[str, Any]) -> Reading:
    """Its frame has `text` and `label`, and where the file does, `original` and `attack`. One class is enough."""
    import pandas as pd

    log = Log()
    with blamed_on(path):
        options = Options(**reader)
        table = read_table(Path(path).expanduser(), options, log)
        columns = _columns(table, options)
        names = table.class_names.get(table.names[columns["label"]], {})
        whole = {(row.file, row.line): row for row in table.rows}
        rows = [row._replace(cells=[row.cell(columns["text"]), row.cell(columns["label"])]) for row in table.rows]
        rows = [whole[row.file, row.line] for row in usable_rows(rows, names, log)]
        frame = pd.DataFrame({role: [row.cell(column) for row in rows] for role, column in columns.items()})
        for row, original in zip(rows, frame.get("original", []), strict=False):
            check_text(original, log.place(row))
            if not original.strip():
                raise InputError(f"{log.place(row)} has no original text. Give one in every row, or drop that column.")
    if folded(table.names[columns["text"]]) == "perturbed_text":
        with blamed_on(path):
            frame = frame.assign(
                **_unmarked({role: frame[role].tolist() for role in ("text", "original") if role in frame})
            )
    if "attack" in frame:
        frame["attack"] = usual_spellings(frame["attack"].tolist())
    frame["label"] = unify_labels(frame["label"].tolist(), log)
    return Reading(path, frame, log, {label: names[str(label)] for label in frame["label"] if str(label) in names})


def _unmarked(columns: dict[str, list[str]]) -> dict[str, list[str]]:
    """The texts of a TextAttack log, as its model was given them."""
    whole = "".join(text for texts in columns.values() for text in texts)
    mark = max(_MARKS, key=lambda mark: sum(bool(mark.search(text)) for text in columns["text"]))
    line_break = next((token for token in _LINE_BREAKS if token in whole), "\n")
    plain = {
        role: [mark.sub(r"\1", text).replace(line_break, "\n") for text in texts] for role, texts in columns.items()
    }
    # A model of several inputs has each on a line of its own, after its name, which is marked twice.
    fields = {tuple(_FIELD.findall(text)[:2]) if _FIELD.match(text) else () for text in plain["text"]}
    if len(fields) == 1 and len(names := fields.pop()) == 2:
        raise InputError(
            f"it is a TextAttack log of text pairs ({listing(names)}), and an audit classifies single texts. To score "
            "each pair as one text, write it so in the columns `adversarial` and `original`."
        )
    return plain


def _columns(table: Table, options: Options) -> dict[str, int]:
    """An option counts only where the usual name is missing, since it may be meant for the audit's other files."""
    asked = {"text": options.text_column, "label": options.label_column}
    columns = {}
    for role, known in _NAMES.items():
        found = [at for at, name in enumerate(table.names) if folded(name) in known]
        if not found and (column := asked.get(role)) is not None:
            found = [find_named(column, table.names, f"{role}_column")]
        if len(found) > 1:
            raise InputError(f"it has {len(found)} columns that could be {known[0]!r}. Rename or remove all but one.")
        if found:
            columns[role] = found[0]
        elif role in asked:
            raise InputError(
                f"it has no column {known[0]!r}, but {listing([name or '(unnamed)' for name in table.names], 30)}. "
                f"Rename one, or name it with {option(role + '_column')}."
            )
    return columns
