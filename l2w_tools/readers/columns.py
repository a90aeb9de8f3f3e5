"""Choose the text and label columns: as told, else by name, else by contents."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from l2w_lib.errors import InputError
from l2w_tools.readers.labels import label_key
from l2w_tools.readers.names import label_rank, text_rank
from l2w_tools.readers.table import Log, Options, Table, find_named, folded, listing, option

_SAMPLE_ROWS = 5000


@dataclass(eq=False)
class _Column:
    """A column, with a sample of its values from the whole length of the table."""

    index: int
    name: str
    keys: list[str]

    def __post_init__(self) -> None:
        filled = [key for key in self.keys if key]
        self.title = self.name or str(self.index + 1)
        self.distinct = len(set(filled))
        self.length = sum(map(len, filled)) / max(len(self.keys), 1)
        self.numeric = all(key.lstrip("-").replace(".", "").isdigit() for key in filled)
        self.categorical = self.distinct <= max(2, 0.6 * len(filled)) and self.length <= 60


def choose_columns(table: Table, options: Options, log: Log) -> list[int]:
    """Return the positions of the text, the label and any group, refusing where two readings are as good."""
    rows = table.rows[:: max(len(table.rows) // _SAMPLE_ROWS, 1) | 1]  # an odd step keeps alternating labels
    columns = [
        _Column(index, name, [label_key(row.cell(index)[:2000]) for row in rows])
        for index, name in enumerate(table.names)
    ]
    text = _asked_for(columns, options.text_column, "text_column")
    label = _asked_for(columns, options.label_column, "label_column")
    if text and text is label:
        raise InputError(f"{option('text_column')} and {option('label_column')} name the same column. Change one.")
    groups = _group(columns, options.group_column)
    if text in groups or label in groups:
        raise InputError(f"{options.group_column!r} holds the domains. Choose another column as the text or label.")
    columns = [column for column in columns if column not in groups]
    columns = [column for column in columns if column.distinct or text_rank(column.name) or label_rank(column.name)]
    text = text or _find_text([column for column in columns if column is not label], log)
    label = label or _find_label([column for column in columns if column is not text], table, log)
    log.choices["columns"] = {"text": text.name or text.index + 1, "label": label.name or label.index + 1}
    if unused := [column.title for column in columns if column not in (text, label)]:
        log.notes.append(f"Columns not used: {listing(unused)}.")
    return [column.index for column in (text, label, *groups)]


def _group(columns: list[_Column], name: str | None) -> list[_Column]:
    if name is None:
        return []
    named = [column for column in columns if folded(column.name) == folded(str(name))]
    if len(named) != 1:
        raise InputError(
            f"it needs one column named {name!r}, with the domain of each row, but its columns are "
            f"{listing([column.title for column in columns], 30)}. Add or rename one."
        )
    return named


def _asked_for(columns: list[_Column], asked: str | int | None, name: str) -> _Column | None:
    return None if asked is None else columns[find_named(asked, [column.name for column in columns], name)]


def _find_text(columns: list[_Column], log: Log) -> _Column:
    named = _best_named(columns, text_rank)
    if len(named) == 1 and not (named[0].numeric and named[0].distinct):
        longer = [column.title for column in columns if column.length > 2 * named[0].length + 20]
        if longer:
            log.doubts.append(
                f"Took {named[0].title!r} as the text, though {listing(longer)} is longer. See {option('text_column')}."
            )
        return named[0]
    worded = [column for column in named if not column.numeric] or [
        column for column in columns if not column.numeric and not label_rank(column.name)
    ]
    found = [column for column in worded if not column.categorical] or worded or named
    if len(found) == 1:
        if found[0].categorical and not named and len(found[0].keys) > 5:
            log.doubts.append(
                f"Took column {found[0].title!r} as the text, though its values repeat like labels. "
                f"See {option('text_column')}."
            )
        return found[0]
    found.sort(key=lambda column: -column.length)
    if not found or named or found[0].length < 2 * found[1].length:
        _refuse("text", found)
    log.doubts.append(f"Took the longest column, {found[0].title!r}, as the text. See {option('text_column')}.")
    return found[0]


def _find_label(columns: list[_Column], table: Table, log: Log) -> _Column:
    named = _best_named([column for column in columns if column.distinct] or columns, label_rank)
    named = named or [column for column in columns if column.name in table.class_names]
    found = named or columns
    if len(found) > 1:
        found = [column for column in found if column.categorical and column.distinct > 1] or named
    if len(found) > 1 and all(_same_classes(found[0], other) for other in found[1:]):
        found = [min(found, key=lambda column: column.numeric)]  # names say more than their codes
    if len(found) != 1:
        _refuse("label", found)
    if not named and len(columns) > 1:
        log.doubts.append(
            f"Took column {found[0].title!r} as the label, because its values repeat. See {option('label_column')}."
        )
    rivals = [column.title for column in columns if label_rank(column.name) and column not in named]
    if rivals and label_rank(found[0].name) < 3:
        log.doubts.append(f"Took {found[0].title!r} as the label, not {listing(rivals)}. See {option('label_column')}.")
    return found[0]


def _best_named(columns: list[_Column], rank: Callable[[str], int]) -> list[_Column]:
    best = max((rank(column.name) for column in columns), default=0)
    return [column for column in columns if best and rank(column.name) == best]


def _same_classes(one: _Column, other: _Column) -> bool:
    """Tell whether two columns are the codes and the names of one labeling, or plain copies."""
    pairs = len(set(zip(one.keys, other.keys, strict=True)))
    return one.keys == other.keys or (one.numeric != other.numeric and pairs == one.distinct == other.distinct)


def _refuse(role: str, found: list[_Column]) -> NoReturn:
    if found:
        titles = listing([column.title for column in found])
        raise InputError(f"the {role} could be in any of the columns {titles}. Choose with {option(role + '_column')}.")
    raise InputError(
        f"no column looks like the {role}. Add one, or name it with {option(role + '_column')}; "
        f"if the columns are split wrongly, name the {option('separator')}."
    )
