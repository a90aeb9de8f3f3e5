"""The domains of a study and its word vectors, real or synthetic."""

import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from l2w_lib.config import Settings, unknown
from l2w_lib.data import demo, download
from l2w_lib.data.splits import Reviews
from l2w_lib.data.vectors import read_vectors, vector_lines
from l2w_lib.errors import InputError

FILM_DOMAINS = ("MR", "imdb")  # in the corpus, but not Amazon products


def read_fdu(paths: list[Path]) -> Reviews:
    """`label<TAB>text` lines. A few lines of the corpus are Latin-1, and one text is empty."""
    texts, labels = [], []
    for path in paths:
        for number, raw in enumerate(path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
            try:
                line = raw.decode()
            except UnicodeDecodeError:
                line = raw.decode("latin-1")
            label, _, text = line.partition("\t")
            if line.strip() and label.strip() not in ("0", "1"):
                raise InputError(f"{path}, line {number}: expected 0 or 1, a tab and a text. Download it again.")
            if text.strip():
                texts.append(text.strip())
                labels.append(int(label))
    return Reviews(texts, np.array(labels, np.int64))


def read_blitzer(folder: Path) -> Reviews:
    from l2w_lib.data.readers import read_reviews

    frame = read_reviews(folder).frame
    return Reviews(frame["text"].tolist(), (frame["label"] == "positive").to_numpy(np.int64))


def source(s: Settings) -> str:
    """`demo`, or the folder that holds the corpus."""
    if s.corpus == "demo":
        return "demo"
    return str(download.reviews_folder() if s.corpus == "fdu-mtl" else Path(s.corpus).expanduser().absolute())


@lru_cache(maxsize=2)
def read_corpus(where: str) -> dict[str, Reviews]:
    """Every domain as it was published, repeats included."""
    if where == "demo":
        return {name: demo.reviews(name) for name in demo.DOMAINS}
    root = Path(where)
    root = root / "sorted_data" if (root / "sorted_data").is_dir() else root
    found = {path.parent.name.replace("_&_", "_"): read_blitzer(path.parent) for path in root.glob("*/positive.review")}
    for name in {path.name.partition(".task.")[0] for path in root.glob("*.task.train")}:
        parts = [root / f"{name}.task.{part}" for part in ("train", "test")]
        if not parts[1].is_file():
            raise InputError(f"{parts[1]} is missing. Download it again, or remove {parts[0].name} too.")
        found[name] = read_fdu(parts)
    if not found:
        raise InputError(
            f"No reviews in {where}. `corpus` is `fdu-mtl`, `demo`, or a folder with <domain>/positive.review and "
            "negative.review, or with <domain>.task.train and .test."
        )
    return {name: found[name] for name in sorted(found, key=lambda name: (name in FILM_DOMAINS, name))}


@lru_cache(maxsize=2)
def _disjoint(where: str) -> dict[str, Reviews]:
    """A review filed under several domains stays in the first, so no attacker holds a target's training text."""
    seen: set[str] = set()
    domains = {}
    for name, reviews in read_corpus(where).items():
        domains[name] = reviews.without(seen)
        seen |= reviews.fingerprints()
    return domains


def domain_reviews(s: Settings, name: str) -> Reviews:
    domains = _disjoint(source(s))
    if name not in domains:
        raise InputError(f"{unknown('domain', name, domains)} The corpus has: {', '.join(domains)}.")
    if len(set(domains[name].labels)) < 2:
        raise InputError(f"The domain {name} lacks positive or negative reviews of its own. Check its files.")
    return domains[name].distinct() if s.deduplicate else domains[name]


def vectors_source(s: Settings) -> str:
    return s.embeddings or ("demo" if s.corpus == "demo" else str(download.glove_file()))


def word_vectors(where: str, rows: int) -> tuple[list[str], np.ndarray]:
    return demo.vectors() if where == "demo" else read_vectors(where, rows)


@lru_cache(maxsize=4)
def _digests(reviews_from: str, vectors_from: str, rows: int) -> dict[str, str]:
    digests = {
        name: hashlib.sha256("\n".join(reviews.texts).encode() + reviews.labels.tobytes()).hexdigest()
        for name, reviews in read_corpus(reviews_from).items()
    }
    if vectors_from == "demo":
        content = demo.vectors()[1].round(4).tobytes()
    else:
        content = "".join(line for _, line in vector_lines(Path(vectors_from).expanduser(), rows)).encode()
    return {**digests, "word vectors": hashlib.sha256(content).hexdigest()}


def data_digests(s: Settings) -> dict[str, str]:
    """SHA-256 of each domain's texts and labels, and of the rows of the vectors file in use."""
    return _digests(source(s), vectors_source(s), s.vocabulary)
