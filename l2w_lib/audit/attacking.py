"""The audit's attackers, and every text that they make."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from l2w_lib.audit import threats
from l2w_lib.audit.steps import own_step
from l2w_lib.config import Settings
from l2w_lib.data.splits import Reviews, Split, sample
from l2w_lib.errors import InputError
from l2w_lib.experiment.attacker import Attacker, substitute_view, untouched
from l2w_lib.models.substitutes import train_substitute
from l2w_lib.seeding import derive
from l2w_lib.study.classifiers import lexicon

OWN_ATTACKED = 300  # of the user's test texts; each costs a pass through every model for every attack
EXPORTED = 1000  # attacked training texts from each attacker


@dataclass
class Attacked:
    shown: dict[str, pd.DataFrame]  # for each threat: original, adversarial, label, words_changed
    on_validation: pd.DataFrame  # the target's validation texts under unpracticed attacks, for choosing a defense
    accuracy: float  # of the substitute, at home
    on_training: pd.DataFrame  # the target's training texts, for a user who retrains


def _in_turn(attacker: Attacker, attacks: list[str], reviews: Reviews) -> pd.DataFrame:
    """Each text under one of the attacks."""
    shares = {threat: reviews.take(np.arange(at, len(reviews), len(attacks))) for at, threat in enumerate(attacks)}
    return pd.concat(attacker.rewrite(threat, part).assign(threat=threat) for threat, part in shares.items() if part)


@own_step
def own_attacked(s: Settings, name: str, theirs: Split, own: Split, evade: int | None, one_file: bool) -> Attacked:
    seed = derive("attacker", s.seeds[0])
    substitute = train_substitute(s.architectures[0], lexicon(s), theirs.train, theirs.validation, s, seed)
    attacker = Attacker(substitute, theirs.train, s, seed)

    def aimed_at(reviews: Reviews, most: int | None = None) -> Reviews:
        rows = range(len(reviews)) if evade is None else np.flatnonzero(reviews.labels == evade)
        return sample(reviews.take(rows), most, seed)

    test = aimed_at(theirs.test)
    if not (test and substitute_view(substitute, test)):
        raise InputError(
            f"A model trained on {name} gets none of the texts to attack right. Check its labels, or add rows."
        )
    shown = {"unperturbed": untouched(theirs.test)}
    for threat in ("unattacked", *threats.tried(s), *threats.CONTROLS):
        shown[threat] = attacker.examples(threat, test, shown.__getitem__, s.attacks)
    if not one_file:  # or else those were the user's own already
        own_test = aimed_at(own.test, OWN_ATTACKED)
        shown[threats.OWN + "unattacked"] = untouched(own_test)
        shown |= {threats.OWN + threat: attacker.rewrite(threat, own_test) for threat in s.attacks}
    # A padded text is mostly of another class, so it would teach a wrong label.
    for_training = [threat for threat in s.attacks if threat != threats.PADDING] or threats.unpracticed(s)
    return Attacked(
        shown,
        on_validation=_in_turn(attacker, threats.unpracticed(s), aimed_at(own.validation, OWN_ATTACKED)),
        accuracy=len(substitute_view(substitute, theirs.test)) / len(theirs.test),
        on_training=_in_turn(attacker, for_training, aimed_at(own.train, EXPORTED)),
    )
