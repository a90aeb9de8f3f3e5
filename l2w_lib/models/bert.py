"""BERT as a substitute. It has its own word pieces and vectors; only whole words are swapped."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from l2w_lib.config import Settings
from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.splits import Reviews
from l2w_lib.data.text import Encoded, encoded
from l2w_lib.models.base import Batch, TextModel, pick_device
from l2w_lib.models.pretrained import from_pretrained
from l2w_lib.models.training import cross_entropy, optimize, passes
from l2w_lib.seeding import seeded

BATCH = 8


class WordPieces(Lexicon):
    def __init__(self, tokenizer: Any, vectors: np.ndarray, max_tokens: int) -> None:
        super().__init__(tokenizer.convert_ids_to_tokens(list(range(len(vectors)))), vectors, max_tokens)
        self.tokenizer = tokenizer
        self.is_word &= [word.isascii() for word in self.words]  # the rest are single characters of other scripts

    def encode_one(self, text: str) -> Encoded:
        pieces = self.tokenizer(text, truncation=True, max_length=self.max_tokens, return_offsets_mapping=True)
        return encoded(text, pieces["input_ids"], pieces["offset_mapping"], self.is_word)

    def ids(self, text: str) -> np.ndarray:
        return self.encode_one(text).ids


class Bert(TextModel):
    """The mean of BERT's last states and a linear layer. Only the top `layers` learn."""

    batch_size = BATCH

    def __init__(self, lexicon: Lexicon, encoder: Any, *, classes: int, layers: int) -> None:
        super().__init__(lexicon, classes=classes)
        self.encoder = encoder.requires_grad_(False)
        self.encoder.encoder.layer[-layers:].requires_grad_(True)
        self.head = torch.nn.Linear(encoder.config.hidden_size, classes)

    def forward(self, batch: Batch) -> Tensor:
        states = self.encoder(inputs_embeds=batch.vectors, attention_mask=batch.mask).last_hidden_state
        return self.head((states * batch.mask[..., None]).sum(1) / batch.lengths[:, None])

    def learned(self) -> dict[str, np.ndarray]:
        return {name: w.detach().cpu().numpy() for name, w in self.named_parameters() if w.requires_grad}


def starting_bert(words: Lexicon, classes: int, s: Settings, seed: int) -> Bert:
    """The checkpoint, ready to fine-tune. `untrained` is a two-layer stand-in over `words`, with no download."""
    import transformers

    with seeded(seed):
        if s.bert_checkpoint == "untrained":
            size = {"hidden_size": words.dimension, "intermediate_size": 4 * words.dimension}
            config = transformers.BertConfig.from_dict({**size, "num_hidden_layers": 2, "num_attention_heads": 1})
            encoder, lexicon = transformers.BertModel(config, add_pooling_layer=False), words
        else:
            encoder = from_pretrained(transformers.BertModel, s.bert_checkpoint, add_pooling_layer=False)
            tokenizer = from_pretrained(transformers.AutoTokenizer, s.bert_checkpoint)
            lexicon = WordPieces(tokenizer, encoder.get_input_embeddings().weight.detach().numpy(), s.bert_tokens)
        return Bert(lexicon, encoder, classes=classes, layers=s.bert_layers).to(pick_device(s.device)).eval()


def train_bert(words: Lexicon, train: Reviews, s: Settings, seed: int) -> Bert:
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
    )
    return model
