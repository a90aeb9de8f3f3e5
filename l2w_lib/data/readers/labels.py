"""Make one class of the different ways in which a label is typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from l2w_lib.errors import InputError

from . import limits
from .options import option
from .table import Log, listing

_WHOLE_NUMBER = re.compile(r"([-+]?[0-9]{1,18})(?:\.0*|,00?)?(?:[eE]\+?0+|(?<=^0)[eE]-\d+)?")
_SHORT_FORMS = {"pos": "positive", "neg": "negative", "neu": "neutral"}
_MISSING = {"", "nan", "inf", "-inf", "infinity", "-infinity", "na", "n/a", "#n/a", "<na>", "null", "\\n", "?"}


def _tidy(label: object) -> str:
    text = " ".join(unicodedata.normalize("NFKC", str(label)).replace("\u200b", "").replace("\ufeff", "").split())
    number = _WHOLE_NUMBER.fullmatch(text.replace("\u2212", "-").removeprefix("'"))
    return str(int(number[1])) if number else text


def label_key(label: object) -> str:
    """Return what the spellings of a label share: `1`, `"1"` and `1.0` have one key, as do `POS` and `positive`."""
    key = _tidy(label).casefold()
    key = key.removesuffix(".") if key[:-1].isalpha() else key
    return _SHORT_FORMS.get(key, key)


def usual_spellings(cells: list[str]) -> list[str]:
    """Return each name, such as a domain's, in the commonest of its spellings."""
    names = Counter(cell.strip() for cell in cells)
    usual = {label_key(name): name for name, _ in reversed(names.most_common())}
    return [usual[label_key(cell.strip())] for cell in cells]


def is_number(key: str) -> bool:
    """Tell whether a label's key is a whole number."""
    return _WHOLE_NUMBER.fullmatch(key) is not None


def missing_labels(cells: Iterable[str]) -> set[str]:
    """Pick the cells that stand for no label. `none` and `-` do so among numbers, but can be classes among names."""
    keys = {cell: label_key(cell) for cell in cells}
    missing = _MISSING | {"none", "-"}
    if not all(is_number(key) for key in keys.values() if key not in missing):
        missing = _MISSING
    return {cell for cell, key in keys.items() if key in missing}


def stray_words(cells: list[str]) -> set[str]:
    """Pick the rare words in a column of numbers. A word that is common there, such as `other`, is a class."""
    counts = Counter(cells)
    words = {cell: count for cell, count in counts.items() if any(map(str.isalpha, label_key(cell)))}
    if sum(words.values()) > len(cells) / 5 or any(count > max(2, len(cells) / 100) for count in words.values()):
        return set()
    return set(words)


def unify_labels(cells: list[str], log: Log) -> list[str] | list[int]:
    """Return integers if every label is one. Names stay as written, or all go to lower case if spellings vary."""
    tidy = {cell: _tidy(cell) for cell in dict.fromkeys(cells)}
    spellings: dict[str, set[str]] = {}
    for name in tidy.values():
        spellings.setdefault(label_key(name), set()).add(name)
    if varied := [sorted(names) for names in spellings.values() if len(names) > 1]:
        log.notes.append("Read as one label: " + "; ".join(map(listing, varied[:5])) + ".")
        lower = {key: {name.lower() for name in names} for key, names in spellings.items()}
        chosen = {key: key if key in names else min(names) for key, names in lower.items()}
        tidy = {cell: chosen[label_key(cell)] for cell in tidy}
    if all(map(is_number, spellings)):
        return [int(tidy[cell]) for cell in cells]
    return [tidy[cell] for cell in cells]


def check_classes(labels: list[str] | list[int], named: bool, log: Log) -> None:
    """Refuse labels that no classifier could learn, and doubt slips. `named` says that the user chose the column."""
    counts = Counter[str | int](labels)
    if len(counts) == 1:
        raise InputError(
            f"every row has the label {listing(list(counts))}, and a classifier needs more than one class. "
            f"Add rows of another class, or choose another {option('label_column')}."
        )
    if len(counts) > limits.MAX_CLASSES or len(counts) == len(labels) > 5:
        why = f"over the limit of {limits.MAX_CLASSES:,} classes" if len(counts) < len(labels) else "one for each row"
        raise InputError(
            f"it has {len(counts):,} different labels ({listing(list(counts), 3)}), {why}. "
            f"Choose a column of classes with {option('label_column')}."
        )
    rare = [label for label, count in counts.items() if count == 1]
    if not named and len(rare) > max(len(labels) / 2, 5):
        raise InputError(
            f"{len(rare):,} of its {len(labels):,} rows have a label of their own ({listing(rare, 3)}), so it is "
            f"probably split wrongly. Name the {option('separator')}, or the {option('label_column')}."
        )
    if rare and len(counts) > 2:
        log.doubts.append(f"Only one row each has the label {listing(rare)}. Correct any that is a slip.")
