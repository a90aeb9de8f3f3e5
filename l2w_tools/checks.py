"""Checks on texts and labels that a user hands over, each with a message that says what to do."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd

from l2w_lib.data.splits import Reviews
from l2w_lib.errors import InputError, counted
from l2w_tools.readers import MAX_CLASSES, MAX_TEXT_CHARACTERS


class TakesTexts:
    """Tells scikit-learn that an estimator's input is a list of strings."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.input_tags.one_d_array = True
        return tags


def _column(values: Any, what: str) -> list[Any]:
    """A list, array, Series or one-column table as a plain list, by position."""
    if getattr(values, "ndim", 1) == 2:
        if values.shape[1] != 1:
            raise InputError(f"The {what} have {values.shape[1]} columns. Pass the one column that holds them.")
        values = np.asarray(values)[:, 0]
    if isinstance(values, str | bytes | Mapping | Set) or not np.iterable(values):
        raise InputError(f"The {what} must be a list, array or Series, not {type(values).__name__}. Put one in a list.")
    return list(values)


def as_texts(values: Any) -> list[str]:
    texts = _column(values, "texts")
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"Text {row} is {text!r:.40}, not a string. Drop missing texts, or convert them with str.")
        if len(text) > MAX_TEXT_CHARACTERS:
            raise InputError(f"Text {row} has {len(text):,} characters; the limit is {MAX_TEXT_CHARACTERS:,}. Cut it.")
    return list(map(str, texts))


def as_words(values: Any) -> list[str]:
    """The words to protect from repair."""
    words = [] if values is None else list(values) if np.iterable(values) else [values]
    if isinstance(values, str) or not all(isinstance(word, str) for word in words):
        raise InputError(f'protect cannot be {values!r:.40}. Give a list of words, such as ["fascial"].')
    return list(map(str, words))


def as_labels(values: Any, count: int) -> pd.Series:
    labels = pd.Series(_column(values, "labels"))
    if len(labels) != count:
        raise InputError(
            f"Got {counted(count, 'text')} but {counted(len(labels), 'label')}. Give one label for each text."
        )
    if labels.isna().any():
        raise InputError(f"Label {labels.isna().argmax()} is missing. Drop the rows that have none.")
    return labels


def classes_of(labels: pd.Series) -> np.ndarray:
    """The distinct labels, sorted."""
    try:
        distinct = labels.drop_duplicates()
        distinct = distinct.sort_values(
            key=(lambda column: column.map(repr)) if distinct.map(type).nunique() > 1 else None
        )
    except TypeError:
        distinct = labels.loc[labels.map(repr).drop_duplicates().sort_values().index]
    if not 2 <= len(distinct) <= MAX_CLASSES:
        found = counted(len(distinct), "class", "classes")
        raise InputError(f"The labels have {found}; from 2 to {MAX_CLASSES} are needed. Check them.")
    return distinct.to_numpy(copy=True)


def class_numbers(labels: pd.Series, classes: np.ndarray) -> np.ndarray:
    numbers = pd.Index(classes, tupleize_cols=False).get_indexer(pd.Index(labels, tupleize_cols=False))
    if (numbers < 0).any():
        raise InputError(f"The label {labels[numbers.argmin()]!r} was not in training. Use one of {classes.tolist()}.")
    return numbers.astype(np.int64)


def require_enough(reviews: Reviews, classes: Sequence[Any] | np.ndarray, owner: str, rows: int, each: int) -> None:
    counts = np.bincount(reviews.labels, minlength=len(classes))
    if len(reviews) < rows:
        raise InputError(
            f"Too few rows to train: {owner} has {counted(len(reviews), 'usable, distinct text')}. "
            f"Give at least {rows}; a thousand or more give a useful model."
        )
    if counts.min() < each:
        raise InputError(
            f"Too few rows to train: {owner} has {counted(counts.min(), 'distinct text')} of class "
            f"{str(classes[int(counts.argmin())])!r}. Give at least {each} of each class, or leave that class out."
        )
