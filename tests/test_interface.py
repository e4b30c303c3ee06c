"""What is released keeps working: names, parameters and flags may be added, and none is changed or removed."""

import json
from pathlib import Path

import interface
import pytest

RELEASED = json.loads((Path(__file__).parent / "stored/interface.json").read_text())
"""The latest release's interface, which includes those of the earlier ones."""


def breaks(released, current):
    """How a call that the released parameters accept could fail, or mean something else, with the current ones."""
    if isinstance(released, list):
        return [f"{item} is gone" for item in released if item not in current]
    if isinstance(current, list):
        return ["it is no longer called"]
    found = []
    for place, (name, was) in enumerate(released.items()):
        kind, optional, default = was.partition(" = ")
        new_kind, _, new_default = current.get(name, "gone").partition(" = ")
        if new_kind != kind and (kind, new_kind) not in [
            ("keyword_only", "positional_or_keyword"),
            ("value", "values"),
        ]:
            found.append(f"{name} was {kind}, and is {new_kind}")
        elif kind.startswith("positional") and list(current).index(name) != place:
            found.append(f"{name} has moved")
        elif optional and new_default != default:
            found.append(f"{name} had the default {default}, and has {new_default or 'none'}")
    added = {name: now for name, now in current.items() if name not in released and not now.startswith("var_")}
    return found + [f"{name} is new and required" for name, now in added.items() if " = " not in now]


def test_every_released_name_and_command_takes_what_it_took():
    current = interface.exports() | interface.commands()
    found = {name: breaks(was, current[name]) if name in current else ["gone"] for name, was in RELEASED.items()}
    assert [f"{name}: {fault}" for name, faults in found.items() for fault in faults] == []


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, b=1, *, c=2: 0, []),
        (lambda a=0, b=1, c=2, d=3, **more: 0, []),
        (lambda a, b=1: 0, ["c was keyword_only, and is gone"]),
        (lambda a, *, b=1, c=2: 0, ["b was positional_or_keyword, and is keyword_only"]),
        (lambda a, d=0, b=1, *, c=2: 0, ["b has moved"]),
        (lambda a, b, *, c=3: 0, ["b had the default 1, and has none", "c had the default 2, and has 3"]),
        (lambda a, b=1, *, c=2, d: 0, ["d is new and required"]),
    ],
)
def test_additions_pass_and_changes_do_not(function, expected):
    assert breaks(interface.parameters(lambda a, b=1, *, c=2: 0), interface.parameters(function)) == expected
