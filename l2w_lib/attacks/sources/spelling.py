"""Words that a person still reads as the old one."""

import random
from collections.abc import Callable, Sequence

from l2w_lib.data.text import BESIDE, Span, changes_negation

OFFERED = 8  # of a word's many variants, as many as it has synonyms
# Cyrillic and Greek letters that most fonts draw like the Latin one.
HOMOGLYPHS = dict(zip("aceijopsxyv", "\u0430\u0441\u0435\u0456\u0458\u043e\u0440\u0455\u0445\u0443\u03bd", strict=True))
LEET = dict(zip("aegilost", "43911057", strict=True))
INVISIBLE = "\u200b\u200c\u200d\u2060\u00ad"  # zero-width space, non-joiner, joiner, word joiner and soft hyphen
ACCENTS = str.maketrans("aceinosuyz", "áçëíñöšüýž")
SYMBOLS = dict(zip("aeilost", "@€!|0$+", strict=True))
FONTS = "ⓐ𝐚𝓪𝕒ａ"  # the first letter of each
TRICKS: dict[str, Callable[[str, int], str]] = {  # a word and a place in it
    "spaced": lambda word, place: " ".join(word),
    "dotted": lambda word, place: ".-_*"[place % 4].join(word),
    "stretched": lambda word, place: word[:place] + word[place] * (2 + place % 3) + word[place:],
    "accented": lambda word, place: word[:place] + word[place:].translate(ACCENTS),
    "symbols": lambda word, place: word[:place] + SYMBOLS.get(word[place], word[place]) + word[place + 1 :],
    "font": lambda word, place: "".join(_in_font(letter, FONTS[place % len(FONTS)]) for letter in word),
}


def _in_font(letter: str, first: str) -> str:
    return chr(ord(first) + ord(letter) - ord("a")) if "a" <= letter <= "z" else letter


class Variants:
    shortest = 3  # letters; a shorter word does not survive a change

    def at(self, word: str, place: int) -> list[str]:
        """The word, changed at one of its letters."""
        raise NotImplementedError

    def candidates(self, text: str, spans: Sequence[Span]) -> list[list[str]]:
        offered = []
        for start, end in spans:
            word = text[start:end].lower()
            variants = sorted({variant for place in range(len(word[:40])) for variant in self.at(word, place)} - {word})
            random.Random(f"{word} {start}").shuffle(variants)  # so a word is not always spoiled in one way
            offered.append(variants[:OFFERED] if len(word) >= self.shortest else [])
        return offered


class Typos(Variants):
    """A letter dropped, doubled, exchanged or hit beside its key; after Pruthi et al. (2019) and Gao et al. (2018).

    The first and last letters stay, since readers lean on them.
    """

    shortest = 4

    def at(self, word: str, place: int) -> list[str]:
        if not 0 < place < len(word) - 1:
            return []
        before = word[:place]
        letter = word[place]
        after = word[place + 1 :]
        exchanged = [before + after[0] + letter + after[1:]] if len(after) > 1 else []
        slips = [before + new + after for new in ("", 2 * letter, *BESIDE.get(letter, ""))] + exchanged
        return [slip for slip in slips if not changes_negation(word, slip)]


class Lookalikes(Variants):
    """A letter becomes its homoglyph or its digit in leetspeak, or an invisible character comes before it."""

    def at(self, word: str, place: int) -> list[str]:
        letter = word[place]
        hidden = INVISIBLE[(place + len(word)) % len(INVISIBLE)] + letter if place else letter
        changes = (HOMOGLYPHS.get(letter, letter), LEET.get(letter, letter), hidden)
        return [word[:place] + new + word[place + 1 :] for new in changes]


class Disguises(Variants):
    """As people get past filters: letters spaced, dotted, stretched or accented, or as symbols, or in a fancy font."""

    def at(self, word: str, place: int) -> list[str]:
        return [trick(word, place) for trick in TRICKS.values()]
