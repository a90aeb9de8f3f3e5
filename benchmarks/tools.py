"""The repair and the audit, around a TF-IDF router of support questions (BANKING77, in L2W_DATA)."""

import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from benchmarks.common import Row
from benchmarks.repair_texts import DATA
from l2w_lib import HardenedClassifier, TextRepair, load_reviews

FIRST_ANSWER = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb')).predict(['my card has not arived yet'])"
ROUTER = "import pickle\nmodel = pickle.load(open('router.pkl', 'rb'))\n"
INTENTS = 8  # of the smaller router, which has 100 texts of each


def _router(texts: pd.DataFrame) -> Pipeline:
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=300)).fit(texts.text, texts.label)


def _processor_seconds(command: list[str], folder: str) -> float:
    """Of the command and of all that it starts, from an empty cache. Its workers are watched, as none is waited for."""
    seen = {}
    with tempfile.TemporaryDirectory() as cache:
        parent = psutil.Popen(command, cwd=folder, env=os.environ | {"L2W_CACHE": cache}, stdout=subprocess.DEVNULL)
        while parent.poll() is None:
            with suppress(psutil.Error):
                seen.update({one.pid: sum(one.cpu_times()[:2]) for one in (parent, *parent.children(recursive=True))})
            time.sleep(0.02)
    if parent.returncode:
        raise SystemExit(f"{command} failed.")
    return sum(seen.values())


def repair_speed() -> Iterator[Row]:
    """No text is read twice, so that the repair has met none of them."""
    train, test = (load_reviews(DATA / f"banking77/{part}.csv") for part in ("train", "test"))
    bare = _router(train)
    systems = {
        "bare": bare,
        "TextRepair": make_pipeline(TextRepair().fit(train.text), bare),
        "HardenedClassifier": HardenedClassifier(base=bare, random_state=0).fit(train.text, train.label),
    }
    texts = test.text.sample(frac=1, random_state=0).tolist()
    with tempfile.TemporaryDirectory() as folder:
        for name, model in systems.items():
            Path(folder, name).write_bytes(pickle.dumps(model))
        starts = [
            {name: _processor_seconds([sys.executable, "-c", FIRST_ANSWER, name], folder) for name in systems}
            for _ in range(5)
        ]
    for name, model in systems.items():
        yield Row("repair_start", name, statistics.median(turn[name] for turn in starts), "s")
        model.predict([*texts[:500], "ça marche très bien"])  # the last loads the other languages, which happens once
        for benchmark, calls in (
            ("repair_one_text", [[text] for text in texts[500:1000]]),
            ("repair_batch", [texts[1000:]]),
        ):
            start = time.process_time()
            count = sum(len(model.predict(call)) for call in calls)
            yield Row(benchmark, name, 1e6 * (time.process_time() - start) / count, "µs/text")


def write_router(folder: Path, intents: int | None) -> None:
    train, test = (load_reviews(DATA / f"banking77/{part}.csv") for part in ("train", "test"))
    if intents:
        train = train[train.label.isin(train.label.value_counts().index[:intents])].groupby("label").head(100)
        test = test[test.label.isin(train.label)]
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    (folder / "router.pkl").write_bytes(pickle.dumps(_router(train)))
    (folder / "router.py").write_text(ROUTER)


def audit_speed() -> Iterator[Row]:
    files = ["--model", "router:model", "--target", "train.csv", "--target-test", "test.csv", "--out", "out"]
    for task, intents in (("audit", INTENTS), ("harden", None)):
        with tempfile.TemporaryDirectory() as folder:
            write_router(Path(folder), intents)
            start = time.perf_counter()
            took = _processor_seconds([sys.executable, "-m", "l2w_lib", task, *files], folder)
            yield Row(f"{task}_command", "processor", took, "s")
            yield Row(f"{task}_command", "wall", time.perf_counter() - start, "s")
