"""Grids: settings that a config gives as lists, and the candidates that their combinations make."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Generic

from treeprobe.graphs.errors import InputError
from treeprobe.models.encoders import find_encoder
from treeprobe.models.encoders.registry import declared_options, split_name
from treeprobe.tasks.classification.settings import S
from treeprobe.tasks.running.configs import Alternatives

MAX_CANDIDATES = 256
"""For each entry of a config's ``encoders``."""

OPTIONS = "encoder_options"


@dataclass(frozen=True)
class Candidate(Generic[S]):
    values: dict[str, Any]
    """Those that set it apart from the other candidates. An encoder's option is named ``encoder_options.NAME``."""
    settings: S

    def __str__(self) -> str:
        return ", ".join(f"{short_name(key)} {spelled(key, value)}" for key, value in self.values.items())


def short_name(key: str) -> str:
    return key.removeprefix(f"{OPTIONS}.")


def spelled(key: str, value: Any) -> str:
    if key == "encoder":
        return split_name(value)[1]
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _listed_options(encoder: str, options: Mapping[str, Any]) -> Iterator[tuple[str, Alternatives]]:
    """A plain list is a grid only if the option's default shows that the list cannot be its value."""
    defaults = declared_options(find_encoder(encoder)) if options else {}
    for name, value in options.items():
        if isinstance(value, dict) and list(value) == ["grid"]:
            value = value["grid"]
        elif not (isinstance(value, list) and isinstance(defaults.get(name), int | float | str)):
            continue
        try:
            yield f"{OPTIONS}.{name}", Alternatives.of(value)
        except ValueError as error:
            raise InputError(f"the option {name} {error}") from None


def combinations(choices: Mapping[str, Any], usual_encoder: str) -> list[dict[str, Any]]:
    """Each way to take one value of every list among the choices. The last list varies fastest."""
    found: list[dict[str, Any]] = []
    lists = {key: value for key, value in choices.items() if isinstance(value, Alternatives)}
    for encoder in lists.get("encoder", [choices.get("encoder", usual_encoder)]):
        axes = lists | dict(_listed_options(encoder, choices.get(OPTIONS, {})))
        if (size := math.prod(map(len, axes.values()))) > MAX_CANDIDATES:
            cause = f"the lists make {size:,} combinations, and the limit is {MAX_CANDIDATES}"
            raise InputError(f"{cause}; shorten them, or search in stages")
        axes |= {"encoder": Alternatives([encoder])} if "encoder" in axes else {}
        found += [dict(zip(axes, values)) for values in product(*axes.values())]
    return found


def with_values(choices: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """The choices, with these values in place of their lists."""
    options = {short_name(key): value for key, value in values.items() if key != short_name(key)}
    plain = {key: value for key, value in values.items() if key == short_name(key)}
    return {**choices, **plain, OPTIONS: {**choices.get(OPTIONS, {}), **options}}
