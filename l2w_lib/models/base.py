"""What every classifier shares: batches in, logits out, and a plain form for storage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from l2w_lib.data.lexicon import Lexicon
from l2w_lib.errors import InputError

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

    def unpack(self, lexicon: Lexicon, device: str = "cpu") -> "TextModel":
        with torch.random.fork_rng(devices=[]):
            model = TextModel.kinds[self.kind](lexicon, **self.shape)
        model.load_state_dict({name: torch.tensor(array) for name, array in self.weights.items()})
        return model.to(pick_device(device)).eval()


class TextModel(nn.Module):
    """`forward` maps a `Batch` to logits [B, classes]. A review's logits never depend on the rest of its batch."""

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, Any]] = {}
    batch_size: ClassVar[int] = 64  # when not training

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind:
            cls.kind = kind
            TextModel.kinds[kind] = cls

    def __init__(self, lexicon: Lexicon, **shape: Any) -> None:
        super().__init__()
        self.lexicon, self.shape = lexicon, shape  # `shape` holds the constructor's other arguments

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def pack(self) -> Packed:
        return Packed(self.kind, self.shape, {name: w.cpu().numpy().copy() for name, w in self.state_dict().items()})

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


def pick_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, there in present.items() if there)
    if not present.get(name):
        raise InputError(f"This machine has no {name} device that torch can use. Set device to auto or cpu.")
    return torch.device(name)
