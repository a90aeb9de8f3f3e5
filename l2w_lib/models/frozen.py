"""A pretrained network that is only ever run, never trained; and a stand-in for one, with no download."""

import string
from typing import Any

import torch

from l2w_lib.data import demo
from l2w_lib.models.base import pick_device
from l2w_lib.models.pretrained import Checkpoint, load_checkpoint
from l2w_lib.models.speed import has_16_bits
from l2w_lib.options import STAND_IN, PrecisionOptions
from l2w_lib.seeding import seeded


def _stand_in(masked_lm: bool) -> Checkpoint:
    """An untrained two-layer BERT that knows the demo's word vectors, and spells out any other word."""
    import transformers

    words, vectors = demo.vectors()
    letters = [start + letter for letter in string.ascii_lowercase for start in ("", "##")]
    pieces = dict.fromkeys([*words, "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters])
    tokenizer = transformers.BertTokenizer(vocab={piece: row for row, piece in enumerate(pieces)}, do_lower_case=True)
    size = {"vocab_size": len(pieces), "hidden_size": demo.DIMENSION, "intermediate_size": demo.DIMENSION}
    config = transformers.BertConfig.from_dict({**size, "num_hidden_layers": 2, "num_attention_heads": 1})
    with seeded(0):
        network = (transformers.BertForMaskedLM if masked_lm else transformers.BertModel)(config)
    network.requires_grad_(False).get_input_embeddings().weight[: len(words)] = torch.from_numpy(vectors)
    if masked_lm:  # so that it guesses the words whose vectors are like the one that it sees
        network.cls.predictions.transform = torch.nn.Identity()
    return Checkpoint(network.eval(), tokenizer, config.max_position_embeddings, STAND_IN, None)


def open_checkpoint(name: str, kind: Any, revision: str | None = None) -> Checkpoint:
    return _stand_in(kind == "masked_lm") if name == STAND_IN else load_checkpoint(name, kind, revision)


def placed(network: Any, s: PrecisionOptions) -> Any:
    """On its device, and in 16 bits if that is asked for."""
    device = pick_device(s.device, pretrained=True)
    if not s.bfloat16:
        return network.to(device)
    return network.to(device, torch.bfloat16 if has_16_bits(device) else torch.float32)
