"""Table 4: substitutes of every architecture against the LSTM target."""

from collections.abc import Iterable

import pandas as pd

from l2w_lib.config import Settings
from l2w_lib.study.preparing import measure
from l2w_lib.study.scoring import trials


def sweep(s: Settings, defenses: Iterable[str], threats: Iterable[str] = ("fgsm",)) -> pd.DataFrame:
    defenses = list(defenses)
    threats = list(threats)
    seeds = {name: s.seeds[: s.bert_seeds] if name == "bert" else s.briefer.seeds for name in s.architectures}
    return measure(s, [t for name in seeds for t in trials(s.table4_pairs, seeds[name], defenses, threats, name)])


def checkpoint(s: Settings, architecture: str) -> str:
    """What the substitute started from, and for BERT how far its training and its input were cut."""
    if architecture != "bert":
        return "from scratch"
    if s.bert_checkpoint == "untrained":
        return "stand-in: a two-layer BERT, not pretrained"
    size = "tiny BERT " if "L-2_H-128" in s.bert_checkpoint else ""
    if not (s.bert_layers or s.bert_train_reviews or s.bert_test_reviews):
        stop = f"until loss {s.bert_stop_loss}" if s.bert_stop_loss else f"{s.bert_epochs} × all reviews"
        return f"{size}{s.bert_checkpoint} ({s.bert_tokens} word pieces, every layer, {stop})"
    layers = f"at most the top {s.bert_layers} layers" if s.bert_layers else "every layer"
    return (
        f"{size}{s.bert_checkpoint} (shortened: {s.bert_tokens} word pieces, {layers}, "
        f"{s.bert_epochs} × {s.bert_train_reviews or 'all'} reviews)"
    )
