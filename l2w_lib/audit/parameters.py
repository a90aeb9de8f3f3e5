"""The parameters of the audit's notebook, in the forms that people type them."""

import json
import os
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from l2w_lib.errors import InputError

NEED_A_TARGET = ("attack", "model", "target_test", "adversarial")


def _file(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) <= 1:
        return _file(value[0]) if value else None
    return os.fspath(value) or None if isinstance(value, str | os.PathLike) else value


def _several(value: Any) -> Any:
    if isinstance(value, Mapping):
        texts = (_file(one) if isinstance(one, str | os.PathLike) else json.dumps(one) for one in value.values())
        return [f"{name}={text}" for name, text in zip(value, texts, strict=True)]
    return list(map(_file, value)) if isinstance(value, list | tuple) else [_file(value)] if value else []


File = Annotated[str | None, BeforeValidator(_file)]
Several = Annotated[list[str], BeforeValidator(_several)]


class AuditParameters(BaseModel):
    target: File = None
    attack: Several = []
    model: Annotated[Any, BeforeValidator(_file)] = None
    target_test: File = None
    adversarial: Several = []
    evade: Any = None
    label_map: Several = []
    reader: dict[str, Any] | None = None
    settings: Several = []
    fail_under: Any = None
    max_drop: Any = None
    task: str = "audit"


def audit_parameters(given: Mapping[str, Any]) -> AuditParameters:
    try:
        checked = AuditParameters(**given)
    except (ValidationError, TypeError) as error:
        name = str(error.errors()[0]["loc"][0]) if isinstance(error, ValidationError) else "settings"
        raise InputError(f"{name} cannot be {given[name]!r}. Its comment in the first cell shows the form.") from None
    if not checked.target and (stray := [name for name in NEED_A_TARGET if getattr(checked, name)]):
        raise InputError(f"{stray[0]} is set, but target is not. Give target the file of your own labeled texts.")
    return checked
