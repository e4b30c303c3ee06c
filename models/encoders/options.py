"""An encoder's own options, checked against the defaults that it declares."""

import json
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from treeprobe.graphs.errors import InputError, quote, unknown_name
from treeprobe.models.encoders.base import Encoder
from treeprobe.models.encoders.registry import ENCODERS, declared_options, is_built_in, stored_name
from treeprobe.models.encoders.stacks import STACK_OPTIONS

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", list: "a list"}


def parse_options(assignments: Sequence[str]) -> dict[str, Any]:
    """From ``name=value`` strings, in which a value is JSON or else plain text."""
    options = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise InputError(f"cannot read the option {quote(assignment)}; write it as name=value")
        if name in options:
            warnings.warn(f"the option {quote(name)} is given twice; only the last is used", stacklevel=2)
        try:
            options[name] = json.loads(text.lower() if text.lower() in ("true", "false") else text)
        except (ValueError, RecursionError):
            options[name] = text
    return options


def complete_options(encoder: type[Encoder], given: Mapping[str, Any]) -> dict[str, Any]:
    """The given options over the defaults. A run stores them all, so that a later default cannot change it.

    The options of a stack are left out at their defaults, since leaving them out always means one plain layer.
    """
    options = declared_options(encoder)
    if given and not options:
        if is_built_in(encoder):
            cause = f"the {stored_name(encoder)} encoder has no options, so leave out {quote(next(iter(given)))}"
            raise InputError(f"{cause}; `treeprobe encoders` lists each encoder's options")
        warnings.warn(f"{encoder.__name__} declares no options, and may ignore {', '.join(given)}", stacklevel=2)
        return dict(given)
    for name, value in given.items():
        if name not in options:
            raise InputError(unknown_name("option", name, options))
        kind = type(options[name])
        value = float(value) if kind is float and type(value) is int else value
        if kind in _KINDS and (type(value) is not kind or (kind is float and not math.isfinite(value))):
            raise InputError(f"the option {name} must be {_KINDS[kind]}, as its default is, not {quote(value)}")
        options[name] = value
    plain = encoder.stack_options.items() if is_built_in(encoder) else ()
    return {name: value for name, value in options.items() if (name, value) not in plain}


def once_ignored(encoder: object, options: Mapping[str, Any]) -> list[str]:
    """Those of these options that act on the named encoder, but that the first release stored to no effect."""
    kind = ENCODERS.get(encoder) if isinstance(encoder, str) else None
    return [name for name in options if name in STACK_OPTIONS] if kind and kind.stack_options is STACK_OPTIONS else []
