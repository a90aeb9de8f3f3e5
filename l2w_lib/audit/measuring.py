"""The audit's experiment: train the attackers and the defenses, and score every model on every text."""

import time
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from l2w_lib.attacks import FGSM, attack_texts, make_attack
from l2w_lib.audit.external import ExternalModel
from l2w_lib.audit.inputs import Inputs
from l2w_lib.config import PLUS, Settings
from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.splits import Reviews, Split
from l2w_lib.defenses.defender import Defender
from l2w_lib.errors import InputError, InputWarning
from l2w_lib.estimators.attack import train_substitute
from l2w_lib.estimators.base import checked_lexicon
from l2w_lib.estimators.classifiers import BY_DEFENSE, TextClassifier
from l2w_lib.intervals import wilson
from l2w_lib.models.base import TextModel
from l2w_lib.progress import progress
from l2w_lib.seeding import derive
from l2w_lib.similarity import compare_domains
from l2w_lib.study.attacking import substitute_view
from l2w_lib.study.scoring import Trial, graded, results_frame

OUR_BASE = "our_undefended"  # our own undefended model, where `none` is the user's


@dataclass
class Attacker:
    shown: dict[str, pd.DataFrame]  # for each threat: adversarial, label, words_changed
    on_validation: Reviews  # the target's validation reviews under the first attack, for choosing a defense
    accuracy: float  # of the substitute, at home


@dataclass
class Audit:
    s: Settings
    inputs: Inputs
    attackers: dict[str, Attacker]
    results: pd.DataFrame  # as `measure` gives them, with low and high
    costs: pd.DataFrame  # for each defense: seconds to train, texts a second, and its validation score
    similarity: pd.DataFrame
    examples: pd.DataFrame
    best: str | None  # the defense that scores highest on validation data
    model: TextClassifier | None


def _plain(reviews: Reviews) -> pd.DataFrame:
    return pd.DataFrame({"adversarial": reviews.texts, "label": reviews.labels, "words_changed": 0.0})


def _attacker(name: str, parts: Split, validation: Reviews, lexicon: Lexicon, s: Settings) -> Attacker:
    seed = derive("attacker", s.seeds[0])
    substitute = train_substitute(s.architectures[0], lexicon, parts.train, parts.validation, s, seed)
    kept, train = substitute_view(substitute, parts.test), substitute.lexicon.encode(parts.train.texts)
    if not len(kept):
        raise InputError(f"A model trained on {name} gets none of its test texts right. Check its labels, or add rows.")
    attacks = {
        algorithm: make_attack(algorithm, s).fit(substitute, train, parts.train.labels) for algorithm in s.attacks
    }
    shown: dict[str, pd.DataFrame] = {"unperturbed": _plain(parts.test), "unattacked": _plain(kept)}
    shown |= {
        threat: attack_texts(attack, substitute, kept.texts, kept.labels, seed) for threat, attack in attacks.items()
    }
    swaps = np.max([shown[threat]["swaps"] for threat in attacks], 0)
    shown["random"] = attack_texts(make_attack("random", s), substitute, kept.texts, kept.labels, seed, swaps)
    texts = attack_texts(attacks[s.attacks[0]], substitute, validation.texts, validation.labels, seed)["adversarial"]
    return Attacker(shown, Reviews(texts.tolist(), validation.labels), len(kept) / len(parts.test))


def _train_defenses(defender: Defender) -> tuple[dict[str, TextModel], dict[str, float]]:
    """Each model, and what it would take to train alone: the base model and the sets count for all that use them."""
    models, seconds = {}, {}
    names = list(dict.fromkeys(["none", *defender.s.defenses]))
    for name in progress(names, len(names), "training defenses"):
        on_sets, start = name in ("set_training", "learn2weight"), time.perf_counter()
        if on_sets and "sets" not in seconds and defender.sets:
            seconds["sets"], start = time.perf_counter() - start, time.perf_counter()
        models[name] = defender.build(name)
        seconds[name] = time.perf_counter() - start + seconds.get("none", 0) + (seconds["sets"] if on_sets else 0)
    return models, seconds


def _accuracy(model: TextModel, reviews: Reviews) -> float:
    return float(np.mean(model.predict(reviews.texts) == reviews.labels))


def _score(name: str, model: TextModel | ExternalModel, own: Reviews, attackers: dict[str, Attacker]) -> pd.DataFrame:
    """With a column `predicted`, and the texts that it classifies in a second."""
    cases = {("", "clean"): _plain(own)} | {
        (a, t): shown for a, each in attackers.items() for t, shown in each.shown.items()
    }
    start = time.perf_counter()
    predicted = [model.predict(shown["adversarial"].tolist()) for shown in cases.values()]
    speed = sum(map(len, predicted)) / (time.perf_counter() - start)
    return results_frame(
        (Trial("target", attack, 0, name, threat), graded(said, shown))
        for ((attack, threat), shown), said in zip(cases.items(), predicted, strict=True)
    ).assign(predicted=predicted, speed=speed)


def _as_estimator(name: str, model: TextModel, classes: np.ndarray, s: Settings) -> TextClassifier:
    estimator = BY_DEFENSE[name](random_state=s.seeds[0])
    changed = s.model_dump(
        mode="json", exclude_defaults=True, exclude={"seeds", "attacks", "architectures", "defenses"}
    )
    named = {key: changed.pop(key) for key in estimator.get_params() if key in changed}
    estimator.set_params(**named, settings=changed or None, **({"method": "plus"} if name == PLUS else {}))
    return estimator.holding(model, classes)


def run_audit(inputs: Inputs, s: Settings) -> Audit:
    own, seed = inputs.target, s.seeds[0]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        lexicon = checked_lexicon(
            s, [text for parts in (own, *inputs.attackers.values()) for text in parts.train.texts]
        )
        files = progress(inputs.attackers.items(), len(inputs.attackers), "attacking")
        attackers = {name: _attacker(name, parts, own.validation, lexicon, s) for name, parts in files}
        practice = FGSM(epsilon=s.epsilon, stride=s.stride)
        models, seconds = _train_defenses(Defender(lexicon, own.train, own.validation, practice, s, seed))
    inputs.warnings += [str(each.message) for each in caught if each.category is InputWarning]

    def validation_score(model: TextModel) -> float:
        attacked = np.mean([_accuracy(model, attacker.on_validation) for attacker in attackers.values()])
        return float(_accuracy(model, own.validation) + attacked) / 2

    costs = pd.DataFrame(
        {name: {"seconds": seconds[name], "validation": validation_score(m)} for name, m in models.items()}
    ).T
    best = costs["validation"].drop("none").idxmax() if len(models) > 1 else None
    scored: dict[str, TextModel | ExternalModel] = dict(models)
    if inputs.model:
        scored = {"none": inputs.model, OUR_BASE: scored.pop("none"), **scored}
        costs = costs.rename({"none": OUR_BASE}).reindex(list(scored))
    parts = [
        _score(name, model, own.test, attackers) for name, model in progress(scored.items(), len(scored), "scoring")
    ]
    results = pd.concat(parts, ignore_index=True)
    results[["low", "high"]] = [wilson(correct)[1:] for correct in results["correct"]]
    results["model"] = np.where((results["defense"] == "none") & bool(inputs.model), "yours", "ours")
    costs["speed"] = results.groupby("defense")["speed"].first()

    said = results[results["defense"] == "none"].set_index(["attack", "threat"])["predicted"]
    examples = pd.concat(
        [
            attacker.shown[threat].assign(
                attack=name, threat=threat, before=said[name, "unattacked"], after=said[name, threat]
            )
            for name, attacker in attackers.items()
            for threat in s.attacks
        ],
        ignore_index=True,
    )
    examples = examples.assign(**{column: inputs.classes[examples[column]] for column in ("label", "before", "after")})
    likeness = {
        name: compare_domains(own.train.texts, p.train.texts, lexicon, seed) for name, p in inputs.attackers.items()
    }
    model = _as_estimator(best, models[best], inputs.classes, s) if best else None
    return Audit(s, inputs, attackers, results, costs, pd.DataFrame(likeness).T, examples, best, model)
