"""Does an attacked review still mean the same? These are judgments by models, not by people."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import torch

from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.splits import Reviews
from l2w_lib.data.text import tokens
from l2w_lib.models.pretrained import from_pretrained
from l2w_lib.options import JUDGES

SIMILARITY, FLUENCY, SENTIMENT = JUDGES


class PretrainedJudges:
    def _outputs(self, loader: str, name: str, texts: Sequence[str]) -> Any:
        """One text at a time: on a CPU, padding costs more than batching saves."""
        import transformers

        tokenizer = from_pretrained(transformers.AutoTokenizer, name)
        model = from_pretrained(getattr(transformers, loader), name).requires_grad_(False)
        for text in texts:
            inputs = tokenizer(text, truncation=True, max_length=256, return_tensors="pt")
            yield inputs["input_ids"][0], model(**inputs)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return np.array(
            [out.last_hidden_state[0].mean(0).numpy() for _, out in self._outputs("AutoModel", SIMILARITY, texts)]
        )

    def perplexity(self, texts: Sequence[str]) -> np.ndarray:
        outputs = self._outputs("AutoModelForCausalLM", FLUENCY, texts)
        losses = [torch.nn.functional.cross_entropy(out.logits[0, :-1], ids[1:]) for ids, out in outputs]
        return np.exp([float(loss) for loss in losses])  # NaN for a text of one piece

    def label(self, texts: Sequence[str]) -> np.ndarray:
        outputs = self._outputs("AutoModelForSequenceClassification", SENTIMENT, texts)
        return np.array([int(out.logits.argmax()) for _, out in outputs])  # 0 is negative there, as here


class StandInJudges:
    """No download: mean word vectors, a bigram model, and TF-IDF logistic regression, fitted on `reviews`."""

    def __init__(self, lexicon: Lexicon, reviews: Reviews) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        self.lexicon = lexicon
        self.words = Counter(word for text in reviews.texts for word in tokens(text))
        self.pairs = Counter(pair for text in reviews.texts for pair in pairwise(tokens(text)))
        self.label = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(reviews.texts, reviews.labels).predict

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([self.lexicon.vectors[self.lexicon.ids(text)].mean(0) for text in texts])

    def perplexity(self, texts: Sequence[str]) -> np.ndarray:
        def surprise(pair: tuple[str, str]) -> float:
            return -float(np.log((self.pairs[pair] + 0.1) / (self.words[pair[0]] + 0.1 * len(self.words))))

        return np.exp([np.mean([surprise(pair) for pair in pairwise(tokens(text))] or np.nan) for text in texts])


def judge(judges: PretrainedJudges | StandInJudges, originals: Sequence[str], texts: Sequence[str]) -> pd.DataFrame:
    """For each text: its cosine `similarity` to its original, its `perplexity`, and the label that a judge gives it."""
    distinct = pd.Index(list(dict.fromkeys([*originals, *texts])))
    vectors = judges.embed(list(distinct))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    before = distinct.get_indexer(originals)
    after = distinct.get_indexer(texts)
    shown, where = np.unique(after, return_inverse=True)
    return pd.DataFrame(
        {
            "similarity": (vectors[before] * vectors[after]).sum(1),
            "perplexity": judges.perplexity(list(distinct[shown]))[where],
            "judged_label": judges.label(list(distinct[shown]))[where],
        }
    )
