"""BERT, or any other encoder, as a substitute. It has its own word pieces and vectors; only whole words are swapped."""

from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from l2w_lib.data.lexicon import Lexicon, WordPieces
from l2w_lib.data.splits import Reviews
from l2w_lib.models.base import Batch, TextModel, pick_device
from l2w_lib.models.checkpoints import load_encoder
from l2w_lib.models.speed import has_16_bits
from l2w_lib.models.training import cross_entropy, optimize, passes, train_classifier
from l2w_lib.seeding import seeded
from l2w_lib.settings import AttackerOptions, BertOptions

BATCH = 8


class Bert(TextModel):
    """The mean of BERT's last states and a linear layer. The top `layers` learn, or all but the word vectors."""

    batch_size = BATCH

    def __init__(
        self, lexicon: Lexicon, encoder: Any, *, classes: int, layers: int | None, mixed: bool = False
    ) -> None:
        super().__init__(lexicon, classes=classes)
        self.mixed = mixed  # products in 16 bits; the weights and their updates stay in 32
        self.encoder = encoder.requires_grad_(False)
        stacks = [part for part in encoder.modules() if isinstance(part, torch.nn.ModuleList)]
        (stacks[0][-layers:] if stacks and layers else encoder).requires_grad_(True)
        encoder.get_input_embeddings().requires_grad_(False)  # the lexicon shares them
        self.head = torch.nn.Linear(encoder.config.hidden_size, classes)

    def forward(self, batch: Batch) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16) if self.mixed else nullcontext():
            states = self.encoder(inputs_embeds=batch.vectors, attention_mask=batch.mask.long()).last_hidden_state
        return self.head((states * batch.mask[..., None]).sum(1) / batch.lengths[:, None])

    def learned(self) -> dict[str, np.ndarray]:
        return {name: w.detach().cpu().numpy() for name, w in self.named_parameters() if w.requires_grad}


def untrained_bert(kind: str, width: int, sizes: dict[str, int], **options: bool) -> Any:
    """Two layers of random weights, which stand in for a checkpoint where nothing may be downloaded."""
    import transformers

    shape = {"hidden_size": width, "num_hidden_layers": 2, "num_attention_heads": 1}
    return getattr(transformers, kind)(transformers.BertConfig.from_dict(shape | sizes), **options)


def starting_bert(words: Lexicon, classes: int, s: BertOptions, seed: int) -> Bert:
    """The checkpoint, ready to fine-tune. `untrained` is a stand-in that reads `words`."""
    device = pick_device(s.device, pretrained=s.bert_checkpoint != "untrained")
    with seeded(seed):
        if s.bert_checkpoint == "untrained":
            sizes = {"intermediate_size": 4 * words.dimension}
            encoder = untrained_bert("BertModel", words.dimension, sizes, add_pooling_layer=False)
            lexicon = words
        else:
            checkpoint = load_encoder(s.bert_checkpoint)
            encoder = checkpoint.network
            vectors = encoder.get_input_embeddings().weight.detach().numpy()
            lexicon = WordPieces(checkpoint.tokenizer, vectors, min(s.bert_tokens, checkpoint.max_tokens))
        model = Bert(lexicon, encoder, classes=classes, layers=s.bert_layers, mixed=s.bfloat16 and has_16_bits(device))
    return model.to(device).eval()


def restored_bert(words: Lexicon, learned: dict[str, np.ndarray], s: BertOptions, seed: int) -> Bert:
    """The model that `train_bert` gave, from its `learned` weights."""
    model = starting_bert(words, len(learned["head.bias"]), s, seed)
    model.load_state_dict({name: torch.tensor(array) for name, array in learned.items()}, strict=False)
    return model


def train_bert(words: Lexicon, train: Reviews, s: BertOptions, seed: int) -> Bert:
    model = starting_bert(words, int(train.labels.max()) + 1, s, seed)
    train = train.head(s.bert_train_reviews)
    reviews = model.ids(train.texts)
    updates = s.bert_epochs * -(-len(reviews) // BATCH)
    optimize(
        model,
        cross_entropy(model, reviews, train.labels),
        passes(reviews, BATCH, s.bert_epochs, seed),
        rate=s.bert_rate,
        seed=seed,
        schedule=lambda update: min(10 * (update + 1) / updates, 1 - update / updates),  # warm up, then decay
        stop_loss=s.bert_stop_loss,
    )
    return model


def train_substitute(
    architecture: str, lexicon: Lexicon, train: Reviews, validation: Reviews, s: AttackerOptions, seed: int
) -> TextModel:
    if architecture == "bert":
        return train_bert(lexicon, train, s, seed)
    return train_classifier(architecture, lexicon, train, validation, s, seed)
