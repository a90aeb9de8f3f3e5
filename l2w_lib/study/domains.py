"""Domains against each other: how alike they are, and how an undefended model fares."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from l2w_lib.config import Settings
from l2w_lib.data import corpus
from l2w_lib.data.splits import Reviews, split
from l2w_lib.data.text import fingerprint
from l2w_lib.models.plain import train_tfidf
from l2w_lib.seeding import derive
from l2w_lib.similarity import compare_domains
from l2w_lib.study.classifiers import RIVAL, data, lexicon
from l2w_lib.study.parallel import run_cases
from l2w_lib.study.preparing import measure
from l2w_lib.study.scoring import trials
from l2w_lib.study.step import step

CELL = ["target", "attack", "seed"]


def _tfidf_accuracy(train: Reviews, test: Reviews) -> float:
    return float(np.mean(train_tfidf(train).predict(test.texts) == test.labels))


@step(outcome=True, models="small")
def description(s: Settings, domain: str, seed: int) -> dict[str, float]:
    """A domain's size, and what its repeats would do to a simple classifier's score."""
    everything = corpus.read_corpus(corpus.source(s))[domain]
    shares = {"test_share": s.test_share, "validation_share": s.validation_share}
    leaky, sound = (split(reviews, **shares, seed=seed) for reviews in (everything, everything.distinct()))
    seen = leaky.train.fingerprints()
    return {
        "reviews": len(everything),
        "repeats": len(everything) - len(everything.distinct()),
        "test_seen_in_training": float(np.mean([fingerprint(text) in seen for text in leaky.test.texts])),
        "tfidf_with_repeats": _tfidf_accuracy(leaky.train, leaky.test),
        "tfidf_without": _tfidf_accuracy(sound.train, sound.test),
    }


@step(outcome=True, models="small")
def distances(s: Settings, target: str, attack_domain: str, seed: int) -> dict[str, float]:
    ours, theirs = (data(s, domain, seed).train.texts for domain in (target, attack_domain))
    return compare_domains(ours, theirs, lexicon(s), derive(target, attack_domain, seed))


def by_threat(results: pd.DataFrame, value: str = "accuracy") -> pd.DataFrame:
    """A row for each target, attack domain and seed, in the order measured; a column for each threat."""
    return results.pivot_table(value, CELL, "threat", sort=False).rename_axis(columns=None)


def similarity_table(s: Settings, pairs: Iterable[tuple[str, str]], seeds: Sequence[int]) -> pd.DataFrame:
    """A column for each measure, indexed by target, attack domain and seed."""
    accuracy = by_threat(measure(s, trials(pairs, seeds, threats=["clean", "unperturbed"])))
    found = run_cases(distances, s, [(*pair, int(seed)) for *pair, seed in accuracy.index])
    table = pd.DataFrame(list(found.values()), accuracy.index)
    table.insert(1, "transfer_loss", accuracy["clean"] - accuracy["unperturbed"])
    return table


def intra_attacks(s: Settings, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """Each pair's target, attacked from within its own domain."""
    return measure(s, trials([(target, target) for target, _ in pairs], s.seeds, architecture=RIVAL))


def balanced_accuracy(correct: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean([correct[labels == label].mean() for label in np.unique(labels)]))
