"""Which word stood here before? A masked language model weighs each word against its neighbors, in context.

For a word w in context c, and each neighbor v of rank r in the model's own word vectors:

    log P(v | w, c) = logit(v | c, w masked) + 0.3 logit(v | c, w) + 0.2 log count(v) − (4 + log r) + constant

The word itself pays no 4 + log r. No attacker's list of words is used, and nothing is trained. The weights were
chosen with `toys_games` as the target, which no table uses.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from l2w_lib.data.lexicon import WordPieces
from l2w_lib.data.text import Encoded, Span
from l2w_lib.errors import InputError
from l2w_lib.models.base import padded
from l2w_lib.settings import PrecisionOptions
from l2w_tools.models.head import by_length, open_checkpoint, placed

NEIGHBORS = 48  # they hold two thirds of the words that swaps replaced
SEEN_WEIGHT = 0.3
COUNT_WEIGHT = 0.2
SWAP_COST = 4.0
# Masking each word in turn would take a pass for each. One pass without masks finds the suspects instead, and they
# are masked alternately in two more, so that each keeps most of its context.
SUSPECTS = 0.45
MASKED_PASSES = 2


class Weighed(NamedTuple):
    """The words of one text that are whole pieces for the language model."""

    spans: list[Span]
    doubt: np.ndarray  # [words]: the chance that it is not the author's word
    rivals: list[str]  # the likeliest neighbor of each
    lead: np.ndarray  # [words]: the rival's log-odds against the word


class LanguageModel:
    def __init__(self, name: str, revision: str | None, max_tokens: int, s: PrecisionOptions) -> None:
        checkpoint = open_checkpoint(name, "masked_lm", revision)
        network = checkpoint.network
        vectors = network.get_input_embeddings().weight.numpy()
        self.revision = checkpoint.revision
        self.pieces = WordPieces(checkpoint.tokenizer, vectors, min(max_tokens, checkpoint.max_tokens))
        centered = self.pieces.vectors - self.pieces.vectors[self.pieces.is_word].mean(0)
        self.directions = nn.functional.normalize(torch.from_numpy(centered))
        self.near = torch.zeros(len(centered), min(NEIGHBORS + 1, self.pieces.is_word.sum()), dtype=torch.int64) - 1
        # Only a few words' logits are wanted at each place, so the last layer is taken out and applied to those.
        last = network.get_output_embeddings()
        self.weight = last.weight.detach()
        self.bias = torch.zeros(len(last.weight)) if last.bias is None else last.bias.detach()
        parent, _, child = next(name for name, layer in network.named_modules() if layer is last).rpartition(".")
        setattr(network.get_submodule(parent), child, nn.Identity())
        self.network = placed(network, s)

    def _choices(self, words: Tensor) -> Tensor:
        """[words, 1 + neighbors]: each word itself, then its neighbors, the nearest first."""
        for new in words[self.near[words, 0] < 0].unique().split(512):
            similarity = (self.directions[new] @ self.directions.T).where(torch.from_numpy(self.pieces.is_word), -1)
            similarity[torch.arange(len(new)), new] = 2
            self.near[new] = similarity.topk(self.near.shape[1]).indices
        return self.near[words]

    def _states(self, rows: Sequence[np.ndarray]) -> list[Tensor]:
        """[tokens, D] for each row of ids. Rows of about one length share a pass."""
        states: dict[int, Tensor] = {}
        for taken in by_length([len(row) for row in rows]):
            ids, mask = (
                torch.from_numpy(padded(part)).to(self.network.device)
                for part in ([rows[row] for row in taken], [np.ones_like(rows[row]) for row in taken])
            )
            states.update(zip(taken, self.network(ids, attention_mask=mask).logits.float().cpu(), strict=True))
        return [states[row] for row in range(len(rows))]

    def _lead(self, states: Tensor, choices: Tensor) -> Tensor:
        """Each choice's logit over that of the word itself."""
        logits = torch.einsum("wd,wcd->wc", states, self.weight[choices]) + self.bias[choices]
        return logits - logits[:, :1]

    def _masked(self, review: Encoded, places: np.ndarray) -> np.ndarray:
        ids = review.ids.copy()
        ids[places] = self.pieces.tokenizer.mask_token_id
        return ids

    def _in_context(self, reviews: Sequence[Encoded], places: list[np.ndarray], choices: list[Tensor]) -> list[Tensor]:
        whole = self._states([review.ids for review in reviews])
        seen = [self._lead(states[at], own) for states, at, own in zip(whole, places, choices, strict=True)]
        turns = []
        for row, lead in enumerate(seen):
            suspects = lead[:, 1:].logsumexp(1).topk(math.ceil(SUSPECTS * len(lead))).indices.sort().values.numpy()
            turns += [(row, suspects[turn::MASKED_PASSES]) for turn in range(min(MASKED_PASSES, len(suspects)))]
        hidden = self._states([self._masked(reviews[row], places[row][words]) for row, words in turns])
        scores = [torch.full_like(lead, -torch.inf).index_fill(1, torch.tensor(0), 0) for lead in seen]
        for (row, words), states in zip(turns, hidden, strict=True):
            masked = self._lead(states[places[row][words]], choices[row][words])
            scores[row][words] = masked + SEEN_WEIGHT * seen[row][words]
        return scores

    def _out_of_context(self, choices: list[Tensor]) -> list[Tensor]:
        """The ablation without context: every word is weighed as if it stood alone."""
        ids = self.pieces.ids(self.pieces.tokenizer.mask_token)
        state = self._states([ids])[0][ids.tolist().index(self.pieces.tokenizer.mask_token_id)]
        return [self._lead(state.expand(len(own), -1), own) for own in choices]

    @torch.no_grad()
    def weigh(self, texts: Sequence[str], counts: Mapping[str, int], context: bool = True) -> list[Weighed]:
        """`counts` are those of the defender's own texts."""
        reviews = self.pieces.encode(texts)
        places = [np.flatnonzero(review.swappable) for review in reviews]
        words = [torch.from_numpy(review.ids[at]) for review, at in zip(reviews, places, strict=True)]
        choices = list(self._choices(torch.cat(words)).split([len(own) for own in words]))
        scores = self._in_context(reviews, places, choices) if context else self._out_of_context(choices)
        usual = COUNT_WEIGHT * torch.tensor([counts.get(word, 0) + 0.3 for word in self.pieces.words]).log()
        cost = nn.functional.pad(SWAP_COST + torch.arange(1, self.near.shape[1]).log(), (1, 0))
        found = []
        for review, at, own, score in zip(reviews, places, choices, scores, strict=True):
            chances = (score + usual[own] - cost).log_softmax(1)
            best, rank = chances[:, 1:].max(1)
            rivals = [self.pieces.words[row] for row in own[torch.arange(len(own)), rank + 1].tolist()]
            doubt = 1 - chances[:, 0].exp().numpy()
            found.append(
                Weighed([review.spans[place] for place in at.tolist()], doubt, rivals, (best - chances[:, 0]).numpy())
            )
        return found


@lru_cache(maxsize=1)
def language_model(name: str, revision: str | None, max_tokens: int, s: PrecisionOptions) -> LanguageModel:
    """Tried once, so that one which cannot serve is refused before any text is cleaned."""
    try:
        model = LanguageModel(name, revision, max_tokens, s)
        model.weigh([" ".join(np.array(model.pieces.words)[model.pieces.is_word][:4])], {})
    except InputError:
        raise
    except Exception as error:  # each architecture fails in a way of its own
        raise InputError(
            f"{name} cannot be the language_model. That needs whole words among its pieces, a tokenizer that gives "
            f"offsets, and a plain last layer, as BERT and RoBERTa have ({type(error).__name__}: {error})."
        ) from error
    return model
