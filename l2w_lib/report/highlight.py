"""Swapped words marked up as HTML. Only excerpts are shown, so that no whole review ends up in a notebook."""

import re
from collections.abc import Sequence
from html import escape
from itertools import pairwise

from l2w_lib.data.text import token_spans

BARS = "▁▂▃▄▅▆▇█"


def swaps_html(original: str, adversarial: str, width: int | None = 16) -> str:
    """The `width` tokens that hold the most swaps, but at most half of a review that has 8 or more. None shows all."""
    return steps_html([original, adversarial], width)[0]


def steps_html(versions: Sequence[str], width: int | None = 16) -> list[str]:
    """Each version of a review against the one before it, on one passage: if possible, one that every step changed."""
    spans = [token_spans(text, 2000) for text in versions]
    if len(set(map(len, spans))) > 1:  # a swap has split a word, as an invisible character does
        spans = [[match.span() for match in re.finditer(r"\S+", text)][:2000] for text in versions]
    words = [[text[begin:end] for begin, end in each] for text, each in zip(versions, spans, strict=True)]
    length = min(map(len, words))
    width = min(width, length // 2) if width and length >= 8 else length
    changed = [[old != new for old, new in zip(*step, strict=False)] for step in pairwise(words)]

    def telling(at: int) -> tuple[bool, int]:
        counts = [sum(step[at : at + width]) for step in changed]
        return all(counts), sum(counts)

    start = max(range(length - width + 1), key=telling)
    passage = slice(start, start + width)
    opening, closing = "… " * (start > 0), " …" * (start + width < length)
    return [
        opening + _marked(words[step - 1][passage], versions[step], spans[step][passage]) + closing
        for step in range(1, len(versions))
    ]


def _marked(before: Sequence[str], text: str, spans: Sequence[tuple[int, int]]) -> str:
    pieces = []
    position = None
    for old, (begin, end) in zip(before, spans, strict=True):
        new = text[begin:end]
        pieces.append(escape(text[position:begin]) if position else "")
        pieces.append(f"<del>{escape(old)}</del> <mark><b>{escape(new)}</b></mark>" if old != new else escape(new[:80]))
        position = end
    return "".join(pieces)


def shaded_html(words: Sequence[str], doubt: Sequence[float], swapped: Sequence[bool]) -> str:
    """Each word with a bar as high as its doubt, and marked if that is over a half. GitHub would strip a color."""
    pieces = []
    for word, share, was_swapped in zip(words, doubt, swapped, strict=True):
        text = f"<b><ins>{escape(word)}</ins></b>" if was_swapped else escape(word)
        bar = BARS[min(int(share * len(BARS)), len(BARS) - 1)]
        pieces.append(f"<mark>{text}</mark>{bar}" if share > 0.5 else text + bar)
    return " ".join(pieces)
