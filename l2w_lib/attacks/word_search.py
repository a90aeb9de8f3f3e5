"""The search among the words that a source offers. It works on text, so the words need be in no dictionary."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from l2w_lib.attacks.base import CHUNK, Attack, CandidateSource, Outcome, gradients
from l2w_lib.attacks.fgsm import FGSM
from l2w_lib.data.text import Encoded, Span, is_word, normal_form, replace_spans, stand_alone, token_spans, words_read
from l2w_lib.errors import InputError
from l2w_lib.models.base import TextModel
from l2w_lib.models.classifier import Classifier
from l2w_lib.seeding import derive

PROBED = 16  # of a word's candidates, where each costs a pass through the model
Gains = list[dict[int, np.ndarray]]  # for each draft: from a word's number to the gain of each of its candidates


class Rewritten(NamedTuple):
    texts: list[str]
    swaps: np.ndarray
    words: np.ndarray  # that the budget is a share of
    possible: np.ndarray  # whether any swap was allowed
    fooled: np.ndarray


@dataclass
class Draft:
    """One text under attack. Its words are numbered by their place in `spans`."""

    text: str
    label: int
    words: int
    budget: int
    spans: list[Span]
    candidates: list[list[str]]
    rng: np.random.Generator  # its own, so that its fate does not depend on its batch
    untried: list[int]  # the next to be tried comes first
    swaps: dict[int, str] = field(default_factory=dict)
    unhelpful: list[tuple[float, int, str]] = field(default_factory=list)  # gain, number and word of swaps not made

    def written(self, more: dict[int, str] | None = None) -> str:
        swaps = sorted((self.swaps | (more or {})).items())
        return replace_spans(self.text, [(self.spans[number], word) for number, word in swaps])

    def start_of(self, number: int) -> int:
        """Where an untried word begins, after the swaps so far."""
        earlier = [(self.spans[other], word) for other, word in self.swaps.items() if other < number]
        return self.spans[number][0] + sum(len(word) - (end - start) for (start, end), word in earlier)


def _draft(attack: Attack, source: CandidateSource, model: Classifier, text: str, label: int, seed: int) -> Draft:
    lexicon = model.lexicon if isinstance(model, TextModel) else None
    read = lexicon.encode_one(text).spans if lexicon else token_spans(text, attack.max_tokens)
    reach = max((end for _, end in read), default=0)
    spans = [span for span in token_spans(text, len(read)) if span[1] <= reach]
    spans = list(itertools.compress(spans, stand_alone(text, spans)))
    spans = [(start, end) for start, end in spans if is_word(normal_form(text[start:end]))]
    offered = list(source.candidates(text, spans)) if spans else []
    if len(offered) != len(spans) or any(isinstance(words, str) for words in offered):
        raise InputError(f"{type(source).__name__}.candidates must return a list of words for each span.")
    candidates = [
        attack.constraints.allowed_words(lexicon, normal_form(text[start:end]), words)
        for (start, end), words in zip(spans, offered, strict=True)
    ]
    rng = np.random.default_rng([seed, derive(ascii(text))])
    untried = [number for number in rng.permutation(len(spans)).tolist() if candidates[number]]
    words = words_read(text, read)
    return Draft(text, label, words, attack.budget_for(words), spans, candidates, rng, untried)


def _margins(model: Classifier, texts: list[str], labels: Sequence[int]) -> np.ndarray:
    """Log-odds against the true class."""
    probabilities = model.predict_proba(texts) + 1e-30
    is_true = np.arange(probabilities.shape[1]) == np.array(labels)[:, None]
    return np.log(np.where(is_true, 0, probabilities).sum(1) / probabilities[is_true])


def _sort_by_importance(model: Classifier, drafts: list[Draft]) -> None:
    """The word whose deletion hurts most comes first."""
    trials = [(draft.written({number: ""}), draft.label) for draft in drafts for number in draft.untried]
    margins = iter(_margins(model, [text for text, _ in trials], [label for _, label in trials]))
    for draft in drafts:
        harm = {number: next(margins) for number in draft.untried}
        draft.untried.sort(key=harm.__getitem__, reverse=True)


def _by_probing(model: Classifier, drafts: list[Draft], wanted: list[list[int]]) -> Gains:
    """Try each candidate. No gradient is needed."""
    texts = [draft.written() for draft in drafts]
    labels = [draft.label for draft in drafts]
    for draft, numbers in zip(drafts, wanted, strict=True):
        trials = [draft.written({number: word}) for number in numbers for word in draft.candidates[number][:PROBED]]
        texts += trials
        labels += [draft.label] * len(trials)
    margins = _margins(model, texts, labels)
    after = iter(margins[len(drafts) :])
    return [
        {number: np.array([next(after) - before for _ in draft.candidates[number][:PROBED]]) for number in numbers}
        for draft, numbers, before in zip(drafts, wanted, margins, strict=False)
    ]


def _by_gradient(model: Classifier, drafts: list[Draft], wanted: list[list[int]]) -> Gains:
    """To first order: each piece of the old word moves to the mean vector of the new word's pieces."""
    lexicon = cast(TextModel, model).lexicon
    vector = functools.cache(lexicon.vector)
    reviews = lexicon.encode(draft.written() for draft in drafts)
    labels = np.array([draft.label for draft in drafts])
    _, slopes = gradients(cast(TextModel, model), [review.ids for review in reviews], labels)  # [B, L, D]
    gains: Gains = [{} for _ in drafts]
    for row, (draft, review) in enumerate(zip(drafts, reviews, strict=True)):
        starts, ends = np.array(review.spans).T
        for number in wanted[row]:
            start = draft.start_of(number)
            pieces = np.flatnonzero((ends > start) & (starts < start + np.ptp(draft.spans[number])))
            slope = slopes[row, pieces]
            new = np.array([vector(word) for word in draft.candidates[number]])
            gains[row][number] = new @ slope.sum(0) - (lexicon.vectors[review.ids[pieces]] * slope).sum()
    return gains


def _at_random(model: Classifier, drafts: list[Draft], wanted: list[list[int]]) -> Gains:
    return [
        {number: 1 + draft.rng.random(len(draft.candidates[number])) for number in numbers}
        for draft, numbers in zip(drafts, wanted, strict=True)
    ]


SEARCHES: dict[str | None, Callable[[Classifier, list[Draft], list[list[int]]], Gains]] = {
    "random_positions": _by_gradient,
    "largest_gain": _by_gradient,
    "probing": _by_probing,
    "random": _at_random,
}


def _search(attack: Attack, model: Classifier, drafts: list[Draft]) -> None:
    rate = SEARCHES[attack.search]
    while drafts := [draft for draft in drafts if draft.untried and len(draft.swaps) < draft.budget]:
        if not attack.whole_budget:
            answers = model.predict([draft.written() for draft in drafts])
            drafts = [
                draft
                for draft, answer in zip(drafts, answers, strict=True)
                if answer == draft.label or (attack.every_text and not draft.swaps)
            ]
            if not drafts:
                return
        spent = np.array([len(draft.swaps) for draft in drafts])
        quotas = attack.quota(np.array([draft.words for draft in drafts]), spent)
        quotas = np.minimum(quotas, [draft.budget for draft in drafts] - spent)
        everywhere = attack.search == "largest_gain"
        wanted = [draft.untried[: None if everywhere else quota] for draft, quota in zip(drafts, quotas, strict=True)]
        for draft, quota, rated in zip(drafts, quotas, rate(model, drafts, wanted), strict=True):
            gains = {number: attack.direction * gain for number, gain in rated.items()}
            for _, number in sorted((-gain.max(), number) for number, gain in gains.items())[:quota]:
                draft.untried.remove(number)
                word = draft.candidates[number][gains[number].argmax()]
                if gains[number].max() > 0:
                    draft.swaps[number] = word
                else:
                    draft.unhelpful.append((gains[number].max(), number, word))


def search_words(
    attack: Attack,
    source: CandidateSource,
    model: Classifier,
    texts: Sequence[str],
    labels: np.ndarray,
    seed: int,
    limits: np.ndarray | None = None,
) -> Rewritten:
    """A swap that does not help the attacker is not made, and costs nothing, unless the text must have one."""
    drafts = [_draft(attack, source, model, text, label, seed) for text, label in zip(texts, labels, strict=True)]
    possible = np.array([bool(draft.untried and draft.budget) for draft in drafts], bool)
    if limits is not None:
        for draft, limit in zip(drafts, limits, strict=True):
            draft.budget = min(draft.budget, limit)
    open_drafts = list(itertools.compress(drafts, possible))
    for at in range(0, len(open_drafts), CHUNK):
        if attack.search == "probing":
            _sort_by_importance(model, open_drafts[at : at + CHUNK])
        _search(attack, model, open_drafts[at : at + CHUNK])
    for draft in drafts:
        if attack.every_text and draft.unhelpful and not draft.swaps:
            _, number, word = max(draft.unhelpful)
            draft.swaps[number] = word
    written = [draft.written() for draft in drafts]
    swaps = np.array([len(draft.swaps) for draft in drafts], np.int64)
    words = np.array([draft.words for draft in drafts], np.int64)
    return Rewritten(written, swaps, words, possible, model.predict(written) != labels)


class PracticeFGSM(FGSM):
    """FGSM that heeds its `source` where it is given only ids, as it is by a defender who practices."""

    def __call__(
        self,
        model: TextModel,
        reviews: Sequence[Encoded],
        labels: np.ndarray,
        seed: int,
        limits: np.ndarray | None = None,
    ) -> Outcome:
        if not self.source:
            return super().__call__(model, reviews, labels, seed, limits)
        words = model.lexicon.words
        texts = [" ".join(words[row] if row else "\N{REPLACEMENT CHARACTER}" for row in r.ids) for r in reviews]
        found = search_words(self, self.source, model, texts, labels, seed, self.limited_budget(reviews, limits))
        return Outcome(model.ids(found.texts), found.fooled)
