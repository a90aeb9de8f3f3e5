"""Every model's answer to every text. Our models answer in workers, through the cache; the user's answers here."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from l2w_lib.audit.defending import HARDENED, AuditDefender, Recipe
from l2w_lib.audit.steps import own_step
from l2w_lib.config import Settings
from l2w_lib.data.splits import Reviews
from l2w_lib.defenses.hardening.cleaner import Cleaner, own_options
from l2w_lib.progress import progress
from l2w_lib.study.parallel import run_steps

TEXTS_A_CALL = 256  # so that progress shows, and workers share a language model's work


class Answers(NamedTuple):
    predicted: pd.Series  # by text
    seconds: float
    flagged: pd.Series | None = None
    cleaned: pd.Series | None = None
    training: float = np.nan  # seconds


def distinct_texts(tables: Sequence[pd.DataFrame], answered: Iterable[str] = ()) -> list[str]:
    """Each once, and by length, so that a batch holds little padding."""
    texts = {text for shown in tables for text in shown["adversarial"]} - set(answered)
    return sorted(texts, key=lambda text: (len(text), text))


def _parts(texts: list[str]) -> list[list[str]]:
    return [texts[at : at + TEXTS_A_CALL] for at in range(0, len(texts), TEXTS_A_CALL)]


def _timed(ask: Callable[[list[str]], np.ndarray], texts: list[str], title: str | None = None) -> Answers:
    parts = _parts(texts)
    start = time.perf_counter()
    said = np.concatenate([ask(part) for part in (progress(parts, len(parts), title) if title else parts)])
    return Answers(pd.Series(said, pd.Index(texts, object)), time.perf_counter() - start)


@own_step
def own_answers(s: Settings, train: Reviews, validation: Reviews, defense: str, texts: list[str]) -> Answers:
    recipe = Recipe(AuditDefender(s, train, validation), defense)
    return _timed(recipe.defender.build(defense).predict, texts)._replace(training=recipe.seconds())


@own_step
def own_cleaned(s: Settings, train: Reviews, validation: Reviews, texts: list[str]) -> tuple[pd.DataFrame, float]:
    cleaner = Cleaner(AuditDefender(s, train, validation).build("habits"), own_options(s))
    start = time.perf_counter()
    return cleaner.report(texts).set_axis(pd.Index(texts, object)), time.perf_counter() - start


def _hardened(recipe: Recipe, cleaned: list[tuple[pd.DataFrame, float]], plain: Answers) -> Answers:
    """Most texts come back as one that the base has answered already: `plain`."""
    report = pd.concat([table for table, _ in cleaned])
    model = recipe.defender.build(recipe.defense)
    known = plain.predicted[:0] if model.tuned else plain.predicted
    if new := distinct_texts([report.rename(columns={"cleaned": "adversarial"})], known.index):
        known = pd.concat([known, _timed(model.reader.predict, new, f"scoring {HARDENED}").predicted])
    said = known.loc[report["cleaned"].tolist()].set_axis(report.index)
    seconds = plain.seconds * len(said) / len(plain.predicted) + sum(took for _, took in cleaned)
    return Answers(said, seconds, report.get("flagged"), report["cleaned"])


def answers(rows: dict[str, Recipe], texts: dict[str, list[str]]) -> dict[str, Answers]:
    """For each row, on its `texts`."""
    tasks: dict[str, list[Any]] = {}
    for name, (defender, defense) in rows.items():
        own = defender.train, defender.validation
        if defense == HARDENED:
            parts = _parts(texts[name]) if own_options(defender.s).language_model else [texts[name]]
            tasks[name] = [(own_cleaned, defender.s, (*own, part)) for part in parts]
        elif defender.may_cache(defense):
            tasks[name] = [(own_answers, defender.s, (*own, defense, texts[name]))]
    results = iter(run_steps("scoring", [task for its in tasks.values() for task in its]))
    done = {name: [next(results).opened() for _ in its] for name, its in tasks.items()}
    found: dict[str, Answers] = {}
    for name, recipe in rows.items():
        if name in done and recipe.defense != HARDENED:
            found[name] = done[name][0]
            continue
        torch.set_num_threads(recipe.defender.s.jobs if recipe.defender.is_large else 1)
        if recipe.defense == HARDENED:
            found[name] = _hardened(recipe, done[name], found["none"])
        else:
            found[name] = _timed(recipe.defender.build(recipe.defense).predict, texts[name], f"scoring {name}")
        found[name] = found[name]._replace(training=recipe.seconds())
    return found
