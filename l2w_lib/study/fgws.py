"""Frequency-guided word substitutions (Mozes et al., 2021): a published flag, as a baseline for ours.

Each rare word is replaced by its commonest synonym, and a text is flagged if the model then loses confidence. The paper
takes its synonyms from WordNet and GloVe; here the counter-fitted table stands for WordNet.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from l2w_lib.attacks.sources.synonyms import Synonyms
from l2w_lib.config import Settings
from l2w_lib.data.text import is_word, normal_form, replace_spans, token_spans, tokens
from l2w_lib.experiment.grading import Trial
from l2w_lib.intervals import conformal_bound
from l2w_lib.study.classifiers import data, lexicon
from l2w_lib.study.defending import predictor
from l2w_lib.study.hardening import of_changed
from l2w_lib.study.scoring import threat_texts
from l2w_lib.study.step import step
from l2w_lib.study.tuning import validation_attack

PERCENTILES = (50, 70, 80, 90, 95)  # of the training words' counts: the candidates for δ, below which a word is rare
NEIGHBORS = 8  # in GloVe


def confidence_lost(s: Settings, target: str, seed: int, percentile: int, texts: Sequence[str]) -> np.ndarray:
    counts = Counter(token for text in data(s, target, seed).train.texts for token in tokens(text))
    delta = np.percentile(list(counts.values()), percentile)
    vectors = lexicon(s)
    synonyms = Synonyms.from_options(s)
    rare = sorted({word for text in texts for word in tokens(text) if is_word(word) and counts[word] <= delta})
    listed = [word for word in rare if word in vectors.index]
    nearest = vectors.nearest.neighbors(np.array([vectors.index[word] for word in listed], np.int64))[:, :NEIGHBORS]
    neighbors = {word: [vectors.words[row] for row in rows] for word, rows in zip(listed, nearest, strict=True)}
    commonest = {
        word: max([word, *synonyms.of(word), *neighbors.get(word, ())], key=counts.__getitem__) for word in rare
    }

    def substituted(text: str) -> str:
        words = [(span, normal_form(text[slice(*span)])) for span in token_spans(text)]
        return replace_spans(text, [(span, commonest[word]) for span, word in words if word in commonest])

    model = predictor(s, target, seed, "none")
    before, after = model.predict_proba(texts), model.predict_proba(list(map(substituted, texts)))
    return (before - after)[np.arange(len(texts)), before.argmax(1)]


@step(models="large")
def threshold(s: Settings, target: str, seed: int, percentile: int) -> float:
    """γ, for the same false alarms on validation texts as our flag has."""
    lost = confidence_lost(s, target, seed, percentile, data(s, target, seed).validation.texts)
    return conformal_bound(lost, s.false_alarms or 0.05)


@step(models="large")
def best_percentile(s: Settings) -> int:
    """On attacked validation reviews of the tuning domain, where our flag's constants were chosen too."""
    attacked = validation_attack(s, s.tuning_domain, "fgsm").drop_duplicates("original")["adversarial"].tolist()

    def caught(percentile: int) -> float:
        lost = confidence_lost(s, s.tuning_domain, 0, percentile, attacked)
        return float(np.mean(lost > threshold(s, s.tuning_domain, 0, percentile)))

    return max(PERCENTILES, key=caught)


@step(outcome=True, models="large")
def fgws_flags(s: Settings, *fields: str | int) -> np.ndarray:
    trial = Trial._make(fields)
    shown = threat_texts(s, trial)
    case = trial.target, trial.seed, best_percentile(s)
    return of_changed(shown, confidence_lost(s, *case, shown["adversarial"].tolist()) > threshold(s, *case))
