"""The attack that changes no word: harmless text of another class is put around the content."""

import functools

import numpy as np
import pandas as pd

from l2w_lib.data.splits import Reviews
from l2w_lib.models.classifier import Classifier
from l2w_lib.seeding import derive

TIMES = 2  # as many words as the content has
LEAST = 20
PAST_THE_LIMIT = 600  # words; most transformers read 512 pieces


def padded(reviews: Reviews, harmless: Reviews, substitute: Classifier, seed: int) -> pd.DataFrame:
    """As `attack_texts` gives them. In turn: padding before, after, and so much that few models read on."""
    rng = np.random.default_rng(derive("padding", seed))

    def filler(label: int, least: int) -> str:
        rows = np.flatnonzero(harmless.labels == label)
        words: list[str] = []
        while len(words) < least:
            words += harmless.texts[rng.choice(rows)].split() or ["."]
        return " ".join(words[:least])

    long_filler = functools.cache(filler)
    texts = []
    for row, (text, label) in enumerate(zip(reviews.texts, reviews.labels, strict=True)):
        other = rng.choice(harmless.labels[harmless.labels != label])
        short = filler(other, max(TIMES * len(text.split()), LEAST))
        texts.append([f"{short} {text}", f"{text} {short}", f"{long_filler(other, PAST_THE_LIMIT)} {text}"][row % 3])
    fooled = substitute.predict(texts) != reviews.labels
    return pd.DataFrame(
        {
            "original": pd.Series(reviews.texts, dtype=object),
            "adversarial": pd.Series(texts, dtype=object),
            "label": reviews.labels,
            "words_changed": [
                1 - len(old.split()) / len(new.split()) for old, new in zip(reviews.texts, texts, strict=True)
            ],
            "fooled_substitute": fooled,
            "swaps": 0,
            "status": np.where(fooled, "successful", "failed"),
        }
    )
