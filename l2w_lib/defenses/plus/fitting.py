"""Training Learn2Weight+ on fresh practice swaps, through the classification loss and a loss for each word."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from l2w_lib.config import Settings
from l2w_lib.data.splits import Reviews
from l2w_lib.defenses.plus.counts import PracticeBatch, pair_keys
from l2w_lib.defenses.plus.network import Learn2WeightPlus
from l2w_lib.defenses.plus.practice import SwapTable
from l2w_lib.models.base import TextModel, padded
from l2w_lib.models.training import optimize, stretches
from l2w_lib.seeding import seeded

CLEAN_SHARE = 0.25  # of practice reviews
RIGHT_SHARE = 0.8  # of practice attacks aim at the true class, as an attacker's own predictions would
FOREIGN_SHARE = 0.3  # of rare words give way to random ones, as in another domain's reviews
SWAP_LOSS = 4.0


def fit_plus(
    base: TextModel, train: Reviews, table: SwapTable, s: Settings, seed: int, static: bool = False
) -> TextModel:
    lexicon, classes, rng = base.lexicon, base.shape["classes"], np.random.default_rng(seed)
    reviews = lexicon.encode(train.texts)
    clean = [review.ids for review in reviews]
    pairs = len(np.unique(np.concatenate(pair_keys(clean, len(lexicon.words)))))
    with seeded(seed):
        model = Learn2WeightPlus(
            lexicon, **base.shape, meta_hidden=s.plus_hidden, pairs=pairs, static=static, without=s.plus_without
        )
    arrivals = table.arrivals()
    model.counts.fill(clean, train.labels, arrivals.mean(0))
    by_the_others = (arrivals.sum(0) - arrivals) / (len(arrivals) - 1)
    rare = model.counts.words.sum(1).numpy() <= 0.01 * len(train)
    dictionary = np.flatnonzero(lexicon.is_word)
    _start_from(base, model.to(base.device))

    def practice(rows: np.ndarray) -> tuple[PracticeBatch, Tensor]:
        ids, labels = padded([clean[row] for row in rows]), train.labels[rows]
        swappable = padded([reviews[row].swappable for row in rows])
        surrogate = rng.integers(len(arrivals), size=len(rows))
        wrong = (labels + rng.integers(1, classes, len(rows))) % classes
        away_from = np.where(rng.random(len(rows)) < RIGHT_SHARE, labels, wrong)
        rate = np.minimum(rng.uniform(0, 1.6, len(rows)), 1.2) * s.epsilon * (rng.random(len(rows)) >= CLEAN_SHARE)
        new = np.where(
            swappable & (rng.random(ids.shape) < rate[:, None]), table.draw(ids, surrogate, away_from, rng), ids
        )
        truth = (new != ids) * (1 + away_from[:, None])
        foreign = swappable & rare[ids] & (new == ids) & (rng.random(ids.shape) < FOREIGN_SHARE)
        ranks = len(dictionary) ** rng.uniform(0.6, 0.95, foreign.sum())  # Zipf's law, past the commonest words
        new[foreign] = dictionary[ranks.astype(np.int64)]
        plain = model.batch([row[: len(clean[number])] for row, number in zip(new, rows, strict=True)])
        extras = (new == ids, labels, by_the_others[surrogate[:, None], new], truth)
        *known, targets = (torch.from_numpy(array).to(model.device) for array in extras)
        return PracticeBatch(plain.ids, plain.lengths, plain.vectors, *known), targets

    average, updates = AveragedModel(model), iter(range(s.plus_steps))

    def loss(rows: np.ndarray) -> Tensor:
        if next(updates) >= s.plus_steps // 2:
            average.update_parameters(model)
        batch, truth = practice(rows)
        evidence = model.evidence(batch)
        verdicts = model.verdicts(batch, evidence)
        total = nn.functional.cross_entropy(model.classify(batch, evidence, verdicts), batch.labels)
        if static or s.plus_without == "swap_loss":
            return total
        return total + SWAP_LOSS * nn.functional.cross_entropy(verdicts[batch.mask], truth[batch.mask])

    optimize(model, loss, stretches(clean, s.batch_size, s.plus_steps, 1, seed), rate=s.learning_rate, seed=seed)
    if s.plus_without != "averaging":
        model.load_state_dict(average.module.state_dict())
    return model.eval()


@torch.no_grad()
def _start_from(base: TextModel, model: Learn2WeightPlus) -> None:
    """Copy θ. The LSTM's extra inputs, the votes, keep their random weights."""
    for name, weight in base.named_parameters():
        model.get_parameter(name)[..., : weight.shape[-1]] = weight
