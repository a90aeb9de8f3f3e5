"""Every defense against every threat, on the pairs of Table 3."""

import numpy as np
import pandas as pd

from l2w_lib.config import CONTROLS, PAPER_DEFENSES, PLUS, PLUS_CONTROLS, STRONG_CONTROLS, STRONG_DEFENSES, Settings
from l2w_lib.experiment.grading import Grade, Trial, grade, results_frame, trials
from l2w_lib.seeding import derive
from l2w_lib.study.attacking import attacked
from l2w_lib.study.defending import defended, predictor
from l2w_lib.study.domains import balanced_accuracy
from l2w_lib.study.parallel import run_cases
from l2w_lib.study.preparing import measure
from l2w_lib.study.scoring import about_reviews
from l2w_lib.study.step import step

# The attacker holds the defended model: gradients pass through its meta learner, or its outputs are searched.
ADAPTIVE = {"adaptive": "salient", "adaptive_fgsm": "fgsm", "adaptive_gradient_free": "textfooler"}
PARENTS = {
    "shuffled_delta": "learn2weight",
    "shuffled_delta_strong": "learn2weight_strong",
    "shuffled_delta_plus": PLUS,
    "sample_shielding": "none",
}
PLAIN = ("clean", "unperturbed", "unattacked", "random", "fgsm_reversed", "fgsm_predicted_label", "fgsm_true_label")


def transfer_attacks(s: Settings) -> list[str]:
    return list(dict.fromkeys(["fgsm", *s.attacks]))


def all_defenses(s: Settings) -> list[str]:
    """The claims need the paper's rows and their controls, whatever else is asked for."""
    needed = [*PAPER_DEFENSES, *STRONG_DEFENSES, *CONTROLS, *STRONG_CONTROLS]
    return list(dict.fromkeys([*needed, *s.defenses, *(PLUS_CONTROLS if PLUS in s.defenses else ())]))


@step()
def white_box_texts(s: Settings, target: str, domain: str, seed: int, defense: str, algorithm: str) -> pd.DataFrame:
    from l2w_lib.attacks import attack_texts, make_attack

    kept = attacked(s, domain, seed, "lstm", "fgsm").head(s.adaptive_reviews)
    model = defended(s, target, seed, defense)
    texts = kept["original"].tolist()
    return attack_texts(make_attack(algorithm, s), model, texts, kept["label"].to_numpy(), derive(domain, seed))


@step(outcome=True)
def white_box(s: Settings, target: str, domain: str, seed: int, defense: str, threat: str) -> Grade:
    """A shuffled control or a vote has no gradient for one review, so it is shown the texts made against its parent."""
    shown = white_box_texts(s, target, domain, seed, PARENTS.get(defense, defense), ADAPTIVE[threat])
    return grade(predictor(s, target, seed, defense), shown)


def worst_case(results: pd.DataFrame) -> pd.DataFrame:
    """A review counts only if it survives every attack in `results`. `words_changed` is the attacks' mean."""
    return results_frame(
        (Trial._make([*key, "worst_case", "lstm"]), (np.all(list(part["correct"]), 0), part["words_changed"].mean()))
        for key, part in results.groupby(["target", "attack", "seed", "defense"], sort=False)
    )


def transfer_results(s: Settings, defenses: list[str]) -> pd.DataFrame:
    results = measure(s, trials(s.table3_pairs, s.seeds, defenses, [*PLAIN, *transfer_attacks(s)]))
    return pd.concat([results, worst_case(results[results["threat"].isin(transfer_attacks(s))])], ignore_index=True)


def adaptive_results(s: Settings, defenses: list[str]) -> pd.DataFrame:
    """One seed. What offers no gradients is left out: a user's own defense, and hardening (see `hardening.queried`)."""
    with_gradients = [name for name in defenses if ":" not in name and name not in ("hardened", "opposite")]
    cases = trials(s.table3_pairs, s.seeds[:1], with_gradients, ADAPTIVE)
    found = run_cases(white_box, s, [case[:5] for case in cases])
    return results_frame((case, found[case[:5]]) for case in cases)


def by_review(s: Settings, results: pd.DataFrame) -> pd.DataFrame:
    """For results on the reviews that the attacker keeps: balanced accuracy, and accuracy by Definition 1.

    That counts only the attacks that fooled the substitute.
    """
    sources = list(results[["attack", "seed", "architecture"]].itertuples(index=False, name=None))
    about = run_cases(about_reviews, s, sources)
    rows = []
    for source, correct in zip(sources, results["correct"], strict=True):
        fooled = about[source]["fooled_substitute"].to_numpy()
        rows.append(
            {
                "balanced_accuracy": balanced_accuracy(correct, about[source]["label"].to_numpy()),
                "n_fooled": fooled.sum(),
                "fooled_only": correct[fooled].mean() if fooled.any() else np.nan,
            }
        )
    return results.join(pd.DataFrame(rows, results.index))


def select(results: pd.DataFrame, defense: str = "none", threat: str = "fgsm") -> pd.DataFrame:
    return results[(results["defense"] == defense) & (results["threat"] == threat)]
