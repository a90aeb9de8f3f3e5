"""Runs inside .venv-peers: attack the model in the folder given, and write each peer's texts and time there."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from l2w_lib.data.lexicon import Lexicon
from l2w_lib.models.base import Packed
from l2w_lib.models.networks import LSTM


def keep_offline(folder: Path) -> None:
    """TextAttack downloads at import unless these files exist. No stop-word list is used."""
    for variable, name in (("TA_CACHE_DIR", "post_install_check_3"), ("NLTK_DATA", "corpora/stopwords/english")):
        path = folder / variable / name
        path.parent.mkdir(parents=True)
        path.touch()
        os.environ[variable] = str(folder / variable)


def write_results(folder: Path, task: dict[str, Any], attacks: dict[str, Callable[[str, int], str]]) -> None:
    results = {}
    for name, attack in attacks.items():
        start = time.process_time()
        texts = [attack(text, label) for text, label in zip(task["texts"], task["labels"], strict=True)]
        results[name] = {"seconds": time.process_time() - start, "texts": texts}
    (folder / "results.json").write_text(json.dumps(results))


def main(folder: Path) -> None:
    keep_offline(folder)
    from benchmarks.peers import with_openattack, with_textattack

    task, arrays = json.loads((folder / "task.json").read_text()), dict(np.load(folder / "arrays.npz"))
    lexicon = Lexicon(task["words"], arrays.pop("vectors"), task["max_tokens"])
    model = Packed(LSTM.kind, task["shape"], arrays).unpack(lexicon)
    # Like ours, the peers have each word's neighbors worked out before the clock starts.
    neighbors = lexicon.nearest.neighbors(np.arange(len(lexicon.words)))[:, :50]
    attacks = with_textattack.attacks(model, neighbors, task["epsilon"]) | with_openattack.attacks(
        model, neighbors, task["epsilon"]
    )
    write_results(folder, task, attacks)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
