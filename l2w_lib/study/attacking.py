"""The attacker's step. No target is involved."""

import pandas as pd

from l2w_lib.config import Settings
from l2w_lib.experiment.attacker import Attacker, substitute_view
from l2w_lib.seeding import derive
from l2w_lib.study.classifiers import RIVAL, classifier, data, lexicon, trained, trained_bert
from l2w_lib.study.step import step

__all__ = ["RIVAL", "attacked", "attacker", "classifier", "data", "lexicon", "trained", "trained_bert"]


def attacker(s: Settings, domain: str, seed: int, architecture: str = "lstm") -> Attacker:
    substitute = classifier(s, domain, seed, architecture)
    return Attacker(substitute, data(s, domain, seed).train, s, derive("attack", domain, seed))


@step(models="small")
def attacked(s: Settings, domain: str, seed: int, architecture: str, algorithm: str) -> pd.DataFrame:
    """The domain's test reviews under a threat: as a rule those that its substitute gets right, perturbed."""
    test = data(s, domain, seed).test.head(s.bert_test_reviews if architecture == "bert" else None)
    own = attacker(s, domain, seed, architecture)
    examples = own.examples(algorithm, test, lambda other: attacked(s, domain, seed, architecture, other))
    return examples.assign(substitute_accuracy=len(substitute_view(own.substitute, test)) / len(test))
