"""What a written word may stand for, and whether that is likelier than that it was meant.

A candidate's score is its Zipf frequency, less the cost of writing it so. A guess's `lead` is the log10 of its odds.
The costs were chosen on support questions, spam, reviews of toys and technical prose, apart from the texts that
docs/hardening.md reports on.
"""

import functools
import math
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import regex
from anyascii import anyascii

from l2w_lib.data.text import BESIDE, is_negation
from l2w_tools.hardening.masks import unmasked
from l2w_tools.hardening.vocabulary import LONGEST, Vocabulary, stretched, zipf_abroad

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
    lower = [words.listed(piece) for piece in pieces]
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


EDGES = "".join(SYMBOLS)
MEANT = regex.compile(r"[$€£¢#+]?\d+\p{L}{0,2}\+?|\p{L}\d+|[ivx]+[a-d]?|(.)\1*\+?")  # 5lb, B12, IIIa, www
FANCY = r"[\u1d00-\u1d22\u249c-\u24e9\uff21-\uff5a\U0001d400-\U0001d6a3\U0001f110-\U0001f189]"
NOBODY_MEANS = regex.compile(rf"\p{{M}}\p{{M}}|\p{{Latin}}\p{{Cyrillic}}|\p{{Cyrillic}}\p{{Latin}}|{FANCY}{{2}}")
DOUBLED = regex.compile(r"(.)\1")
ONE_SLIP = regex.compile(r"\p{L}+(?:\d\p{L}+)?")  # a digit lies beside the top row of letters
PREFIXES = frozenset(
    "a an anti auto back be bi co counter de dis down ex extra in inter intra micro mid mis multi non off on "  # noqa: SIM905
    "out over post pre pro re self semi sub super trans un under up".split()
)
SUFFIXES = frozenset("able al ed er es ful ing ion is ish less like ness s ship wise y".split())  # noqa: SIM905
DOUBTFUL = -3.0  # no guess with a smaller lead is ever taken
LOWEST = -3.0  # the frequency of a shape that no clean word has
CODE = 2.5  # a digit or symbol at the edge of a word: `table5`, `$top`
ACCENT = 1.0
NOT_OWN = 0.8  # a slip from a word that the owner's texts seldom use
CUT = 2.0  # a missing space
COMPOUND = 2.5  # more, where the two parts make an ordinary new word: `resample`
USUAL_PART = 4.5  # a rarer part pays twice the difference, since long technical words are made of such


class Guess(NamedTuple):
    lead: float
    word: str
    is_slip: bool  # which anybody makes; a disguise is made on purpose


NO_GUESS = Guess(-99.0, "", False)


def _as_written(original: str, words: Vocabulary) -> float:
    """How common it is as it stands. An unlisted string is likelier to be meant the shorter it is."""
    written = words.listed(original)
    listed = words.zipf(written)
    if (len(written) > 3 and stretched(written)) or NOBODY_MEANS.search(written):
        return max(listed, LOWEST)
    unlisted = max(4.9 - 0.7 * len(written), words.rarest - 0.7)
    if not original.isascii() and regex.fullmatch(r"[\p{L}\p{M}]+", written):
        return max(listed, unlisted, zipf_abroad(original)) + ACCENT
    return max(listed, unlisted)


def _is_masked(written: str, word: str) -> bool:
    """Whether a symbol hides a letter that it does not resemble: in `f@ck`, and not in `b@d`."""
    symbols = [sign for sign in written if sign in SYMBOLS and not sign.isdigit()]
    return any(sign == "#" or set(SYMBOLS[sign]).isdisjoint(word) for sign in symbols)


def _is_derived(written: str, words: Vocabulary) -> bool:
    """Whether it is a known word with an affix, as anybody may coin one: `lagless`."""
    cuts = [(written[:at], written[at:]) for at in range(1, min(len(written), LONGEST))]
    stems = [start for start, end in cuts if end in SUFFIXES] + [end for start, end in cuts if start in PREFIXES]
    return any(len(stem) > 2 and stem in words.known for stem in stems)


def _disguise(written: str, as_written: float, words: Vocabulary) -> Guess:
    scores = {word: words.targets[word] - cost for word, cost in undisguised(written, words).items()}
    if not scores or ("*" in written and len(written) < 4):
        return NO_GUESS
    word = max(scores, key=scores.__getitem__)
    score = scores[word]
    if _is_masked(written, word) and not (word := unmasked(scores) or ""):
        return NO_GUESS
    core = written.strip(EDGES)
    is_code = core != written and (core in words.known or len(core) < 3) and not written.endswith("$$")
    is_doubled = written.isascii() and written.isalpha() and not stretched(written)
    return Guess(score - CODE * is_code - as_written, word, is_doubled)


def _slip(written: str, as_written: float, words: Vocabulary) -> Guess:
    if not (costs := slips(written, words)):
        return NO_GUESS
    if any(is_negation(word) for word, _ in costs):  # then it stays, unless it is plainly a disguise
        return Guess(99, written, True) if written.isalpha() and not stretched(written) else NO_GUESS
    score, word = max((words.targets[word] - cost - NOT_OWN * (word not in words.own), word) for word, cost in costs)
    is_a_form = word in (f"{written}g", f"{written}s") or written == f"{word}s"  # `waitin`, `papule`
    return Guess(score - as_written, written if is_a_form else word, True)


def _joined(written: str, words: Vocabulary) -> Guess:
    score, parts = grouped(written, words)
    if len(parts) < 2 or len(parts[-1]) < 2:
        return NO_GUESS
    rarity = 2 * sum(max(USUAL_PART + (len(part) < 3) - words.targets.get(part, 2), 0) for part in parts)
    is_compound = len(parts) == 2 and not (PREFIXES | SUFFIXES).isdisjoint(parts)
    is_sentence = len(parts) > 2 and len(written) > 10  # which no word resembles
    as_written = max(words.zipf(written), 8 - 0.85 * len(written) if is_sentence else 4.9 - 0.55 * len(written))
    lead = score - CUT - COMPOUND * is_compound - rarity - as_written
    may_be_negation = len(parts) == 2 and any(map(is_negation, parts))  # `noline`
    return Guess(lead, written if may_be_negation else " ".join(parts), True)


def _in_plain_letters(written: str) -> Guess:
    """For a word that nobody lists. Accents and repeats may be its own, unless the text is riddled with them."""
    plain = "".join(sign if sign.isascii() else plainest(sign) for sign in written)
    if plain.isascii() and NOBODY_MEANS.search(written):
        return Guess(0.5, plain, False)
    is_latin = plain.isascii() and not regex.search(r"[^\p{Latin}\p{M}]", written)
    return Guess(-1.5, regex.sub(r"(.)\1\1+", r"\1", plain), False) if is_latin else NO_GUESS


def best_guess(original: str, words: Vocabulary) -> Guess:
    """The guessed word is in the form that `words` lists."""
    written = words.listed(original)
    is_short = len(written) < 3 and not NOBODY_MEANS.search(written)
    if is_short or written in words.known or is_negation(written) or MEANT.fullmatch(written):
        return NO_GUESS
    is_plain = written.isascii() and written.isalpha()
    as_written = _as_written(original, words)
    guesses = [NO_GUESS if is_plain and not DOUBLED.search(written) else _disguise(written, as_written, words)]
    if (stretched(written) or not written.isascii()) and words.zipf(written) < 0:
        guesses.append(_in_plain_letters(written))
    if ONE_SLIP.fullmatch(written) and len(written) <= LONGEST and (written.isascii() or words.language != "en"):
        guesses.append(_slip(written, as_written, words))
    if is_plain and words.language == "en":  # other languages join words freely
        guesses.append(_joined(written, words))
    best = max(guesses)
    may_be_coined = best.is_slip and DOUBTFUL < best.lead <= 0 and _is_derived(written, words)
    return NO_GUESS if best.word == written or may_be_coined else best
