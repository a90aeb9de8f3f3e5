"""An audit's answer in plain words, and the tables that hold each of its figures. The user's own words are escaped."""

from difflib import SequenceMatcher
from typing import Any, cast

import pandas as pd

from l2w_lib.errors import counted
from l2w_lib.report import tables
from l2w_lib.report.escaping import markdown
from l2w_tools.audit import threats
from l2w_tools.audit.advising import (
    CLEAN,
    OTHERS,
    UNPRACTICED,
    changes,
    check_table,
    gain,
    objections,
    points,
    recommendation,
)
from l2w_tools.audit.answering import HARDENED, NGRAMS, OUR_BASE, PRETRAINED
from l2w_tools.audit.judging import class_losses, class_table, false_alarms, harm_table, telling, verdict
from l2w_tools.audit.measuring import Audit
from l2w_tools.beyond import display

VERDICTS = {
    "fooled": "Yes: someone with similar data can fool {}. The evidence is a black-box transfer attack that preserves "
    "the meaning.",
    "fooled_by_ready_made": "Yes: the ready-made attacks fool {}. The evidence is your file, whose texts we did not "
    "check for a change of meaning.",
    "fooled_loosely": "Yes: someone with similar data can fool {}. The evidence is an unconstrained black-box transfer "
    "attack, which may change the meaning.",
    "hurt_by_any_swap": "Word substitutions lower the accuracy of {}, but no attack did clearly better than random "
    "substitutions.",
    "not_shown": "This test did not show that someone with similar data can fool {}.",
}
SEEN = (
    "**No accuracy of yours is given here.** Your model was probably trained on the texts of your file. Give "
    "`--target-test` with texts that it has not seen."
)
UNEVEN = 0.05  # a class is named if it loses this much more than all texts do
FAILING = 0.15  # accuracy lost on unperturbed texts, beyond which the model is said to fail on them already


def model_name(audit: Audit, defense: str) -> str:
    if defense == PRETRAINED:
        return f"{display.model_name(str(audit.s.pretrained_base), 'none')}, with a head trained on your file"
    if defense == NGRAMS:
        return "Character n-grams, trained on your file"
    if not audit.inputs.model:
        return tables.DEFENSE_NAMES.get(defense, defense)
    special = {"none": "Your model", HARDENED: "Your model, hardened", OUR_BASE: "Our model, no defense"}
    ours = {name: f"Our model with {title}" for name, title in tables.DEFENSE_NAMES.items()}
    return (ours | special).get(defense, defense)


def points_lost(row: Any) -> str:
    return f"{100 * row.drop:.1f} ({100 * row.drop_low:.1f} to {100 * row.drop_high:.1f})"


def _whose(audit: Audit, row: Any) -> str:
    if row.threat != threats.READY and (audit.inputs.one_file or row.threat.startswith(threats.OWN)):
        return f"{row.n} of your test texts"
    return f"{counted(row.n, 'text')} of {markdown(row.attack)}"


def _worst_case(audit: Audit, defense: str) -> pd.Series | None:
    """The attack that leaves the least accuracy, of those on texts that the model has not seen."""
    rows = harm_table(audit, defense).query("not seen")
    return rows.loc[rows["accuracy"].idxmin()] if len(rows) else None


def _outcome(audit: Audit, row: pd.Series, accuracy: float) -> str:
    """What an attack, which is a row of `harm_table`, leaves of a model."""
    attack = markdown(threats.method(row.threat))
    if audit.inputs.evade is None:
        return f"accuracy is {accuracy:.1%} with {attack}"
    return f"{1 - accuracy:.1%} of {markdown(audit.inputs.classes[audit.inputs.evade])} gets through with {attack}"


def _lead(audit: Audit, defense: str, when: str = "") -> list[str]:
    if (row := _worst_case(audit, defense)) is None:
        return []
    before = row.before if audit.inputs.evade is None else 1 - row.before
    against = "" if pd.isna(before) else f", against {before:.1%} before the attack"
    lead = f"**In the worst case{when}, {_outcome(audit, row, row.accuracy)}**{against} ({_whose(audit, row)})."
    if not audit.inputs.seen and (alarms := false_alarms(audit, defense)):
        lead += f" **False alarms: {alarms['rate']:.1%}** of your {alarms['n']} other texts."
    return [lead]


def _each_kind(audit: Audit) -> list[str]:
    """The most harmful attack of each kind, side by side."""
    lines = []
    worst = telling(harm_table(audit)).drop_duplicates("kind")
    for row in worst.sort_values("kind", key=lambda kinds: kinds.map(list(threats.KINDS).index)).itertuples():
        if row.seen:
            change = f"falls by **{points_lost(row)}** points"
        elif pd.isna(row.before):
            change = f"is **{row.accuracy:.1%}**"
        else:
            change = f"goes from {row.before:.1%} to **{row.accuracy:.1%}**, a drop of {points_lost(row)} points"
        how = ""
        if row.threat != threats.READY:
            how = f" ({markdown(threats.method(row.threat))}, {row.words_changed:.1%} of the words)"
        if row.kind == "adds text" and audit.inputs.evade is None:
            how += ", which may change the label"
        lines.append(f"- {threats.KINDS[row.kind]}{how}: accuracy on {_whose(audit, row)} {change}.")
    return lines


def _worst_class(audit: Audit, row: pd.Series) -> list[str]:
    losses = class_losses(audit, row)
    worst = losses.iloc[0]
    if row.seen or len(losses) < 2 or not worst.before - worst.after > max(row["drop"], 0) + UNEVEN:
        return []
    return [
        f"- The class **{markdown(worst.name)}** suffers most: with {markdown(threats.method(row.threat))}, "
        f"its {worst.n:.0f} texts go from {worst.before:.1%} to {worst.after:.1%}."
    ]


def _failing_already(audit: Audit) -> list[str]:
    if audit.inputs.seen:
        return []
    table = class_table(audit).query("defense == 'none'")
    table = table if audit.inputs.evade is None else table[table["label"] == audit.inputs.classes[audit.inputs.evade]]
    balanced = table.groupby(["threat", "attack"])["accuracy"].mean()
    what = "balanced accuracy" if audit.inputs.evade is None else "share caught"
    return [
        f"- **The classifier already fails on the clean texts of {markdown(file)}:** its {what} there is {score:.1%}, "
        f"against {balanced['clean', '']:.1%} on yours, before any attack."
        for (threat, file), score in balanced.items()
        if threat in ("unperturbed", "original") and score < balanced["clean", ""] - FAILING
        if file not in audit.inputs.recipes
    ]


def _judged(audit: Audit, defense: str) -> str:
    name = markdown(model_name(audit, defense))
    where = f" It is saved in `{audit.folders[defense]}/`." if defense in audit.folders else ""
    if reasons := objections(audit, defense):
        unfair = " Texts that your model has seen favor yours." if audit.inputs.seen and defense != HARDENED else ""
        return f"- {name}: not recommended, since {markdown('; '.join(reasons[:3]))}.{unfair}{where}"
    sentences = [f"Under attacks that it did not train on it gains {points(changes(audit, defense)[UNPRACTICED])}."]
    if not audit.inputs.seen:
        scores = check_table(audit).filter([CLEAN, OTHERS], axis=0)
        sentences += [
            f"It scores {row[defense]:.1%} on {title}, against {row['none']:.1%}." for title, row in scores.iterrows()
        ]
    if (worst := _worst_case(audit, defense)) is not None:
        sentences.append(f"In its own worst case, {_outcome(audit, worst, worst.accuracy)}.")
    return f"- {name}: it passes every check below. {' '.join(sentences)}{where}"


def _left_open(audit: Audit, defense: str) -> str:
    """Said unless the defense clearly gains on the worst case, and that attack no longer clearly hurts it."""
    if (worst := _worst_case(audit, "none")) is None:
        return ""
    key = worst.attack, worst.threat
    after = harm_table(audit, defense).set_index(["attack", "threat"]).loc[key]
    if gain(audit.scored(defense, *key), audit.scored("none", *key)).low > 0 and not after.drop_low > 0:
        return ""
    return (
        f"**The recommended model is still vulnerable in the worst case:** {_outcome(audit, worst, after.accuracy)}. "
    )


def _advice(audit: Audit) -> list[str]:
    lead = "**No defense is recommended.**"
    if best := recommendation(audit):
        lead = f"{_left_open(audit, best)}**Recommended: {markdown(model_name(audit, best))}.**"
    return [lead, "\n".join(_judged(audit, name) for name in audit.finalists)] if audit.finalists else []


def _strongest_case(audit: Audit) -> list[str]:
    note = "The attacker trained on a part of your own file, which is the most similar data that they could have."
    return [note] if audit.inputs.one_file else []


def answer(audit: Audit) -> str:
    name, row = verdict(audit)
    who = "your classifier" if audit.inputs.model else "a classifier trained on your data"
    paragraphs = [*_lead(audit, "none"), f"**{VERDICTS[name].format(who)}**"]
    if audit.inputs.seen:
        paragraphs.append(SEEN)
    paragraphs.append("\n".join([*_each_kind(audit), *_worst_class(audit, row), *_failing_already(audit)]))
    return "\n\n".join([*paragraphs, *_strongest_case(audit), *_advice(audit)])


def _changed_words(original: str, cleaned: str) -> str:
    old, new = original.split(), cleaned.split()
    _, first, last, begin, end = next(
        step for step in SequenceMatcher(None, old, new, False).get_opcodes() if step[0] != "equal"
    )
    return f"“{markdown(' '.join(old[first:last])[:40])}” to “{markdown(' '.join(new[begin:end])[:40])}”"


def rewriting(audit: Audit) -> str:
    """What hardening does to clean text."""
    found = cast(pd.DataFrame, audit.rewritten)
    opening = f"**Hardening rewrote {len(found)} of your {len(audit.inputs.target.test)} clean test texts**"
    if found.empty:
        return f"{opening}."
    examples = ", ".join(map(_changed_words, found["original"][:3], found["cleaned"][:3]))
    fixed, broken = (found["after"] & ~found["before"]).sum(), (found["before"] & ~found["after"]).sum()
    return f"{opening}, such as {examples}. That made {counted(fixed, 'prediction')} right and {broken} wrong."


def before_and_after(audit: Audit) -> str:
    """The answer of `l2w harden`."""
    scores = check_table(audit)
    found = changes(audit, HARDENED)
    lines = []
    for title in [CLEAN, *(threats.method(threat) for threat in (*audit.s.attacks, threats.READY))]:
        if title in found:
            figures = "" if audit.inputs.seen else f"{scores['none'][title]:.1%} → **{scores[HARDENED][title]:.1%}**, "
            lines.append(f"- {markdown(title.capitalize())}: {figures}{points(found[title])}")
    title = " ".join(["**Accuracy before and after hardening.**", *_lead(audit, HARDENED, " after hardening")])
    opening = [title, *([SEEN] if audit.inputs.seen else [])]
    return "\n\n".join([*opening, "\n".join(lines), rewriting(audit), *_advice(audit), *_strongest_case(audit)])


def _percent(table: pd.DataFrame) -> pd.DataFrame:
    """To a tenth of a point, as the headline gives them."""
    shares = table.select_dtypes(float)
    return table.assign(**shares.map("{:.1%}".format, na_action="ignore").astype(object).fillna("–"))


def _title(audit: Audit, threat: str) -> str:
    return threats.title(threat) + (" †" if audit.is_seen(threat) else "")


def _method(audit: Audit, threat: str) -> str:
    whose = ", on yours" if threat.startswith(threats.OWN) else ""
    return threats.method(threat) + whose + (" †" if audit.is_seen(threat) else "")


def attack_table(audit: Audit) -> pd.DataFrame:
    """What each attack does to the classifier, to its hardened form, and to a finalist that passes every check."""
    harm = harm_table(audit)
    table = pd.DataFrame(
        {
            "attack": [_method(audit, threat) for threat in harm["threat"]],
            "file": harm["attack"],
            "n": harm["n"],
            "words changed": harm["words_changed"],
            "before": harm["before"],
            "attacked": harm["accuracy"],
            "points lost": [None if pd.isna(row.drop) else points_lost(row) for row in harm.itertuples()],
        }
    )
    if audit.inputs.evade is not None:
        table["gets through, before"] = 1 - harm["before"]
        table["gets through"] = 1 - harm["accuracy"]
    for name in audit.costs.index:
        if name == HARDENED or (name in audit.finalists and not objections(audit, name)):
            left = pd.Series([audit.row(name, row.attack, row.threat)["accuracy"] for row in harm.itertuples()])
            title = HARDENED if name == HARDENED else model_name(audit, name)
            table = table.assign(
                **{title: left} if audit.inputs.evade is None else {f"gets through, {title}": 1 - left}
            )
    return _percent(table)


def unattacked_table(audit: Audit) -> pd.DataFrame:
    """The classifier on clean texts, and under the controls."""
    shown = ["clean", "original", "unattacked", *threats.CONTROLS, *([] if audit.inputs.one_file else ["unperturbed"])]
    rows = audit.results[(audit.results["defense"] == "none") & audit.results["threat"].isin(shown)]
    rows = rows.assign(texts=[_title(audit, threat) for threat in rows["threat"]]).rename(columns={"attack": "file"})
    table = rows[["texts", "file", "n", "accuracy", "low", "high", "balanced_accuracy"]]
    if alarms := false_alarms(audit):
        row = {"texts": "false alarms, on your other texts", "file": "", "accuracy": alarms.pop("rate"), **alarms}
        table = pd.concat([table, pd.DataFrame([row])], ignore_index=True)
    return _percent(table)


def classes_shown(audit: Audit, most: int = 12) -> pd.DataFrame:
    """On clean texts, and under the attack that the verdict rests on. The class that loses most comes first."""
    row = verdict(audit)[1]
    clean = ["clean", "original", *([] if audit.inputs.one_file else ["unperturbed"])]
    attacked = [(row["attack"], threats.untouched_twin(row["threat"])), (row["attack"], row["threat"])]
    cases = [(file, threat) for file, threat in audit.cases if threat in clean or (file, threat) in attacked]
    rows = class_table(audit).query("defense == 'none'")
    rows["right"] = [f"{one.accuracy:.1%} of {one.n}" for one in rows.itertuples()]
    cells = rows.pivot(index="label", columns=["attack", "threat"], values="right")[cases]
    cells.columns = [_title(audit, threat) + (f", of {file}" if file else "") for file, threat in cases]
    worst_first = dict.fromkeys([*class_losses(audit, row).index, *cells.index])
    return cells.loc[list(worst_first)[:most]].rename(str).fillna("–").rename_axis("class")


def _marked(audit: Audit, name: str) -> str:
    return model_name(audit, name) + (" ✓" if name in audit.finalists else "")


def checks_shown(audit: Audit) -> pd.DataFrame:
    return _percent(check_table(audit).rename(columns=lambda name: _marked(audit, name))).rename_axis("check")


def changes_shown(audit: Audit) -> pd.DataFrame:
    found = {model_name(audit, name): changes(audit, name) for name in audit.finalists}
    table = pd.DataFrame(
        {name: {title: points(change) for title, change in its.items()} for name, its in found.items()}
    )
    return table.rename_axis("check")


def defense_table(audit: Audit) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": _marked(audit, name),
            "validation score": cost["validation"],
            "seconds to train": None if pd.isna(cost["seconds"]) else f"{cost['seconds']:.1f}",
            "texts a second": f"{cost['speed']:,.0f}",
        }
        for name, cost in audit.costs.iterrows()
    )
