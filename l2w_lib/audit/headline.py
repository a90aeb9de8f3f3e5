"""An audit's answer, in plain words. Its paragraphs are Markdown, with the user's own words escaped."""

from typing import Any

import pandas as pd

from l2w_lib.audit import threats
from l2w_lib.audit.defending import HARDENED, OUR_BASE, PRETRAINED
from l2w_lib.audit.harm import class_table, drop, false_alarms, harm_table
from l2w_lib.audit.measuring import Audit
from l2w_lib.audit.recommending import UNATTACKED, check_table, objections, recommendation, unpracticed_gain
from l2w_lib.errors import counted
from l2w_lib.report import tables
from l2w_lib.report.escaping import markdown

VERDICTS = {
    "fooled": "Yes: someone with similar data can fool {}. This rests on an attack that keeps the meaning.",
    "fooled_by_ready_made": "Yes: the ready-made attacks fool {}. This rests on your file, which we did not judge.",
    "fooled_loosely": "Yes: someone with similar data can fool {}. This rests on a loose attack, which may change the "
    "meaning.",
    "hurt_by_any_swap": "Swapping words hurts {}, but no attack did clearly better than random swaps.",
    "not_shown": "This test did not show that someone with similar data can fool {}.",
}
UNEVEN = 0.05  # a class is named if it loses this much more than all texts do
FAILING = 0.15  # accuracy lost on unperturbed texts, beyond which the model is said to fail on them already


def model_name(audit: Audit, defense: str) -> str:
    if defense == PRETRAINED:
        return f"{tables.model_name(str(audit.s.pretrained_base), 'none')}, with a head trained on your file"
    if not audit.inputs.model:
        return tables.DEFENSE_NAMES.get(defense, defense)
    special = {"none": "Your model", HARDENED: "Your model, hardened", OUR_BASE: "Our model, no defense"}
    ours = {name: f"Our model with {title}" for name, title in tables.DEFENSE_NAMES.items()}
    return (ours | special).get(defense, defense)


def verdict(audit: Audit, defense: str = "none") -> tuple[str, pd.Series]:
    """A key of `VERDICTS`, and the row of `harm_table` that it rests on."""
    table = harm_table(audit, defense)
    clear = table[table["drop_low"] > 0]
    for kind, name in (("keeps the meaning", "fooled"), ("ready-made", "fooled_by_ready_made")):
        if len(rows := clear[clear["kind"] == kind]):
            return name, rows.iloc[0]
    for _, row in clear.iterrows():
        if drop(audit, defense, row["attack"], row["threat"].removeprefix(threats.OWN), "random").low > 0:
            return "fooled_loosely", row
    return ("hurt_by_any_swap", clear.iloc[0]) if len(clear) else ("not_shown", table.iloc[0])


def _whose(audit: Audit, row: Any) -> str:
    if row.threat != threats.READY and (audit.inputs.one_file or row.threat.startswith(threats.OWN)):
        return f"{row.n} of your test texts"
    return f"{counted(row.n, 'text')} of {markdown(row.attack)}"


def _evasion(audit: Audit, row: pd.Series) -> str:
    label = markdown(audit.inputs.classes[audit.inputs.evade])
    alarms = false_alarms(audit)
    before = "" if pd.isna(row.before) else f", against {1 - row.before:.0%} unattacked"
    return (
        f"**{1 - row.accuracy:.0%} of {label} gets through** with {markdown(threats.method(row.threat))}{before} "
        f"({_whose(audit, row)}). **False alarms: {alarms.mean():.1%}**, or {alarms.sum()} of your {len(alarms)} other "
        "test texts."
    )


def _each_kind(audit: Audit) -> list[str]:
    """The most harmful attack of each kind, side by side."""
    lines = []
    for row in harm_table(audit).drop_duplicates("kind").itertuples():
        change = f"is **{row.accuracy:.0%}**"
        if not pd.isna(row.before):
            lost = f"{100 * row.drop:.0f} points lost, {100 * row.drop_low:.0f} to {100 * row.drop_high:.0f}"
            change = f"goes from {row.before:.0%} to **{row.accuracy:.0%}** ({lost})"
        how = ""
        if row.threat != threats.READY:
            how = f" ({markdown(threats.method(row.threat))}, {row.words_changed:.0%} of the words)"
        lines.append(f"- {row.kind.capitalize()}{how}: accuracy on {_whose(audit, row)} {change}.")
    return lines


def _worst_class(audit: Audit, row: pd.Series) -> list[str]:
    table = class_table(audit).query("defense == 'none' and attack == @row.attack")
    after, before = (table[table["threat"] == name] for name in (row.threat, threats.untouched_twin(row.threat)))
    if len(before) < 2:
        return []
    losses = before["accuracy"].to_numpy() - after["accuracy"].to_numpy()
    old = before.iloc[losses.argmax()]
    new = after.iloc[losses.argmax()]
    line = (
        f"- The class **{markdown(old.label)}** suffers most: with {markdown(threats.method(row.threat))}, "
        f"{round(new.accuracy * new.n)} of {new.n} are right, where {round(old.accuracy * old.n)} were."
    )
    return [line] * bool(losses.max() > row["drop"] + UNEVEN)


def _failing_already(audit: Audit) -> list[str]:
    table = class_table(audit).query("defense == 'none'")
    table = table if audit.inputs.evade is None else table[table["label"] == audit.inputs.classes[audit.inputs.evade]]
    balanced = table.groupby(["threat", "attack"])["accuracy"].mean()
    what = "balanced accuracy" if audit.inputs.evade is None else "share caught"
    return [
        f"- **It already fails on the unperturbed texts of {markdown(file)}:** its {what} there is {score:.0%}, "
        f"against {balanced['clean', '']:.0%} on yours. That takes no attack."
        for (threat, file), score in balanced.items()
        if threat in ("unperturbed", "original") and score < balanced["clean", ""] - FAILING
        if file not in audit.inputs.recipes
    ]


def _judged(audit: Audit, defense: str) -> str:
    name = markdown(model_name(audit, defense))
    where = f" It is saved in `{audit.folders[defense]}/`." if defense in audit.folders else ""
    if reasons := objections(audit, defense):
        return f"- {name}: not recommended, since {markdown('; '.join(reasons))}.{where}"
    clean = check_table(audit)[UNATTACKED["clean"]]
    return (
        f"- {name}: it passes every check below. Under attacks that it did not practice on it gains "
        f"{unpracticed_gain(audit, defense):+.2f}. It scores {clean[defense]:.0%} on your clean texts, against "
        f"{clean['none']:.0%}.{where}"
    )


def _advice(audit: Audit) -> list[str]:
    best = recommendation(audit)
    lead = f"**Recommended: {markdown(model_name(audit, best))}.**" if best else "**No defense is recommended.**"
    return [lead, "\n".join(_judged(audit, name) for name in audit.finalists)] if audit.finalists else []


def answer(audit: Audit) -> str:
    name, row = verdict(audit)
    who = "your classifier" if audit.inputs.model else "a classifier trained on your data"
    paragraphs = [_evasion(audit, row)] if audit.inputs.evade is not None else []
    paragraphs.append(f"**{VERDICTS[name].format(who)}**")
    paragraphs.append("\n".join([*_each_kind(audit), *_worst_class(audit, row), *_failing_already(audit)]))
    if audit.inputs.one_file:
        paragraphs.append(
            "The attacker had a part of your own file. That is the strongest case: no data is more similar."
        )
    return "\n\n".join(paragraphs + _advice(audit))
