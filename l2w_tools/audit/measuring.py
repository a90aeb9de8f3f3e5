"""The audit's experiment: train the attackers and the defenses, and score every model on every text."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from l2w_lib.attacks.attacker import Attacker, substitute_view, untouched
from l2w_lib.data.similarity import compare_domains
from l2w_lib.data.splits import Reviews, Split, sample
from l2w_lib.errors import InputWarning
from l2w_lib.models.bert import train_substitute
from l2w_lib.seeding import derive, one_thread
from l2w_lib.steps.step import run_all, step
from l2w_lib.study.classifiers import lexicon
from l2w_tools.audit import threats
from l2w_tools.audit.answering import HARDENED, OUR_BASE, Answers, Row, answers, as_estimator, rows_of
from l2w_tools.audit.inputs import Inputs
from l2w_tools.audit.passages import attack_whole
from l2w_tools.audit.request import obtainable
from l2w_tools.audit.shares import share
from l2w_tools.estimators.classifiers import TextClassifier
from l2w_tools.estimators.lexicons import checked_lexicon
from l2w_tools.settings import Settings

VALIDATED = 300  # attacked validation texts from each attacker, for choosing among the defenses
EXPORTED = 1000  # attacked training texts from each attacker


@dataclass
class Attacked:
    shown: dict[str, pd.DataFrame]  # for each threat: original, adversarial, label, words_changed
    on_validation: pd.DataFrame  # the target's validation texts under unpracticed attacks, for choosing a defense
    accuracy: float  # of the substitute, on its own domain
    on_training: pd.DataFrame  # the target's training texts, for a user who retrains


def _in_turn(attacker: Attacker, attacks: list[str], reviews: Reviews, aims: np.ndarray | None = None) -> pd.DataFrame:
    """Each text under one of the attacks, which pushes it out of its own class, or out of the class in `aims`."""
    aimed = reviews if aims is None else Reviews(reviews.texts, aims)
    shares = {threat: np.arange(at, len(reviews), len(attacks)) for at, threat in enumerate(attacks[: len(reviews)])}
    return pd.concat(
        attack_whole(attacker, threat, aimed.take(rows)).assign(threat=threat, label=reviews.labels[rows])
        for threat, rows in shares.items()
    )


@step()
def own_attacked(s: Settings, name: str, theirs: Split, own: Split, evade: int | None, one_file: bool) -> Attacked:
    seed = derive("attacker", s.seeds[0])
    substitute = train_substitute(s.architectures[0], lexicon(s), theirs.train, theirs.validation, s, seed)
    attacker = Attacker(substitute, theirs.train, s, seed)

    def aimed_at(reviews: Reviews, most: int | None = None) -> Reviews:
        rows = range(len(reviews)) if evade is None else np.flatnonzero(reviews.labels == evade)
        return sample(reviews.take(rows), most, seed)

    test = aimed_at(theirs.test)
    shown = {"unperturbed": untouched(theirs.test), "unattacked": untouched(test)}
    for threat in dict.fromkeys([*threats.tried(s), *threats.CONTROLS]):
        limits = np.max([shown[name]["swaps"] for name in s.attacks], 0) if threat == "random" else None
        shown[threat] = attack_whole(attacker, threat, test, limits)
    if not one_file:  # or else those were the user's own already
        shown[threats.OWN + "unattacked"] = untouched(aimed_at(own.test))
        shown |= {threats.OWN + threat: attack_whole(attacker, threat, aimed_at(own.test)) for threat in s.attacks}
    # A padded text is mostly of another class, so it would teach a wrong label.
    for_training = [threat for threat in s.attacks if threat != threats.PADDING] or threats.unpracticed(s)
    # Swaps that aim away from the label give it away, and so would swaps in one class only. A model that is trained on
    # them learns to read them: that is label leaking (Kurakin et al., 2017).
    exported = sample(own.train, EXPORTED, seed)
    aims = np.random.default_rng(seed).integers(own.train.labels.max() + 1, size=len(exported))
    return Attacked(
        shown,
        on_validation=_in_turn(attacker, threats.unpracticed(s), aimed_at(own.validation, VALIDATED)),
        accuracy=len(substitute_view(substitute, theirs.test)) / len(theirs.test),
        on_training=_in_turn(attacker, for_training, exported, aims),
    )


Cases = dict[tuple[str, str], pd.DataFrame]  # the texts for each attacker's file and threat


@dataclass
class Audit:
    s: Settings
    inputs: Inputs
    attackers: dict[str, Attacked]
    results: pd.DataFrame  # a row for each model and case: its figures, and each text's `predicted` and `correct`
    costs: pd.DataFrame  # for each defense: seconds to train, texts a second, and its validation score
    similarity: pd.DataFrame
    examples: pd.DataFrame
    finalists: list[str]  # the user's model hardened, and the one of ours that scores highest on validation data
    model: TextClassifier | None  # what `model/` holds
    hardened: TextClassifier | None  # what `hardened/` holds
    folders: dict[str, str]  # where a defense is saved
    cases: Cases
    flagged: dict[tuple[str, str], np.ndarray]  # by hardening, for each case
    rewritten: pd.DataFrame | None  # the user's test texts that hardening changes
    not_run: list[str]  # attacks that were asked for, and whose download failed

    def is_seen(self, threat: str) -> bool:
        """Whether it is made from texts that the user's model was probably trained on."""
        return self.inputs.seen and is_users(self.inputs, threat)

    @property
    def asked(self) -> list[tuple[str, str]]:
        """The cases that are attacks which the user asked for, and not controls."""
        return [key for key in self.cases if key[1].removeprefix(threats.OWN) in (*self.s.attacks, threats.READY)]

    @cached_property
    def _rows(self) -> dict[tuple[str, str, str], pd.Series]:
        return {(row["defense"], row["attack"], row["threat"]): row for _, row in self.results.iterrows()}

    def row(self, defense: str, attack: str, threat: str) -> pd.Series:
        return self._rows[defense, attack, threat]

    def scored(self, defense: str, file: str, threat: str) -> pd.DataFrame:
        """For each text: its weights in accuracy and `balanced` accuracy, and whether the model is `right` on it.

        `before` says whether the model is right on the original, and is NaN where that was not scored.
        """
        twin = file, threats.untouched_twin(threat)
        shown = self.cases[file, threat]
        return shown[["label", "weight"]].assign(
            balanced=1 / shown.groupby("label")["label"].transform("size"),
            original=originals_of(shown),
            right=self.row(defense, file, threat)["correct"],
            before=self.row(defense, *twin)["correct"]
            if (file, threat) in self.asked and twin in self.cases
            else np.nan,
        )


def is_users(inputs: Inputs, threat: str) -> bool:
    """Whether it is made from the user's own test texts."""
    if inputs.one_file:
        return threat not in ("original", threats.READY)
    return threat == "clean" or threat.startswith(threats.OWN)


def originals_of(shown: pd.DataFrame) -> pd.Series:
    return shown.get("original", shown["adversarial"])


def _cases(inputs: Inputs, attackers: dict[str, Attacked]) -> Cases:
    cases = {("", "clean"): untouched(inputs.target.test)}
    cases |= {(file, threat): shown for file, made in attackers.items() for threat, shown in made.shown.items()}
    for file, shown in inputs.ready_made.items():
        if "original" in shown:
            cases[file, "original"] = shown.assign(adversarial=shown["original"], words_changed=0.0)
        cases[file, threats.READY] = shown
    return {
        (file, threat): shown.assign(weight=inputs.weights[shown["label"]] if is_users(inputs, threat) else 1.0)
        for (file, threat), shown in cases.items()
    }


def _graded(said: Answers, cases: Cases, validation: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The first of `validation` is clean, and weighs as much as the rest."""

    def for_texts(by_text: pd.Series, shown: pd.DataFrame) -> np.ndarray:
        return by_text.loc[shown["adversarial"].tolist()].to_numpy()

    rows = []
    for (file, threat), shown in cases.items():
        predicted = for_texts(said.predicted, shown)
        correct = predicted == shown["label"].to_numpy()
        accuracy, low, high = share(correct, originals_of(shown), shown["weight"])
        rows.append(
            {"attack": file, "threat": threat, "n": len(shown), "accuracy": accuracy, "low": low, "high": high}
            | {"balanced_accuracy": pd.Series(correct).groupby(shown["label"].to_numpy()).mean().mean()}
            | {"words_changed": shown["words_changed"].mean(), "predicted": predicted, "correct": correct}
            | {"flagged": None if said.flagged is None else for_texts(said.flagged, shown)}
        )
    scores = [(for_texts(said.predicted, shown) == shown["label"]).mean() for shown in validation]
    return pd.DataFrame(rows).assign(
        seconds=said.training,
        validation=(scores[0] + np.mean(scores[1:])) / 2 if scores else np.nan,
        speed=len(said.predicted) / said.seconds,
    )


def _attack_and_train(inputs: Inputs, rows: dict[str, Row], s: Settings) -> dict[str, Attacked]:
    aim = inputs.target, inputs.evade, inputs.one_file
    calls = [own_attacked.call(s, name, theirs, *aim) for name, theirs in inputs.attackers.items()]
    done = run_all(calls + [call for row in rows.values() for call in row.ahead()], "attacking and training")
    return dict(zip(inputs.attackers, done, strict=False))


def _examples(inputs: Inputs, cases: Cases, results: pd.DataFrame, s: Settings) -> pd.DataFrame:
    """With the answers `before` and `after` the attack, and those of the hardened model if there is one."""
    said = results.set_index(["defense", "attack", "threat"])["predicted"]
    parts = []
    for (file, threat), shown in cases.items():
        if (
            threat.removeprefix(threats.OWN) in (*s.attacks, threats.READY, threats.HELPING)
            and file not in inputs.recipes
        ):
            answers = {
                prefix + column: pd.Series(inputs.classes[said[defense, file, its]], shown.index, object)
                for defense, prefix in (("none", ""), (HARDENED, f"{HARDENED}_"))
                for column, its in (("before", threats.untouched_twin(threat)), ("after", threat))
                if (defense, file, its) in said
            }
            parts.append(shown.assign(attack=file, threat=threat, label=inputs.classes[shown["label"]], **answers))
    return pd.concat(parts, ignore_index=True).drop(columns="weight")


def _rewritten(inputs: Inputs, row: Row, said: dict[str, Answers]) -> pd.DataFrame:
    """`original` and `cleaned`, and whether the model is right `before` and `after` that change."""
    shown = untouched(inputs.target.test)
    shown["cleaned"] = cast(pd.Series, said[HARDENED].cleaned).loc[shown["original"].tolist()].to_numpy()
    shown = shown[shown["cleaned"] != shown["original"]]
    texts = shown["original"].tolist()
    model = row.defender.build(HARDENED)
    before = model.reader.predict(texts) if model.tuned else said["none"].predicted.loc[texts].to_numpy()
    after = said[HARDENED].predicted.loc[texts].to_numpy()
    return shown[["original", "cleaned"]].assign(before=before == shown["label"], after=after == shown["label"])


@one_thread()
def run_audit(inputs: Inputs, s: Settings) -> Audit:
    own = inputs.target
    wanted = s.attacks
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        s = obtainable(s, inputs.synthetic)
        lexicon = checked_lexicon(
            s, [text for parts in (own, *inputs.attackers.values()) for text in parts.train.texts]
        )
        rows = rows_of(inputs, s)
        attackers = _attack_and_train(inputs, rows, s)
        cases = _cases(inputs, attackers)
        validation = [untouched(own.validation), *(made.on_validation for made in attackers.values())]
        # The user's model may have trained on the validation texts.
        checked = {name: [] if row.theirs else validation for name, row in rows.items()}
        said = answers(rows, {name: [*cases.values(), *more] for name, more in checked.items()})
    inputs.warnings += dict.fromkeys(str(found.message) for found in caught if found.category is InputWarning)

    parts = [_graded(said[name], cases, checked[name]).assign(defense=name) for name in rows]
    results = pd.concat(parts, ignore_index=True)
    results["model"] = ["yours" if rows[name].theirs else "ours" for name in results["defense"]]
    costs = results.groupby("defense", sort=False)[["seconds", "validation", "speed"]].first()
    ours = costs["validation"].drop(["none", OUR_BASE], errors="ignore").dropna()
    finalists = [HARDENED] if inputs.model and HARDENED in rows else []
    if len(ours):
        finalists.append(ours.idxmax())
    # `model/` opens on its own, if any does.
    folders = dict(zip(reversed(finalists), ("model", "hardened"), strict=False))
    models = {folder: as_estimator(rows[name], inputs) for name, folder in folders.items()}
    flagged = results.dropna(subset="flagged").set_index(["attack", "threat"])["flagged"]
    likeness = {
        name: compare_domains(own.train.texts, theirs.train.texts, lexicon, s.seeds[0])
        for name, theirs in inputs.attackers.items()
    }
    return Audit(
        s=s,
        inputs=inputs,
        attackers=attackers,
        results=results,
        costs=costs,
        similarity=pd.DataFrame(likeness).T,
        examples=_examples(inputs, cases, results, s),
        finalists=finalists,
        model=models.get("model"),
        hardened=models.get("hardened"),
        folders={name: folder for name, folder in folders.items() if models[folder]},
        cases=cases,
        flagged=flagged.to_dict(),
        rewritten=_rewritten(inputs, rows[HARDENED], said) if HARDENED in rows else None,
        not_run=[threat for threat in wanted if threat not in s.attacks],
    )
