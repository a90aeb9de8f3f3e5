"""The kinds of text that an audit scores, by the names in its column `threat`."""

from l2w_lib.attacks.attacker import is_source
from l2w_tools.settings import Settings

OWN = "own_"  # before a threat that was made from the user's own test texts
READY = "adversarial"  # from a file of ready-made attacks, whose originals are `original`
HURTING = "fgsm_whole"
HELPING = "fgsm_reversed"  # as many swaps, aimed toward the true class
CONTROLS = ("random", HURTING, HELPING)
KEEP_MEANING = ("synonyms", "typos", "lookalikes", "disguises")  # a reader understands these texts as before
PADDING = "padding"
KINDS = {  # the names in `summary.json`, and those in the report
    "keeps the meaning": "Meaning-preserving attack",
    "ready-made": "Ready-made attacks",
    "adds text": "Added text",
    "loose": "Unconstrained attack",
}
TITLES = {
    "clean": "your clean test texts",
    "unperturbed": "the attacker's clean test texts",
    "unattacked": "the attacked texts, before the attack",
    "own_unattacked": "your attacked texts, before the attack",
    "random": "those texts, random substitutions",
    HURTING: "those texts, adversarial substitutions",
    HELPING: "those texts, reversed substitutions",
    "original": "the originals of the ready-made attacks",
    READY: "the ready-made attacks",
}
METHODS = {
    "fgsm": "word substitutions",
    "lookalikes": "look-alikes",
    "masked_lm": "a language model's substitutions",
    READY: "ready-made attacks",
}


def unpracticed(s: Settings) -> list[str]:
    """Attacks that no defense trains on. There is always one, since a recommendation rests on them."""
    practiced = s.candidates if s.practice_as_attacker else None
    asked = [threat for threat in s.attacks if is_source(threat) and threat != practiced]
    return asked or ["lookalikes" if practiced == "typos" else "typos"]


def tried(s: Settings) -> list[str]:
    return list(dict.fromkeys([*s.attacks, *unpracticed(s)]))


def method(threat: str) -> str:
    return METHODS.get(threat.removeprefix(OWN), threat.removeprefix(OWN))


def title(threat: str) -> str:
    whose = "your texts" if threat.startswith(OWN) else "those texts"
    return TITLES.get(threat, f"{whose}, attacked ({threat.removeprefix(OWN)})")


def kind(threat: str) -> str:
    if threat == READY:
        return "ready-made"
    if threat.removeprefix(OWN) == PADDING:
        return "adds text"
    return "keeps the meaning" if threat.removeprefix(OWN) in KEEP_MEANING else "loose"


def untouched_twin(threat: str) -> str:
    """The same texts before the attack."""
    if threat == READY:
        return "original"
    return f"{OWN}unattacked" if threat.startswith(OWN) else "unattacked"
