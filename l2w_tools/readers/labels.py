"""Make classes of labels as they are typed, and match those of one file or model to another's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from shlex import quote
from typing import Any

from l2w_lib.errors import InputError
from l2w_tools.readers import limits
from l2w_tools.readers.names import is_rating
from l2w_tools.readers.table import Log, Options, Row, listing, option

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


_RATING = re.compile(r"(\d{1,3}(?:[.,]\d+)?)(?:e\+00)?\s*(?:(?:/|out of|of)\s*(\d{1,3}))?\s*(?:stars?)?", re.IGNORECASE)
_CUTS = {5: (2, 4), 10: (4, 7)}  # top of the scale: (highest negative, lowest positive)


def convert_ratings(rows: list[Row], name: str, class_names: dict[str, str], options: Options, log: Log) -> list[Row]:
    """Relabel rows of (text, label) if the label column holds ratings, skipping those in the middle of the scale."""
    if options.ratings == "keep" or not (options.ratings or is_rating(name)):
        return rows
    parsed = [_parse(class_names.get(row.cells[1], row.cells[1])) for row in rows]
    values = [value for value, _ in parsed if value is not None]
    if options.ratings:
        top = int(options.ratings)
    elif 2 * len(values) <= len(rows) or (max(values) <= 2 and len(set(values)) == 2):
        log.notes.append(f"The labels in {name!r} are not on a scale of stars, so they are kept as classes.")
        return rows
    else:
        top = _find_scale(values, {scale for _, scale in parsed if scale}, name, log)

    low, high = _CUTS[top]
    log.notes.append(f"Ratings of {high} to {top} are positive, 1 to {low} negative; those between are skipped.")
    kept = []
    for row, (value, scale) in zip(rows, parsed, strict=True):
        if value is None or not 0.5 <= value <= top or scale not in (None, top):
            log.skip(row, f"{row.cells[1][:30]!r} is not a rating from 1 to {top}")
        elif low < value < high:
            log.skip(row, f"a rating of {value:g} is neither positive nor negative")
        else:
            kept.append(row._replace(cells=[row.cells[0], "positive" if value >= high else "negative", *row.cells[2:]]))
    return kept


def _parse(cell: str) -> tuple[float | None, int | None]:
    """Read `4`, `4,5`, `4/5`, `4.0 out of 5 stars` or a row of stars, as a value and any stated scale."""
    cell = cell.strip().removeprefix("'")
    if re.fullmatch("[★⭐]+☆*", cell):
        return len(cell.rstrip("☆")), None
    found = _RATING.fullmatch(cell)
    return (float(found[1].replace(",", ".")), int(found[2]) if found[2] else None) if found else (None, None)


def _find_scale(values: list[float], stated: set[int], name: str, log: Log) -> int:
    if len(stated) == 1 and stated <= set(_CUTS):
        return stated.pop()
    if sum(not 0.5 <= value <= 10 for value in values) > len(values) / 4:
        raise InputError(
            f"the ratings in {name!r} run from {min(values):g} to {max(values):g}, not from 1 to 5 or 10. "
            f"Set {option('ratings')} to keep, to use them as classes, or to the top of their scale."
        )
    if sum(5 < value <= 10 for value in values) <= len(values) / 10:
        return 5
    log.doubts.append(f"Took {name!r} as ratings out of 10. See {option('ratings')}.")
    return 10


def parse_label_map(entries: Iterable[str] | None) -> dict[str, str]:
    """Turn `["A=B", ...]` into `{"A": "B", ...}`. One entry may also hold several pairs, as in `0=neg,1=pos`."""
    pairs: dict[str, str] = {}
    for entry in entries or ():
        for pair in entry.split(",") if entry.count("=") > 1 else [entry]:
            sides = [side.strip() for side in pair.split("=")]
            if len(sides) != 2 or not all(sides):
                raise InputError(f"{option('label_map')} takes A=B, such as 1=positive, not {entry!r}.")
            if pairs.setdefault(sides[0], sides[1]) != sides[1]:
                raise InputError(f"{option('label_map')} gives {sides[0]!r} two meanings. Keep one.")
    return pairs


def match_labels(
    labels: Iterable[Hashable],
    known: Iterable[Hashable],
    label_map: Mapping[str, str] | None = None,
    *,
    owner: str,
    allow_unused: bool = False,
) -> dict[Any, Any]:
    """Map each distinct label onto one of the `known` labels of the target.

    Entries of `label_map` come first. Other names match whatever their spelling. Other numbers match only where both
    sides have the same ones left, since `1` is positive among {0, 1} but negative among {1, 2}.

    Args:
        labels: The labels of a file, or a model's class names.
        known: The labels of the target file.
        label_map: From a label in `labels` to one in `known`.
        owner: What to call the owner of `labels` in a message.
        allow_unused: Pass over entries for labels that `owner` lacks, where one map serves several files.
    """
    theirs = list(dict.fromkeys(labels))
    ours = list(dict.fromkeys(known))
    matched: dict[Any, Any] = {}
    for left, right in (label_map or {}).items():
        found = _find(left, theirs)
        meant = _find(right, ours)
        if not found and allow_unused:
            continue
        if not found or len(meant) != 1:
            side, name, has = ("the target", right, ours) if found else (owner, left, theirs)
            raise InputError(
                f"--label-map {left}={right} (label_map=) names {name!r}, but the labels of {side} are "
                f"{_sorted(has)}. Write a label of {owner} on the left and one of the target on the right."
            )
        for label in found:
            if matched.setdefault(label, meant[0]) != meant[0]:
                raise InputError(f"{option('label_map')} gives {left!r} two meanings. Keep one.")

    for label in theirs:
        if label not in matched and not is_number(_key(label)) and len(meant := _find(label, ours)) == 1:
            matched[label] = meant[0]
    left_over = [label for label in theirs if label not in matched]
    free = [label for label in ours if label not in matched.values()]
    if {_key(label) for label in left_over} == {_key(label) for label in free}:
        matched |= {label: _find(label, free)[0] for label in left_over}
    elif left_over:
        targets = sorted(free or ours, key=_key)
        pairs = zip(sorted(left_over, key=_key)[:4], targets * 4, strict=False)
        example = " ".join("--label-map " + quote(f"{left}={right}") for left, right in pairs)
        if " -" in example.replace(" --", ""):  # argparse would take "-1=0" for a flag
            example = example.replace("--label-map ", "--label-map=")
        raise InputError(
            f"The labels of {owner} are {_sorted(theirs)} and those of the target are {_sorted(ours)}; their names do "
            f"not settle which is which. Say so with --label-map A=B (label_map=), for example: {example}"
        )
    return {label: matched[label] for label in theirs}


def _key(label: object) -> str:
    """Like `label_key`; also, Hugging Face's `LABEL_1` and fastText's `__label__1` are the label 1."""
    return label_key(re.sub(r"^(label_(?=\d+$)|__label__)", "", str(label), flags=re.IGNORECASE))


def _find(name: object, labels: list[Hashable]) -> list[Hashable]:
    exact = [label for label in labels if str(label) == str(name)]
    return exact or [label for label in labels if _key(label) == _key(name)]


def _sorted(labels: list[Hashable]) -> str:
    return listing(sorted(labels, key=_key), 20)
