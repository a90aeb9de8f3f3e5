"""What `TextRepair` recovers for a TF-IDF pipeline, and what it does to clean text. It writes outputs/repair.csv.

With `--develop` it takes the texts that the repair's costs were chosen on, and writes nothing.
"""

import json
import math
import random
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from benchmarks import repair_texts
from benchmarks.common import ROOT
from l2w_lib import TextRepair
from l2w_lib.data.corpus import domain_reviews
from l2w_lib.data.download import advglue_file
from l2w_tools.beyond.attackers import TRICKS, Lookalikes, Typos
from l2w_tools.settings import Settings

WORD = re.compile(r"(?<![\w'’./@])[A-Za-z]{4,}(?![\w'’@]|[./]\w|:/)")
SHARE = 0.5  # of the words of four letters or more are edited
EDITED = 1000  # fewer texts are each edited several times, to make as many
Edit = Callable[[str, random.Random], str]  # of a whole text


class Row(NamedTuple):
    measure: str
    edits_by: str
    case: str
    texts: str
    n: int
    before: float  # accuracy on the texts as written
    bare: float  # accuracy on the edited texts
    repaired: float
    value: float


def word_by_word(variants: Callable[[str], list[str]]) -> Edit:
    def edit(text: str, rng: random.Random) -> str:
        def one(match: re.Match) -> str:
            word = match[0].lower()
            offered = [variant for variant in variants(word) if variant != word]
            return rng.choice(offered) if offered and rng.random() < SHARE else match[0]

        return WORD.sub(one, text)

    return edit


def joined(text: str, rng: random.Random) -> str:
    return re.sub(r"(?<=[A-Za-z]) (?=[a-z])", lambda space: "" if rng.random() < SHARE else " ", text)


def edits() -> dict[tuple[str, str], Edit]:
    repair_texts.installed("nlpaug")
    from nlpaug.augmenter import char

    def ours(trick: Callable[[str, int], Any]) -> Edit:
        return word_by_word(lambda word: np.hstack([trick(word, at) or [word] for at in range(len(word))]).tolist())

    def theirs(augmenter: Any) -> Edit:
        def edit(text: str, rng: random.Random) -> str:
            random.seed(rng.random())
            np.random.seed(rng.getrandbits(32))
            return word_by_word(augmenter.augment)(text, rng)

        return edit

    misspelled = repair_texts.misspellings()
    once = {"aug_char_max": 1}
    tricks = {**TRICKS, "typos": Typos().at, "lookalikes": Lookalikes().at}
    return {
        **{("us", name): ours(trick) for name, trick in tricks.items()},
        ("us", "joined"): joined,
        ("codespell", "real misspellings"): word_by_word(lambda word: misspelled.get(word, [])),
        ("nlpaug", "keyboard"): theirs(char.KeyboardAug(include_special_char=False, **once)),
        ("nlpaug", "OCR"): theirs(char.OcrAug(**once)),
        **{("nlpaug", way): theirs(char.RandomCharAug(way, **once)) for way in ("swap", "delete")},
    }


def fitted(own: pd.DataFrame) -> tuple[Pipeline, TextRepair]:
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=300)).fit(own.text, own.label)
    return model, TextRepair().fit(own.text)


def won_back(model: Pipeline, repair: TextRepair, texts: pd.DataFrame) -> tuple[int, float, float, float, float]:
    before, bare, repaired = (
        model.score(shown, texts.label) for shown in (texts.text, texts.edited, repair.transform(texts.edited))
    )
    return (
        texts.text.nunique(),
        before,
        bare,
        repaired,
        (repaired - bare) / (before - bare) if before > bare else np.nan,
    )


def on_tasks(develop: bool) -> Iterator[Row]:
    """Edits are made to the texts that the model gets right. A spam filter is shown only spam."""
    every_edit = edits()
    for task, (own, unseen) in repair_texts.tasks(develop).items():
        model, repair = fitted(own)
        cleaned = repair.transform(unseen.text)
        right, still = (model.predict(texts) == unseen.label for texts in (unseen.text, cleaned))
        honest = (task, len(unseen), right.mean(), right.mean(), still.mean())
        yield Row("right answers made wrong", "nobody", "honest", *honest, (right & ~still).mean())
        yield Row("texts changed", "nobody", "honest", *honest, (unseen.text != cleaned).mean())
        aimed = unseen[right & ((unseen.label == "spam") | ("spam" not in model.classes_))]
        repeated = pd.concat([aimed] * math.ceil(EDITED / len(aimed)))
        for (maker, name), edit in every_edit.items():
            rng = random.Random(0)
            edited = repeated.assign(edited=[edit(text, rng) for text in repeated.text])
            yield Row("damage won back", maker, name, task, *won_back(model, repair, edited))


def on_prose(develop: bool) -> Iterator[Row]:
    """Fitted on support questions, so it has met none of their terms."""
    repair = TextRepair().fit(repair_texts.tasks(develop)["support"][0].text)
    kinds = repair_texts.technical(develop) | {"other languages": repair_texts.other_languages(develop)}
    for name, texts in kinds.items():
        changed = np.not_equal(texts, repair.transform(texts)).mean()
        yield Row("texts changed", "nobody", "correctly written", name, len(texts), *[np.nan] * 3, changed)


def letters(text: str) -> str:
    """What two tokenizations of one sentence share."""
    return re.sub(r"[^a-z]", "", text.lower())


def on_other_attacks() -> Iterator[Row]:
    """On film sentences, against a model of other film sentences."""
    attacks = pd.read_csv(repair_texts.DATA / "mr-transfer/attacks.csv")
    attacks = attacks.rename(columns={"original": "text", "adversarial": "edited"})
    glue = pd.DataFrame(json.loads(advglue_file().read_bytes())["sst2"])
    glue = glue.rename(columns={"original_sentence": "text", "sentence": "edited"}).dropna(subset="text")
    reviews = domain_reviews(Settings(), "MR")
    own = pd.DataFrame({"text": reviews.texts, "label": reviews.labels})
    known = set(map(letters, [*attacks.text, *glue.text]))
    model, repair = fitted(own[~own.text.map(letters).isin(known)])
    for recipe, texts in attacks.groupby("attack"):
        yield Row("damage won back", "TextAttack", str(recipe), "films", *won_back(model, repair, texts))
    yield Row("damage won back", "AdvGLUE", "sst2", "films", *won_back(model, repair, glue))


if __name__ == "__main__":
    develop = "--develop" in sys.argv
    table = pd.DataFrame([*on_tasks(develop), *on_prose(develop), *([] if develop else on_other_attacks())])
    print(table.round(4).to_string(index=False))
    if not develop:
        table.to_csv(ROOT / "outputs/repair.csv", index=False, float_format="%.5g")
