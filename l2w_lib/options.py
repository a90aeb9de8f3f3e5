"""The options of each model, attack and defense. `Settings` is all of them together, so it can stand for any."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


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
    plus_surrogates: Count = setting(5, "Models whose gradients make the practice swaps.", ge=2)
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
