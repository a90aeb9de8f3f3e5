"""The sequence-to-sequence network that reads one review and writes a change to the classifier's weights."""

import torch
from torch import Tensor, nn

from l2w_lib.models.base import Batch
from l2w_lib.models.networks import max_over_words


class MetaLearner(nn.Module):
    """An LSTM reads the review; a second LSTM emits Δθ in `chunks` pieces, in units of each weight's spread."""

    mean: Tensor
    scale: Tensor

    def __init__(
        self, *, dimension: int, size: int, encoder: int, decoder: int, chunks: int, normalize: bool = False
    ) -> None:
        super().__init__()
        self.encoder = nn.LSTM(dimension, encoder, batch_first=True)
        # Reviews' codes differ little beside what they share. Where the sets are alike, training then shuts the
        # decoder's gates before the encoder has learned, and no gradient reaches it again. Normalizing prevents that.
        self.norm = nn.BatchNorm1d(2 * encoder, affine=False) if normalize else nn.Identity()
        self.places = nn.Parameter(torch.randn(chunks, encoder) / 2)  # tell the decoder which chunk is due
        self.decoder = nn.LSTM(2 * encoder, decoder, batch_first=True)
        self.output = nn.Linear(decoder, -(-size // chunks))
        nn.init.zeros_(self.output.weight)  # so it starts by predicting the mean difference
        nn.init.zeros_(self.output.bias)
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def standardized(self, batch: Batch) -> Tensor:
        states = self.encoder(batch.vectors)[0]  # [B, L, E]
        average = (states * batch.mask[..., None]).sum(1) / batch.lengths[:, None]
        code = torch.cat([average, max_over_words(states, batch.mask)], 1)  # [B, 2E]
        code = self.norm.train(self.training and len(code) > 1)(code)  # one review has no spread
        steps = self.decoder(code[:, None] + self.places.repeat(1, 2))[0]  # [B, chunks, H]
        return self.output(steps).flatten(1)[:, : len(self.mean)]  # [B, P]

    def forward(self, batch: Batch) -> Tensor:
        return torch.addcmul(self.mean, self.scale, self.standardized(batch))
