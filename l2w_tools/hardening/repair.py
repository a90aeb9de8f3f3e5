"""The repair of a whole text: its invisible characters, its spelled-out words, and then each word."""

import functools
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import regex
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from l2w_lib.data.text import Span, spliced
from l2w_tools.checks import TakesTexts, as_texts, as_words
from l2w_tools.hardening.guesses import DOUBTFUL, NOBODY_MEANS, Guess, best_guess, grouped
from l2w_tools.hardening.literal import ADDRESS, code_spans, is_list, is_name
from l2w_tools.hardening.vocabulary import Vocabulary, count_words, likeliest_language, stretched

LETTER = r"\p{Alphabetic}\p{M}\u249c-\u24b5\U0001f110-\U0001f189\U0001f1e6-\U0001f1ff"  # with letters in boxes
SIGNS = "@$€£¢!|+#%*"
HIDDEN = r"\p{Default_Ignorable_Code_Point}"
BYTE_ORDER_MARK = "\ufeff"  # which programs leave at either end of clean texts
PIECE = regex.compile(rf"[{LETTER}\d]+")
TOKEN = regex.compile(rf"(?!\p{{M}})[{LETTER}\d@$€£¢!|+][{LETTER}\d{SIGNS}]*")
# Persian, the scripts of India and emoji need their joiners, so only these alphabets lose theirs.
ALPHABETIC = r"[\p{Latin}\p{Cyrillic}\p{Greek}0-9@$]"
WITH_HIDDEN = regex.compile(rf"(?:(?<!\S){HIDDEN}++)?{ALPHABETIC}(?:{ALPHABETIC}|{HIDDEN})*+|{HIDDEN}++(*SKIP)(*F)")
SPELLED_OUT = [  # with marks between the letters, unless it is a handle such as `@j_o_e`, and then with spaces alone
    regex.compile(rf"(?<![^\W_]|\w['’])\p{{L}}({gap})\p{{L}}(?:\1\p{{L}})+(?![^\W_])")
    for gap in (r" ?[^\w\s,]{1,2} ?|(?<![@#]\w{1,30})_|,", r"\s{1,3}")
]
LETTERS = frozenset("bcdefghjklmnopqrstuvwxyz")  # that are no word
SPACED_LETTERS = re.compile(r"\s\w\s\W{0,3}\w\b")  # a quick first look
HIDES_A_WORD = regex.compile(rf"{HIDDEN}|{SPELLED_OUT[0].pattern}")
STRETCHED = regex.compile(r"(?i)(?=.*(.)\1\1)\p{L}+")
REMEMBERED = 50_000
LETTER_BY_LETTER = 1.5  # what each letter costs in a genuine row of them: `x y z`
ABBREVIATION = 2.0  # a full stop after the last letter too: `U.S.A.`
RIDDLED = 12.0  # times the share of a text's words that look disguised: what each guess gains from the others
JARGON = 9.0  # times the share that are rare: what a slip loses among them
RARE = 3.5
COMMON = 6.0  # most pairs of letters are listed, but only such ones are words: `is`, `to`
FOREIGN = 3.0  # the lead that a guess needs in a text of another language
NAME = 1.0  # what a slip loses in a word with a capital, and thrice that in a short one with several


class Repaired(NamedTuple):
    text: str
    disguised: int  # words
    misspelled: int


def _with_case(written: str, guess: Guess, text_has_case: bool, words: Vocabulary) -> Guess:
    """In the written word's letter case. Names and abbreviations are more often meant than other unknown words."""
    lead = guess.lead
    if text_has_case and not written.islower() and (guess.is_slip or not written.isalpha()):
        is_short_code = len(written) <= 4 and not written.istitle()
        lead -= 3 * NAME if is_short_code else NAME
    humps = regex.split(r"(?<=\p{Ll})(?=\p{Lu})", written)
    is_made_of_words = all(words.zipf(hump.lower()) > (RARE if len(hump) > 2 else COMMON) for hump in humps)
    if len(humps) > 1 and (" " in guess.word or (guess.is_slip and is_made_of_words)):  # a name in a program
        lead = DOUBTFUL
    return Guess(lead, words.spelled_like(written, guess.word), guess.is_slip)


def _least_lead(guesses: Collection[Guess], undone: int, words: int) -> float:
    """The more likely guesses a text has, with the disguises that are `undone` already, the less lead each needs."""
    suspects = undone + len({guess.word for guess in guesses if guess.lead > -1})
    is_riddled = suspects > 1 and (undone or any(guess.lead > 0 for guess in guesses))
    return max(-RIDDLED * suspects / words, DOUBTFUL) if is_riddled else 0


class Repair:
    """`counts` are those of the owner's words. What it remembers of the texts that it reads is never pickled."""

    def __init__(self, counts: Mapping[str, int], protect: Iterable[str] = ()) -> None:
        self.counts = counts
        self.protect = {token for word in protect for token in (word, word.lower(), *PIECE.findall(word))}
        self.words = Vocabulary(counts, self.protect)
        self.protect |= set(map(self.words.listed, self.protect))
        self.plain = self.words.known - LETTERS
        self.guesses_in = functools.lru_cache(REMEMBERED)(self._guesses_in)
        self.is_suspect = functools.lru_cache(REMEMBERED)(self._is_suspect)

    def __reduce__(self) -> tuple[type, tuple]:
        return Repair, (self.counts, sorted(self.protect))

    def _guesses_in(self, chunk: str) -> list[tuple[Span, Guess]]:
        """In what stands between two spaces. A symbol in a word or at its edge is a letter, or else punctuation."""
        if self.words.listed(chunk).strip(""".,:;?"'()""").rstrip("!") in self.words.known or ADDRESS.search(chunk):
            return []
        found = []
        for token in TOKEN.finditer(chunk):
            start, end = token.span()
            with_symbols = start, start + len(token[0].rstrip("!#%*"))
            without = end - len(token[0].lstrip(SIGNS)), start + len(token[0].rstrip(SIGNS))
            pieces = [piece.span() for piece in PIECE.finditer(chunk, start, end)]
            after_a_word = [(first, without[1]) for first, _ in pieces[1:2]]  # bad!t€rr!ble
            before_a_word = [(without[0], last) for _, last in pieces[-2:-1]]
            spans = dict.fromkeys([*pieces, without, with_symbols, *after_a_word, *before_a_word])
            guesses = {span: best_guess(chunk[slice(*span)], self.words) for span in spans}
            best = max(guesses, key=guesses.__getitem__)
            found += [(span, guesses[span]) for span in (pieces if best in pieces else [best])]
        return [(span, guess) for span, guess in found if guess.lead > DOUBTFUL]

    def _is_suspect(self, chunk: str) -> bool:
        """A text is changed only if some part of it is likely to be disguised."""
        is_likely = any(guess.lead > 0 for _, guess in self.guesses_in(chunk))
        return is_likely or (not chunk.isalpha() and bool(HIDES_A_WORD.search(chunk)))

    def _visible(self, text: str) -> tuple[str, int]:
        """An invisible character is dropped within a word, and becomes a space between two."""
        changes = []
        between_marks = len(text) - len(text.lstrip(BYTE_ORDER_MARK)), len(text.rstrip(BYTE_ORDER_MARK))
        for run in WITH_HIDDEN.finditer(text, *between_marks):
            pieces = regex.split(f"{HIDDEN}+", run[0])
            if len(pieces) > 1:
                changes.append((run.span(), list(filter(None, pieces))))
        spaced = [(span, " ".join(grouped(pieces, self.words)[1])) for span, pieces in changes]
        return spliced(text, spaced), sum(len(pieces) > 1 for _, pieces in changes)

    def _written_out(self, text: str, pattern: regex.Pattern) -> tuple[str, int]:
        changes = []
        for run in pattern.finditer(text):
            letters = run[0][:: len(run[1]) + 1]
            score, words = grouped(letters, self.words)
            is_abbreviation = "." in run[1] and text.startswith(".", run.end())
            is_likely = score - ABBREVIATION * is_abbreviation > 9 - LETTER_BY_LETTER * len(letters)
            has_word = any(len(word) > 2 and not stretched(word) for word in words)
            if is_likely and has_word and not is_list(letters, run[1]) and run[0].lower() not in self.protect:
                changes.append((run.span(), " ".join(words)))
        return spliced(text, changes), len(changes)

    def _outside_names(self, text: str, guesses: list[tuple[Span, Guess]]) -> list[tuple[Span, Guess]]:
        """In a handle, a hashtag or code, only what no name could hold is a disguise."""
        in_code = np.zeros(len(text), bool)
        for start, end in code_spans(text):
            in_code[start:end] = True

        def is_meant(written: str, guess: Guess) -> bool:
            listed = self.words.listed(written)
            return not NOBODY_MEANS.search(listed) and is_name(listed, guess.word.lower(), self.words.known)

        return [(at, guess) for at, guess in guesses if not (in_code[at[0]] and is_meant(text[slice(*at)], guess))]

    def _taken(self, text: str, guesses: list[tuple[Span, Guess]], disguised: int) -> list[tuple[Span, Guess]]:
        """The rest of the text says how large a lead a guess needs."""
        written = [word for word in PIECE.findall(text) if len(word) > 1 and not word.isdigit()]
        others = PIECE.findall(self.words.listed(spliced(text, [(span, " ") for span, _ in guesses])))
        others = [word for word in others if len(word) > 1 and word.isalpha()]
        count = len(others) + len(guesses)
        is_unlisted_language = sum(word not in self.words.known for word in others) > count / 2
        evidence = sum(max(guess.lead, 0) for _, guess in guesses)
        if is_unlisted_language or likeliest_language(written, self.words.language, evidence) != self.words.language:
            return [(span, guess) for span, guess in guesses if guess.lead > FOREIGN]
        jargon = JARGON * sum(self.words.zipf(word) < RARE for word in set(others) - self.protect) / (count + 5)
        guesses = [(span, guess._replace(lead=guess.lead - jargon * guess.is_slip)) for span, guess in guesses]
        # People stretch words for emphasis, so those are no evidence against the other words of their text.
        unstretched = {span: guess for span, guess in guesses if not STRETCHED.fullmatch(text[slice(*span)])}
        least = _least_lead(unstretched.values(), disguised, count)
        least_stretched = _least_lead([guess for _, guess in guesses], disguised, count)
        return [(at, guess) for at, guess in guesses if guess.lead > (least if at in unstretched else least_stretched)]

    def __call__(self, text: str) -> Repaired:
        odd = set(self.words.listed(text).split()) - self.plain
        may_be_spelled_out = not LETTERS.isdisjoint(odd) and SPACED_LETTERS.search(text)
        if not (may_be_spelled_out or any(map(self.is_suspect, odd))):
            return Repaired(text, 0, 0)
        text, disguised = (text, 0) if text.isascii() else self._visible(text)
        for pattern in SPELLED_OUT:
            text, more = self._written_out(text, pattern)
            disguised += more
        guesses = [
            ((chunk.start() + start, chunk.start() + end), guess)
            for chunk in re.finditer(r"\S+", text)
            if chunk[0] not in self.plain
            for (start, end), guess in self.guesses_in(chunk[0])
        ]
        has_case = not text.isupper()
        guesses = [
            (span, _with_case(text[slice(*span)], guess, has_case, self.words))
            for span, guess in self._outside_names(text, guesses)
        ]
        taken = self._taken(text, guesses, disguised) if guesses else []
        misspelled = sum(guess.is_slip for _, guess in taken)
        text = spliced(text, [(span, guess.word) for span, guess in taken])
        return Repaired(text, disguised + len(taken) - misspelled, misspelled)


class TextRepair(TakesTexts, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Undoes disguised and mistyped words, and leaves the rest as it is written. Ours, and not the paper's.

    `protect` lists words that are never changed, in any letter case.
    """

    def __init__(self, protect: Iterable[str] | None = None) -> None:
        self.protect = protect

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the language of the texts, and the words that five or more of them share."""
        self.repair_ = Repair(count_words(as_texts(X)), as_words(self.protect))
        return self

    def transform(self, X: Any) -> list[str]:
        check_is_fitted(self)
        return [self.repair_(text).text for text in as_texts(X)]

    def set_output(self, *, transform: str | None = None) -> Self:
        """The output stays a list of texts, since a vectorizer would read a table's column names as its texts."""
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.asarray(["text"] if input_features is None else input_features, object)
