"""Settings that check their own fields, and choosing them from presets and options."""

import math
from collections.abc import Collection, Mapping
from dataclasses import MISSING, Field, dataclass
from functools import cache
from typing import Any, get_type_hints

import numpy as np
from pydantic import AfterValidator, TypeAdapter, ValidationError

from treeprobe.graphs.errors import InputError, quote, require_known

Presets = Mapping[str, Mapping[str, Any]]

_KINDS = {"bool": "true or false", "float": "a number", "string": "text", "dict": "a dictionary"}


def within(low: float, high: float = math.inf) -> AfterValidator:
    def check(value: float | None) -> float | None:
        if value is not None and not low <= value <= high:
            raise ValueError(f"at least {low}" if high == math.inf else f"from {low} to {high}")
        if value == math.inf:
            raise ValueError("finite")  # JSON could not store it
        return value

    return AfterValidator(check)


@cache
def _validators(kind: type) -> dict[str, TypeAdapter[Any]]:
    return {name: TypeAdapter(hint) for name, hint in get_type_hints(kind, include_extras=True).items()}


def _in_place_of_none(field: Field[Any]) -> Any:
    if field.type is bool:
        return False
    return field.default if field.default_factory is MISSING else field.default_factory()


@dataclass(frozen=True)
class CheckedSettings:
    """A field takes any value that converts to its type without loss, such as 1e4 for an int, but no text for one.

    None turns a switch off, and gives any other field its default.
    """

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, validator in _validators(kind).items():
            value = getattr(self, name)
            value = value.item() if isinstance(value, np.generic) else value
            if value is None:
                value = _in_place_of_none(self.__dataclass_fields__[name])
            try:
                object.__setattr__(self, name, validator.validate_python(value, strict=isinstance(value, str | bytes)))
            except ValidationError as error:
                fault = error.errors()[0]
                allowed = fault.get("ctx", {}).get("error") or _KINDS.get(fault["type"].split("_")[0], "a whole number")
                raise InputError(f"{name.replace('_', ' ')} must be {allowed}, not {quote(value)}") from None


def preset_values(presets: Presets, preset: str | None) -> Mapping[str, Any]:
    if preset is None:
        return {}
    require_known("preset", preset, presets)
    return presets[preset]


def given_choices(kind: type, choices: Mapping[str, Any]) -> dict[str, Any]:
    """The choices, which must be fields of ``kind``, without those that are None."""
    for name in choices:
        require_known("setting", name, _validators(kind))
    return {name: value for name, value in choices.items() if value is not None}


def inherit(base: CheckedSettings | None, names: Collection[str], choices: Mapping[str, Any]) -> dict[str, Any]:
    """These settings of the run that training starts from, if there is one. No choice may contradict them."""
    inherited = {name: getattr(base, name) for name in names} if base else {}
    for name, value in inherited.items():
        if choices.get(name, value) != value:
            cause = f"the run to start from has {name.replace('_', ' ')} {value}, not {choices[name]}"
            raise InputError(f"{cause}; leave that option out")
    return inherited
