"""A model's weights as one vector θ, and an LSTM classifier that runs on a different θ for each review."""

import copy

import torch
from torch import Tensor, nn

from l2w_lib.models.base import Batch, TextModel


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
