"""Every setting in one flat, validated object, and the profiles that change its defaults.

Each model, attack and defense reads one group of options. `Settings` is all the groups, so it can stand for any.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from l2w_lib import registry
from l2w_lib.errors import InputError, unknown
from l2w_lib.files import bundled
from l2w_lib.registry import works_on


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):  # YAML reads `yes` as true, which would otherwise pass for 1
        raise ValueError("expected a number")
    return value


Number = BeforeValidator(_not_a_truth_value)
Count = Annotated[int, Number, Field(ge=1)]
Natural = Annotated[int, Number, Field(ge=0)]
Positive = Annotated[float, Number, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Number, Field(gt=0, le=1)]
Fraction = Annotated[float, Number, Field(ge=0, lt=1)]
Part = Literal["gate", "push", "counts", "swap_loss", "averaging"]

STAND_IN = "stand-in"  # in place of a checkpoint or a download: something small, made for the demo corpus
BUILT_IN = (None, "lstm", "tfidf", "ngrams", "untrained", STAND_IN)  # never a path, even if a folder is so named
LANGUAGE_MODEL = "distilbert/distilbert-base-uncased"
JUDGES = (  # of an attacked text's similarity, fluency and sentiment
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilgpt2",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
)
# What tuning chooses in the `paper` profile. The estimators and the audit use these where a setting is null.
TUNED = {
    "delta_epochs": 12,
    "adversarial_epochs": 24,
    "temperature": 10.0,
    "set_training_epochs": 8,
    "strong_set_training_epochs": 8,
    "shield_share": 0.3,
}


def setting(default: Any, text: str, **limits: Any) -> Any:
    return Field(default, description=text, **limits)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class TokenOptions(Options):
    max_tokens: Count = setting(200, "Models read, and attacks change, this many tokens of a review.")


class DeviceOptions(Options):
    device: Literal["auto", "cpu", "cuda", "mps"] = setting(
        "auto", "`auto` keeps small models on the CPU, and puts pretrained ones on CUDA if it works."
    )


class PrecisionOptions(DeviceOptions):
    bfloat16: bool = setting(False, "Run pretrained bases, language models and BERT in 16 bits on hardware for it.")


class BaseOptions(PrecisionOptions, TokenOptions):
    base: str = setting("lstm", "The model: `lstm`, `tfidf`, `ngrams`, a Hugging Face name or folder, or module:Class.")
    base_set_reviews: Count = setting(200, "On a pretrained base, each perturbation set copies this many reviews.")


class TrainingOptions(DeviceOptions):
    hidden: Count = setting(64, "Cells of the LSTM and the GRU.")
    channels: Count = setting(100, "Channels for each kernel width of the CNN.")
    dropout: Fraction = setting(0.2, "Dropout on word vectors and on pooled states.")
    learning_rate: Positive = setting(5e-3, "Adam's rate when training from scratch.")
    finetune_rate: Positive = setting(2e-3, "Adam's rate when training starts from θ.")
    batch_size: Count = setting(32, "Reviews in a training batch.")
    epochs: Count = setting(20, "Most passes over the training data.")
    patience: Count = setting(4, "Stop after this many passes without a better validation loss.")
    stop_loss: Positive | None = setting(None, "Stop at this training loss instead (the paper's rule is 0.5).")
    train_vectors: bool = setting(False, "A new model trains its word vectors too. They are then frozen for a defense.")


class BertOptions(PrecisionOptions):
    bert_checkpoint: str = setting("google-bert/bert-base-uncased", "A Hugging Face name or folder, or `untrained`.")
    bert_tokens: Count = setting(64, "Word pieces that BERT reads and attacks.", ge=3)
    bert_layers: Count | None = setting(4, "Top layers of BERT that are fine-tuned; null takes every one.")
    bert_train_reviews: Count | None = setting(640, "Most reviews that BERT is fine-tuned on; null takes all.")
    bert_epochs: Count = setting(1, "Most passes of fine-tuning.")
    bert_stop_loss: Positive | None = setting(None, "Stop after a pass with this mean loss (the paper's rule is 0.5).")
    bert_rate: Positive = setting(1e-4, "Peak rate of fine-tuning.")


class StepOptions(Options):
    epsilon: Share = setting(0.4, "ε: the largest share of words changed, and the step.")
    stride: Share = setting(0.05, "Share of a review's words swapped between two gradients (at least one word).")


class SynonymOptions(Options):
    synonym_table: str = setting("counter-fitted", "`counter-fitted`, a JSON file of words' synonyms, or `stand-in`.")


class SourceOptions(SynonymOptions, PrecisionOptions):
    masked_lm: str = setting("google-bert/bert-base-uncased", "The model behind `masked_lm` swaps, or `stand-in`.")


class AttackOptions(SourceOptions, StepOptions, TokenOptions):
    candidates: str = setting(
        "neighbors", "`neighbors`, `synonyms`, `masked_lm`, `typos`, `lookalikes`, `disguises`, or your own."
    )
    whole_budget: bool = setting(False, "Go on swapping after the substitute is fooled.")
    every_text: bool = setting(False, "Change at least one word of every text, however short or misjudged.")
    protect_stop_words: bool = setting(False, "Never swap a stop word or a negation, in or out.")
    min_similarity: Share | None = setting(None, "Least cosine between a word and its replacement.")
    stranger_budget: Share = setting(0.15, "Share of words that a stranger changes, if ε allows as many.")


class SetOptions(Options):
    sets: Count = setting(10, "T: perturbation sets wanted.")
    tries: Count = setting(10, "R: tries for one set.")
    epsilon_start: Share = setting(0.9, "The first ε tried.")
    epsilon_min: Share = setting(0.05, "ε never falls below this.")
    gamma: Share = setting(0.05, "γ: how far ε falls after a set that lies too far away.")
    d_max: Share = setting(0.1, "Largest transfer loss of an accepted set.")
    variance_sample: Count | None = setting(256, "Reviews of a set on which its variance is judged; null takes all.")
    set_epsilons: tuple[Share, ...] | None = setting(None, "Skip the search and make one set at each of these ε.")
    set_rounds: Count = setting(1, "Times that a set is attacked, each from the result of the last.")
    set_step: Positive | None = setting(None, "Length of a set's step, whatever its share of words; null takes ε.")


class Learn2WeightOptions(TrainingOptions):
    delta_epochs: Count | None = setting(None, "Passes that turn θ into each θ_j; null tunes it.")
    delta_from_scratch: bool = setting(False, "Train each θ_j from a new random start instead of from θ.")
    delta_shared_seed: bool = setting(False, "Every θ_j gets the same batches, dropout and random start.")
    meta_encoder: Count | None = setting(None, "Cells of the meta learner's encoder; null takes the base's.")
    meta_hidden: Count = setting(96, "Cells of the meta learner's decoder.")
    meta_chunks: Count = setting(8, "Steps in which the decoder emits Δθ.")
    meta_steps: Count = setting(400, "Updates of the meta learner.")
    meta_rate: Positive | None = setting(None, "Learning rate of the meta learner; null takes `learning_rate`.")
    meta_normalize: bool = setting(False, "Batch-normalize what the meta learner's encoder hands its decoder.")
    meta_stop_loss: Positive | None = setting(
        None, "Stop at this training loss, and keep the last weights instead of the best on validation."
    )


class BaselineOptions(TrainingOptions, StepOptions):
    adversarial_epochs: Count | None = setting(None, "Passes of adversarial training; null tunes it.")
    temperature: Positive | None = setting(None, "Temperature of distillation; null tunes it.")
    set_training_epochs: Count | None = setting(None, "Passes over all the sets in set training; null tunes it.")


class StrongOptions(Learn2WeightOptions, SetOptions):
    """Chosen on validation data of `toys_games` by benchmarks/strong_sets.py, and then frozen."""

    strong_epsilon: Share = setting(0.45, "Share of the words that are changed in each strong set.")
    strong_set_step: Positive = setting(0.4, "`set_step` for strong sets.")
    strong_delta_epochs: Count = setting(24, "`delta_epochs` for strong sets.")
    strong_meta_encoder: Count = setting(64, "`meta_encoder` for strong sets.")
    strong_meta_steps: Count = setting(600, "`meta_steps` for strong sets.")
    strong_meta_rate: Positive = setting(5e-3, "`meta_rate` for strong sets.")
    strong_set_training_epochs: Count | None = setting(None, "`set_training_epochs` for strong sets; null tunes it.")


class ShieldingOptions(Options):
    shield_samples: Count = setting(100, "Samples of a review's words that vote in Sample Shielding.")
    shield_share: Share | None = setting(0.3, "Share of the words that a sample keeps; null tunes it.")


class PlusOptions(TrainingOptions, StepOptions):
    plus_surrogates: Count = setting(5, "Models whose gradients make the training swaps.", ge=2)
    plus_surrogate_epochs: Count = setting(6, "Passes that train each surrogate on half of the data.")
    plus_hidden: Count = setting(48, "Cells in each direction of the word-by-word meta learner.")
    plus_steps: Count = setting(600, "Updates of meta learner and classifier together.")
    plus_without: Part | None = setting(None, "Leave one part out, for the ablation.")


class CleaningOptions(SynonymOptions, PrecisionOptions, TokenOptions):
    repair: bool = setting(True, "Hardening undoes disguised and mistyped words.")
    protect: tuple[str, ...] = setting((), "Words that hardening never changes.")
    restore: bool = setting(False, "Hardening puts back the synonym that a language model finds likelier.")
    restore_in_context: bool = setting(True, "False weighs each word alone: the static twin, for the ablation.")
    false_alarms: Share | None = setting(0.05, "Most ordinary texts that are flagged, as a share; null is none.", lt=1)
    language_model: str | None = setting(
        None,
        "A masked language model that flags swapped words, or `stand-in`. Without one, `restore` takes DistilBERT.",
    )


class HardeningOptions(CleaningOptions):
    tune: bool = setting(True, "Hardening trains an adapter for a checkpoint, and keeps it if validation gains.")
    tune_updates: Count = setting(100, "Updates of that adapter.")


class AttackerOptions(TrainingOptions, BertOptions, AttackOptions):
    """All that an attacker may read."""


class DefenderOptions(StrongOptions, BaselineOptions, ShieldingOptions, PlusOptions, HardeningOptions, BaseOptions):
    """All that a defender may read."""


class Pair(NamedTuple):
    target: str
    attack: str  # the attacker's domain


Pairs = Annotated[tuple[Pair, ...], Field(min_length=1)]
Architecture = Literal["bert", "lstm", "gru", "cnn", "logreg"]
Algorithm = Literal["fgsm", "rand_fgsm", "bim", "deepfool", "hotflip", "salient", "triggers", "textfooler"]
Reading = Literal["counter-fitted swaps", "trained word vectors", "dropout 0.8 and stop at 0.5"]

FGSM_THREATS = ("fgsm_stop", "fgsm_whole", "fgsm_repeated", "fgsm_reversed")
THREATS = (*get_args(Algorithm), *FGSM_THREATS, *registry.SOURCES, "padding")
PAPER_DEFENSES = ("none", "adversarial_training", "distillation", "set_training", "learn2weight")
STRONG_DEFENSES = ("set_training_strong", "learn2weight_strong")
CONTROLS = ("mean_delta", "shuffled_delta", "static_twin")
STRONG_CONTROLS = (*(name + registry.STRONG for name in CONTROLS), "opposite")
PLUS = "learn2weight_plus"
PLUS_CONTROLS = ("shuffled_delta_plus", "static_twin_plus")
DEFENSES = tuple(registry.DEFENSES)
DEFAULT_VECTORS = ("fdu-mtl", "demo")  # outside a study, `corpus` says only whose word vectors are the default
LEAST_THEORY_DOMAINS = 4  # with fewer, resampling whole domains gives no interval
PRODUCT_DOMAINS = (
    *("books", "dvd", "video", "music", "magazines", "software", "electronics", "camera_photo", "toys_games"),
    *("baby", "apparel", "sports_outdoors", "kitchen_housewares", "health_personal_care"),
)


def _against(targets: Iterable[str], attackers: Iterable[str]) -> tuple[Pair, ...]:
    return tuple(Pair(target, attacker) for target in targets for attacker in attackers if attacker != target)


def every_pair(domains: Iterable[str]) -> tuple[Pair, ...]:
    return _against(tuple(domains), tuple(domains))


class DataOptions(Options):
    corpus: str = setting("fdu-mtl", "`fdu-mtl`, `demo` (synthetic), a folder or file of your own, or module:Class.")
    embeddings: str | None = setting(None, "A GloVe or word2vec text file; null takes the corpus's own.")
    vocabulary: Count = setting(50_000, "Rows of the vectors file that form the dictionary.")
    deduplicate: bool = setting(True, "Drop repeated texts before splitting.")
    validation_share: Share = setting(0.15, "Share of the training data held out for validation.", lt=1)


class Settings(DataOptions, AttackerOptions, DefenderOptions):
    """A misspelled or ill-typed setting raises. Build one with `validated`, and vary it with `replace`."""

    # Scope
    profile: str = setting("paper", "The profile that supplies every value not given.")
    notebooks: tuple[str, ...] | None = setting(
        tuple(f"{number:02}" for number in range(1, 11)), "Numbers of the notebooks to run; null runs them all."
    )
    seeds: tuple[Natural, ...] = setting((0, 1, 2), "Each seed is a new split and new models.", min_length=1)
    few_seeds: Count = setting(3, "How many of `seeds` serve what is costlier than Tables 2 and 3.")
    table2_pairs: Pairs | Literal["all"] = setting(
        _against(("books", "magazines", "baby"), ("books", "magazines", "baby", "dvd")),
        "[target, attack] pairs of Table 2, or `all` for every pair of `domains`.",
    )
    table3_pairs: Pairs = setting(
        _against(("magazines", "baby"), ("books", "magazines", "baby", "dvd")), "[target, attack] pairs of Table 3."
    )
    table4_pairs: Pairs = setting(
        _against(("books", "dvd", "electronics"), ("books", "dvd", "kitchen_housewares", "electronics")),
        "[target, attack] pairs of Table 4.",
    )
    domains: tuple[str, ...] = setting(
        ("books", "dvd", "magazines", "baby", "kitchen_housewares", "electronics"),
        "Domains compared with each other in notebook 01.",
        min_length=2,
    )
    architectures: tuple[Architecture, ...] = setting(
        ("bert", "lstm", "gru", "cnn", "logreg"), "Substitutes of Table 4.", min_length=1
    )
    defenses: tuple[str, ...] = setting(
        (*PAPER_DEFENSES, *STRONG_DEFENSES), "Rows of Table 3; `module:Class` adds your own.", min_length=1
    )
    export_adversarial: bool = setting(False, "Also write the attacked reviews to `adversarial_reviews.csv`.")
    jobs: Count = setting(2, "Worker processes, and notebooks side by side. Results do not depend on it.")
    seeds_folder: str | None = setting(None, "Where each measured outcome is kept, and looked for first.")
    redraw: bool = setting(False, "Read `seeds_folder` whatever code measured it, and add no outcome to it.")
    portable: bool = setting(False, "Small models round alike on any x86-64 processor with AVX2, and take longer.")
    max_reviews: Count | None = setting(None, "Use a stratified sample of each domain.", ge=50)
    test_share: Share = setting(0.2, "Share of a domain held out for testing.", lt=1)
    short_test: Count | None = setting(None, "Instead of `test_share`, test on this many reviews of 15 to 80 words.")
    bert_seeds: Count = setting(1, "How many of `seeds` the BERT column uses.")
    bert_test_reviews: Count | None = setting(120, "Most test reviews that BERT attacks; null takes all.")
    tuning_domain: str = setting("toys_games", "The one domain whose validation data tunes the defenses.")

    # Testing the claims
    attacks: tuple[str, ...] = setting(
        ("fgsm", "rand_fgsm", "bim", "deepfool", "hotflip", "triggers", "textfooler", "salient"),
        "Transfer attacks that are compared, and that make up the worst case. FGSM is always among them.",
    )
    budgets: tuple[Share, ...] = setting((0.1, 0.2, 0.4), "Values of ε for strength against budget.", min_length=1)
    judges: Literal["pretrained", "stand-in"] = setting("pretrained", "Who judges meaning; stand-ins need no download.")
    judged_reviews: Count = setting(40, "Reviews of each attack that the judges read, from those of 20 to 60 words.")
    adaptive_reviews: Count = setting(30, "Reviews of each attack domain that adaptive attackers work on.")
    theory_domains: tuple[str, ...] = setting(PRODUCT_DOMAINS, "Domains whose pairs test the theory.", min_length=2)
    practice_as_attacker: bool = setting(False, "The defender's own attack uses `candidates` and `whole_budget` too.")
    strengths: tuple[Share, ...] = setting(
        (0.1, 0.2, 0.3, 0.6, 0.9), "Other values of `strong_epsilon`, for notebook 08."
    )
    readings: tuple[Reading, ...] | None = setting(
        None, "Other interpretations that notebook 08 tries; null takes all."
    )
    resamples: Count = setting(2000, "Draws of each bootstrap and permutation test.", ge=100)

    # Attackers that no defense has met
    bases: tuple[str, ...] = setting(
        ("tfidf", "lstm", "intfloat/e5-small-v2", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"),
        "The models that notebook 12 defends.",
        min_length=1,
    )

    pretrained_base: str | None = setting(
        None, "An encoder that an audit also tries, with a head trained on your file."
    )
    char_ngrams: bool = setting(False, "An audit also tries a linear model of character n-grams.")

    @field_validator("seeds", "domains", "architectures", "defenses", "table2_pairs", "table3_pairs", "table4_pairs")
    @classmethod
    def _no_repeats(cls, values: Any) -> Any:
        if isinstance(values, tuple) and len(set(values)) < len(values):
            raise ValueError("an entry is listed twice")
        return values

    @field_validator("notebooks", mode="before")
    @classmethod
    def _two_digits(cls, numbers: Any) -> Any:
        return [str(number).zfill(2) for number in numbers] if isinstance(numbers, list | tuple) else numbers

    @field_validator("table2_pairs", "table3_pairs", "table4_pairs")
    @classmethod
    def _two_domains(cls, pairs: Any) -> Any:
        if pairs != "all" and any(target == attacker for target, attacker in pairs):
            raise ValueError("a pair needs two different domains")
        return pairs

    @field_validator("defenses", "attacks")
    @classmethod
    def _known_names(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        what, known = ("defense", DEFENSES) if info.field_name == "defenses" else ("attack", THREATS)
        for name in names:
            registry.require_known(what, name, known)
        return names

    @field_validator("candidates")
    @classmethod
    def _known_source(cls, name: str) -> str:
        registry.require_known("source of candidates", name, ["neighbors", *registry.SOURCES])
        return name

    @field_validator("redraw")
    @classmethod
    def _has_a_folder(cls, redraw: bool, info: ValidationInfo) -> bool:
        if redraw and not info.data.get("seeds_folder"):
            raise ValueError("it needs a seeds_folder")
        return redraw

    @property
    def attack_pairs(self) -> tuple[Pair, ...]:
        """`table2_pairs`, with `all` spelled out."""
        return every_pair(self.domains) if self.table2_pairs == "all" else self.table2_pairs

    @property
    def synthetic(self) -> bool:
        return self.corpus == "demo"

    @property
    def inputs(self) -> list[str]:
        """Whatever may name a file or folder that is read."""
        named = self.corpus, self.embeddings, self.synonym_table, self.base, *self.bases, self.pretrained_base
        named += self.bert_checkpoint, self.masked_lm, self.language_model
        return [name for name in named if name and name not in (*BUILT_IN, *DEFAULT_VECTORS, "counter-fitted")]

    @property
    def with_few_seeds(self) -> "Settings":
        return self.replace(seeds=self.seeds[: self.few_seeds])

    def replace(self, **changes: Any) -> "Settings":
        return validated({**self.model_dump(), **changes})


def validated(values: Mapping[str, Any]) -> Settings:
    for name in values:
        if name not in Settings.model_fields:
            raise InputError(unknown("setting", name, Settings.model_fields))
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        reason = "expected a list, such as [a, b]" if first["type"] == "tuple_type" else first["msg"]
        raise InputError(
            f"Setting {name} cannot be {values[name]!r}: {reason.removeprefix('Value error, ')}. "
            f"({name}: {Settings.model_fields[name].description})"
        ) from None


RETIRED_READINGS = (
    *("shared order", "normalized code", "large meta learner", "repeated steps", "the attacker's step", "d_max 0.3"),
    *("d_max 0.5", "spread ε", "shared random start", "d_max 0.5 and large meta learner", "whole budget", "all four"),
)


def profile_names() -> list[str]:
    return sorted(path.stem for path in bundled("params").glob("*.yaml"))


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        values = yaml.safe_load(content)
        node = yaml.compose(content, yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a profile's name or a YAML file.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `setting: value` lines, such as `seeds: [0, 1]`.")
    names = [name.value for name, _ in node.value]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"{path} gives {twice} twice. Keep one.")
    return values


def parse_overrides(entries: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE`, with the value in YAML. A list may drop its brackets: `seeds=0,1`."""
    values = {}
    for entry in entries:
        name, equals, text = (part.strip() for part in entry.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as seeds=[0,1], not {entry!r}.")
        field = Settings.model_fields.get(name)
        if field and "tuple" in str(field.annotation) and not text.startswith("[") and text not in ("null", "all"):
            text = f"[{text}]"
        try:
            values[name] = yaml.safe_load(text)
        except yaml.YAMLError:
            raise InputError(f"Cannot read the value in --set {entry}. Write lists as [a, b], in quotes.") from None
    return values


def _migrated(values: dict[str, Any]) -> dict[str, Any]:
    """A parameter file may name notebooks 14 and 15, or their readings. What is left of them is in notebook 08."""
    if isinstance(numbers := values.get("notebooks"), list | tuple):
        values["notebooks"] = list(dict.fromkeys("08" if str(name)[:2] in ("14", "15") else name for name in numbers))
    if isinstance(readings := values.get("readings"), list | tuple):
        values["readings"] = [name for name in readings if name not in RETIRED_READINGS]
    return values


def load_settings(profile: str, overrides: Mapping[str, Any] | None = None) -> Settings:
    """A file's `profile` key names the profile that fills its gaps: else `paper` for real data, and `demo` if not."""
    names = profile_names()
    if profile in names:
        values: dict[str, Any] = {"profile": profile}
    elif Path(profile).suffix or Path(profile).is_file():
        values = read_yaml(Path(profile))
    else:
        raise InputError(f"{unknown('profile', profile, names)} Give one of {', '.join(names)}, or a YAML file.")
    values = _migrated({**values, **(overrides or {})})
    base = values.get("profile", "demo" if values.get("corpus", "demo") == "demo" else "paper")
    if base not in names:
        raise InputError(f"{unknown('profile', base, names)} `profile` names the one that supplies missing values.")
    s = validated(read_yaml(bundled("params") / f"{base}.yaml") | values)
    followers = {"defenses": [name for name in s.defenses if works_on(name, s.base)] or ["none"], **_from_corpus(s)}
    return s.replace(**{name: value for name, value in followers.items() if name not in values})


def _from_corpus(s: Settings) -> dict[str, Any]:
    """For a user's own corpus: all of its domains, in as many pairs as the profile has, and judges that fit it."""
    if s.corpus in ("demo", "fdu-mtl"):
        return {}
    from l2w_lib.data import corpus

    names = list(corpus.read_corpus(corpus.location(s)))
    if isinstance(corpus.open_corpus(corpus.location(s)), corpus.Amazon) and set(s.domains) <= set(names):
        return {}
    if len(names) < 2:
        raise InputError(f"{s.corpus} has one domain, {names[0]}. An attacker needs a second: add a file for it.")
    pairs = every_pair(names)
    return {
        "domains": names,
        "theory_domains": names,
        "tuning_domain": names[-1],
        "table2_pairs": "all",
        "table3_pairs": pairs[: len(s.table3_pairs)],
        "table4_pairs": pairs[: len(s.table4_pairs)],
        "judges": s.judges if corpus.is_sentiment(s) else "stand-in",  # the pretrained one knows only sentiment
    }


def differences_from_profile(s: Settings) -> dict[str, Any]:
    """The overrides that give `s` again, though some settings follow from its corpus and its base."""
    usual = [load_settings(s.profile, given) for given in ({}, {"corpus": s.corpus, "base": s.base})]
    differing = {name for name in Settings.model_fields if any(getattr(s, name) != getattr(u, name) for u in usual)}
    return s.model_dump(mode="json", include=differing)
