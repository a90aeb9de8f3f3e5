"""Looks inside the perturbation sets and the meta learner."""

import numpy as np
import pandas as pd
import torch

from l2w_lib.config import Settings
from l2w_lib.models.weights import flatten
from l2w_lib.registry import made_from
from l2w_lib.study.defending import defended, fitted, sets_of
from l2w_lib.study.step import step


@step(outcome=True)
def told_apart(s: Settings, target: str, seed: int) -> dict[str, float]:
    """How often a linear model of a held-out review's words names its set, and whether it was perturbed."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import RidgeClassifier

    copies = sets_of(s, target, seed, False).copies

    def accuracy(count: int) -> float:
        vectorizer = TfidfVectorizer(analyzer=list)
        train = vectorizer.fit_transform([review for copy in copies[:count] for review in copy.train])
        held = vectorizer.transform([review for copy in copies[:count] for review in copy.validation])
        model = RidgeClassifier().fit(train, np.repeat(np.arange(count), len(copies[0].train)))
        return float(model.score(held, np.repeat(np.arange(count), len(copies[0].validation))))

    if len(copies) < 2:
        return {"which_set": np.nan, "chance": 1.0, "clean_or_first_set": np.nan}
    return {"which_set": accuracy(len(copies)), "chance": 1 / len(copies), "clean_or_first_set": accuracy(2)}


@step(outcome=True)
@torch.no_grad()
def meta_quality(s: Settings, target: str, seed: int, sets: str) -> dict[str, float]:
    """On held-out reviews of every set, in units of the differences' own variance: error, and variation of output."""
    model = defended(s, target, seed, made_from(sets, "learn2weight"))
    copies = fitted(s, target, seed, made_from(sets, "sets")).copies
    deltas = torch.from_numpy(fitted(s, target, seed, made_from(sets, "differences"))).to(model.device)
    spread = float(deltas.var(0, correction=0).sum().clamp_min(1e-30))
    total = torch.zeros_like(deltas[0])
    squares = error = 0.0
    count = 0
    for copy, delta in zip(copies, deltas, strict=True):
        for rows, batch in model.batches(copy.validation):
            predicted = model.delta(batch)
            centered = predicted - model.meta.mean
            total += centered.sum(0)
            squares += float((centered**2).sum())
            count += len(rows)
            error += float(((predicted - delta) ** 2).sum())
    return {
        "reviews": count,
        "error_against_mean": error / count / spread,
        "variation": (squares / count - float(((total / count) ** 2).sum())) / spread,
        "delta_to_theta": float(deltas.norm(dim=1).mean() / flatten(model.base).norm()),
    }


@step(outcome=True)
def learning_curve(s: Settings, target: str, seed: int, sets: str) -> np.ndarray:
    """[stretches, 2]: the meta learner's loss on training and on held-out reviews."""
    return np.array(fitted(s, target, seed, made_from(sets, "learn2weight")).history)


@step(outcome=True)
def search_of(s: Settings, target: str, seed: int, sets: str) -> tuple[pd.DataFrame, str | None]:
    """Each try, and why there are too few sets. `sets` may also be `literal`: Algorithm 3 to the letter."""
    found = sets_of(s, target, seed, True) if sets == "literal" else fitted(s, target, seed, made_from(sets, "sets"))
    return found.trace, found.shortfall


def search_traces(found: dict[tuple[str, int, str], pd.DataFrame]) -> pd.DataFrame:
    """The tries of several searches as one table."""
    parts = [
        trace.assign(target=target, seed=seed, attempt=trace.index + 1) for (target, seed, _), trace in found.items()
    ]
    columns = ["target", "seed", "set", "attempt", "epsilon", "distance", "variance", "accepted", "reason"]
    return pd.concat(parts, ignore_index=True)[columns]
