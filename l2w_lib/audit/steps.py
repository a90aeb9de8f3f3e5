"""Cached steps on a user's own texts. None of them reads the user's model, so its next version finds them done."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from l2w_lib.cache import Slot, digest
from l2w_lib.config import Settings
from l2w_lib.data.corpus import vectors_digest
from l2w_lib.data.splits import Reviews, Split
from l2w_lib.errors import InputWarning
from l2w_lib.study.step import Step

T = TypeVar("T")


class Noted(NamedTuple, Generic[T]):
    """A result with its warnings, which must reach the report from a worker or from the cache too."""

    value: T
    warnings: list[str]

    def opened(self) -> T:
        for message in self.warnings:
            warnings.warn(message, InputWarning, stacklevel=2)
        return self.value


def _as_json(argument: Any) -> Any:
    if isinstance(argument, Split):
        return list(map(_as_json, vars(argument).values()))
    return [argument.texts, argument.labels.tolist()] if isinstance(argument, Reviews) else argument


class OwnStep(Step[Noted[T]]):
    """Its arguments hold the texts themselves, where a step of the study names a domain."""

    def slot(self, s: Settings, arguments: tuple[Any, ...]) -> Slot:
        return Slot(self.name, digest([self.key, self.code, list(map(_as_json, arguments)), vectors_digest(s)]))


def own_step(function: Callable[..., T]) -> OwnStep[T]:
    @functools.wraps(function)
    def noting(*arguments: Any) -> Noted[T]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InputWarning)
            value = function(*arguments)
        return Noted(value, [str(found.message) for found in caught if found.category is InputWarning])

    return OwnStep(noting)
