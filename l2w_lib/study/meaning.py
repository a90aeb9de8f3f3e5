"""Attack strength against what the attack does to a review's meaning. One pair, one seed."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from l2w_lib.config import Settings
from l2w_lib.study.classifiers import data, lexicon
from l2w_lib.study.defending import predictor
from l2w_lib.study.parallel import run_tasks
from l2w_lib.study.scoring import Trial, scored, threat_texts
from l2w_lib.study.step import step
from l2w_lib.validity import PretrainedJudges, StandInJudges, judge

LEAST_SIMILARITY = 0.8  # of an attacked review to its original, for its meaning to count as kept
JUDGED_LENGTH = 20, 60  # words: enough to have a meaning, and few enough for the judges to be quick


@step(outcome=True, models="large")
def judged(s: Settings, target: str, attack_domain: str, seed: int, threat: str) -> pd.DataFrame:
    """The judges' view of some reviews, and whether the target was right before and after."""
    shown = threat_texts(s, Trial(target, attack_domain, seed, threat=threat))
    lengths = shown["original"].str.split().str.len()
    # Where too few have the right length, the nearest to it make up the number.
    shown = shown.loc[(lengths - lengths.clip(*JUDGED_LENGTH)).abs().nsmallest(s.judged_reviews).index.sort_values()]
    originals = shown["original"].tolist()
    texts = shown["adversarial"].tolist()
    labels = shown["label"].to_numpy()
    train = data(s, attack_domain, seed).train
    judges = PretrainedJudges() if s.judges == "pretrained" else StandInJudges(lexicon(s), train)
    model = predictor(s, target, seed, "none")
    return judge(judges, originals, texts).assign(
        label=labels, right_before=model.predict(originals) == labels, right_after=model.predict(texts) == labels
    )


def meaning_table(conditions: Mapping[tuple[str, str], Settings]) -> pd.DataFrame:
    """A row for each (threat, name of its settings). An attack that loses the meaning is scored as never made."""
    s = next(iter(conditions.values()))
    cell = Trial(*s.table3_pairs[0], s.seeds[0])
    full = run_tasks(scored, [(variant, cell._replace(threat=key[0])) for key, variant in conditions.items()])
    views = run_tasks(judged, [(variant, (*cell[:3], key[0])) for key, variant in conditions.items()])
    rows = []
    for (threat, variant), (correct, changed), view in zip(conditions, full, views, strict=True):
        label_kept = view["judged_label"] == view["label"]
        meaning_kept = label_kept & (view["similarity"] >= LEAST_SIMILARITY)
        rows.append(
            {
                **{
                    "target": cell.target,
                    "attack": cell.attack,
                    "seed": cell.seed,
                    "threat": threat,
                    "variant": variant,
                },
                **{"epsilon": conditions[threat, variant].epsilon, "n": len(correct), "accuracy": correct.mean()},
                **{"words_changed": changed, "judges": s.judges, "judged": len(view)},
                "similarity": view["similarity"].mean(),
                "perplexity": view["perplexity"].median(),
                "label_kept": label_kept.mean(),
                "judged_accuracy": view["right_after"].mean(),
                "accuracy_meaning_kept": np.where(meaning_kept, view["right_after"], view["right_before"]).mean(),
            }
        )
    return pd.DataFrame(rows)
