"""The attacker's steps, and the undefended models that they are scored on."""

from functools import lru_cache

import numpy as np
import pandas as pd
import torch

from l2w_lib.attacks import attack_texts, make_attack
from l2w_lib.config import Settings
from l2w_lib.data import corpus
from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.splits import Reviews, Split, sample, split
from l2w_lib.models.base import Packed, TextModel
from l2w_lib.models.bert import starting_bert, train_bert
from l2w_lib.models.training import train_classifier
from l2w_lib.seeding import derive
from l2w_lib.study.step import step

RIVAL = "rival_lstm"  # a second LSTM of the same domain, from another seed: the intra-domain attacker


@lru_cache(maxsize=2)
def _lexicon(where: str, rows: int, max_tokens: int) -> Lexicon:
    return Lexicon.from_vectors(*corpus.word_vectors(where, rows), max_tokens)


def lexicon(s: Settings) -> Lexicon:
    return _lexicon(corpus.vectors_source(s), s.vocabulary, s.max_tokens)


def data(s: Settings, domain: str, seed: int) -> Split:
    reviews = sample(corpus.domain_reviews(s, domain), s.max_reviews, derive("sample", domain, seed))
    return split(reviews, test_share=s.test_share, validation_share=s.validation_share, seed=derive(domain, seed))


@step(version=1)
def trained(s: Settings, domain: str, seed: int, architecture: str) -> Packed:
    parts, own_seed = data(s, domain, seed), derive(domain, seed, architecture)
    kind = "lstm" if architecture == RIVAL else architecture
    return train_classifier(kind, lexicon(s), parts.train, parts.validation, s, own_seed).pack()


@step(version=1)
def trained_bert(s: Settings, domain: str, seed: int) -> dict[str, np.ndarray]:
    return train_bert(lexicon(s), data(s, domain, seed).train, s, derive(domain, seed, "bert")).learned()


def classifier(s: Settings, domain: str, seed: int, architecture: str = "lstm") -> TextModel:
    """A domain's model. Its LSTM is the target when the domain defends, and the substitute when it attacks."""
    if architecture != "bert":
        return trained(s, domain, seed, architecture).unpack(lexicon(s), s.device)
    learned = trained_bert(s, domain, seed)
    model = starting_bert(lexicon(s), 2, s, derive(domain, seed, "bert"))
    model.load_state_dict({name: torch.tensor(array) for name, array in learned.items()}, strict=False)
    return model


def substitute_view(model: TextModel, reviews: Reviews) -> Reviews:
    """The attacker keeps the reviews that their own model classifies correctly."""
    return reviews.take(np.flatnonzero(model.predict(reviews.texts) == reviews.labels))


@step(version=1)
def attacked(s: Settings, domain: str, seed: int, architecture: str, algorithm: str) -> pd.DataFrame:
    """The domain's test reviews that its substitute gets right, perturbed. No target is involved."""
    substitute, parts = classifier(s, domain, seed, architecture), data(s, domain, seed)
    test = parts.test.head(s.bert_test_reviews) if architecture == "bert" else parts.test
    kept = substitute_view(substitute, test)
    attack = make_attack(algorithm, s).fit(substitute, substitute.lexicon.encode(parts.train.texts), parts.train.labels)
    examples = attack_texts(attack, substitute, kept.texts, kept.labels, derive("attack", domain, seed))
    return examples.assign(substitute_accuracy=len(kept) / len(test))
