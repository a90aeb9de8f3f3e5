"""A researcher's own defense as a row of Table 3. It is never cached, since its code may change between runs."""

import random
from collections.abc import Sequence

import numpy as np
import pandas as pd

from l2w_lib.config import Settings
from l2w_lib.errors import InputError
from l2w_lib.plugins import load_defense
from l2w_lib.seeding import seeded
from l2w_lib.study.attacking import data
from l2w_lib.study.defending import Predictor
from l2w_lib.study.preparing import measure, prepare
from l2w_lib.study.scoring import Trial, graded, results_frame, threat_texts


def _fit(s: Settings, spec: str, target: str, seed: int) -> Predictor:
    train = data(s, target, seed).train
    random.seed(seed)  # the class is built without arguments, so global seeds are all that it can be given
    np.random.seed(seed)
    with seeded(seed):
        defense = load_defense(spec)()
        defense.fit(list(train.texts), train.labels.copy())
    return defense


def measure_with_custom(s: Settings, trials: Sequence[Trial]) -> pd.DataFrame:
    """`measure`, for trials that may name a defense as `module:Class`."""
    custom = [trial for trial in trials if ":" in trial.defense]
    known = measure(s, [trial for trial in trials if ":" not in trial.defense])
    prepare(s, custom)
    fitted = {key: _fit(s, *key) for key in dict.fromkeys((t.defense, t.target, t.seed) for t in custom)}
    results = []
    for trial in custom:
        shown = threat_texts(s, trial)
        defense = fitted[trial.defense, trial.target, trial.seed]
        predicted = np.asarray(defense.predict(shown["adversarial"].tolist()))
        if predicted.shape != (len(shown),) or not np.isin(predicted, [0, 1]).all():
            raise InputError(f"{trial.defense}.predict must return one label, 0 or 1, for each text.")
        results.append((trial, graded(predicted, shown)))
    return pd.concat([part for part in (known, results_frame(results)) if len(part)], ignore_index=True)
