"""Ways to run a transformer sooner. None changes an answer by more than rounding."""

from typing import Any

import torch
from torch import Tensor, nn

WIDE = 256  # a narrower layer does not repay the copying of its input


def has_16_bits(device: torch.device) -> bool:
    """Hardware that only emulates them would be slower than in 32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class OneDNNLinear(nn.Linear):
    """torch's usual product is Intel's MKL, which runs at half of oneDNN's speed on an AMD processor with AVX-512."""

    def forward(self, input: Tensor) -> Tensor:
        in_32_bits = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if not (input.is_cpu and in_32_bits and input.numel()):
            return super().forward(input)
        return super().forward(input.reshape(-1, self.in_features).to_mkldnn()).to_dense().view(*input.shape[:-1], -1)


def with_quick_layers(network: Any) -> Any:
    """Only on such a processor: on Intel's own, the copying makes oneDNN the slower by a seventh."""
    processor: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()  # an older torch cannot say
    if torch.backends.mkldnn.is_available() and processor.get("avx512_f") and "AMD" in processor.get("cpu_name", ""):
        for layer in network.modules():
            if type(layer) is nn.Linear and min(layer.weight.shape) >= WIDE:
                layer.__class__ = OneDNNLinear
    return network
