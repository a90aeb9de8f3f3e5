"""A user's own code, named as `module:name`."""

import importlib
import sys
from pathlib import Path
from typing import Any

from l2w_lib.errors import InputError


def load_object(spec: str) -> Any:
    """The module may be installed, or lie in the current folder."""
    module, _, name = spec.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), name)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise InputError(
            f"Cannot load {spec}: {type(error).__name__}: {error}. Write module:name, for a module that is installed "
            "or in the current folder."
        ) from None


def load_defense(spec: str) -> Any:
    defense = load_object(spec)
    if not (isinstance(defense, type) and hasattr(defense, "fit") and hasattr(defense, "predict")):
        raise InputError(f"{spec} must be a class with fit(texts, labels) and predict(texts).")
    return defense
