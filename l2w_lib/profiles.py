"""From a profile's name or file, and `--set` values, to checked settings."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from l2w_lib.config import Settings, every_pair, validated
from l2w_lib.errors import InputError, unknown
from l2w_lib.files import bundled
from l2w_lib.registry import works_on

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
    from l2w_lib.data import corpora, corpus

    names = list(corpus.read_corpus(corpus.source(s)))
    if isinstance(corpus.opened(corpus.source(s)), corpora.Amazon) and set(s.domains) <= set(names):
        return {}
    if len(names) < 2:
        raise InputError(f"{s.corpus} has one domain, {names[0]}. An attacker needs a second: add a file for it.")
    pairs = every_pair(names)
    return {
        **{"domains": names, "theory_domains": names, "tuning_domain": names[-1], "table2_pairs": "all"},
        **{"table3_pairs": pairs[: len(s.table3_pairs)], "table4_pairs": pairs[: len(s.table4_pairs)]},
        "judges": s.judges if corpus.is_sentiment(s) else "stand-in",  # the pretrained one knows only sentiment
    }


def differences_from_profile(s: Settings) -> dict[str, Any]:
    """The overrides that give `s` again, though some settings follow from its corpus and its base."""
    usual = [load_settings(s.profile, given) for given in ({}, {"corpus": s.corpus, "base": s.base})]
    differing = {name for name in Settings.model_fields if any(getattr(s, name) != getattr(u, name) for u in usual)}
    return s.model_dump(mode="json", include=differing)
