"""Text to tokens and back. Tokens remember where they came from, so a swap leaves every other character alone."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import regex

# GloVe's tokens: "don't" is "do" and "n't", "it's" is "it" and "'s", and each punctuation mark stands alone.
# For `regex`, unlike `re`, a combining mark belongs to its word, so that फिल्म is one token.
TOKEN = regex.compile(r"\w{1,8}?(?=n['’]t\b)|n['’]t\b|['’](?:s|re|ve|ll|d|m)\b|\w+|\.\.\.|\S", regex.IGNORECASE)
LETTERS = regex.compile(r"\p{L}[\p{L}\p{M}]*")
# Dictionaries list what is left of "won't", "gonna" and web addresses, but nobody writes those alone.
FRAGMENTS = frozenset(
    "wo ca sha gon wan na ta nt n s t d m ll ve re http https www com "  # noqa: SIM905
    "don didn doesn isn wasn aren weren hasn haven hadn couldn wouldn shouldn mustn ain".split()
)
NEGATIONS = frozenset(
    "no not never nor neither none nothing nobody nowhere cannot without hardly barely scarcely "  # noqa: SIM905
    "non nope nah nada nil naught nought zilch noone "
    "aint arent cant couldnt didnt doesnt dont hadnt hasnt havent isnt mustnt neednt shant shouldnt wasnt werent wont "
    "wouldnt".split()
)
KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
BESIDE = {key: row[max(at - 1, 0) : at] + row[at + 1 : at + 2] for row in KEYBOARD for at, key in enumerate(row)}
# A word that leans on an apostrophe or on other letters cannot be replaced without changing its neighbor.
LEANS_RIGHT = regex.compile(r"['’]?\w")
LEANS_LEFT = regex.compile(r"(?<=[\w'’])")
NOT_PROSE = re.compile(
    r"""
      <\s?[/!a-z][^<>]{0,500}> | &\#?\w+; | \[/?[a-z]+(?:=[^\]\s]*)?\](?!\()  # tags, entities and BBCode
    | \{[^{}]{0,100}\} | \]\([^()\s]*\) | `[^`\s]+`                     # placeholders, and Markdown's links and code
    | (?<![^\s>])(?:[/~\#$]\S+ | [^\s<>]*?(?:://|[@\\=]|[^\W\d]\.[^\W\d])[^\s<>]*)  # addresses, paths and handles
    """,
    re.IGNORECASE | re.VERBOSE,
)
HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # a lone surrogate, such as JSON leaves of an emoji that was cut in two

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


def encodable(text: str) -> str:
    """For a library that needs valid Unicode. Every character keeps its place."""
    return HALF_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", text)


def normal_form(token: str) -> str:
    return unicodedata.normalize("NFC", token.lower().replace("’", "'"))


def tokens(text: str, limit: int | None = None) -> list[str]:
    return TOKEN.findall(normal_form(text))[:limit]


def is_word(token: str) -> bool:
    """Whether a token in lower case may be swapped, in or out."""
    return bool(LETTERS.fullmatch(token)) and token == token.lower() and token not in FRAGMENTS


def is_negation(word: str) -> bool:
    """For a word in lower case. Hardly any other word ends as `cudnt` does."""
    return word in NEGATIONS or word.endswith(("n't", "dnt", "snt", "vnt"))


def changes_negation(old: str, new: str) -> bool:
    """Whether swapping these words, in lower case, may add or remove one."""
    shorter, longer = sorted((old, new), key=len)
    affix = longer.removesuffix(shorter) if longer.endswith(shorter) else longer.removeprefix(shorter)
    return is_negation(old) or is_negation(new) or affix in ("un", "in", "im", "non", "dis", "less")


def fingerprint(text: str) -> str:
    """Texts that differ only in case and spacing count as the same review."""
    return " ".join(text.lower().split())


def stand_alone(text: str, spans: Sequence[Span]) -> np.ndarray:
    """For each span, whether it is a whole word of prose, and no part of an address or of markup."""
    prose = np.ones(len(text) + 1, bool)
    for match in NOT_PROSE.finditer(text):
        prose[match.start() : match.end()] = False
    alone = [
        end > start and prose[start] and not (LEANS_RIGHT.match(text, end) or LEANS_LEFT.match(text, start))
        for start, end in spans
    ]
    return np.array(alone, bool)


def words_read(text: str, spans: Sequence[Span]) -> int:
    return len(text[: max((end for _, end in spans), default=0)].split())


def encoded(text: str, ids: Sequence[int], spans: Sequence[Span], is_word: np.ndarray) -> Encoded:
    if not spans:
        return Encoded(np.zeros(1, np.int64), [(0, 0)], np.zeros(1, bool), 0)
    array = np.array(ids, np.int64)
    return Encoded(array, spans, is_word[array] & stand_alone(text, spans), words_read(text, spans))


def in_case_of(old: str, new: str) -> str:
    styled = new.upper() if len(old) > 1 and old.isupper() else new.capitalize() if old[0].isupper() else new
    return styled if styled.lower() == new else new  # "ß" does not survive upper case


def spliced(text: str, changes: Iterable[tuple[Span, str]]) -> str:
    """Put each string in its span. Spans come in order."""
    pieces: list[str] = []
    position = 0
    for (start, end), new in changes:
        pieces += [text[position:start], new]
        position = end
    return "".join([*pieces, text[position:]])


def replace_spans(text: str, swaps: Sequence[tuple[Span, str]]) -> str:
    """Put each word in its span, in the old word's letter case."""
    return spliced(text, [((start, end), in_case_of(text[start:end], word)) for (start, end), word in swaps])
