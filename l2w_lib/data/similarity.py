"""How alike two domains are. SharedVocab is a similarity; the others are distances."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.text import tokens

Documents = Sequence[Sequence[str]]
SAMPLE = 500  # reviews, or words, from each domain
MEASURES = {
    "shared_vocab": "SharedVocab",
    "transfer_loss": "Transfer loss",
    "kl_divergence": "KL divergence",
    "mmd": "MMD",
    "word_movers_distance": "Word mover's distance",
    "proxy_a_distance": "Proxy A-distance",
}


def shared_vocab(ours: Documents, theirs: Documents) -> float:
    """Jaccard's index of the two word sets."""
    a, b = ({word for document in documents for word in document} for documents in (ours, theirs))
    return len(a & b) / max(len(a | b), 1)


def kl_divergence(ours: Documents, theirs: Documents) -> float:
    """KL(theirs ‖ ours) in nats, between word frequencies with one added to every count."""
    a, b = (Counter(word for document in documents for word in document) for documents in (ours, theirs))
    counts = np.array([(a[word] + 1, b[word] + 1) for word in sorted(a | b)], float).reshape(-1, 2)
    p, q = (counts / counts.sum(0)).T
    return float(q @ np.log(q / p))


def mmd(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Maximum mean discrepancy, with the kernel exp(-d² / m), where m is the median of the squared distances."""

    squared = pdist(np.r_[ours, theirs], "sqeuclidean")
    kernel = np.exp(-squareform(squared) / max(float(np.median(squared)), 1e-12))
    weights = np.r_[np.full(len(ours), 1 / len(ours)), np.full(len(theirs), -1 / len(theirs))]
    return float(np.sqrt(max(weights @ kernel @ weights, 0)))


def word_movers_distance(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The mean distance that a word vector travels in the cheapest pairing of two samples of one size."""

    cost = cdist(ours, theirs)
    return float(cost[linear_sum_assignment(cost)].mean())


def proxy_a_distance(ours: Documents, theirs: Documents) -> float:
    """2(1 - 2e), where e is the held-out error of a linear model that tells the domains apart (Ben-David et al.)."""

    count = min(len(ours), len(theirs))
    features = TfidfVectorizer(analyzer=list).fit_transform([*ours[:count], *theirs[:count]])
    accuracy = cross_val_score(LogisticRegression(C=10), features, np.repeat([0, 1], count), cv=2).mean()
    return float(max(2 * (2 * accuracy - 1), 0))


def compare_domains(ours: Sequence[str], theirs: Sequence[str], lexicon: Lexicon, seed: int) -> dict[str, float]:
    """Every measure that needs no classifier. The texts should be in random order."""
    rng = np.random.default_rng(seed)
    a, b = ([tokens(text, lexicon.max_tokens) for text in texts] for texts in (ours, theirs))
    means = []
    words = []
    for documents in (a, b):
        ids = [np.array([lexicon.index.get(word, 0) for word in document] or [0]) for document in documents[:SAMPLE]]
        means.append(np.array([lexicon.vectors[review].mean(0) for review in ids]))
        words.append(lexicon.vectors[rng.choice(np.concatenate(ids), SAMPLE)])
    return {
        "shared_vocab": shared_vocab(a, b),
        "kl_divergence": kl_divergence(a, b),
        "mmd": mmd(*means),
        "word_movers_distance": word_movers_distance(*words),
        "proxy_a_distance": proxy_a_distance(a[:SAMPLE], b[:SAMPLE]),
    }
