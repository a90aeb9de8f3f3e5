"""Word-substitution attacks. They see one model, the attacker's own, and hand back text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from l2w_lib.attacks.base import Attack
from l2w_lib.attacks.constraints import Constraints
from l2w_lib.attacks.deepfool import DeepFool
from l2w_lib.attacks.fgsm import BIM, FGSM, RandFGSM, RandomSwaps
from l2w_lib.attacks.hotflip import HotFlip, SalientFirst
from l2w_lib.attacks.textfooler import TextFooler
from l2w_lib.attacks.triggers import UniversalTriggers
from l2w_lib.config import Settings, unknown
from l2w_lib.errors import InputError
from l2w_lib.models.base import TextModel

ALGORITHMS: dict[str, type[Attack]] = {
    "fgsm": FGSM,
    "rand_fgsm": RandFGSM,
    "bim": BIM,
    "deepfool": DeepFool,
    "hotflip": HotFlip,
    "salient": SalientFirst,
    "triggers": UniversalTriggers,
    "textfooler": TextFooler,
    "random": RandomSwaps,
}


def make_attack(algorithm: str, s: Settings) -> Attack:
    if algorithm not in ALGORITHMS:
        raise InputError(unknown("attack algorithm", algorithm, ALGORITHMS))
    return ALGORITHMS[algorithm](
        epsilon=s.epsilon,
        stride=s.stride,
        whole_budget=algorithm == "random" or s.whole_budget,
        constraints=Constraints(protect_stop_words=s.protect_stop_words, min_similarity=s.min_similarity),
    )


def attack_texts(
    attack: Attack,
    model: TextModel,
    texts: Sequence[str],
    labels: np.ndarray,
    seed: int,
    limits: np.ndarray | None = None,
) -> pd.DataFrame:
    """A row for each text, in order. `words_changed` is a share of the words that the model reads.

    `status` is `skipped` when the model was wrong already or the budget allows no swap, else `successful` or `failed`.
    """
    reviews = model.lexicon.encode(texts)
    before = model.logits([review.ids for review in reviews]).argmax(1)
    ids, fooled = attack(model, reviews, labels, seed, limits)
    swaps = np.array([(new != review.ids).sum() for new, review in zip(ids, reviews, strict=True)], np.int64)
    possible = np.array([review.swappable.any() for review in reviews], bool) & (attack.budget(reviews) > 0)
    return pd.DataFrame(
        {
            "original": pd.Series(list(texts), dtype=object),
            "adversarial": pd.Series(list(map(model.lexicon.rewrite, texts, reviews, ids)), dtype=object),
            "label": labels,
            "words_changed": swaps / np.array([max(review.words, 1) for review in reviews]),
            "fooled_substitute": fooled,
            "swaps": swaps,
            "status": np.where((before != labels) | ~possible, "skipped", np.where(fooled, "successful", "failed")),
        }
    )
