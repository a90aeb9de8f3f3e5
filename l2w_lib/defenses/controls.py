"""Controls that keep everything about Learn2Weight except its adaptation to the review."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from l2w_lib.config import Settings
from l2w_lib.data.lexicon import Lexicon
from l2w_lib.defenses.learn2weight import HELD_OUT, Adaptive, Learn2Weight
from l2w_lib.defenses.perturbation_sets import Sets, pooled
from l2w_lib.models.base import Batch, TextModel
from l2w_lib.models.networks import LSTM, max_over_words
from l2w_lib.models.training import cross_entropy, held_out_loss, optimize, stretches
from l2w_lib.models.weights import flatten, with_weights
from l2w_lib.seeding import seeded


def mean_delta(model: Learn2Weight) -> TextModel:
    """θ plus the mean of the stored differences, for every review."""
    return with_weights(model.base, flatten(model.base) + model.meta.mean)


class ShuffledDelta:
    """Each review is classified with the Δθ predicted for another review among those being scored."""

    def __init__(self, model: Adaptive, seed: int) -> None:
        self.model, self.seed = model.eval(), seed

    @torch.no_grad()
    def predict(self, texts: Sequence[str]) -> np.ndarray:
        reviews = self.model.ids(texts)
        order = np.random.default_rng(self.seed).permutation(len(reviews))
        donors = np.roll(order, 1)[order.argsort()]  # one long cycle, so no review draws itself
        predicted = np.empty(len(reviews), np.int64)
        for rows, batch in self.model.batches(reviews):
            # Word-by-word changes need a donor for every position, so a shorter donor is repeated.
            borrowed = [reviews[donors[row]] for row in rows]
            if not isinstance(self.model, Learn2Weight):
                borrowed = [np.resize(donor, len(reviews[row])) for donor, row in zip(borrowed, rows, strict=True)]
            delta = self.model.delta(self.model.batch(borrowed))
            predicted[rows] = self.model.adapted(batch, delta).argmax(1).cpu().numpy()
        return predicted


class StaticTwin(TextModel, kind="static_twin"):
    """The base LSTM, plus a second LSTM and a wide layer whose logits are added to the first's."""

    def __init__(self, lexicon: Lexicon, *, classes: int, hidden: int, dropout: float, width: int) -> None:
        super().__init__(lexicon, classes=classes, hidden=hidden, dropout=dropout, width=width)
        self.base = LSTM(lexicon, classes=classes, hidden=hidden, dropout=dropout)
        self.encoder = nn.LSTM(lexicon.dimension, hidden, batch_first=True)
        self.wide, self.head = nn.Linear(hidden, width), nn.Linear(width, classes)
        nn.init.zeros_(self.head.weight)

    def forward(self, batch: Batch) -> Tensor:
        states = max_over_words(self.encoder(self.base.drop(batch.vectors))[0], batch.mask)
        return self.base(batch) + self.head(self.base.drop(self.wide(states).relu())) / self.shape["width"] ** 0.5


def static_twin(model: Learn2Weight, sets: Sets, delta_epochs: int, s: Settings, seed: int) -> TextModel:
    """As many parameters as base model and meta learner, the same sets, and as many updates as they took from θ."""
    base, everything = model.base, pooled(sets.copies)
    spare = len(flatten(model.meta)) - len(flatten(base.rnn))
    with seeded(seed):
        twin = StaticTwin(base.lexicon, **base.shape, width=spare // (base.shape["hidden"] + 1 + base.shape["classes"]))
    twin.to(base.device).base.load_state_dict(base.state_dict())
    updates = s.meta_steps + delta_epochs * sum(-(-len(copy.train) // s.batch_size) for copy in sets.copies)
    held = np.random.default_rng(seed).permutation(len(everything.validation))[: 2 * HELD_OUT]
    optimize(
        twin,
        cross_entropy(twin, everything.train, everything.labels),
        stretches(everything.train, s.batch_size, updates, 10, seed),
        rate=s.finetune_rate,
        seed=seed,
        validation_loss=held_out_loss(
            twin, [everything.validation[row] for row in held], everything.validation_labels[held]
        ),
    )
    return twin
