"""Two ways to run a transformer sooner on a CPU. Neither changes an answer by more than rounding."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

TOKENS_A_PASS = 1024  # more would only add padding and memory on a CPU
WIDE = 256  # a narrower layer does not repay the copying of its input


def by_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Row numbers for each pass, the longest first. Rows of about one length go together."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        yield [waiting.pop() for _ in range(min(TOKENS_A_PASS // max(lengths[waiting[-1]], 1) + 1, len(waiting)))]


class OneDNNLinear(nn.Linear):
    """torch's usual product is Intel's MKL, which runs at half of oneDNN's speed on an AMD processor with AVX-512."""

    def forward(self, input: Tensor) -> Tensor:
        if not (input.is_cpu and input.dtype == torch.float32 and input.numel()):
            return super().forward(input)
        return super().forward(input.reshape(-1, self.in_features).to_mkldnn()).to_dense().view(*input.shape[:-1], -1)


def with_quick_layers(network: Any) -> Any:
    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512":
        for layer in network.modules():
            if type(layer) is nn.Linear and min(layer.weight.shape) >= WIDE:
                layer.__class__ = OneDNNLinear
    return network
