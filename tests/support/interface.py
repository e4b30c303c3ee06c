"""The public interface as plain data. Run against a release, this prints that release's interface.json."""

import dis
import importlib
import inspect
import json
import re
from collections.abc import Mapping
from itertools import pairwise

import typer

from treeprobe import cli

TASKS = ("agreement", "benchmark", "coreference", "fetching", "labels", "language", "parsing", "probing")
PACKAGES = ("graphs", "models", "models.encoders", *(f"tasks.{name}" for name in TASKS))
PROTOCOLS = ("__call__", "__len__", "__iter__", "__getitem__", "__contains__")


def _default(value):
    if callable(value) and hasattr(value, "__name__"):
        return value.__name__
    return re.sub(r" at 0x\w+", "", repr(value))


def parameters(function):
    """Each parameter's kind, followed by its default if it has one."""
    try:
        signature = inspect.signature(function).parameters
    except ValueError:  # inherited from a built-in class
        return {}
    return {
        name: each.kind.name.lower() + ("" if each.default is each.empty else f" = {_default(each.default)}")
        for name, each in signature.items()
    }


def _assigned(function):
    """The attributes that a method sets on ``self``. From Python 3.13, one instruction can load two names."""
    return [
        step.argval
        for before, step in pairwise(dis.get_instructions(function))
        if step.opname == "STORE_ATTR"
        and (before.argval[-1] if isinstance(before.argval, tuple) else before.argval) == "self"
    ]


def _members(kind):
    """The public methods, properties, fields and attributes that treeprobe gives a class."""
    names = set()
    for base in kind.__mro__:
        if base.__module__.startswith("treeprobe."):
            names |= {*vars(base), *inspect.get_annotations(base)}
            for method in filter(inspect.isfunction, vars(base).values()):
                names.update(_assigned(method))
    return sorted(name for name in names if not name.startswith("_") or name in PROTOCOLS)


def exports():
    """Each name with its parameters, or a constant with its keys or items."""
    found = {}
    for package in PACKAGES:
        module = importlib.import_module(f"treeprobe.{package}")
        for name in module.__all__:
            value, path = getattr(module, name), f"{package}.{name}"
            if callable(value):
                found[path] = parameters(value)
            else:
                found[path] = list(map(_default, value)) if isinstance(value, Mapping | tuple | list) else []
            for member in _members(value) if inspect.isclass(value) else ():
                attribute = getattr(value, member, None)
                found[f"{path}.{member}"] = parameters(attribute) if callable(attribute) else []
    return found


def commands(command=None, path="treeprobe"):
    """Each command with its arguments and flags, in the form that ``exports`` gives parameters."""
    command = command or typer.main.get_command(cli.app)
    flags, places = {}, iter(range(1, 100))
    for each in command.params:
        if each.param_type_name == "argument":
            names, kind = [f"argument {next(places)}"], "value"
        else:
            names, kind = [*each.opts, *each.secondary_opts], "switch" if each.is_flag else "value"
        if each.multiple or each.nargs == -1:
            kind = "values"
        flags |= dict.fromkeys(names, kind + ("" if each.required else f" = {each.default}"))
    found = {path: flags}
    for name, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{path} {name}")
    return found


if __name__ == "__main__":
    rows = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in (exports() | commands()).items()]
    print("{\n" + ",\n".join(rows) + "\n}")
