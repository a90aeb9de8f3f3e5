"""Other readings of the method: ablations, and Learn2Weight trained on real domains. One target, one seed."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from l2w_lib.config import Settings
from l2w_lib.defenses.controls import mean_delta
from l2w_lib.defenses.learn2weight import fit_learn2weight, weight_differences
from l2w_lib.defenses.perturbation_sets import DataCopy
from l2w_lib.experiment.grading import Trial, grade, results_frame, trials
from l2w_lib.seeding import derive
from l2w_lib.study.attacking import attacked, attacker, classifier, data
from l2w_lib.study.defending import require_tuned
from l2w_lib.study.parallel import run_tasks
from l2w_lib.study.scoring import scored, threat_texts
from l2w_lib.study.step import step


def first_target(s: Settings) -> tuple[str, list[tuple[str, str]]]:
    """The first target of Table 3, and its pairs."""
    target = s.table3_pairs[0][0]
    return target, [pair for pair in s.table3_pairs if pair[0] == target]


def measure_variants(
    variants: Mapping[str, Settings], defenses: Sequence[str], threats: Sequence[str] = ("fgsm",)
) -> pd.DataFrame:
    """`measure` under each of several settings, which are named in a column `variant`."""
    s = next(iter(variants.values()))
    cases = trials(first_target(s)[1], s.seeds[:1], defenses, threats)
    run_tasks(scored, [(variant, cases[0].canonical()) for variant in variants.values()])  # their models, side by side
    found = iter(run_tasks(scored, [(variant, case.canonical()) for variant in variants.values() for case in cases]))
    parts = [results_frame((case, next(found)) for case in cases).assign(variant=name) for name in variants]
    return pd.concat(parts, ignore_index=True)


@step()
def with_real_domains(
    s: Settings,
    target: str,
    attacks: Sequence[str],
    seed: int,
    domains: Sequence[str],
    under_attack: bool,
    threats: Sequence[str] = ("fgsm",),
) -> pd.DataFrame:
    """Learn2Weight with other domains' training reviews in place of its sets. This breaks the paper's threat model.

    With `under_attack`, each domain's own substitute attacks those reviews, as it does the test reviews.
    """
    base = classifier(s, target, seed)
    own = derive("real domains", target, seed)

    def copy(domain: str) -> DataCopy:
        parts = data(s, domain, seed)
        texts = [parts.train.texts, parts.validation.texts]
        if under_attack and domain != target:
            theirs = dataclasses.replace(attacker(s, domain, seed), seed=own)
            texts = [theirs.rewrite("fgsm", part)["adversarial"].tolist() for part in (parts.train, parts.validation)]
        return DataCopy(base.ids(texts[0]), parts.train.labels, base.ids(texts[1]), parts.validation.labels)

    copies = [copy(domain) for domain in (target, *domains)]
    differences = weight_differences(base, copies, require_tuned(s.delta_epochs), s, own)
    model, history = fit_learn2weight(base, copies, differences, s, own)
    models = {"learn2weight": model, "mean_delta": mean_delta(model)}
    cases = trials([(target, domain) for domain in attacks], [seed], models, threats)
    results = [(trial, grade(models[trial.defense], threat_texts(s, trial))) for trial in cases]
    return results_frame(results).assign(meta_loss=min(held_out for _, held_out in history))


def fooled_only(s: Settings, results: pd.DataFrame) -> pd.DataFrame:
    """The same results, counting only the attacks that fooled the substitute."""
    kept = []
    for row in results.itertuples(index=False):
        trial = Trial._make(row[: len(Trial._fields)])
        if trial.threat == "fgsm":
            examples = attacked(s, trial.attack, trial.seed, "lstm", "fgsm")
            fooled = examples["fooled_substitute"].to_numpy()
            kept.append((trial, (row.correct[fooled], float(np.mean(examples["words_changed"][fooled])))))
        else:
            kept.append((trial, (row.correct, row.words_changed)))
    return results_frame(kept)
