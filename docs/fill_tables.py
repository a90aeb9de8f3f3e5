"""`make tables`: write the tables of the README and the report from the committed results."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from l2w_lib.recipes import RECIPES
from l2w_lib.report.tables import DEFENSE_NAMES, published, spread

ROOT = Path(__file__).parents[1]
TABLE2_ROWS = {
    "original": "Own domain, clean",
    "after_attack": "After the attack",
    "stops_at_success": "… if it stops once the substitute is fooled",
    "random_control": "After as many random substitutions (our control)",
}
TABLE3_ROWS = DEFENSE_NAMES | {
    "set_training": "Set training, near sets",
    "learn2weight": "Learn2Weight, near sets",
    "learn2weight_plus": "Learn2Weight+, a word filter (ours)",
    "oracle": "An oracle that drops exactly the substituted words",
    "encoder_clean": "Fine-tuned encoder, clean reviews",
    **{f"encoder_{sets}": f"Fine-tuned encoder, {recipe.title}" for sets, recipe in RECIPES.items()},
}


def measured(name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / f"outputs/paper/tables/{name}.csv")


def over_seeds(table: pd.DataFrame, column: str) -> str:
    return spread(table.groupby("seed")[column].mean()).replace(" ", "\N{NO-BREAK SPACE}")


def table2(rows: list[list[str]]) -> Iterator[list[str]]:
    paper = published(2)
    for column, title in TABLE2_ROWS.items():
        yield [title, f"{paper[column].mean():.3f}" if column in paper else "–", over_seeds(measured("table2"), column)]


def table3(rows: list[list[str]]) -> Iterator[list[str]]:
    paper = published(3).groupby("defense")["accuracy"].mean()
    for defense, own in measured("table3").groupby("defense", sort=False):
        figures = [over_seeds(own, column) for column in ("accuracy", "unattacked", "reversed")]
        yield [TABLE3_ROWS[defense], f"{paper[defense]:.3f}" if defense in paper else "–", *figures]


def no_leak(rows: list[list[str]]) -> Iterator[list[str]]:
    for defense, own in measured("no_leak").groupby("defense", sort=False):
        threats = "fgsm", "fgsm_reversed", "unattacked", "clean"
        yield [TABLE3_ROWS[defense], *(over_seeds(own[own["threat"] == threat], "accuracy") for threat in threats)]


def verdicts(rows: list[list[str]]) -> Iterator[list[str]]:
    """The other columns are prose, and stay."""
    last = measured("claims").fillna({"sets": ""}).groupby(["claim", "sets"])["verdict"].last()
    for number, claim, _, comment in rows:
        found = last[int(number)]
        each = (f"{found[sets]} on {recipe.title}" for sets, recipe in RECIPES.items() if sets in found)
        verdict = found.item() if len(found) == 1 else "; ".join(each)
        yield [number, claim, verdict, comment]


# Each table is known by the start of its header.
TABLES = {
    "README.md": {"| Table 3 |": table3},
    "docs/report.md": {"| Table 2,": table2, "| | Claim,": verdicts, "| Table 3's pairs |": no_leak},
}


def filled(page: str) -> str:
    text = (ROOT / page).read_text(encoding="utf-8")
    for header, make in TABLES[page].items():
        [body] = re.findall(rf"(?m)^{re.escape(header)}.*\n.*\n((?:\|.*\n)+)", text)
        rows = [line[2:-2].split(" | ") for line in body.splitlines()]
        text = text.replace(body, "".join(f"| {' | '.join(row)} |\n" for row in make(rows)))
    return text


if __name__ == "__main__":
    for name in TABLES:
        (ROOT / name).write_text(filled(name), encoding="utf-8")
