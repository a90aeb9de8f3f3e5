"""Swapped words marked up as HTML. Only excerpts are shown, so that no whole review ends up in a notebook."""

import re
from collections.abc import Sequence
from html import escape

from l2w_lib.data.text import token_spans

BARS = "▁▂▃▄▅▆▇█"


def swaps_html(original: str, adversarial: str, width: int | None = 16) -> str:
    """The `width` tokens that hold the most swaps, but at most half of a review that has 8 or more. None shows all."""
    before = token_spans(original, 2000)
    after = token_spans(adversarial, 2000)
    if len(before) != len(after):  # a swap has split a word, as an invisible character does
        before, after = (
            [match.span() for match in re.finditer(r"\S+", text)][:2000] for text in (original, adversarial)
        )
    pairs = [(original[a:b], adversarial[c:d], (c, d)) for (a, b), (c, d) in zip(before, after, strict=False)]
    width = min(width, len(pairs) // 2) if width and len(pairs) >= 8 else len(pairs)
    changed = [old != new for old, new, _ in pairs]
    start = max(range(len(pairs) - width + 1), key=lambda at: sum(changed[at : at + width]))
    pieces = []
    position = None
    for old, new, (begin, end) in pairs[start : start + width]:
        pieces.append(escape(adversarial[position:begin]) if position else "")
        pieces.append(f"<del>{escape(old)}</del> <mark><b>{escape(new)}</b></mark>" if old != new else escape(new[:80]))
        position = end
    return "… " * (start > 0) + "".join(pieces) + " …" * (start + width < len(pairs))


def shaded_html(words: Sequence[str], doubt: Sequence[float], swapped: Sequence[bool]) -> str:
    """Each word with a bar as high as its doubt, and marked if that is over a half. GitHub would strip a color."""
    pieces = []
    for word, share, was_swapped in zip(words, doubt, swapped, strict=True):
        text = f"<b><ins>{escape(word)}</ins></b>" if was_swapped else escape(word)
        bar = BARS[min(int(share * len(BARS)), len(BARS) - 1)]
        pieces.append(f"<mark>{text}</mark>{bar}" if share > 0.5 else text + bar)
    return " ".join(pieces)
