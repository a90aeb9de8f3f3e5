"""What every classifier shares: batches in, logits out, its weights as one vector θ, and a plain form for storage."""

import copy
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from l2w_lib.data.lexicon import Lexicon
from l2w_lib.errors import InputError
from l2w_lib.seeding import seeded

Ids = Sequence[np.ndarray]  # one array of token ids for each review


@dataclass
class Batch:
    ids: Tensor  # [B, L], padded with 0 on the right
    lengths: Tensor  # [B]
    vectors: Tensor  # [B, L, D]; attacks differentiate with respect to these

    @property
    def mask(self) -> Tensor:
        return torch.arange(self.ids.shape[1], device=self.ids.device) < self.lengths[:, None]  # [B, L]


@dataclass(frozen=True)
class Packed:
    """A model without its code or its dictionary."""

    kind: str
    shape: dict[str, Any]
    weights: dict[str, np.ndarray]
    history: Sequence[tuple[float, float]] = ()
    vectors: np.ndarray | None = None  # where it trained its own

    def unpack(self, lexicon: Lexicon, device: str = "cpu") -> "TextModel":
        if self.vectors is not None:
            lexicon = lexicon.with_vectors(self.vectors)
        with torch.random.fork_rng(devices=[]):
            model = TextModel.kinds[self.kind](lexicon, **self.shape)
        model.load_state_dict({name: torch.tensor(array) for name, array in self.weights.items()})
        model.history = self.history
        return model.to(getattr(lexicon, "device", None) or pick_device(device)).eval()


class TextModel(nn.Module):
    """A `Classifier` that can be trained and differentiated. Its parameters are θ; what is frozen is in its lexicon.

    `forward` maps a `Batch` to logits [B, classes]. A review's logits never depend on the rest of its batch.
    """

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, Any]] = {}
    batch_size = 64  # when not training
    history: Sequence[tuple[float, float]] = ()  # training and validation loss, where the curve is of interest

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind:
            cls.kind = kind
            TextModel.kinds[kind] = cls

    def __init__(self, lexicon: Lexicon, **shape: Any) -> None:
        super().__init__()
        self.lexicon = lexicon
        self.shape = shape  # the constructor's other arguments

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def pack(self) -> Packed:
        weights = {name: weight.cpu().numpy().copy() for name, weight in self.state_dict().items()}
        return Packed(
            self.kind, self.shape, weights, self.history, self.lexicon.vectors if self.lexicon.trained else None
        )

    def fresh(self, seed: int) -> Self:
        """The same network with a new random θ."""
        model = copy.deepcopy(self).cpu()
        with seeded(seed):
            for layer in model.modules():
                getattr(layer, "reset_parameters", lambda: None)()
        return model.to(self.device)

    def reading(self, batch: Batch) -> Batch:
        """What the frozen part makes of the reviews, and so what θ and a meta learner work on."""
        return batch

    def with_thetas(self, thetas: Tensor, reading: Batch) -> Tensor:
        """f(θ_i; x_i) for each review i, from thetas [B, P]."""
        raise NotImplementedError

    def batch(self, reviews: Ids) -> Batch:
        ids = torch.from_numpy(padded(reviews)).to(self.device)
        lengths = torch.tensor([len(review) for review in reviews], device=self.device)
        return Batch(ids, lengths, nn.functional.embedding(ids, self.lexicon.matrix(self.device)))

    def batches(self, reviews: Ids) -> Iterator[tuple[np.ndarray, Batch]]:
        """Batches of reviews of about the same length, each with its row numbers."""
        order = np.argsort([len(review) for review in reviews], kind="stable")
        for at in range(0, len(order), self.batch_size):
            rows = order[at : at + self.batch_size]
            yield rows, self.batch([reviews[row] for row in rows])

    @torch.no_grad()
    def logits(self, reviews: Ids) -> np.ndarray:
        self.eval()
        result = np.empty((len(reviews), self.shape["classes"]), np.float32)
        for rows, batch in self.batches(reviews):
            result[rows] = self(batch).cpu().numpy()
        return result

    def ids(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [self.lexicon.ids(text) for text in texts]

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        return torch.from_numpy(self.logits(self.ids(texts))).double().softmax(1).numpy()

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        return self.logits(self.ids(texts)).argmax(1)


def padded(rows: Sequence[np.ndarray]) -> np.ndarray:
    result = np.zeros((len(rows), max(map(len, rows)), *rows[0].shape[1:]), rows[0].dtype)
    for number, row in enumerate(rows):
        result[number, : len(row)] = row
    return result


@functools.cache
def _works(kind: str) -> bool:
    """torch may list a GPU that its build has no kernels for, or whose memory is taken."""
    try:
        ones = torch.ones(2, 2, device=kind)
        return bool((ones @ ones).sum() == 8)
    except (RuntimeError, AssertionError):
        return False


def pick_device(name: str, pretrained: bool = False) -> torch.device:
    """Small models gain nothing from a GPU. MPS is taken only when it is asked for."""
    if name == "auto":
        name = "cuda" if pretrained and torch.cuda.is_available() and _works("cuda") else "cpu"
    if name != "cpu" and not _works(name):
        raise InputError(f"This machine has no {name} device that torch can use. Set device to auto or cpu.")
    return torch.device(name)


def flatten(model: nn.Module) -> Tensor:
    return nn.utils.parameters_to_vector(model.parameters()).detach()


def with_weights(model: TextModel, theta: Tensor) -> TextModel:
    changed = copy.deepcopy(model)
    with torch.no_grad():
        for weight, part in zip(changed.parameters(), unflatten(model, theta[None]), strict=True):
            weight.copy_(part[0])
    return changed


def unflatten(model: nn.Module, thetas: Tensor) -> list[Tensor]:
    """[B, P] as views [B, *shape], one for each of the model's parameters."""
    weights = list(model.parameters())
    parts = thetas.split([weight.numel() for weight in weights], 1)
    return [part.unflatten(1, weight.shape) for part, weight in zip(parts, weights, strict=True)]
