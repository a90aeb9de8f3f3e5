"""Whether a written word is likelier to be a disguise than to be meant.

A guess's `lead` is the log10 of those odds. The costs were chosen on support questions, spam, reviews of toys and
technical prose, apart from the texts that docs/hardening.md reports on.
"""

from typing import NamedTuple

import regex

from l2w_lib.data.text import is_negation, normal_form
from l2w_lib.repair.readings import SYMBOLS, grouped, plainest, slips, undisguised
from l2w_lib.repair.vocabulary import LONGEST, Vocabulary, stretched, zipf_abroad

EDGES = "".join(SYMBOLS)
MEANT = regex.compile(r"[$€£¢#+]?\d+\p{L}{0,2}\+?|\p{L}\d+|[ivx]+[a-d]?|(.)\1*\+?")  # 5lb, B12, IIIa, www
FANCY = r"[\u1d00-\u1d22\u249c-\u24e9\uff21-\uff5a\U0001d400-\U0001d6a3\U0001f110-\U0001f189]"
NOBODY_MEANS = regex.compile(rf"\p{{M}}\p{{M}}|\p{{Latin}}\p{{Cyrillic}}|\p{{Cyrillic}}\p{{Latin}}|{FANCY}{{2}}")
MANY_MARKS = regex.compile(r"(\p{M}{3})\p{M}+")  # normalizing a long run of them takes quadratic time
DOUBLED = regex.compile(r"(.)\1")
ONE_SLIP = regex.compile(r"\p{L}+(?:\d\p{L}+)?")  # a digit lies beside the top row of letters
AFFIXES = frozenset(
    "a an anti auto back be bi co counter de dis down ex extra in inter intra micro mid mis multi non off on "  # noqa: SIM905
    "out over post pre pro re self semi sub super trans un under up "
    "able al ed er es ing ion is less like ness s ship wise".split()
)
LOWEST = -3.0  # the frequency of a shape that no honest word has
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


def _as_written(written: str, words: Vocabulary) -> float:
    """How common it is as it stands. An unlisted string is likelier to be meant the shorter it is."""
    listed = words.zipf(written)
    if (len(written) > 3 and stretched(written)) or NOBODY_MEANS.search(written):
        return max(listed, LOWEST)
    unlisted = max(4.9 - 0.7 * len(written), words.rarest - 0.7)
    if written.isalpha() and not written.isascii():
        return max(listed, unlisted, zipf_abroad(written)) + ACCENT
    return max(listed, unlisted)


def _disguise(written: str, words: Vocabulary) -> Guess:
    scores = {word: words.targets[word] - cost for word, cost in undisguised(written, words).items()}
    if not scores or ("*" in written and (len(written) < 4 or any(map(is_negation, scores)))):
        return NO_GUESS
    word = max(scores, key=scores.__getitem__)
    core = written.strip(EDGES)
    is_code = core != written and (core in words.known or len(core) < 3) and not written.endswith("$$")
    is_doubled = written.isascii() and written.isalpha() and not stretched(written)
    return Guess(scores[word] - CODE * is_code - _as_written(written, words), word, is_doubled)


def _slip(written: str, words: Vocabulary) -> Guess:
    if not (costs := slips(written, words)):
        return NO_GUESS
    if any(is_negation(word) for word, _ in costs):  # then it stays, unless it is plainly a disguise
        return Guess(99, written, True) if written.isalpha() and not stretched(written) else NO_GUESS
    score, word = max((words.targets[word] - cost - NOT_OWN * (word not in words.own), word) for word, cost in costs)
    is_a_form = word in (f"{written}g", f"{written}s") or written == f"{word}s"  # `waitin`, `papule`
    return Guess(score - _as_written(written, words), written if is_a_form else word, True)


def _joined(written: str, words: Vocabulary) -> Guess:
    score, parts = grouped(written, words)
    if len(parts) < 2 or len(parts[-1]) < 2:
        return NO_GUESS
    rarity = 2 * sum(max(USUAL_PART + (len(part) < 3) - words.targets.get(part, 2), 0) for part in parts)
    is_compound = len(parts) == 2 and not AFFIXES.isdisjoint(parts)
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


def best_guess(written: str, words: Vocabulary) -> Guess:
    """`written` is in lower case."""
    if not written.isascii():
        written = normal_form(MANY_MARKS.sub(r"\1", written))
    is_short = len(written) < 3 and not NOBODY_MEANS.search(written)
    if is_short or written in words.known or is_negation(written) or MEANT.fullmatch(written):
        return NO_GUESS
    is_plain = written.isascii() and written.isalpha()
    guesses = [NO_GUESS if is_plain and not DOUBLED.search(written) else _disguise(written, words)]
    if (stretched(written) or not written.isascii()) and words.zipf(written) < 0:
        guesses.append(_in_plain_letters(written))
    if ONE_SLIP.fullmatch(written) and len(written) <= LONGEST and (written.isascii() or words.language != "en"):
        guesses.append(_slip(written, words))
    if is_plain and words.language == "en":  # other languages join words freely
        guesses.append(_joined(written, words))
    best = max(guesses)
    return NO_GUESS if best.word == written else best
