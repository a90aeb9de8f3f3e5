"""The search among the words that a source offers. It works on text, so the words need be in no dictionary."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from l2w_lib.attacks.base import CHUNK, Attack, CandidateSource, Outcome
from l2w_lib.attacks.drafts import Draft, Edit, Gains, draft_of, estimated, margins_after
from l2w_lib.attacks.fgsm import FGSM
from l2w_lib.attacks.shortlist import search_shortlists
from l2w_lib.data.lexicon import WordPieces
from l2w_lib.data.text import Encoded
from l2w_lib.models.base import TextModel
from l2w_lib.models.classifier import Classifier

PROBED = 16  # of a word's candidates, where each costs a pass through the model


class Rewritten(NamedTuple):
    texts: list[str]
    swaps: np.ndarray
    words: np.ndarray  # that the budget is a share of
    possible: np.ndarray  # whether any swap was allowed
    fooled: np.ndarray


def _sort_by_importance(model: Classifier, drafts: list[Draft]) -> None:
    """The word whose deletion hurts most comes first."""
    margins = iter(margins_after(model, [Edit(draft, number) for draft in drafts for number in draft.untried]))
    for draft in drafts:
        harm = {number: next(margins) for number in draft.untried}
        draft.untried.sort(key=harm.__getitem__, reverse=True)


def _by_probing(model: Classifier, drafts: list[Draft], wanted: list[list[int]]) -> Gains:
    """Try each candidate. No gradient is needed."""
    edits = [Edit(draft) for draft in drafts]
    for draft, numbers in zip(drafts, wanted, strict=True):
        edits += [Edit(draft, number, word) for number in numbers for word in draft.candidates[number][:PROBED]]
    margins = margins_after(model, edits)
    after = iter(margins[len(drafts) :])
    return [
        {number: np.array([next(after) - before for _ in draft.candidates[number][:PROBED]]) for number in numbers}
        for draft, numbers, before in zip(drafts, wanted, margins, strict=False)
    ]


def _by_gradient(model: Classifier, drafts: list[Draft], wanted: list[list[int]]) -> Gains:
    return estimated(model, drafts, wanted)[1]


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
    drafts = [draft_of(attack, source, model, text, label, seed) for text, label in zip(texts, labels, strict=True)]
    possible = np.array([bool(draft.untried and draft.budget) for draft in drafts], bool)
    if limits is not None:
        for draft, limit in zip(drafts, limits, strict=True):
            draft.budget = min(draft.budget, limit)
    open_drafts = list(itertools.compress(drafts, possible))
    on_a_transformer = isinstance(getattr(model, "lexicon", None), WordPieces)
    search = search_shortlists if attack.tries_shortlist and on_a_transformer else _search
    for at in range(0, len(open_drafts), CHUNK):
        if attack.search == "probing":
            _sort_by_importance(model, open_drafts[at : at + CHUNK])
        search(attack, model, open_drafts[at : at + CHUNK])
    for draft in drafts:
        if attack.every_text and draft.unhelpful and not draft.swaps:
            _, number, word = max(draft.unhelpful)
            draft.swaps[number] = word
    written = [draft.written() for draft in drafts]
    swaps = np.array([len(draft.swaps) for draft in drafts], np.int64)
    words = np.array([draft.words for draft in drafts], np.int64)
    return Rewritten(written, swaps, words, possible, model.predict(written) != labels)


class PracticeFGSM(FGSM):
    """FGSM that heeds its `source` where it is given only ids, as when a defender makes examples for training."""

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
