"""A domain's data, and the models that are trained on it from scratch."""

import numpy as np

from l2w_lib.data import corpus
from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.splits import Split, sample, split, split_testing_short
from l2w_lib.files import while_unchanged
from l2w_lib.models.base import Packed, TextModel
from l2w_lib.models.bert import restored_bert, train_bert
from l2w_lib.models.training import train_classifier
from l2w_lib.seeding import derive
from l2w_lib.settings import Settings
from l2w_lib.steps.step import step

RIVAL = "rival_lstm"  # a second LSTM of the same domain, from another seed: the intra-domain attacker


@while_unchanged(maxsize=2)
def _lexicon(where: str, rows: int, max_tokens: int) -> Lexicon:
    return Lexicon.from_vectors(*corpus.word_vectors(where, rows), max_tokens)


def lexicon(s: Settings) -> Lexicon:
    return _lexicon(corpus.vectors_location(s), s.vocabulary, s.max_tokens)


def data(s: Settings, domain: str, seed: int) -> Split:
    reviews = sample(corpus.domain_reviews(s, domain), s.max_reviews, derive("sample", domain, seed))
    if s.short_test:
        return split_testing_short(reviews, s.short_test, s.validation_share, derive(domain, seed))
    return split(reviews, test_share=s.test_share, validation_share=s.validation_share, seed=derive(domain, seed))


@step(transformer=False)
def trained(s: Settings, domain: str, seed: int, architecture: str) -> Packed:
    parts = data(s, domain, seed)
    kind = "lstm" if architecture == RIVAL else architecture
    own_seed = derive(domain, seed, architecture)
    return train_classifier(kind, lexicon(s), parts.train, parts.validation, s, own_seed).pack()


@step(transformer=True)
def trained_bert(s: Settings, domain: str, seed: int) -> dict[str, np.ndarray]:
    return train_bert(lexicon(s), data(s, domain, seed).train, s, derive(domain, seed, "bert")).learned()


def classifier(s: Settings, domain: str, seed: int, architecture: str = "lstm") -> TextModel:
    """A domain's model. Its LSTM is the substitute when the domain attacks, and the usual base when it defends."""
    if architecture != "bert":
        return trained(s, domain, seed, architecture).unpack(lexicon(s), s.device)
    return restored_bert(lexicon(s), trained_bert(s, domain, seed), s, derive(domain, seed, "bert"))
