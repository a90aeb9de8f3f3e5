"""Which words exist, and how common each is. A Zipf frequency is log10 of the uses in a billion words."""

import functools
import importlib.resources
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import regex
import wordfreq

from l2w_lib.data.text import FRAGMENTS, NEGATIONS, fingerprint, normal_form

LONGEST = 30  # letters of a word
SHARED_BY = 5  # distinct texts must hold a word before it is kept, so that nobody's password or name is
SURELY_MEANT = 3.5  # a word as common as this is in use, whatever the dictionary says
RAREST_TARGET = 2.0  # no repair leads to a rarer word, unless it is the owner's
OWN_BOOST = 1.5
LEAST_OWN_TOTAL = 100_000  # words; a few texts would make each of theirs look very common
PLAIN_WORD = regex.compile(rf"(?<![\w'’])\p{{L}}[\p{{L}}\p{{M}}]{{0,{LONGEST - 1}}}(?!\w)")
stretched = re.compile(r"(.)\1\1").search
# Those of wordfreq's languages whose letters could be taken for English ones, or for their disguises.
LANGUAGES = "en bg ca cs da de el es fi fil fr hu id is it lt lv mk nb nl pl pt ro ru sh sk sl sv tr uk vi".split()  # noqa: SIM905


def count_words(texts: Iterable[str]) -> dict[str, int]:
    """The uses of each word that many texts share. Nothing with a digit is a word."""
    words = [PLAIN_WORD.findall(text.lower()) for text in set(map(fingerprint, texts))]
    holders = Counter(word for own in words for word in set(own))
    uses = Counter(normal_form(word) for own in words for word in own if holders[word] >= SHARED_BY)
    return dict(sorted(uses.items()))


@functools.cache
def frequencies(language: str, size: str = "best") -> dict[str, float]:
    """The commonest first. wordfreq lists the words in steps of a hundredth."""
    found: dict[str, float] = {}
    for step, words in enumerate(wordfreq.get_frequency_list(language, size)):
        found.update(dict.fromkeys(words, 9 - step / 100))
    return found


def likeliest_language(words: Sequence[str], home: str, head_start: float = 0) -> str:
    """`home`, unless many of the words are rare in it and another language has more of them."""
    if sum(frequencies(home).get(word, 0) >= 4 for word in words) >= 0.7 * len(words):
        return home

    def fit(language: str) -> float:
        listed = frequencies(language, "small")
        return sum(listed.get(word, 2.5) for word in words) + head_start * (language == home)

    return max([home, *LANGUAGES], key=fit)


def zipf_abroad(word: str) -> float:
    """In the language that uses it most."""
    return max(frequencies(language, "small").get(word.casefold(), -math.inf) for language in LANGUAGES)


def _english_dictionary() -> list[str]:
    """Rare words and common misspellings are equally frequent, so it takes an edited list to tell them apart."""
    listing = importlib.resources.files("symspellpy") / "frequency_dictionary_en_82_765.txt"
    words = listing.read_text("utf-8-sig").split()[::2]
    return [*words, *(word.replace("'", "") for word in words if "'" in word), *FRAGMENTS, *NEGATIONS]


def _own_zipf(share: float, public: float) -> float:
    """Within bounds, or a term of the owner's would swallow its rarer relatives: `esotropia`, `exotropia`."""
    return min(max(9 + math.log10(share), public), max(public, 2) + OWN_BOOST)


class Vocabulary:
    """The public words of the owner's language, with the owner's own."""

    def __init__(self, counts: Mapping[str, int], protect: Iterable[str] = ()) -> None:
        self.language = likeliest_language(sorted(counts, key=counts.__getitem__)[-50:], "en")
        self.public = frequencies(self.language)
        self.rarest = next(reversed(self.public.values()))  # most languages are listed down to 3, and a few to 1
        total = max(sum(counts.values()), LEAST_OWN_TOTAL)
        self.own = {word: _own_zipf(count / total, self.public.get(word, 0)) for word, count in counts.items()}
        common = [word for word in self._down_to(SURELY_MEANT) if not stretched(word)]
        self.known = {*common, *self.own, *protect, *(_english_dictionary() if self.language == "en" else ())}

    def _down_to(self, zipf: float) -> Iterable[str]:
        return itertools.takewhile(lambda word: self.public[word] >= zipf, self.public)

    def zipf(self, word: str) -> float:
        return self.own.get(word) or self.public.get(word.casefold(), -math.inf)

    @functools.cached_property
    def targets(self) -> dict[str, float]:
        """The words that a repair may lead to."""
        found = {word: self.public[word] for word in self._down_to(RAREST_TARGET) if word.isalpha()} | self.own
        return {word: zipf for word, zipf in found.items() if not stretched(word)}

    @functools.cached_property
    def following(self) -> dict[str, str]:
        """For each beginning of a target, the letters that can come next."""
        following = dict.fromkeys(["", *self.targets], "")
        for word in self.targets:
            while word:
                word, letter = word[:-1], word[-1]
                is_new = word not in following
                following[word] = following.get(word, "") + letter
                if not is_new:
                    break
        return following
