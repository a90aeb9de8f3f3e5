"""A user's own code, named as `module:name`."""

import importlib
import sys
from pathlib import Path
from typing import Any

from l2w_lib.errors import InputError


def look_in_current_folder() -> None:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def is_spec(name: str) -> bool:
    """A folder's name may hold a colon too."""
    return ":" in name and not Path(name).expanduser().exists()


def load_object(spec: str) -> Any:
    """The module may be installed, or lie in the current folder."""
    module, _, name = spec.partition(":")
    look_in_current_folder()
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), name)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise InputError(
            f"Cannot load {spec}: {type(error).__name__}: {error}. Write module:name, for a module that is installed "
            "or in the current folder."
        ) from None


def load_defense(spec: str) -> Any:
    return checked_defense(load_object(spec), spec)


def checked_defense(defense: Any, spec: str) -> type:
    ways = ("predict", "predict_proba", "needs")  # the last marks a `Defense`
    if not (isinstance(defense, type) and hasattr(defense, "fit") and any(hasattr(defense, way) for way in ways)):
        raise InputError(f"{spec} must be a class with fit(texts, labels) and predict(texts).")
    return defense
