"""Text to tokens and back. Tokens remember where they came from, so a swap leaves every other character alone."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# GloVe's tokens: "don't" is "do" and "n't", "it's" is "it" and "'s", and each mark stands alone.
TOKEN = re.compile(r"\w{1,8}?(?=n['’]t\b)|n['’]t\b|['’](?:s|re|ve|ll|d|m)\b|\w+|\.\.\.|\S", re.IGNORECASE)
# A word that leans on an apostrophe or a combining accent cannot be replaced without changing its neighbor.
LEANS_RIGHT = re.compile(r"\w|['’]\w|[\u0300-\u036f]")
LEANS_LEFT = re.compile(r"(?<=[\w'’\u0300-\u036f])")

Span = tuple[int, int]


@dataclass(frozen=True)
class Encoded:
    """The part of one review that a model reads."""

    ids: np.ndarray  # [tokens], never empty
    spans: Sequence[Span]  # where each token lies in the text
    swappable: np.ndarray  # [tokens], true for whole dictionary words
    words: int  # what a budget is a share of: pieces between spaces, as far as the model reads

    def with_ids(self, ids: np.ndarray) -> "Encoded":
        return Encoded(ids, self.spans, self.swappable, self.words)


def token_spans(text: str, limit: int | None = None) -> list[Span]:
    return [match.span() for match in itertools.islice(TOKEN.finditer(text), limit)]


def normal_form(token: str) -> str:
    return token.lower().replace("’", "'")


def tokens(text: str, limit: int | None = None) -> list[str]:
    return TOKEN.findall(normal_form(text))[:limit]


def fingerprint(text: str) -> str:
    """Texts that differ only in case and spacing count as the same review."""
    return " ".join(text.lower().split())


def encoded(text: str, ids: Sequence[int], spans: Sequence[Span], is_word: np.ndarray) -> Encoded:
    if not spans:
        return Encoded(np.zeros(1, np.int64), [(0, 0)], np.zeros(1, bool), 0)
    array = np.array(ids, np.int64)
    alone = [
        end > start and not (LEANS_RIGHT.match(text, end) or LEANS_LEFT.match(text, start)) for start, end in spans
    ]
    return Encoded(array, spans, is_word[array] & alone, len(text[: max(end for _, end in spans)].split()))


def in_case_of(old: str, new: str) -> str:
    styled = new.upper() if len(old) > 1 and old.isupper() else new.capitalize() if old[0].isupper() else new
    return styled if styled.lower() == new else new  # "ß" does not survive upper case


def replace_spans(text: str, swaps: Sequence[tuple[Span, str]]) -> str:
    """Put each word in its span, in the old word's letter case. Spans come in order."""
    pieces, position = [], 0
    for (start, end), word in swaps:
        pieces += [text[position:start], in_case_of(text[start:end], word)]
        position = end
    return "".join([*pieces, text[position:]])
