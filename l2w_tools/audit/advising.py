"""Which defense to recommend: one that gains under attacks that it did not train on, and loses on no other check."""

import pandas as pd

from l2w_lib.intervals import Interval
from l2w_tools.audit import threats
from l2w_tools.audit.measuring import Audit
from l2w_tools.audit.shares import paired, share

TOLERANCE = 0.02  # of accuracy, that a candidate may lose on any one check
CLEAN = "your clean texts"
OTHERS = "your clean texts of the other classes"
HURTING = "adversarial substitutions"
HELPING = "reversed substitutions"
UNPRACTICED = "held-out attacks, pooled"


def checks(audit: Audit, defense: str) -> dict[str, pd.DataFrame]:
    """The scored texts of each check. An attack is pooled over the attackers, on their texts and on the user's."""

    def pooled(*names: str) -> pd.DataFrame:
        keys = [key for key in audit.cases if key[1].removeprefix(threats.OWN) in names]
        parts = (audit.scored(defense, *key) for key in keys if key[0] not in audit.inputs.recipes)
        return pd.concat(part.assign(weight=part["weight"] / part["weight"].mean()) for part in parts)

    clean = pooled("clean")
    found = {CLEAN: clean}
    if audit.inputs.evade is None:
        found["your clean texts with equal weight for each class"] = clean.assign(weight=clean["balanced"])
    elif len(others := clean[clean["label"] != audit.inputs.evade]):
        found[OTHERS] = others
    if not audit.inputs.one_file:
        found["the attacker's clean texts"] = pooled("unperturbed")
    attacks = [*threats.tried(audit.s), *([threats.READY] if audit.inputs.ready_made else [])]
    return {
        **found,
        "random substitutions": pooled("random"),
        **{threats.method(threat): pooled(threat) for threat in attacks},
        HURTING: pooled(threats.HURTING),
        HELPING: pooled(threats.HELPING),
        UNPRACTICED: pooled(*threats.unpracticed(audit.s)),
    }


def accuracy(texts: pd.DataFrame) -> float:
    return share(texts["right"], texts["original"], texts["weight"]).measured


def gain(new: pd.DataFrame, old: pd.DataFrame) -> Interval:
    """In accuracy, between two scorings of the same original texts."""
    return paired(new["right"].to_numpy(), old["right"].to_numpy(), new["original"], new["weight"])


def check_table(audit: Audit) -> pd.DataFrame:
    """A row for each check and a column for each model."""
    return pd.DataFrame(
        {name: {title: accuracy(texts) for title, texts in checks(audit, name).items()} for name in audit.costs.index}
    )


def changes(audit: Audit, defense: str) -> dict[str, Interval]:
    """Against the model under attack, on each check."""
    theirs = checks(audit, "none")
    return {title: gain(texts, theirs[title]) for title, texts in checks(audit, defense).items()}


def points(change: Interval) -> str:
    return "{:+.1f} points ({:+.1f} to {:+.1f})".format(*(100 * value for value in change))


def objections(audit: Audit, defense: str) -> list[str]:
    """Why it is not recommended; nothing, if it is."""
    found = changes(audit, defense)
    reasons = []
    if (unpracticed := found.pop(UNPRACTICED)).low <= 0:
        reasons.append(f"it has no clear gain under attacks that it did not train on: {points(unpracticed)}")
    scored = checks(audit, defense)
    if gain(scored[HURTING], scored[HELPING]).low > 0:
        reasons.append(
            f"it scores {accuracy(scored[HURTING]):.1%} on {HURTING} and only {accuracy(scored[HELPING]):.1%} on "
            f"{HELPING}, which is a sign of label leaking"
        )
    del found[HELPING]  # a robust model is moved less by these substitutions too, which is no loss
    losses = {title: change for title, change in found.items() if change.measured < -TOLERANCE and change.high < 0}
    return reasons + [f"it changes accuracy on {title} by {points(change)}" for title, change in losses.items()]


def recommendation(audit: Audit) -> str | None:
    """People would rather keep their own model, so that one is asked first."""
    return next((name for name in audit.finalists if not objections(audit, name)), None)
