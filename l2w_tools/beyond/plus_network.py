"""Learn2Weight+, which is ours: a classifier, and a meta learner that rewrites its weights for each word."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from l2w_lib.data.lexicon import Lexicon
from l2w_lib.defenses.learn2weight import Adaptive
from l2w_lib.models.base import Batch, Ids
from l2w_lib.models.networks import Dropout, max_over_words

PRIOR = 8  # reviews added to each count, so that a word seen once or twice casts hardly any vote
# These bring the meta learner's inputs to about the size of a word vector's coordinates.
USUAL_LOG_RANK = 5
SIZE_SCALE = 3
RATIO_SCALE = 2


@dataclass
class PracticeBatch(Batch):
    """Training reviews. Their own share is taken out of the counts, so that they look as new text will."""

    untouched: Tensor  # [B, L]
    labels: Tensor  # [B]
    arrivals: Tensor  # [B, L, classes], by the surrogates that did not make these swaps


class Evidence(NamedTuple):
    usual: Tensor  # [B, L, 4 + 2·classes] for the meta learner
    votes: Tensor  # [B, L, 2, classes] naive Bayes log-ratios of the word, and of the pair that it ends


def pair_keys(reviews: Ids, vocabulary: int) -> list[np.ndarray]:
    return [np.unique(review[:-1] * vocabulary + review[1:]) for review in reviews]


class Counts(nn.Module):
    """Numbers of reviews, by class, that hold each word and each pair; and how often a word is swapped in."""

    words: Tensor
    keys: Tensor
    pairs: Tensor
    arrivals: Tensor

    def __init__(self, vocabulary: int, pairs: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("words", torch.zeros(vocabulary, classes))
        self.register_buffer("keys", torch.zeros(pairs + 1, dtype=torch.int64))  # sorted; the last matches nothing
        self.register_buffer("pairs", torch.zeros(pairs + 1, classes))
        self.register_buffer("arrivals", torch.zeros(vocabulary, classes))

    def fill(self, reviews: Ids, labels: np.ndarray, arrivals: np.ndarray) -> None:
        own = pair_keys(reviews, len(self.words))
        keys = np.r_[np.unique(np.concatenate(own)), len(self.words) ** 2]
        words = np.zeros(self.words.shape)
        pairs = np.zeros(self.pairs.shape)
        for review, its_keys, label in zip(reviews, own, labels, strict=True):
            words[np.unique(review), label] += 1
            pairs[np.searchsorted(keys, its_keys), label] += 1
        filled = {"words": words, "keys": keys, "pairs": pairs, "arrivals": arrivals}
        self.load_state_dict({name: torch.from_numpy(array) for name, array in filled.items()})

    def forward(self, batch: Batch) -> Evidence:
        key = batch.ids.roll(1, 1) * len(self.words) + batch.ids
        row = torch.searchsorted(self.keys, key)
        found = (self.keys[row] == key) & batch.mask
        found[:, 0] = False
        words = self.words[batch.ids]
        pairs = self.pairs[row] * found[..., None]
        arrivals = self.arrivals[batch.ids]
        if isinstance(batch, PracticeBatch):
            own = nn.functional.one_hot(batch.labels, words.shape[2])[:, None]
            words = (words - own * batch.untouched[..., None]).clamp_min(0)
            pairs = (pairs - own * (batch.untouched & batch.untouched.roll(1, 1))[..., None]).clamp_min(0)
            arrivals = batch.arrivals

        share = self.words.sum(0) / self.words.sum()
        votes = torch.stack([(count / share + PRIOR).log() for count in (words, pairs)], 2)
        seen = words.sum(2).log1p()
        before = pairs.sum(2).log1p()
        after = nn.functional.pad(before[:, 1:], (0, 1))
        arrived = (arrivals + 0.5).log()  # half a count, so that the logarithm is finite
        rarity = batch.ids.float().log1p() - USUAL_LOG_RANK  # ids rank words by frequency
        sizes = torch.stack([seen, before, after, rarity], 2) / SIZE_SCALE
        ratios = (arrived - seen[..., None]) / RATIO_SCALE
        usual = torch.cat([sizes, ratios, arrived - arrived.mean(2, keepdim=True)], 2)
        return Evidence(usual, votes - votes.mean(3, keepdim=True))


VOTE_GAIN = 4  # so that the votes start out about as strong as the LSTM's logits
SHORT_TEXT = 10  # words added to a review's length, so that a few votes cannot decide a very short one


class Reader(nn.Module):
    """An LSTM in each direction, and the review's mean state, which tells how heavily it was attacked."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.ahead, self.back = (nn.LSTM(inputs, hidden, batch_first=True) for _ in range(2))
        self.word = nn.Linear(2 * hidden + inputs, hidden)
        self.review = nn.Linear(2 * hidden, hidden)

    def forward(self, inputs: Tensor, batch: Batch) -> Tensor:
        rows = torch.arange(len(inputs), device=inputs.device)[:, None]
        mirror = (batch.lengths[:, None] - 1 - torch.arange(inputs.shape[1], device=inputs.device)).clamp_min(0)
        states = torch.cat([self.ahead(inputs)[0], self.back(inputs[rows, mirror])[0][rows, mirror]], 2)
        mean = (states * batch.mask[..., None]).sum(1) / batch.lengths[:, None]
        return (self.word(torch.cat([states, inputs], 2)) + self.review(mean)[:, None]).relu()  # [B, L, H]


class Learn2WeightPlus(Adaptive, kind="learn2weight_plus"):
    """For word t the meta learner gives g_t, the chance that it is the author's, and p_t[c], the chance that it was
    swapped in to push the review out of class c. The word's input weights are scaled by g_t (the gate), and its
    linear weights gain a multiple of p_t (the push). With `static`, the same layers feed the logits directly.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        *,
        classes: int,
        hidden: int,
        dropout: float,
        meta_hidden: int,
        pairs: int,
        static: bool = False,
        without: str | None = None,
    ) -> None:
        shape: dict[str, Any] = {"meta_hidden": meta_hidden, "pairs": pairs, "static": static, "without": without}
        super().__init__(lexicon, classes=classes, hidden=hidden, dropout=dropout, **shape)
        self.counts = Counts(len(lexicon.words), pairs, classes)
        self.reader = Reader(lexicon.dimension + 4 + 2 * classes, meta_hidden)
        self.verdict = nn.Linear(meta_hidden, 1 + classes)
        self.rnn = nn.LSTM(lexicon.dimension + 2 * classes, hidden, batch_first=True)
        self.head = nn.Linear(hidden, classes)
        self.strength = nn.Parameter(torch.tensor([0.5, 0.5, 0.5]))  # of word votes, pair votes and the push
        self.drop = Dropout(dropout)

    def evidence(self, batch: Batch) -> Evidence:
        found = self.counts(batch)
        return Evidence(0 * found.usual, 0 * found.votes) if self.shape["without"] == "counts" else found

    def verdicts(self, batch: Batch, evidence: Evidence) -> Tensor:
        """[B, L, 1 + classes]: logits for "the author's word" and for "swapped in against class c"."""
        return self.verdict(self.reader(torch.cat([batch.vectors, evidence.usual], 2), batch))

    def classify(self, batch: Batch, evidence: Evidence, verdicts: Tensor) -> Tensor:
        chances = verdicts.softmax(2)
        gate = chances[..., :1]
        push = chances[..., 1:]
        if self.shape["static"] or self.shape["without"] == "gate":
            gate = torch.ones_like(gate)
        if self.training:  # a word may be hidden altogether
            gate = gate * (torch.rand(gate.shape) >= self.shape["dropout"]).to(gate.device)
        earlier = nn.functional.pad(gate[:, :-1], (0, 0, 1, 0))
        votes = evidence.votes * torch.stack([gate, gate * earlier], 2)  # [B, L, 2, classes]
        states = self.rnn(torch.cat([gate * self.drop(batch.vectors), votes.flatten(2)], 2))[0]
        logits = self.head(self.drop(max_over_words(states, batch.mask)))
        linear = (votes * self.strength[:2, None]).sum(2)
        if self.shape["static"]:
            logits = logits + self.strength[2] * max_over_words(verdicts[..., 1:] - verdicts[..., :1], batch.mask)
        elif self.shape["without"] != "push":
            linear = linear + self.strength[2] * push
        return (
            logits + VOTE_GAIN * (linear * batch.mask[..., None]).sum(1) / (batch.lengths[:, None] + SHORT_TEXT).sqrt()
        )

    def delta(self, batch: Batch) -> Tensor:
        return self.verdicts(batch, self.evidence(batch))

    def adapted(self, batch: Batch, delta: Tensor) -> Tensor:
        return self.classify(batch, self.evidence(batch), delta)

    def borrowed(self, donor: np.ndarray, review: np.ndarray) -> np.ndarray:
        return np.resize(donor, len(review))  # every position needs a donor, so a shorter one is repeated

    def forward(self, batch: Batch) -> Tensor:
        evidence = self.evidence(batch)
        return self.classify(batch, evidence, self.verdicts(batch, evidence))
