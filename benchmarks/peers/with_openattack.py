"""OpenAttack's FDAttacker, on our LSTM."""

from collections.abc import Callable
from typing import Any

import numpy as np
import OpenAttack
import torch
from OpenAttack.attack_assist.goal import ClassifierGoal
from OpenAttack.attack_assist.substitute.word import EmbedBasedSubstitute
from OpenAttack.attack_assist.word_embedding import WordEmbedding
from OpenAttack.exceptions import WordNotInDictionaryException
from OpenAttack.tags import TAG_English
from OpenAttack.text_process.tokenizer import Tokenizer

from l2w_lib.models.base import TextModel


class Spaces(Tokenizer):
    TAGS = frozenset({TAG_English})

    def do_tokenize(self, text: str, pos_tagging: bool) -> list[Any]:
        return [(word, "other") if pos_tagging else word for word in text.split()]

    def do_detokenize(self, words: list[str]) -> str:
        return " ".join(words)


class Neighbors(EmbedBasedSubstitute):
    TAGS = frozenset({TAG_English})

    def __init__(self, model: TextModel, table: np.ndarray) -> None:
        self.lexicon, self.table = model.lexicon, table

    def substitute(self, word: str, pos: str) -> list[tuple[str, float]]:
        if word not in self.lexicon.index:
            raise WordNotInDictionaryException
        return [(self.lexicon.words[other], rank) for rank, other in enumerate(self.table[self.lexicon.index[word]])]


class Victim(OpenAttack.Classifier):
    def __init__(self, model: TextModel) -> None:
        self.model = model

    def get_prob(self, texts: list[str]) -> np.ndarray:
        return self.model.predict_proba(texts)

    def get_pred(self, texts: list[str]) -> np.ndarray:
        return self.model.predict(texts)

    def get_grad(self, sentences: list[list[str]], labels: list[int]) -> tuple[np.ndarray, np.ndarray]:
        index = self.model.lexicon.index
        batch = self.model.batch([np.array([index.get(word, 0) for word in words]) for words in sentences])
        batch.vectors.requires_grad_()
        logits = self.model(batch)
        (gradient,) = torch.autograd.grad(
            torch.nn.functional.cross_entropy(logits, torch.tensor(labels)), batch.vectors
        )
        return logits.softmax(1).detach().numpy(), gradient.numpy()

    def get_embedding(self) -> WordEmbedding:
        return WordEmbedding(self.model.lexicon.index, self.model.lexicon.vectors)


def attacks(model: TextModel, neighbors: np.ndarray, epsilon: float) -> dict[str, Callable[[str, int], str]]:
    np.random.seed(0)
    victim = Victim(model)
    attacker = OpenAttack.attackers.FDAttacker(
        Neighbors(model, neighbors), Spaces(), token_unk="<unknown>", filter_words=[]
    )

    def run(text: str, label: int) -> str:
        attacker.max_iter = int(epsilon * len(text.split()))
        return attacker.attack(victim, text, ClassifierGoal(label, targeted=False)) or text

    return {"openattack_fd": run}
