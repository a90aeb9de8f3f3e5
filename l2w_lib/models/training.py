"""One training loop for every model."""

import copy
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from sklearn import linear_model
from torch import Tensor, nn

from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.splits import Reviews
from l2w_lib.models.base import Batch, Ids, TextModel, pick_device
from l2w_lib.models.networks import CNN, GRU, LSTM, LogisticRegression
from l2w_lib.seeding import seeded
from l2w_lib.settings import TrainingOptions

Loss = Callable[[np.ndarray], Tensor]  # from the row numbers of one batch


def shuffled_batches(reviews: Ids, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """One pass in random order. Reviews of roughly one length go together, which halves the padding."""
    order = np.argsort(np.array([len(review) for review in reviews]) * rng.uniform(0.8, 1.2, len(reviews)))
    batches = np.array_split(order, -(-len(order) // size))
    return [batches[number] for number in rng.permutation(len(batches))]


def passes(reviews: Ids, size: int, count: int, seed: int) -> Iterator[list[np.ndarray]]:
    rng = np.random.default_rng(seed)
    return (shuffled_batches(reviews, size, rng) for _ in range(count))


def stretches(reviews: Ids, size: int, updates: int, count: int, seed: int) -> list[list[np.ndarray]]:
    """Exactly `updates` batches, however large the data, cut into `count` stretches."""
    batches: list[np.ndarray] = []
    rng = np.random.default_rng(seed)
    while len(batches) < updates:
        batches += shuffled_batches(reviews, size, rng)
    return [[batches[at] for at in part] for part in np.array_split(np.arange(updates), min(count, updates))]


def optimize(
    model: nn.Module,
    loss: Loss,
    epochs: Iterable[list[np.ndarray]],
    *,
    rate: float,
    seed: int,
    schedule: Callable[[int], float] = lambda update: 1.0,
    validation_loss: Callable[[], float] | None = None,
    patience: int | None = None,
    stop_loss: float | None = None,
) -> list[tuple[float, float]]:
    """Run Adam. With a `validation_loss`, end on the best epoch's weights. Returns both losses for each epoch."""
    trainable = [weight for weight in model.parameters() if weight.requires_grad]
    adam = torch.optim.Adam(trainable, rate, fused=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(adam, schedule)
    history: list[tuple[float, float]] = []
    best_loss = np.inf
    best_epoch = 0
    best_weights = None
    with seeded(seed, trainable[0].device), torch.enable_grad():
        for number, batches in enumerate(epochs):
            total = 0.0
            for rows in batches:
                model.train()
                value = loss(rows)
                adam.zero_grad()
                value.backward()
                nn.utils.clip_grad_norm_(trainable, 1.0)
                adam.step()
                scheduler.step()
                total += value.item() / len(batches)
            model.eval()
            history.append((total, validation_loss() if validation_loss else np.nan))
            if stop_loss is not None:
                if total <= stop_loss:
                    break
            elif history[-1][1] < best_loss:
                best_loss = history[-1][1]
                best_epoch = number
                best_weights = copy.deepcopy(model.state_dict())
            elif patience and number - best_epoch >= patience and total < 0.75 * history[0][0]:
                break  # but not on the plateau before learning starts
    adam.zero_grad()
    if best_weights is not None:
        model.load_state_dict(best_weights)
    return history


def cross_entropy(model: TextModel, reviews: Ids, targets: np.ndarray, temperature: float = 1.0) -> Loss:
    """`targets` are class numbers [N] or probabilities [N, classes]."""

    def loss(rows: np.ndarray) -> Tensor:
        logits = model(model.batch([reviews[row] for row in rows]))
        return nn.functional.cross_entropy(logits / temperature, torch.from_numpy(targets[rows]).to(model.device))

    return loss


def held_out_loss(model: TextModel, reviews: Ids, labels: np.ndarray, temperature: float = 1.0) -> Callable[[], float]:
    return lambda: float(
        nn.functional.cross_entropy(torch.from_numpy(model.logits(reviews)) / temperature, torch.tensor(labels))
    )


def untrained(architecture: str, lexicon: Lexicon, classes: int, s: TrainingOptions, seed: int) -> TextModel:
    with seeded(seed):
        if architecture == "logreg":
            model: TextModel = LogisticRegression(lexicon, classes=classes)
        elif architecture == "cnn":
            model = CNN(lexicon, classes=classes, channels=s.channels, dropout=s.dropout)
        else:
            recurrent = {"lstm": LSTM, "gru": GRU}[architecture]
            model = recurrent(lexicon, classes=classes, hidden=s.hidden, dropout=s.dropout)
    return model.to(pick_device(s.device))


def fit_logistic(model: TextModel, reviews: Ids, labels: np.ndarray) -> None:
    means = np.array([model.lexicon.vectors[review].mean(0) for review in reviews], np.float64)
    fitted = linear_model.LogisticRegression(max_iter=1000).fit(means, labels)
    weights = np.c_[fitted.coef_, fitted.intercept_]
    if len(weights) == 1:  # two classes get one row: the second class against the first
        weights = np.r_[np.zeros_like(weights), weights]
    model.load_state_dict({"head.weight": torch.tensor(weights[:, :-1]), "head.bias": torch.tensor(weights[:, -1])})


def from_scratch(
    model: TextModel,
    reviews: Ids,
    targets: np.ndarray,
    validation: Reviews,
    s: TrainingOptions,
    seed: int,
    temperature: float = 1.0,
) -> TextModel:
    optimize(
        model,
        cross_entropy(model, reviews, targets, temperature),
        passes(reviews, s.batch_size, s.epochs, seed),
        rate=s.learning_rate,
        seed=seed,
        validation_loss=held_out_loss(model, model.ids(validation.texts), validation.labels, temperature),
        patience=s.patience,
        stop_loss=s.stop_loss,
    )
    return model


class WithOwnVectors(TextModel):
    """A model whose word vectors are among its weights, for as long as it trains."""

    def __init__(self, model: TextModel) -> None:
        super().__init__(model.lexicon, **model.shape)
        self.model = model
        vectors = model.lexicon.matrix(model.device).clone()
        self.table = nn.Embedding.from_pretrained(vectors, freeze=False, padding_idx=0)

    def forward(self, batch: Batch) -> Tensor:
        return self.model(Batch(batch.ids, batch.lengths, self.table(batch.ids)))


def train_classifier(
    architecture: str, lexicon: Lexicon, train: Reviews, validation: Reviews, s: TrainingOptions, seed: int
) -> TextModel:
    model = untrained(architecture, lexicon, int(train.labels.max()) + 1, s, seed)
    if architecture == "logreg":
        fit_logistic(model, model.ids(train.texts), train.labels)
        return model.eval()
    trained = WithOwnVectors(model) if s.train_vectors else model
    from_scratch(trained, model.ids(train.texts), train.labels, validation, s, seed)
    if isinstance(trained, WithOwnVectors):
        model.lexicon = lexicon.with_vectors(trained.table.weight.detach().cpu().numpy())
    return model


def finetuned(
    base: TextModel, reviews: Ids, labels: np.ndarray, epochs: int, s: TrainingOptions, seed: int
) -> TextModel:
    """A copy of `base`, trained further."""
    model = copy.deepcopy(base)
    batches = passes(reviews, s.batch_size, epochs, seed)
    optimize(model, cross_entropy(model, reviews, labels), batches, rate=s.finetune_rate, seed=seed)
    return model
