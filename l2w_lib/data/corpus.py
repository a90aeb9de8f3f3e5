"""The domains of a study and its word vectors, real or synthetic."""

import hashlib
from pathlib import Path

import numpy as np

from l2w_lib.config import DataOptions
from l2w_lib.data import demo, download
from l2w_lib.data.corpora import Amazon, Demo, open_corpus
from l2w_lib.data.splits import Reviews
from l2w_lib.data.vectors import read_vectors, vector_lines
from l2w_lib.errors import InputError, unknown
from l2w_lib.files import while_unchanged
from l2w_lib.plugins import is_spec

opened = while_unchanged(maxsize=2)(open_corpus)


def source(s: DataOptions) -> str:
    """`demo`, `module:Class`, or the path of the corpus."""
    if s.corpus == "demo" or is_spec(s.corpus):
        return s.corpus
    return str(download.reviews_folder() if s.corpus == "fdu-mtl" else Path(s.corpus).expanduser().absolute())


@while_unchanged(maxsize=2)
def read_corpus(where: str) -> dict[str, Reviews]:
    """Every domain as it was published, repeats included."""
    if not (domains := opened(where).domains()):
        raise InputError(f"No reviews in {where}. Give a folder with a file for each domain (see docs/data.md).")
    return domains


def is_sentiment(s: DataOptions) -> bool:
    """Whether 0 is known to be negative and 1 positive."""
    return class_names(s) == ["negative", "positive"]


def class_names(s: DataOptions) -> list[str]:
    if isinstance(found := opened(source(s)), Amazon | Demo):
        return ["negative", "positive"]
    count = max(int(reviews.labels.max()) for reviews in read_corpus(source(s)).values()) + 1
    return list(getattr(found, "classes", map(str, range(count))))


@while_unchanged(maxsize=2)
def _disjoint(where: str) -> dict[str, Reviews]:
    """A review filed under several domains stays in the first, so no attacker holds a target's training text."""
    seen: set[str] = set()
    domains = {}
    for name, reviews in read_corpus(where).items():
        domains[name] = reviews.without(seen)
        seen |= reviews.fingerprints()
    return domains


def domain_reviews(s: DataOptions, name: str) -> Reviews:
    domains = _disjoint(source(s))
    if name not in domains:
        raise InputError(f"{unknown('domain', name, domains)} The corpus has: {', '.join(domains)}.")
    if len(set(domains[name].labels)) < len(class_names(s)):
        raise InputError(
            f"The domain {name} lacks a class, once reviews of other domains are left out. Check its files."
        )
    return domains[name].distinct() if s.deduplicate else domains[name]


def vectors_source(s: DataOptions) -> str:
    """A folder of domains may bring its own `vectors.txt`."""
    if s.embeddings or s.corpus == "demo":
        return s.embeddings or "demo"
    own = Path(s.corpus, "vectors.txt").expanduser().absolute()
    return str(own if own.is_file() else download.glove_file())


def word_vectors(where: str, rows: int) -> tuple[list[str], np.ndarray]:
    return demo.vectors() if where == "demo" else read_vectors(where, rows)


@while_unchanged(maxsize=4)
def _review_digests(reviews_from: str) -> dict[str, str]:
    return {
        name: hashlib.sha256("\n".join(reviews.texts).encode(errors="replace") + reviews.labels.tobytes()).hexdigest()
        for name, reviews in read_corpus(reviews_from).items()
    }


@while_unchanged(maxsize=4)
def _vectors_digest(vectors_from: str, rows: int) -> str:
    if vectors_from == "demo":
        return hashlib.sha256(demo.vectors()[1].round(4).tobytes()).hexdigest()
    lines = vector_lines(Path(vectors_from).expanduser(), rows)
    return hashlib.sha256("".join(line for _, line in lines).encode()).hexdigest()


def vectors_digest(s: DataOptions) -> str:
    return _vectors_digest(vectors_source(s), s.vocabulary)


def data_digests(s: DataOptions) -> dict[str, str]:
    """SHA-256 of each domain's texts and labels, and of the rows of the vectors file in use."""
    return {**_review_digests(source(s)), "word vectors": vectors_digest(s)}
