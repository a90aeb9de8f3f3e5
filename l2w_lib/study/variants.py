"""Other readings of the method: ablations, and Learn2Weight trained on real domains. One target, one seed."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from l2w_lib.attacks import make_attack
from l2w_lib.config import Settings
from l2w_lib.defenses.controls import mean_delta
from l2w_lib.defenses.learn2weight import fit_learn2weight, weight_differences
from l2w_lib.defenses.perturbation_sets import Copy
from l2w_lib.models.base import Ids
from l2w_lib.seeding import derive
from l2w_lib.study.attacking import attacked, classifier, data
from l2w_lib.study.defending import chosen
from l2w_lib.study.parallel import run_tasks
from l2w_lib.study.scoring import Trial, graded, results_frame, scored, threat_texts, trials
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


@step(version=1)
def with_real_domains(
    s: Settings, target: str, attacks: Sequence[str], seed: int, domains: Sequence[str], under_attack: bool
) -> pd.DataFrame:
    """Learn2Weight with other domains' training reviews in place of its sets. This breaks the paper's threat model.

    With `under_attack`, each domain's own substitute attacks those reviews, as it does the test reviews.
    """
    base, own = classifier(s, target, seed), derive("real domains", target, seed)

    def copy(domain: str) -> Copy:
        parts = data(s, domain, seed)
        ids: list[Ids] = [base.ids(part.texts) for part in (parts.train, parts.validation)]
        if under_attack and domain != target:
            substitute, attack = classifier(s, domain, seed), make_attack("fgsm", s)
            ids = [
                attack(substitute, base.lexicon.encode(p.texts), p.labels, own).ids
                for p in (parts.train, parts.validation)
            ]
        return Copy(ids[0], parts.train.labels, ids[1], parts.validation.labels)

    copies = [copy(domain) for domain in (target, *domains)]
    differences = weight_differences(base, copies, chosen(s.delta_epochs), s, own)
    model, history = fit_learn2weight(base, copies, differences, s, own)
    models, results = {"learn2weight": model, "mean_delta": mean_delta(model)}, []
    for trial in trials([(target, attack) for attack in attacks], [seed], models):
        shown = threat_texts(s, trial)
        predicted = models[trial.defense].predict(shown["adversarial"].tolist())
        results.append((trial, graded(predicted, shown)))
    return results_frame(results).assign(meta_loss=min(held_out for _, held_out in history))


def fooled_only(s: Settings, results: pd.DataFrame) -> pd.DataFrame:
    """The same results, counting only the attacks that fooled the substitute."""
    kept = []
    for row in results.itertuples(index=False):
        trial, correct, changed = Trial._make(row[: len(Trial._fields)]), row.correct, row.words_changed
        if trial.threat == "fgsm":
            examples = attacked(s, trial.attack, trial.seed, "lstm", "fgsm")
            fooled = examples["fooled_substitute"].to_numpy()
            correct, changed = correct[fooled], float(np.mean(examples["words_changed"][fooled]))
        kept.append((trial, (correct, changed)))
    return results_frame(kept)
