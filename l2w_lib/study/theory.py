"""Measurements behind the paper's theory, over every pair of `theory_domains`."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from l2w_lib.config import LEAST_THEORY_DOMAINS, Settings, every_pair
from l2w_lib.data.corpus import class_names
from l2w_lib.data.text import tokens
from l2w_lib.errors import InputError
from l2w_lib.models.base import Packed
from l2w_lib.models.training import cross_entropy, finetuned, optimize, passes, untrained
from l2w_lib.models.weights import flatten
from l2w_lib.seeding import derive
from l2w_lib.similarity import proxy_a_distance
from l2w_lib.study.attacking import attacked, classifier, data, lexicon
from l2w_lib.study.domains import balanced_accuracy, by_threat, similarity_table
from l2w_lib.study.parallel import run_cases
from l2w_lib.study.preparing import measure
from l2w_lib.study.scoring import trials
from l2w_lib.study.step import step

NOISE = (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)
PASSES = 3  # over a domain's reviews, from the shared start


@step()
def shared_start(s: Settings, seed: int) -> Packed:
    """An LSTM that has seen a little of every domain."""
    parts = [data(s, domain, seed).train.head(1400 // len(s.theory_domains)) for domain in s.theory_domains]
    model = untrained("lstm", lexicon(s), len(class_names(s)), s, seed)
    reviews = model.ids([text for part in parts for text in part.texts])
    labels = np.concatenate([part.labels for part in parts])
    batches = passes(reviews, s.batch_size, s.epochs // 4 + 1, seed)
    optimize(model, cross_entropy(model, reviews, labels), batches, rate=s.learning_rate, seed=seed)
    return model.pack()


@step()
def weights_from_shared_start(s: Settings, domain: str, seed: int) -> np.ndarray:
    """Every domain gives equally many reviews, so that a larger one does not simply travel farther."""
    start = shared_start(s, seed).unpack(lexicon(s), s.device)
    train = data(s, domain, seed).train.head(min(len(data(s, other, seed).train) for other in s.theory_domains))
    return flatten(finetuned(start, start.ids(train.texts), train.labels, PASSES, s, seed)).cpu().numpy()


@step(outcome=True)
def distance_to_attacked(s: Settings, target: str, domain: str, seed: int) -> float:
    texts = attacked(s, domain, seed, "lstm", "fgsm")["adversarial"].tolist()
    ours, theirs = (
        [tokens(t, s.max_tokens) for t in side] for side in (data(s, target, seed).train.texts[: len(texts)], texts)
    )
    return proxy_a_distance(ours, theirs)


def pairs_by_seed(s: Settings) -> pd.DataFrame:
    """A row for each ordered pair and seed: similarity, accuracy, distance of weights, and the terms of Equation 3."""
    if len(s.theory_domains) < LEAST_THEORY_DOMAINS:
        raise InputError(f"The theory needs {LEAST_THEORY_DOMAINS} domains, and `theory_domains` has fewer.")
    return pd.concat([_pairs(s, seed) for seed in s.briefer.seeds], ignore_index=True)


def pair_table(s: Settings) -> pd.DataFrame:
    """The mean over seeds."""
    return pairs_by_seed(s).drop(columns="seed").groupby(["target", "attack"], sort=False, as_index=False).mean()


def _pairs(s: Settings, seed: int) -> pd.DataFrame:
    pairs = every_pair(s.theory_domains)
    accuracy = by_threat(measure(s, trials(pairs, [seed], threats=["clean", "unperturbed", "unattacked", "fgsm"])))
    table = accuracy.join(similarity_table(s, pairs, [seed])).reset_index()
    theta = run_cases(weights_from_shared_start, s, [(domain, seed) for domain in s.theory_domains])
    cells = list(zip(table["target"], table["attack"], strict=True))
    # Both are [model's domain, text's domain]. λ is the least error that one model can have on both texts together,
    # so the best of our models bounds it from above.
    clean_error, attacked_error = (1 - table.pivot_table(name, "target", "attack") for name in ("unperturbed", "fgsm"))
    for domain, own in table.groupby("target")["clean"].first().items():
        clean_error.loc[domain, domain] = 1 - own
    table = table.assign(
        attack_strength=table["unattacked"] - table["fgsm"],
        weight_distance=[float(np.linalg.norm(theta[a, seed] - theta[b, seed])) for a, b in cells],
        divergence=np.array(list(run_cases(distance_to_attacked, s, [(*cell, seed) for cell in cells]).values())) / 2,
        joint_error=[(clean_error[a] + attacked_error[b]).min() for a, b in cells],
    )
    bound = 1 - table["clean"] + table["divergence"] + table["joint_error"]
    return table.assign(bound=bound, slack=bound - (1 - table["fgsm"]))


def matrix(table: pd.DataFrame, column: str) -> np.ndarray:
    """[target, attack], both in alphabetical order."""
    return table.pivot_table(column, "target", "attack").to_numpy(float, copy=True)


@step(outcome=True)
def under_noise(s: Settings, domain: str, seed: int) -> pd.DataFrame:
    """The domain's test reviews, with a growing share of their tokens replaced by random dictionary words."""
    model = classifier(s, domain, seed)
    test = data(s, domain, seed).test
    rng = np.random.default_rng(derive(domain, seed))
    words = np.flatnonzero(model.lexicon.is_word)
    reviews = model.ids(test.texts)
    rows = []
    for share in NOISE:
        noisy = [np.where(rng.random(len(ids)) < share, rng.choice(words, len(ids)), ids) for ids in reviews]
        probabilities = softmax(model.logits(noisy), 1)
        answers = probabilities.argmax(1)
        rows.append(
            {
                **{"target": domain, "seed": seed, "noise": share, "n": len(test)},
                "balanced_accuracy": balanced_accuracy(answers == test.labels, test.labels),
                "confidence": float(probabilities.max(1).mean()),
                "commoner_prediction": np.bincount(answers).max() / len(answers),
            }
        )
    return pd.DataFrame(rows)


def noise_table(s: Settings) -> pd.DataFrame:
    found = run_cases(under_noise, s, [(domain, s.seeds[0]) for domain in s.theory_domains])
    return pd.concat(found.values(), ignore_index=True)
