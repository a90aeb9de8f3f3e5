"""Runs inside .venv-peers: TextAttack's word-importance search on a checkpoint, with the synonyms that it is given."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

from benchmarks.peers.run import keep_offline, write_results

BATCH = 32  # TextAttack's default


def main(folder: Path) -> None:
    keep_offline(folder)
    from textattack import Attack, search_methods, transformations
    from textattack.constraints.pre_transformation import MaxModificationRate, RepeatModification
    from textattack.goal_functions import UntargetedClassification
    from textattack.models.wrappers import ModelWrapper

    task = json.loads((folder / "task.json").read_text())
    tokenizer = transformers.AutoTokenizer.from_pretrained(task["model"])

    class Unpadded(ModelWrapper):
        """TextAttack's own wrapper pads every text to 512 pieces, which would flatter us tenfold."""

        model = transformers.AutoModelForSequenceClassification.from_pretrained(task["model"]).eval()

        @torch.no_grad()
        def __call__(self, texts: list[str]) -> np.ndarray:
            inputs = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
            return self.model(**inputs).logits.double().softmax(1).numpy()

    class Synonyms(transformations.WordSwap):
        def _get_replacement_words(self, word: str) -> list[str]:
            return task["synonyms"].get(word.lower(), [])

    attack = Attack(
        UntargetedClassification(Unpadded(), model_batch_size=BATCH),
        [RepeatModification(), MaxModificationRate(task["epsilon"])],
        Synonyms(),
        search_methods.GreedyWordSwapWIR("delete"),
    )
    write_results(folder, task, {"textattack": lambda text, label: attack.attack(text, label).perturbed_text()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
