"""A pretrained base. Everything up to its last linear layer is frozen, and that layer is θ."""

import warnings
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor, nn

from l2w_lib.data.splits import Reviews, sample
from l2w_lib.data.word_pieces import WordPieces
from l2w_lib.errors import InputError, InputWarning
from l2w_lib.models.base import Batch, Ids, TextModel
from l2w_lib.models.frozen import open_checkpoint, placed
from l2w_lib.models.networks import Dropout
from l2w_lib.models.pretrained import output_layer
from l2w_lib.models.speed import by_length
from l2w_lib.models.training import from_scratch
from l2w_lib.models.weights import unflatten
from l2w_lib.options import BaseOptions, TrainingOptions
from l2w_lib.seeding import seeded

GLOVE_SPREAD = 0.7  # of the coordinates of GloVe-50, for which an attack's step was set
REMEMBERED = 50_000  # texts whose features are kept: 150 MB for BERT
PROBE = 300  # training reviews that show which of a checkpoint's classes is which


class Encoder(WordPieces):
    """The frozen part. Its features are the mean last state, or what a fine-tuned classifier's last layer reads."""

    def __init__(self, s: BaseOptions, revision: str | None = None) -> None:
        checkpoint = open_checkpoint(s.base, "auto", revision)
        network = checkpoint.network
        vectors = network.get_input_embeddings().weight.detach().numpy()
        super().__init__(checkpoint.tokenizer, vectors, min(s.max_tokens, checkpoint.max_tokens))
        self.name = s.base
        self.revision = checkpoint.revision
        self.step_scale = float(self.vectors[self.is_word].std()) / GLOVE_SPREAD
        self.last_layer: nn.Linear | None = None
        if checkpoint.labels:
            parent, _, child = output_layer(network).rpartition(".")
            self.last_layer = getattr(network.get_submodule(parent), child)
            setattr(network.get_submodule(parent), child, nn.Identity())
        self.network = network
        self.width = self._checked_width()
        self.device = placed(network, s).device
        self.remembered: dict[bytes, Tensor] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"remembered": {}}  # whose keys spell out the texts that it has read

    def _run(self, vectors: Tensor, mask: Tensor) -> Tensor:
        output = self.network(inputs_embeds=vectors.to(self.network.dtype), attention_mask=mask.long())
        if self.last_layer:
            return output.logits.float()
        return (output.last_hidden_state.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def _checked_width(self) -> int:
        """The number of features, once it is shown that padding does not change them."""
        vectors = torch.from_numpy(self.vectors[np.r_[self.ids("a good book"), 0, 0]])[None]
        mask = torch.arange(vectors.shape[1])[None] < vectors.shape[1] - 2
        with suppress(Exception):  # each architecture fails in a way of its own
            alone = self._run(vectors[:, :-2], mask[:, :-2])
            if torch.allclose(alone, self._run(vectors, mask), atol=1e-3):
                return alone.shape[1]
        raise InputError(f"{self.name} cannot read padded word vectors, so it cannot be a base. Give an encoder.")

    def features(self, batch: Batch) -> Tensor:
        """[B, width]. A text is encoded once, unless a gradient is wanted."""
        if batch.vectors.requires_grad:
            return self._run(batch.vectors, batch.mask)
        if len(self.remembered) > REMEMBERED:
            self.remembered.clear()
        lengths = batch.lengths.tolist()
        keys = [
            ids[:length].astype(np.int32).tobytes()
            for ids, length in zip(batch.ids.cpu().numpy(), lengths, strict=True)
        ]
        new = [row for row, key in enumerate(keys) if key not in self.remembered]
        for taken in by_length([lengths[row] for row in new]):
            rows = [new[at] for at in taken]
            longest = lengths[rows[0]]
            found = self._run(batch.vectors[rows, :longest], batch.mask[rows, :longest])
            self.remembered.update(zip([keys[row] for row in rows], found, strict=True))
        return torch.stack([self.remembered[key] for key in keys])


class Head(TextModel, kind="head"):
    """A linear layer on the encoder's features, which are centered and scaled so that one learning rate suits all."""

    batch_size = 8  # a gradient through a transformer holds every layer's states
    lexicon: Encoder
    center: Tensor
    spread: Tensor

    def __init__(self, lexicon: Encoder, *, classes: int, dropout: float) -> None:
        super().__init__(lexicon, classes=classes, dropout=dropout)
        self.head = nn.Linear(lexicon.width, classes)
        self.drop = Dropout(dropout)
        self.register_buffer("center", torch.zeros(lexicon.width))
        self.register_buffer("spread", torch.ones(1))

    @torch.no_grad()
    def logits(self, reviews: Ids) -> np.ndarray:
        """With no gradient there is room for many short texts in a pass, so they are encoded ahead."""
        ordered = sorted({review.tobytes(): review for review in reviews}.values(), key=len)
        for at in range(0, min(len(ordered), REMEMBERED), 128):
            self.lexicon.features(self.batch(ordered[at : at + 128]))
        return super().logits(reviews)

    def reading(self, batch: Batch) -> Batch:
        features = (self.lexicon.features(batch) - self.center) / self.spread
        return Batch(batch.ids[:, :1], torch.ones_like(batch.lengths), features[:, None])  # as a text of one token

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.drop(self.reading(batch).vectors[:, 0]))

    def with_thetas(self, thetas: Tensor, reading: Batch) -> Tensor:
        weight, bias = unflatten(self, thetas)
        return (weight * reading.vectors).sum(2) + bias  # [B, classes]


def _own_classes(layer: nn.Linear, features: Tensor, labels: np.ndarray) -> np.ndarray | None:
    """The checkpoint's class for each of ours, if it solves this task: at least halfway from chance to perfect."""
    from scipy.optimize import linear_sum_assignment

    classes = labels.max() + 1
    if layer.out_features != classes:
        return None
    answers = layer(features.cpu()).argmax(1).numpy()
    recall = np.array([np.bincount(answers[labels == label], minlength=classes) for label in range(classes)])
    recall = recall / recall.sum(1, keepdims=True)
    ours, theirs = linear_sum_assignment(recall, maximize=True)
    return theirs if recall[ours, theirs].mean() >= (1 + 1 / classes) / 2 else None


def train_head(encoder: Encoder, train: Reviews, validation: Reviews, s: TrainingOptions, seed: int) -> TextModel:
    """A fine-tuned classifier stays as it comes. A bare encoder gets a new head."""
    with seeded(seed):
        model = Head(encoder, classes=int(train.labels.max()) + 1, dropout=s.dropout).to(encoder.device)
    probe = sample(train, PROBE, seed)
    model.predict(probe.texts if encoder.last_layer else train.texts)  # which encodes them in few passes
    rows, parts = zip(
        *((rows, encoder.features(batch)) for rows, batch in model.batches(model.ids(probe.texts))), strict=True
    )
    features = torch.cat(parts)
    model.center.copy_(features.mean(0))
    model.spread.copy_((features - model.center).std().clamp_min(1e-6))
    if layer := encoder.last_layer:
        if (order := _own_classes(layer, features, probe.labels[np.concatenate(rows)])) is not None:
            weights = {"weight": layer.weight[order] * model.spread.cpu(), "bias": layer(model.center.cpu())[order]}
            model.head.load_state_dict(weights)
            return model.eval()
        message = f"The classes of {encoder.name} do not fit these labels, so its last layer is trained anew."
        warnings.warn(message, InputWarning, stacklevel=2)
    return from_scratch(model, model.ids(train.texts), train.labels, validation, s, seed)
