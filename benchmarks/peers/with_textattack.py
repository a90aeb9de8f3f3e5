"""TextAttack's word-importance search and gradient swap, on our LSTM."""

import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from textattack import Attack, search_methods, transformations
from textattack.constraints.pre_transformation import MaxModificationRate, RepeatModification
from textattack.goal_functions import UntargetedClassification
from textattack.models.helpers import LSTMForClassification
from textattack.models.wrappers import ModelWrapper
from textattack.shared import AttackedText, WordEmbedding

from l2w_lib.models.base import TextModel

CAP = 10  # seconds for one review


class VectorsOnly(LSTMForClassification):
    """The gradient swap insists on this class, and uses only its word vectors."""

    def __init__(self, vectors: np.ndarray) -> None:
        torch.nn.Module.__init__(self)
        self.word_embeddings = torch.nn.Embedding.from_pretrained(torch.from_numpy(vectors))

    def get_input_embeddings(self) -> torch.nn.Embedding:
        return self.word_embeddings


class Wrapper(ModelWrapper):
    def __init__(self, victim: TextModel) -> None:
        self.victim, self.model, self.deadline = victim, VectorsOnly(victim.lexicon.vectors), np.inf
        self.tokenizer = SimpleNamespace(pad_token_id=0, convert_id_to_word=victim.lexicon.words.__getitem__)

    def __call__(self, texts: list[str]) -> np.ndarray:
        if time.process_time() > self.deadline:
            raise TimeoutError
        return self.victim.predict_proba(texts)

    def get_grad(self, text: str) -> dict[str, Any]:
        """A row for each of TextAttack's words, which leave out punctuation."""
        review = self.victim.lexicon.encode_one(text)
        batch = self.victim.batch([review.ids])
        batch.vectors.requires_grad_()
        logits = self.victim(batch)
        (gradient,) = torch.autograd.grad(torch.nn.functional.cross_entropy(logits, logits.argmax(1)), batch.vectors)
        rows, position, starts = [], 0, [start for start, _ in review.spans]
        for word in AttackedText(text).words:
            position = text.index(word, position)
            rows.append(min(np.searchsorted(starts, position), len(starts) - 1))
            position += len(word)
        return {"ids": review.ids[rows], "gradient": gradient[0, rows].numpy()}


def attacks(model: TextModel, neighbors: np.ndarray, epsilon: float) -> dict[str, Callable[[str, int], str]]:
    lexicon, wrapper = model.lexicon, Wrapper(model)
    table = np.c_[np.arange(len(neighbors)), neighbors]
    embedding = WordEmbedding(lexicon.vectors, lexicon.index, dict(enumerate(lexicon.words)), table)

    def runner(transformation: Any, search: Any) -> Callable[[str, int], str]:
        constraints = [RepeatModification(), MaxModificationRate(epsilon)]
        attack = Attack(UntargetedClassification(wrapper, model_batch_size=64), constraints, transformation, search)

        def run(text: str, label: int) -> str:
            wrapper.deadline = time.process_time() + CAP
            try:
                return attack.attack(text, label).perturbed_text()
            except TimeoutError:
                return text

        return run

    return {
        "textattack_word_importance": runner(
            transformations.WordSwapEmbedding(50, embedding), search_methods.GreedyWordSwapWIR("unk")
        ),
        "textattack_gradient_swap": runner(
            transformations.WordSwapGradientBased(wrapper), search_methods.GreedySearch()
        ),
    }
