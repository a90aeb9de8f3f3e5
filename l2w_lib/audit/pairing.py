"""Differences between two sets of answers to the same texts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from l2w_lib.intervals import Interval, around


def paired(first: np.ndarray, second: np.ndarray, originals: Sequence[str], resamples: int) -> Interval:
    """The mean of first minus second. Rows that share an original text are resampled together."""
    differences = pd.Series(first.astype(float) - second.astype(float))
    groups = differences.groupby(np.array(originals, object)).agg(["sum", "size"]).to_numpy()
    rng = np.random.default_rng(0)
    kinds, counts = np.unique(groups, axis=0, return_counts=True)  # few, since answers are right or wrong
    draws = rng.multinomial(len(groups), counts / len(groups), resamples) @ kinds
    return around(differences.mean(), draws[:, 0] / draws[:, 1])


def originals_of(shown: pd.DataFrame) -> list[str]:
    return shown.get("original", shown["adversarial"]).tolist()
