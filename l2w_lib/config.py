"""Every setting of a study, in one flat, validated object. A profile changes some of the defaults."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, ValidationError, ValidationInfo, field_validator

from l2w_lib import registry
from l2w_lib.errors import InputError, unknown
from l2w_lib.options import BUILT_IN, AttackerOptions, Count, DefenderOptions, Natural, Options, Share, setting

Pairs = Annotated[tuple[tuple[str, str], ...], Field(min_length=1)]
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


def _against(targets: Iterable[str], attackers: Iterable[str]) -> tuple[tuple[str, str], ...]:
    return tuple((target, attacker) for target in targets for attacker in attackers if attacker != target)


def every_pair(domains: Iterable[str]) -> tuple[tuple[str, str], ...]:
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
    practice_as_attacker: bool = setting(False, "The defender practices with `candidates` and `whole_budget` too.")
    strengths: tuple[Share, ...] = setting(
        (0.1, 0.2, 0.3, 0.6, 0.9), "Other values of `strong_epsilon`, for notebook 08."
    )
    readings: tuple[Reading, ...] | None = setting(None, "Those that notebook 08 tries; null takes all.")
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
    def attack_pairs(self) -> tuple[tuple[str, str], ...]:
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
    def briefer(self) -> "Settings":
        """With only the first `few_seeds` of the seeds."""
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
