"""What Learn2Weight has learned. `sets` is `near` or `strong` throughout."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import torch

from l2w_lib.config import Settings
from l2w_lib.experiment.grading import Trial, grade, results_frame
from l2w_lib.models.base import TextModel
from l2w_lib.models.weights import flatten, with_weights
from l2w_lib.registry import made_from
from l2w_lib.study.defending import StudyDefender
from l2w_lib.study.parallel import run_cases
from l2w_lib.study.scoring import threat_texts
from l2w_lib.study.step import step

WORDS = 300  # the commonest in the sets, whose effects are measured
CARRIERS = 16  # short validation reviews, to which each of those words is added


def _with_difference(base: TextModel, delta: np.ndarray) -> TextModel:
    theta = flatten(base)
    return with_weights(base, theta + theta.new_tensor(delta))


@step(outcome=True)
def under_each_theta(s: Settings, sets: str, *fields: str | int) -> np.ndarray:
    """[T + 1, reviews]: whether θ + Δθ_j is right."""
    trial = Trial._make(fields)
    defender = StudyDefender(s, trial.target, trial.seed)
    shown = threat_texts(s, trial)
    deltas = defender.build(made_from(sets, "differences"))
    return np.array([grade(_with_difference(defender.base, delta), shown)[0] for delta in deltas])


def theta_results(s: Settings, sets: str, trials: Iterable[Trial]) -> pd.DataFrame:
    """As `measure` gives them, with a column `j`. θ_0 was trained on the clean data."""
    trials = list(trials)
    found = run_cases(under_each_theta, s, [(sets, *trial.canonical()) for trial in trials])
    parts = [
        results_frame((trial, (right, np.nan)) for right in rows).assign(sets=sets, j=range(len(rows)))
        for trial in trials
        for rows in [found[sets, *trial.canonical()]]
    ]
    return pd.concat(parts, ignore_index=True).drop(columns=["defense", "architecture", "words_changed"])


@step(outcome=True)
def word_effects(s: Settings, target: str, seed: int, sets: str) -> pd.DataFrame:
    """How far one more word moves a review's log-odds of the last class, under θ and under the sets' mean θ_j.

    `into_last` and `into_others` count how often the attack put the word into a review of that class, and of another.
    """
    defender = StudyDefender(s, target, seed)
    base = defender.base
    clean, *attacked = defender.build(made_from(sets, "sets")).copies
    before = np.concatenate(clean.train)
    after = np.array([np.concatenate(copy.train) for copy in attacked])  # [T, tokens]
    in_last = np.repeat(clean.labels == clean.labels.max(), [len(review) for review in clean.train])
    size = len(base.lexicon.words)
    counts = np.bincount(after.ravel(), minlength=size) * base.lexicon.is_word
    words = np.argsort(-counts, kind="stable")[: min(WORDS, np.count_nonzero(counts))]
    carriers = base.ids(defender.validation.shortest(CARRIERS).texts)

    def effects(model: TextModel) -> np.ndarray:
        logits = model.logits([*carriers, *(np.append(review, word) for word in words for review in carriers)])
        odds = (logits[:, -1] - logits[:, :-1].max(1)).reshape(-1, len(carriers)).mean(1, np.float64)
        return odds[1:] - odds[0]

    deltas = defender.build(made_from(sets, "differences"))
    return pd.DataFrame(
        {
            "word": [base.lexicon.words[word] for word in words],
            "into_last": np.bincount(after[(after != before) & in_last], minlength=size)[words],
            "into_others": np.bincount(after[(after != before) & ~in_last], minlength=size)[words],
            "before": effects(base),
            "after": effects(_with_difference(base, deltas[1:].mean(0))),
        }
    )


@step(outcome=True)
@torch.no_grad()
def response(s: Settings, sets: str, *fields: str | int) -> np.ndarray:
    """For each review, how far its predicted Δθ lies along the way from the clean data's (0) to the sets' mean (1)."""
    trial = Trial._make(fields)
    defender = StudyDefender(s, trial.target, trial.seed)
    model = defender.build(made_from(sets, "learn2weight")).eval()
    deltas = torch.from_numpy(defender.build(made_from(sets, "differences"))).to(model.device)
    way = deltas[1:].mean(0) - deltas[0]
    reviews = model.ids(threat_texts(s, trial)["adversarial"].tolist())
    along = np.empty(len(reviews))
    for rows, batch in model.batches(reviews):
        along[rows] = ((model.delta(batch) - deltas[0]) @ way / (way @ way)).cpu().numpy()
    return along.round(3)
