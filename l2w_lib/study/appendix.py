"""Statements of the paper's appendix that are not among its ten claims. Each gives `Part`s, as a claim does."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from l2w_lib import verdicts
from l2w_lib.attacks.base import margins
from l2w_lib.config import Settings
from l2w_lib.data.corpus import class_names
from l2w_lib.intervals import Interval, around, over_domains
from l2w_lib.models.weights import flatten, with_weights
from l2w_lib.seeding import derive
from l2w_lib.similarity import NAMES
from l2w_lib.study import theory, trajectories
from l2w_lib.study.attacking import attacked, classifier
from l2w_lib.study.claims import Part, closeness, correlation, judged_parts
from l2w_lib.study.defending import differences_of
from l2w_lib.study.parallel import run_cases
from l2w_lib.study.step import step
from l2w_lib.study.tuning import tuned

MOSTLY = 0.9  # of a variance explained, or of an effect removed, counts as an equality that holds


def equation_9(s: Settings) -> Iterator[Part]:
    """Equation 9: the distance of weights is the summed difference of gradients."""
    gradients, theta = trajectories.of_half(s, 0)
    summed = sum(cdist(of_pass, of_pass) for of_pass in gradients.swapaxes(0, 1))
    yield correlation(s, "rank correlation of the two", [np.asarray(summed), cdist(theta, theta)])


def observation_1(s: Settings) -> Iterator[Part]:
    """Observation 1: weights converge where gradients transfer, and diverge where they interfere."""
    theta = trajectories.of_half(s, 1).theta  # other reviews than the gradients', or the two would agree by design
    matrices = [gradient_cosines(s), -cdist(theta, theta)]
    yield correlation(s, "rank correlation of the gradients' cosine with the weights' closeness", matrices)


def gradient_cosines(s: Settings) -> np.ndarray:
    """[domain, domain] at the shared start. Above zero is transfer, and below it interference."""
    first = trajectories.of_half(s, 0).gradients[:, 0]
    return 1 - cdist(first, first, "cosine")


@step(outcome=True)
def effects_of_swaps(s: Settings, target: str, domain: str, seed: int) -> pd.DataFrame:
    """How far a review's swaps move the log-odds: all, each of two halves alone, and all under a set's θ_j."""
    model = classifier(s, target, seed)
    shown = attacked(s, domain, seed, "lstm", "fgsm")
    both = zip(model.ids(shown["original"].tolist()), model.ids(shown["adversarial"].tolist()), strict=True)
    kept = {row: (old, new) for row, (old, new) in enumerate(both) if len(old) == len(new) and (old != new).sum() > 1}
    labels = shown["label"].to_numpy()[list(kept)]
    rng = np.random.default_rng(derive(domain, seed))
    versions: dict[str, list[np.ndarray]] = {"none": [], "first": [], "second": [], "all": []}
    for old, new in kept.values():
        in_first = np.isin(np.arange(len(old)), rng.permutation(np.flatnonzero(old != new))[::2])
        texts = old, np.where(in_first, new, old), np.where(in_first, old, new), new
        for reviews, ids in zip(versions.values(), texts, strict=True):
            reviews.append(ids)
    odds = {name: margins(model, reviews, labels) for name, reviews in versions.items()}
    theta = flatten(model)
    adapted = with_weights(model, theta + theta.new_tensor(differences_of(s, target, seed)[-1]))
    return pd.DataFrame(
        {
            **{name: odds[name] - odds["none"] for name in ("first", "second", "all")},
            "adapted": margins(adapted, versions["all"], labels) - margins(adapted, versions["none"], labels),
        }
    )


def swap_effects(s: Settings) -> pd.DataFrame:
    cases = [(*pair, s.seeds[0]) for pair in s.table3_pairs]
    return pd.concat(run_cases(effects_of_swaps, tuned(s, ["learn2weight"]), cases).values(), ignore_index=True)


def proposition_3(s: Settings) -> Iterator[Part]:
    """Proposition 3: the effects of perturbations add up, and adapted weights take them to zero."""
    table = swap_effects(s)
    rows = np.random.default_rng(0).integers(len(table), size=(s.resamples, len(table)))
    rows = np.vstack([np.arange(len(table)), rows])  # the reviews as they are, then each resample
    first, second, whole, adapted = (table[name].to_numpy()[rows] for name in ("first", "second", "all", "adapted"))
    shares = {
        "share of the joint effect's variance that the sum of two halves explains": (
            1 - ((whole - first - second) ** 2).mean(1) / whole.var(1)
        ),
        "share of the effect that θ_j removes": 1 - adapted.mean(1) / whole.mean(1),
    }
    for name, share in shares.items():
        yield Part(name, around(share[0], share[1:]), _mostly)


def _mostly(found: Interval) -> str:
    return verdicts.above_zero(Interval(*(value - MOSTLY for value in found)))


def theorem_2(s: Settings) -> Iterator[Part]:
    """Theorem 2: with few classes, a near domain's attack goes below chance, where a far one's cannot."""
    table = theory.pair_table(s)
    accuracy = theory.matrix(table, "fgsm")
    near = closeness(table, "proxy_a_distance")
    chance = 1 / len(class_names(s))

    def among(closest: bool) -> Interval:
        def error_beyond_chance(how_near: np.ndarray, scores: np.ndarray) -> float:
            order = np.argsort(-how_near if closest else how_near)
            return float(chance - scores[order[: len(order) // 4 + 1]].mean())

        return over_domains(error_beyond_chance, [near, accuracy], s.resamples)

    by = NAMES["proxy_a_distance"]
    yield Part(f"chance − accuracy after the attack, nearest quarter of pairs by {by}", among(closest=True))
    far = among(closest=False)
    yield Part("accuracy after the attack − chance, farthest quarter", Interval(-far.measured, -far.high, -far.low))


def appendix_table(s: Settings) -> pd.DataFrame:
    statements = equation_9, observation_1, proposition_3, theorem_2
    parts = {function.__doc__: judged_parts(function(s)) for function in statements}
    return pd.concat(parts, names=["statement"]).reset_index("statement").drop(columns=["group", "sets"])


def three_views_of_claim_3(s: Settings) -> pd.DataFrame:
    """Each is positive if the claim holds. Only the first is the paper's quantity."""
    table = theory.pair_table(s)
    strength = theory.matrix(table, "attack_strength")
    views = {
        "error after the attack": [1 - theory.matrix(table, "fgsm")],
        "drop on the same reviews": [strength],
        "that drop, given unperturbed accuracy": [strength, theory.matrix(table, "unperturbed")],
    }
    parts = {
        view: judged_parts(correlation(s, name, [closeness(table, metric), *rest]) for metric, name in NAMES.items())
        for view, rest in views.items()
    }
    found = pd.concat(parts, names=["quantity"]).reset_index("quantity")
    return found.rename(columns={"part": "measure"}).drop(columns=["verdict", "group", "sets"])
