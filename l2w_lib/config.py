"""Every setting of a study, in one flat, validated object. The defaults are those of the `paper` profile."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from l2w_lib.errors import InputError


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
Pairs = Annotated[tuple[tuple[str, str], ...], Field(min_length=1)]
Architecture = Literal["bert", "lstm", "gru", "cnn", "logreg"]
Algorithm = Literal["fgsm", "rand_fgsm", "bim", "deepfool", "hotflip", "salient", "triggers", "textfooler"]
Part = Literal["gate", "push", "counts", "swap_loss", "averaging"]

PAPER_DEFENSES = ("none", "adversarial_training", "distillation", "set_training", "learn2weight")
CONTROLS = ("mean_delta", "shuffled_delta", "static_twin")
PLUS = "learn2weight_plus"
PLUS_CONTROLS = ("shuffled_delta_plus", "static_twin_plus")
DEFENSES = (*PAPER_DEFENSES, PLUS, *CONTROLS, *PLUS_CONTROLS)
# What tuning chooses in the `paper` profile. The estimators and the audit use these where a setting is null.
TUNED = {"delta_epochs": 1, "adversarial_epochs": 4, "temperature": 1.0, "set_training_epochs": 2}
PRODUCT_DOMAINS = (
    *("books", "dvd", "video", "music", "magazines", "software", "electronics", "camera_photo", "toys_games"),
    *("baby", "apparel", "sports_outdoors", "kitchen_housewares", "health_personal_care"),
)


def _against(targets: Iterable[str], attackers: Iterable[str]) -> tuple[tuple[str, str], ...]:
    return tuple((target, attack) for target in targets for attack in attackers if attack != target)


def every_pair(domains: Iterable[str]) -> tuple[tuple[str, str], ...]:
    return _against(tuple(domains), tuple(domains))


def about(default: Any, text: str, **limits: Any) -> Any:
    return Field(default, description=text, **limits)


class Settings(BaseModel):
    """A misspelled or ill-typed setting raises. Build one with `validated`, and vary it with `replace`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    # Scope
    profile: str = about("paper", "The profile that supplies every value not given.")
    notebooks: tuple[str, ...] | None = about(None, "Numbers of the notebooks to run; null runs them all.")
    seeds: tuple[Natural, ...] = about((0, 1, 2), "Each seed is a new split and new models.", min_length=1)
    table2_pairs: Pairs | Literal["all"] = about(
        _against(("books", "magazines", "baby"), ("books", "magazines", "baby", "dvd")),
        "[target, attack] pairs of Table 2, or `all` for every pair of `domains`.",
    )
    table3_pairs: Pairs = about(
        _against(("magazines", "baby"), ("books", "magazines", "baby", "dvd")), "[target, attack] pairs of Table 3."
    )
    table4_pairs: Pairs = about(
        _against(("books", "dvd", "electronics"), ("books", "dvd", "kitchen_housewares", "electronics")),
        "[target, attack] pairs of Table 4.",
    )
    domains: tuple[str, ...] = about(
        ("books", "dvd", "magazines", "baby", "kitchen_housewares", "electronics"),
        "Domains compared with each other in notebook 01.",
        min_length=2,
    )
    architectures: tuple[Architecture, ...] = about(
        ("bert", "lstm", "gru", "cnn", "logreg"), "Substitutes of Table 4.", min_length=1
    )
    defenses: tuple[str, ...] = about(
        (*PAPER_DEFENSES, PLUS), "Rows of Table 3; `module:Class` adds your own.", min_length=1
    )
    export_adversarial: bool = about(False, "Also write the attacked reviews to `adversarial_reviews.csv`.")
    jobs: Count = about(2, "Local worker processes. Results do not depend on it.")
    device: Literal["auto", "cpu", "cuda", "mps"] = about("auto", "`auto` takes CUDA or MPS when present.")

    # Data
    corpus: str = about("fdu-mtl", "`fdu-mtl`, `demo` (synthetic), or a folder of Blitzer domains.")
    embeddings: str | None = about(None, "A GloVe or word2vec text file; null takes the corpus's own.")
    vocabulary: Count = about(50_000, "Rows of the vectors file that form the dictionary.")
    max_tokens: Count = about(200, "Models read, and attacks change, this many tokens of a review.")
    max_reviews: Count | None = about(None, "Use a stratified sample of each domain.", ge=50)
    deduplicate: bool = about(True, "Drop repeated texts before splitting.")
    test_share: Share = about(0.2, "Share of a domain held out for testing.", lt=1)
    validation_share: Share = about(0.15, "Share of the rest held out for validation.", lt=1)

    # Classifiers
    hidden: Count = about(64, "Cells of the LSTM and the GRU.")
    channels: Count = about(100, "Channels for each kernel width of the CNN.")
    dropout: Fraction = about(0.2, "Dropout on word vectors and on pooled states.")
    learning_rate: Positive = about(5e-3, "Adam's rate when training from scratch.")
    finetune_rate: Positive = about(2e-3, "Adam's rate when training starts from θ.")
    batch_size: Count = about(32, "Reviews in a training batch.")
    epochs: Count = about(20, "Most passes over the training data.")
    patience: Count = about(4, "Stop after this many passes without a better validation loss.")
    stop_loss: Positive | None = about(None, "Stop at this training loss instead (the paper's rule is 0.5).")
    bert_checkpoint: str = about("google-bert/bert-base-uncased", "A Hugging Face name or folder, or `untrained`.")
    bert_seeds: Count = about(1, "How many of `seeds` the BERT column uses.")
    bert_tokens: Count = about(64, "Word pieces that BERT reads and attacks.", ge=3)
    bert_layers: Count = about(4, "Top layers of BERT that are fine-tuned.")
    bert_train_reviews: Count = about(640, "Most reviews that BERT is fine-tuned on.")
    bert_test_reviews: Count = about(120, "Most test reviews that BERT attacks.")
    bert_epochs: Count = about(1, "Passes of fine-tuning.")
    bert_rate: Positive = about(1e-4, "Peak rate of fine-tuning.")

    # Attack
    epsilon: Share = about(0.4, "ε: the largest share of words changed, and the step.")
    stride: Share = about(0.05, "Share of a review's words swapped between two gradients (at least one word).")
    whole_budget: bool = about(False, "Go on swapping after the substitute is fooled.")
    protect_stop_words: bool = about(False, "Never swap a stop word or a negation, in or out.")
    min_similarity: Share | None = about(None, "Least cosine between a word and its replacement.")

    # Perturbation sets (Algorithm 3)
    sets: Count = about(10, "T: perturbation sets wanted.")
    tries: Count = about(10, "R: tries for one set.")
    epsilon_start: Share = about(0.9, "The first ε tried.")
    epsilon_min: Share = about(0.05, "ε never falls below this.")
    gamma: Share = about(0.05, "γ: how far ε falls after a set that lies too far away.")
    d_max: Share = about(0.1, "Largest transfer loss of an accepted set.")
    variance_sample: Count | None = about(256, "Reviews of a set on which its variance is judged; null takes all.")
    set_epsilons: tuple[Share, ...] | None = about(None, "Skip the search and make one set at each of these ε.")

    # Learn2Weight and its baselines; null means "tune it"
    delta_epochs: Count | None = about(None, "Passes that turn θ into each θ_j; null tunes it.")
    delta_from_scratch: bool = about(False, "Train each θ_j from a new random start instead of from θ.")
    meta_hidden: Count = about(96, "Cells of the meta learner's decoder.")
    meta_chunks: Count = about(8, "Steps in which the decoder emits Δθ.")
    meta_steps: Count = about(400, "Updates of the meta learner.")
    adversarial_epochs: Count | None = about(None, "Passes of adversarial training; null tunes it.")
    temperature: Positive | None = about(None, "Temperature of distillation; null tunes it.")
    set_training_epochs: Count | None = about(None, "Passes over all the sets in set training; null tunes it.")
    tuning_domain: str = about("toys_games", "The one domain whose validation data tunes the defenses.")

    # Testing the claims
    attacks: tuple[Algorithm, ...] = about(
        ("fgsm", "rand_fgsm", "bim", "deepfool", "hotflip", "triggers", "textfooler", "salient"),
        "Transfer attacks that are compared, and that make up the worst case. FGSM is always among them.",
    )
    budgets: tuple[Share, ...] = about((0.1, 0.2, 0.4), "Values of ε for strength against budget.", min_length=1)
    judges: Literal["pretrained", "stand-in"] = about("pretrained", "Who judges meaning; stand-ins need no download.")
    judged_reviews: Count = about(40, "Reviews of each attack that the judges read, from those of 20 to 60 words.")
    adaptive_reviews: Count = about(30, "Reviews of each attack domain that adaptive attackers work on.")
    theory_domains: tuple[str, ...] = about(PRODUCT_DOMAINS, "Domains whose pairs test the theory.", min_length=4)
    resamples: Count = about(2000, "Draws of each bootstrap and permutation test.", ge=100)

    # Learn2Weight+ (ours)
    plus_surrogates: Count = about(5, "Models whose gradients make the practice swaps.", ge=2)
    plus_surrogate_epochs: Count = about(6, "Passes that train each surrogate on half of the data.")
    plus_hidden: Count = about(48, "Cells in each direction of the word-by-word meta learner.")
    plus_steps: Count = about(600, "Updates of meta learner and classifier together.")
    plus_without: Part | None = about(None, "Leave one part out, for the ablation.")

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
        if pairs != "all" and any(target == attack for target, attack in pairs):
            raise ValueError("a pair needs two different domains")
        return pairs

    @field_validator("defenses")
    @classmethod
    def _known_defenses(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in DEFENSES and ":" not in name:
                raise ValueError(f"{unknown('defense', name, DEFENSES)} Your own is written module:Class")
        return names

    @property
    def attack_pairs(self) -> tuple[tuple[str, str], ...]:
        """`table2_pairs`, with `all` spelled out."""
        return every_pair(self.domains) if self.table2_pairs == "all" else self.table2_pairs

    @property
    def synthetic(self) -> bool:
        return self.corpus == "demo"

    def replace(self, **changes: Any) -> "Settings":
        return validated({**self.model_dump(), **changes})


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    nearest = difflib.get_close_matches(str(name).lower(), list(valid), n=1, cutoff=0)
    return f"Unknown {what} {name!r}." + (f" Did you mean {nearest[0]!r}?" if nearest else "")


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
