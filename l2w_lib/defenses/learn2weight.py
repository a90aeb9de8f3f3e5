"""Learn2Weight as published: Algorithm 2 trains it, and `forward` is Algorithm 1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from l2w_lib.config import Settings
from l2w_lib.data.lexicon import Lexicon
from l2w_lib.defenses.meta_learner import MetaLearner
from l2w_lib.defenses.perturbation_sets import Copy, pooled
from l2w_lib.models.base import Batch, Ids, TextModel
from l2w_lib.models.networks import LSTM
from l2w_lib.models.training import cross_entropy, finetuned, optimize, passes, stretches, untrained
from l2w_lib.models.weights import flatten, lstm_logits
from l2w_lib.seeding import derive, seeded

HELD_OUT = 256  # validation reviews that choose the meta learner's checkpoint


class Adaptive(TextModel):
    """A classifier whose weights change with the review: f(θ + Δθ(x); x)."""

    def delta(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def adapted(self, batch: Batch, delta: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        return self.adapted(batch, self.delta(batch))


class Learn2Weight(Adaptive, kind="learn2weight"):
    def __init__(
        self, lexicon: Lexicon, *, classes: int, hidden: int, dropout: float, meta_hidden: int, chunks: int
    ) -> None:
        super().__init__(
            lexicon, classes=classes, hidden=hidden, dropout=dropout, meta_hidden=meta_hidden, chunks=chunks
        )
        self.base = LSTM(lexicon, classes=classes, hidden=hidden, dropout=dropout)
        size = len(flatten(self.base))
        self.meta = MetaLearner(
            dimension=lexicon.dimension, size=size, encoder=hidden, decoder=meta_hidden, chunks=chunks
        )

    def delta(self, batch: Batch) -> Tensor:
        return self.meta(batch)  # [B, P]

    def adapted(self, batch: Batch, delta: Tensor) -> Tensor:
        return lstm_logits(self.base, flatten(self.base) + delta, batch)


class Fitted(NamedTuple):
    model: Learn2Weight
    history: list[tuple[float, float]]  # training and validation loss; predicting the mean Δθ scores 1


def weight_differences(base: TextModel, copies: Sequence[Copy], epochs: int, s: Settings, seed: int) -> np.ndarray:
    """Δθ_j = θ_j - θ for the clean data and for each set: [T + 1, P]."""

    def theta(number: int, copy: Copy) -> Tensor:
        own = derive(seed, number)
        if not s.delta_from_scratch:
            return flatten(finetuned(base, copy.train, copy.labels, epochs, s, own))
        model = untrained("lstm", base.lexicon, base.shape["classes"], s, own)
        batches = passes(copy.train, s.batch_size, s.epochs // 2 + 1, own)
        optimize(model, cross_entropy(model, copy.train, copy.labels), batches, rate=s.learning_rate, seed=own)
        return flatten(model)

    return (torch.stack([theta(*each) for each in enumerate(copies)]) - flatten(base)).cpu().numpy()


def owners(parts: Sequence[Ids]) -> np.ndarray:
    """Which copy each review of `pooled` came from. Reviews share their copy's Δθ, which is stored once."""
    return np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def fit_learn2weight(
    base: TextModel, copies: Sequence[Copy], differences: np.ndarray, s: Settings, seed: int
) -> Fitted:
    """Teach a meta learner to map each review to the Δθ of its copy, by squared error."""
    with seeded(seed):
        model = Learn2Weight(base.lexicon, **base.shape, meta_hidden=s.meta_hidden, chunks=s.meta_chunks)
    model.to(base.device).base.load_state_dict(base.state_dict())
    meta, deltas = model.meta, torch.from_numpy(differences).to(base.device)
    meta.mean.copy_(deltas.mean(0))
    meta.scale.copy_(deltas.std(0, correction=0))
    targets = (deltas - meta.mean) / meta.scale.clamp_min(1e-12)

    everything = pooled(copies)
    owner, held_owner = owners([copy.train for copy in copies]), owners([copy.validation for copy in copies])
    held = np.random.default_rng(seed).permutation(len(held_owner))[:HELD_OUT]

    def error(batch: Batch, copy_numbers: np.ndarray) -> Tensor:
        return torch.nn.functional.mse_loss(meta.standardized(batch), targets[copy_numbers])

    @torch.no_grad()
    def validation_loss() -> float:
        batches = model.batches([everything.validation[row] for row in held])
        return sum(float(error(batch, held_owner[held[rows]])) * len(rows) for rows, batch in batches) / len(held)

    history = optimize(
        meta,
        lambda rows: error(model.batch([everything.train[row] for row in rows]), owner[rows]),
        stretches(everything.train, s.batch_size, s.meta_steps, 10, seed),
        rate=s.learning_rate,
        seed=seed,
        schedule=lambda update: 1 - update / s.meta_steps,
        validation_loss=validation_loss,
    )
    return Fitted(model.eval(), history)
