"""The paper's four classifiers over word vectors."""

import torch
from torch import Tensor, nn

from l2w_lib.data.lexicon import Lexicon
from l2w_lib.models.base import Batch, TextModel, unflatten


def max_over_words(states: Tensor, mask: Tensor) -> Tensor:
    return states.masked_fill(~mask[..., None], -1e4).max(1).values  # [B, L, H] -> [B, H]


class Dropout(nn.Module):
    """Draws its mask on the CPU from uniform numbers: faster than `nn.Dropout`, and the same on every device."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return values
        return values * ((torch.rand(values.shape) >= self.rate) / (1 - self.rate)).to(values.device)


class LSTM(TextModel, kind="lstm"):
    """One recurrent layer, the maximum of each cell over the review, and a linear layer."""

    layer: type[nn.LSTM] | type[nn.GRU] = nn.LSTM

    def __init__(self, lexicon: Lexicon, *, classes: int, hidden: int, dropout: float) -> None:
        super().__init__(lexicon, classes=classes, hidden=hidden, dropout=dropout)
        self.rnn = self.layer(lexicon.dimension, hidden, batch_first=True)
        self.head = nn.Linear(hidden, classes)
        self.drop = Dropout(dropout)

    def forward(self, batch: Batch) -> Tensor:
        states, _ = self.rnn(self.drop(batch.vectors))  # [B, L, H]; padding comes last, so it changes no real state
        return self.head(self.drop(max_over_words(states, batch.mask)))

    def with_thetas(self, thetas: Tensor, reading: Batch) -> Tensor:
        return lstm_logits(self, thetas, reading)


class GRU(LSTM, kind="gru"):
    layer = nn.GRU


class CNN(TextModel, kind="cnn"):
    """Kim (2014): convolutions over 3, 4 and 5 words, and the maximum of each channel."""

    def __init__(self, lexicon: Lexicon, *, classes: int, channels: int, dropout: float) -> None:
        super().__init__(lexicon, classes=classes, channels=channels, dropout=dropout)
        self.convolutions = nn.ModuleList(nn.Conv1d(lexicon.dimension, channels, width) for width in (3, 4, 5))
        self.head = nn.Linear(3 * channels, classes)
        self.drop = Dropout(dropout)

    def forward(self, batch: Batch) -> Tensor:
        vectors = nn.functional.pad(self.drop(batch.vectors).transpose(1, 2), (0, 4))  # [B, D, L + 4]
        padding = (~batch.mask)[:, None] * -1e4
        pooled = [(layer(vectors)[..., : padding.shape[2]] + padding).max(2).values for layer in self.convolutions]
        return self.head(self.drop(torch.cat(pooled, 1).relu()))


class LogisticRegression(TextModel, kind="logreg"):
    """A linear model of the mean word vector. scikit-learn fits it; torch gives the attack its gradient."""

    def __init__(self, lexicon: Lexicon, *, classes: int) -> None:
        super().__init__(lexicon, classes=classes)
        self.head = nn.Linear(lexicon.dimension, classes)

    def forward(self, batch: Batch) -> Tensor:
        return self.head((batch.vectors * batch.mask[..., None]).sum(1) / batch.lengths[:, None])


def lstm_logits(base: TextModel, thetas: Tensor, batch: Batch) -> Tensor:
    """f(θ_i; x_i) for each review i. torch's LSTM kernel reads views of `thetas`, so nothing is loaded or padded."""
    *recurrent, head, bias = unflatten(base, thetas)
    start = thetas.new_zeros(1, 1, head.shape[2])
    pooled = []
    reviews = zip(batch.vectors[:, :, None], batch.lengths.tolist(), *recurrent, strict=True)
    for vectors, length, *weights in reviews:
        # the flags: biases, one layer, no dropout, whether a gradient may follow, one direction, time first
        states = torch.lstm(
            vectors[:length], (start, start), weights, True, 1, 0.0, torch.is_grad_enabled(), False, False
        )
        pooled.append(states[0].amax(0))  # [1, H]
    return (head * torch.stack(pooled)).sum(2) + bias  # [B, classes]
