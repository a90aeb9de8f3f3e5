"""The paper's settings, in one flat, validated object.

Each model, attack and defense reads one group of options. `Settings` is all the groups, so it can stand for any.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from l2w_lib.errors import InputError, unknown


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

STAND_IN = "stand-in"  # in place of a checkpoint or a download: something small, made for the demo corpus
BUILT_IN = (None, "lstm", "tfidf", "ngrams", "untrained", STAND_IN)  # never a path, even if a folder is so named
JUDGES = (  # of an attacked text's similarity, fluency and sentiment
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilgpt2",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
)
# What tuning chooses in the `paper` profile. These stand in for a setting that is still null when it is used.
TUNED = {
    "delta_epochs": 12,
    "adversarial_epochs": 24,
    "temperature": 10.0,
    "set_training_epochs": 8,
    "strong_set_training_epochs": 8,
}


def setting(default: Any, text: str, **limits: Any) -> Any:
    return Field(default, description=text, **limits)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)  # most groups are never built alone

    @classmethod
    def taken_from(cls, s: "Options", **changes: Any) -> Self:
        """This group of the settings `s`, with some changes."""
        return cls(**{name: getattr(s, name) for name in cls.model_fields if name not in changes}, **changes)


def tuned_value(s: Options, name: str) -> Any:
    return getattr(s, name) or TUNED[name]


class TokenOptions(Options):
    max_tokens: Count = setting(200, "Tokens of a review that models read and attacks change. An audit attacks all.")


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
    stride: Share = setting(0.05, "Share of a review's words replaced between two gradients (at least one word).")


class SynonymOptions(Options):
    synonym_table: str = setting("counter-fitted", "`counter-fitted`, a JSON file of words' synonyms, or `stand-in`.")


class SwapOptions(SynonymOptions, StepOptions):
    candidates: str = setting(
        "neighbors", "`neighbors`, `synonyms`, `masked_lm`, `typos`, `lookalikes`, `disguises`, or your own."
    )
    whole_budget: bool = setting(True, "Go on substituting words after the substitute is fooled.")


class PracticeOptions(SwapOptions):
    practice_as_attacker: bool = setting(True, "The defender's own attack uses `candidates` and `whole_budget` too.")


class AttackOptions(SwapOptions, PrecisionOptions, TokenOptions):
    every_text: bool = setting(False, "Change at least one word of every text, however short or misjudged.")
    protect_stop_words: bool = setting(False, "Never remove or insert a stop word or a negation.")
    min_similarity: Share | None = setting(None, "Least cosine between a word and its replacement.")
    stranger_budget: Share = setting(0.15, "Share of words that an independent attacker changes, up to ε.")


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


class DeltaOptions(TrainingOptions):
    delta_epochs: Count | None = setting(None, "Passes that turn θ into each θ_j; null tunes it.")
    delta_from_scratch: bool = setting(False, "Train each θ_j from a new random start instead of from θ.")
    delta_shared_seed: bool = setting(False, "Every θ_j gets the same batches, dropout and random start.")


class MetaOptions(TrainingOptions):
    meta_encoder: Count | None = setting(None, "Cells of the meta learner's encoder; null takes the base's.")
    meta_hidden: Count = setting(96, "Cells of the meta learner's decoder.")
    meta_chunks: Count = setting(8, "Steps in which the decoder emits Δθ.")
    meta_steps: Count = setting(400, "Updates of the meta learner.")
    meta_rate: Positive | None = setting(None, "Learning rate of the meta learner; null takes `learning_rate`.")
    meta_normalize: bool = setting(False, "Batch-normalize what the meta learner's encoder hands its decoder.")
    meta_stop_loss: Positive | None = setting(
        None, "Stop at this training loss, and keep the last weights instead of the best on validation."
    )


class BaselineOptions(PracticeOptions, TrainingOptions):
    adversarial_epochs: Count | None = setting(None, "Passes of adversarial training; null tunes it.")
    temperature: Positive | None = setting(None, "Temperature of distillation; null tunes it.")
    set_training_epochs: Count | None = setting(None, "Passes over all the sets in set training; null tunes it.")


class StrongOptions(Options):
    """Chosen on validation data of `toys_games` by benchmarks/strong_sets.py, and then frozen."""

    strong_epsilon: Share = setting(0.45, "Share of the words that are changed in each strong set.")
    strong_set_step: Positive = setting(0.4, "`set_step` for strong sets.")
    strong_delta_epochs: Count = setting(24, "`delta_epochs` for strong sets.")
    strong_meta_encoder: Count = setting(64, "`meta_encoder` for strong sets.")
    strong_meta_steps: Count = setting(600, "`meta_steps` for strong sets.")
    strong_meta_rate: Positive = setting(5e-3, "`meta_rate` for strong sets.")
    strong_set_training_epochs: Count | None = setting(None, "`set_training_epochs` for strong sets; null tunes it.")


class BlindOptions(Options):
    """Chosen on validation data of `toys_games` by benchmarks/blind_sets.py, and then frozen."""

    blind_delta_epochs: Count = setting(24, "`delta_epochs` for label-blind sets.")
    blind_set_training_epochs: Count = setting(1, "`set_training_epochs` for label-blind sets.")


class FilterOptions(TrainingOptions):
    """Chosen as `BlindOptions` were."""

    filter_cells: Count = setting(64, "Cells in each direction of the detector in Learn2Weight+.")
    filter_threshold: Share = setting(0.5, "Learn2Weight+ drops a word if its chance of being substituted is higher.")
    plus_steps: Count = setting(1500, "Updates of the detector in Learn2Weight+.")


class AttackerOptions(AttackOptions, TrainingOptions, BertOptions):
    """All that an attacker may read."""


class DefenderOptions(
    BaselineOptions, SetOptions, DeltaOptions, MetaOptions, FilterOptions, StrongOptions, BlindOptions, BaseOptions
):
    """All that a defender may read."""


class Pair(NamedTuple):
    target: str
    attack: str  # the attacker's domain


Pairs = Annotated[tuple[Pair, ...], Field(min_length=1)]
Architecture = Literal["bert", "lstm", "gru", "cnn", "logreg"]
Algorithm = Literal["fgsm", "rand_fgsm", "bim", "deepfool", "hotflip", "salient", "triggers", "textfooler"]
Reading = Literal["counter-fitted swaps", "trained word vectors", "dropout 0.8 and stop at 0.5"]

PAPER_DEFENSES = ("none", "adversarial_training", "distillation", "set_training", "learn2weight")
STRONG_DEFENSES = ("set_training_strong", "learn2weight_strong")
PLUS = "learn2weight_plus"
BLIND_DEFENSES = ("set_training_blind", "learn2weight_blind", PLUS)
CONTROLS = ("mean_delta", "shuffled_delta", "static_twin")
DEFAULT_VECTORS = ("fdu-mtl", "demo")  # outside a study, `corpus` says only whose word vectors are the default
NO_PATH = (*BUILT_IN, *DEFAULT_VECTORS, "counter-fitted")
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
        tuple(f"{number:02}" for number in range(1, 12)), "Numbers of the notebooks to run; null runs them all."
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
        (*PAPER_DEFENSES, *STRONG_DEFENSES, *BLIND_DEFENSES),
        "Rows of Table 3; `module:Class` adds your own.",
        min_length=1,
    )
    export_adversarial: bool = setting(False, "Also write the splits and the attacked reviews, as a benchmark.")
    jobs: Count = setting(2, "Processes that work at once. Results do not depend on it.")
    seeds_folder: str | None = setting(None, "Where predictions are stored, and looked for before any training.")
    redraw: bool = setting(False, "Read `seeds_folder` whatever code measured it, and add nothing to it.")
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
    strengths: tuple[Share, ...] = setting(
        (0.1, 0.2, 0.3, 0.6, 0.9), "Other values of `strong_epsilon`, for notebook 08."
    )
    readings: tuple[Reading, ...] | None = setting(
        None, "Other interpretations that notebook 08 tries; null takes all."
    )
    encoder: str | None = setting(
        "intfloat/e5-small-v2", "What notebook 11 fine-tunes: a checkpoint, `untrained`, or null."
    )
    encoder_reviews: Count = setting(4800, "Reviews, clean or from the sets, that this encoder sees in fine-tuning.")
    encoder_rate: Positive = setting(1e-4, "Peak rate of that fine-tuning.")
    resamples: Count = setting(2000, "Draws of each bootstrap and permutation test.", ge=100)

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
    def with_few_seeds(self) -> Self:
        return self.replace(seeds=self.seeds[: self.few_seeds])

    def paths(self) -> dict[str, str]:
        """The settings whose value may name a file or folder that is read."""
        names = "corpus", "embeddings", "synonym_table", "base", "bert_checkpoint", "encoder"
        return {name: value for name in names if (value := getattr(self, name)) not in NO_PATH}

    @property
    def inputs(self) -> list[str]:
        return list(self.paths().values())

    def transformers_named_by(self, name: str) -> Sequence[str]:
        """The checkpoints, and stand-ins for them, that a step brings in if it reads this setting."""
        if name == "judges":
            return JUDGES if self.judges == "pretrained" else ()
        return [getattr(self, name)] if name in ("base", "bert_checkpoint", "encoder") else ()

    def replace(self, **changes: Any) -> Self:
        return self.validated({**self.model_dump(), **changes})

    @classmethod
    def validated(cls, values: Mapping[str, Any]) -> Self:
        for name in values:
            if name not in cls.model_fields:
                raise InputError(unknown("setting", name, cls.model_fields))
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            reason = "expected a list, such as [a, b]" if first["type"] == "tuple_type" else first["msg"]
            raise InputError(
                f"Setting {name} cannot be {values[name]!r}: {reason.removeprefix('Value error, ')}. "
                f"({name}: {cls.model_fields[name].description})"
            ) from None
