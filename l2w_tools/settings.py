"""The settings that the tools add to the paper's."""

from collections.abc import Sequence
from pathlib import Path

from l2w_lib import settings as paper
from l2w_lib.data import download
from l2w_lib.settings import (
    NO_PATH,
    Count,
    Options,
    PrecisionOptions,
    Share,
    SynonymOptions,
    TokenOptions,
    setting,
)

LANGUAGE_MODEL = "distilbert/distilbert-base-uncased"
SHIELD_SHARE = 0.3  # as tuning chooses it


class MaskedLMOptions(PrecisionOptions):
    masked_lm: str = setting("google-bert/bert-base-uncased", "The model of the `masked_lm` attack, or `stand-in`.")


class ShieldingOptions(Options):
    shield_samples: Count = setting(100, "Samples of a review's words that vote in Sample Shielding.")
    shield_share: Share | None = setting(SHIELD_SHARE, "Share of the words that a sample keeps; null tunes it.")


class CleaningOptions(SynonymOptions, PrecisionOptions, TokenOptions):
    repair: bool = setting(True, "Hardening corrects obfuscated and mistyped words.")
    protect: tuple[str, ...] = setting((), "Words that hardening never changes.")
    restore: bool = setting(False, "Hardening puts back the synonym that a language model finds likelier.")
    restore_in_context: bool = setting(True, "False scores each word without its context, as an ablation.")
    false_alarms: Share | None = setting(
        0.05, "Most clean texts that are flagged, as a share, with 95% confidence; null is none.", lt=1
    )
    language_model: str | None = setting(
        None,
        "A masked language model to flag substituted words, or `stand-in`. Without one, `restore` takes DistilBERT.",
    )


class HardeningOptions(CleaningOptions):
    tune: bool = setting(True, "Hardening trains an adapter for a checkpoint, and keeps it if validation gains.")
    tune_updates: Count = setting(100, "Updates of that adapter.")


class AttackerOptions(MaskedLMOptions, paper.AttackerOptions):
    """All that an attacker may read."""


class DefenderOptions(ShieldingOptions, HardeningOptions, MaskedLMOptions, paper.DefenderOptions):
    """All that a defender may read."""


class Settings(AttackerOptions, DefenderOptions, paper.Settings):
    bases: tuple[str, ...] = setting(
        ("tfidf", "lstm", "intfloat/e5-small-v2", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"),
        "The models that notebook 12 defends.",
        min_length=1,
    )
    pretrained_base: str | None = setting(
        None, "An encoder that an audit also tries, with a head trained on your file."
    )
    char_ngrams: bool = setting(False, "An audit also tries a linear model of character n-grams.")

    @property
    def advglue(self) -> Path | None:
        """The file of AdvGLUE's sentences. The demo has stand-ins for them."""
        return None if self.synthetic else download.advglue_file()

    def paths(self) -> dict[str, str]:
        names = "masked_lm", "language_model", "pretrained_base"
        return super().paths() | {name: value for name in names if (value := getattr(self, name)) not in NO_PATH}

    @property
    def inputs(self) -> list[str]:
        return [*super().inputs, *(name for name in self.bases if name not in NO_PATH)]

    def transformers_named_by(self, name: str) -> Sequence[str]:
        if name == "language_model":
            return [self.language_model or LANGUAGE_MODEL] if self.language_model or self.restore else ()
        return [self.masked_lm] if name == "masked_lm" else super().transformers_named_by(name)
