"""What a written word may stand for. A reading's score is its Zipf frequency, less the cost of writing it so."""

import functools
import math
import unicodedata
from collections.abc import Sequence

from anyascii import anyascii

from l2w_lib.data.text import BESIDE
from l2w_lib.repair.vocabulary import Vocabulary

ALPHABET = "abcdefghijklmnopqrstuvwxyz"
VOWELS = "aeiouy"
SYMBOLS = {
    **{"0": "o", "1": "il", "2": "z", "3": "e", "4": "a", "5": "s", "6": "gb", "7": "t", "8": "b", "9": "g"},
    **{"@": "a", "$": "s", "€": "e", "£": "el", "¢": "c", "!": "il", "|": "il", "+": "t", "#": "h", "%": "", "*": ""},
}
SOUND_ALIKE = ("cks", "sz", "il", "mn", "uv", VOWELS)
FIRST_LETTERS = "bcdefghjklmnopqrstvwxyz"  # that may slip; the others negate: `atypical`, `inactive`, `unable`
SYMBOL = 0.3
MASK = 1.5  # a symbol in the place of any letter
REPEAT = 2.0  # a second letter where the word has one; a third costs no more
DEAREST = 4.6  # of a disguise: three masks. It keeps the search short.
EXCHANGE = 2.0
DROP = 2.3
NEAR_MISS = 2.8  # a wrong or extra letter that lies beside the right one, or sounds like it
MISS = 3.8
AT_AN_END = 1.2  # where a difference is more often another word, or another form of this one
UNLISTED_LETTER = 1.7  # for each letter of a piece that is no word


@functools.lru_cache(maxsize=4096)
def letters_for(sign: str) -> dict[str, float]:
    """What one character may stand for, at what cost."""
    if sign in SYMBOLS:
        masked = "" if sign.isdigit() else ALPHABET if sign == "*" else VOWELS
        return dict.fromkeys(masked, MASK) | dict.fromkeys(SYMBOLS[sign], SYMBOL)
    if sign.isascii():
        return {sign: 0.0}
    if unicodedata.category(sign).startswith("M"):
        return {"": 0.0}
    from confusable_homoglyphs.confusables import confusables_data

    alike = [entry["c"] for form in (sign, sign.upper()) for entry in confusables_data.get(form, ())]
    is_other_alphabet = unicodedata.name(sign, "").startswith(("CYRILLIC", "GREEK"))  # read by its look, not its sound
    plain = [other.lower().strip("()") for other in alike + ([] if is_other_alphabet else [anyascii(sign)])]
    found = {other: 0.0 for other in plain if other.isascii() and other.isalpha()} | {sign: 0.0}
    return dict.fromkeys(ALPHABET, 2 * MASK) | found if is_other_alphabet and len(found) == 1 else found


def plainest(sign: str) -> str:
    ways = letters_for(sign)
    return min(ways, key=lambda letters: (ways[letters], not letters.isascii()))


def undisguised(written: str, words: Vocabulary) -> dict[str, float]:
    """The words that it spells, through symbols, marks, look-alikes and repeated letters, with the cost of each."""
    begun = {"": 0.0}
    for sign in written:
        longer: dict[str, float] = {}
        for start, so_far in begun.items():
            for letters, cost in letters_for(sign).items():
                ways = {start + letters: cost}
                if letters and start.endswith(letters) and cost < MASK:
                    ways[start] = 0.0 if start.endswith(2 * letters) or so_far >= REPEAT else REPEAT + 2 * cost
                for way, more in ways.items():
                    if way in words.following and so_far + more < longer.get(way, DEAREST):
                        longer[way] = so_far + more
        begun = longer
    return {word: cost for word, cost in begun.items() if word in words.targets and word != written}


@functools.cache
def _miss(meant: str, hit: str) -> float:
    sounds_alike = meant and any(meant in group and hit in group for group in SOUND_ALIKE)
    return NEAR_MISS if sounds_alike or hit in BESIDE.get(meant, "") else MISS


def slips(written: str, words: Vocabulary) -> list[tuple[str, float]]:
    """The words that one slip turns into it, with the cost of each."""
    found = []
    targets = words.targets
    for at in range(len(written) + 1):
        start, hit, rest = written[:at], written[at : at + 1], written[at + 1 :]
        if start not in words.following:
            break
        following = words.following[start] if start else FIRST_LETTERS
        at_an_end = AT_AN_END * (not start or not rest)
        if rest and (start or len(written) > 3) and (word := start + rest[0] + hit + rest[1:]) in targets:
            found.append((word, EXCHANGE + AT_AN_END * (not start or len(rest) == 1)))
        dropped = DROP + AT_AN_END * (not start or not hit)
        found += [(word, dropped) for new in following if (word := f"{start}{new}{hit}{rest}") in targets]
        if not hit or len(written) < 4 or (not start and hit not in FIRST_LETTERS):  # three letters are near too much
            continue
        if start + rest in targets:
            found.append((start + rest, min(_miss(start[-1:], hit), _miss(rest[:1], hit)) + at_an_end))
        found += [
            (word, _miss(new, hit) + at_an_end) for new in following if (word := f"{start}{new}{rest}") in targets
        ]
    return [(word, cost) for word, cost in found if word != written]


def grouped(pieces: Sequence[str], words: Vocabulary) -> tuple[float, list[str]]:
    """The likeliest words that the pieces make, in their order, and the Zipf frequency of them all together."""
    lower = [piece.lower() for piece in pieces]
    if words.language == "en":
        lower = [piece if piece.isascii() and piece.isalpha() else "".join(map(plainest, piece)) for piece in lower]
    best = [(9.0, 0)] + [(-math.inf, 0)] * len(pieces)  # after so many pieces: the score, and the last word's start
    unlisted = (-math.inf, 0)  # the same, if the last word is none that we know
    for start, piece in enumerate(lower):
        so_far = best[start][0] - 9
        score, since = max(unlisted, (so_far + 3, start))
        unlisted = score - UNLISTED_LETTER * len(piece), since
        best[start + 1] = max(best[start + 1], unlisted)
        word = piece
        end = start + 1
        while word in words.following:
            if word in words.targets:
                best[end] = max(best[end], (so_far + words.targets[word], start))
            if end == len(lower):
                break
            word += lower[end]
            end += 1
    found = []
    end = len(pieces)
    while end:
        found.append("".join(pieces[best[end][1] : end]))
        end = best[end][1]
    return best[-1][0], found[::-1]
