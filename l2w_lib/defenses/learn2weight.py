"""Learn2Weight as published: Algorithm 2 trains it, and `forward` is Algorithm 1."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from l2w_lib.data.lexicon import Lexicon
from l2w_lib.defenses.base import Defense
from l2w_lib.defenses.defender import Defender
from l2w_lib.defenses.meta_learner import MetaLearner
from l2w_lib.defenses.perturbation_sets import DataCopy, pooled
from l2w_lib.models.base import Batch, Ids, TextModel
from l2w_lib.models.training import cross_entropy, finetuned, optimize, passes, stretches
from l2w_lib.models.weights import flatten
from l2w_lib.options import Learn2WeightOptions
from l2w_lib.seeding import derive, seeded

HELD_OUT = 256  # validation reviews that choose the meta learner's checkpoint
ENCODER_CELLS = 64  # of the meta learner, where the base has no cells of its own to match


class Adaptive(TextModel):
    """A classifier whose weights change with the review: f(θ + Δθ(x); x)."""

    def delta(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def adapted(self, batch: Batch, delta: Tensor) -> Tensor:
        raise NotImplementedError

    def borrowed(self, donor: np.ndarray, review: np.ndarray) -> np.ndarray:
        """Another review, in a form whose Δθ can be applied to this one."""
        return donor

    def forward(self, batch: Batch) -> Tensor:
        return self.adapted(batch, self.delta(batch))


class Learn2Weight(Adaptive, kind="learn2weight"):
    def __init__(
        self,
        lexicon: Lexicon,
        *,
        meta_hidden: int,
        chunks: int,
        encoder: int | None = None,
        normalize: bool = False,
        base: str = "lstm",
        **shape: Any,
    ) -> None:
        """`base` is the kind of the base model, and `shape` its arguments."""
        super().__init__(
            lexicon, meta_hidden=meta_hidden, chunks=chunks, encoder=encoder, normalize=normalize, base=base, **shape
        )
        self.base = TextModel.kinds[base](lexicon, **shape)
        self.batch_size = self.base.batch_size
        self.meta = MetaLearner(
            dimension=lexicon.width,
            size=len(flatten(self.base)),
            encoder=encoder or shape.get("hidden", ENCODER_CELLS),
            decoder=meta_hidden,
            chunks=chunks,
            normalize=normalize,
        )

    def delta(self, batch: Batch) -> Tensor:
        return self.meta(self.base.reading(batch))  # [B, P]

    def adapted(self, batch: Batch, delta: Tensor) -> Tensor:
        return self.base.with_thetas(flatten(self.base) + delta, self.base.reading(batch))


class Fitted(NamedTuple):
    model: Learn2Weight
    history: list[tuple[float, float]]  # training and validation loss; predicting the mean Δθ scores 1


def weight_differences(
    base: TextModel, copies: Sequence[DataCopy], epochs: int, s: Learn2WeightOptions, seed: int
) -> np.ndarray:
    """Δθ_j = θ_j - θ for the clean data and for each set: [T + 1, P]."""

    def theta(number: int, copy: DataCopy) -> Tensor:
        own = derive(seed, 0 if s.delta_shared_seed else number)
        if not s.delta_from_scratch:
            return flatten(finetuned(base, copy.train, copy.labels, epochs, s, own))
        model = base.fresh(own)
        batches = passes(copy.train, s.batch_size, s.epochs // 2 + 1, own)
        optimize(model, cross_entropy(model, copy.train, copy.labels), batches, rate=s.learning_rate, seed=own)
        return flatten(model)

    return (torch.stack([theta(number, copy) for number, copy in enumerate(copies)]) - flatten(base)).cpu().numpy()


def owners(parts: Sequence[Ids]) -> np.ndarray:
    """Which copy each review of `pooled` came from. Reviews share their copy's Δθ, which is stored once."""
    return np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def fit_learn2weight(
    base: TextModel, copies: Sequence[DataCopy], differences: np.ndarray, s: Learn2WeightOptions, seed: int
) -> Fitted:
    """Teach a meta learner to map each review to the Δθ of its copy, by squared error."""
    size: dict[str, Any] = {"meta_hidden": s.meta_hidden, "chunks": s.meta_chunks, "encoder": s.meta_encoder}
    with seeded(seed):
        model = Learn2Weight(base.lexicon, base=base.kind, normalize=s.meta_normalize, **base.shape, **size)
    model.to(base.device).base.load_state_dict(base.state_dict())
    meta = model.meta
    deltas = torch.from_numpy(differences).to(base.device)
    meta.mean.copy_(deltas.mean(0))
    meta.scale.copy_(deltas.std(0, correction=0))
    targets = (deltas - meta.mean) / meta.scale.clamp_min(1e-12)

    everything = pooled(copies)
    owner = owners([copy.train for copy in copies])
    held_owner = owners([copy.validation for copy in copies])
    held = np.random.default_rng(seed).permutation(len(held_owner))[:HELD_OUT]

    def error(batch: Batch, copy_numbers: np.ndarray) -> Tensor:
        return torch.nn.functional.mse_loss(meta.standardized(base.reading(batch)), targets[copy_numbers])

    @torch.no_grad()
    def validation_loss() -> float:
        batches = model.batches([everything.validation[row] for row in held])
        return sum(float(error(batch, held_owner[held[rows]])) * len(rows) for rows, batch in batches) / len(held)

    model.history = optimize(
        meta,
        lambda rows: error(model.batch([everything.train[row] for row in rows]), owner[rows]),
        stretches(everything.train, s.batch_size, s.meta_steps, 10, seed),
        rate=s.meta_rate or s.learning_rate,
        seed=seed,
        schedule=lambda update: 1 - update / s.meta_steps,
        validation_loss=validation_loss,
        stop_loss=s.meta_stop_loss,
    )
    return Fitted(model.eval(), model.history)


class Differences(Defense):
    needs = ("none", "sets")
    options = Learn2WeightOptions

    def fit(self, defender: Defender, seed: int) -> np.ndarray:
        return weight_differences(defender.base, defender.sets.copies, defender.tuned("delta_epochs"), defender.s, seed)


class Learn2WeightDefense(Defense):
    needs = ("none", "sets", "differences")
    options = Learn2WeightOptions

    def fit(self, defender: Defender, seed: int) -> Learn2Weight:
        differences = defender.build("differences")
        return fit_learn2weight(defender.base, defender.sets.copies, differences, defender.s, seed).model
