"""Noticing that something which a cell's trace depends on has changed."""

import dis
import sys
from argparse import Namespace
from functools import partial
from operator import is_
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from torch import Tensor, nn

_LIBRARIES = {*sys.stdlib_module_names, "torch", "numpy"}
_MOST_CONTAINERS = 2000
_MISSING = object()


def _is_users(item: object) -> bool:
    return str(getattr(item, "__module__", "")).partition(".")[0] not in _LIBRARIES


def _names(code: CodeType) -> tuple[set[str], set[str]]:
    """The globals that some code loads, and all the names in it, attributes included."""
    loaded = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return loaded.union(*(each[0] for each in inner)), set(code.co_names).union(*(each[1] for each in inner))


class Watch:
    """A cell's attributes, its submodules', and the globals and closures that their code reads, as they are now.

    Tensors are watched by identity, since a program reads their contents afresh at each call.
    """

    def __init__(self, cell: nn.Module):
        self._containers: list[tuple[Any, Any]] = []
        """Each dict, list or set, with a copy."""
        self._entries: list[tuple[Any, str, object]] = []
        self._attributes: list[tuple[object, str, object]] = []
        seen: dict[int, object] = {}
        waiting: list[object] = [cell]
        while waiting and len(self._containers) < _MOST_CONTAINERS:
            if id(item := waiting.pop(0)) not in seen:
                seen[id(item)] = item
                waiting += self._watch(item)
        # Most of a module's containers are empty tables of hooks.
        self._empty = [container for container, copy in self._containers if not copy]
        self._views = [
            (container.values(), tuple(copy.values())) if isinstance(copy, dict) else (container, tuple(container))
            for container, copy in self._containers
            if copy
        ]

    def _watch(self, item: Any) -> list[object]:
        """Start watching one object, and give those that it leads to."""
        if isinstance(item, dict | MappingProxyType | list | set):
            self._containers.append((item, copy := item.copy()))
            return list(copy.values() if isinstance(copy, dict) else copy)
        if isinstance(item, tuple | frozenset):
            return list(item)
        if isinstance(item, MethodType):
            return [item.__func__, item.__self__]
        if isinstance(item, partial):
            return [item.func, item.args, item.keywords]
        if isinstance(item, property | staticmethod | classmethod):
            return [item.fget if isinstance(item, property) else item.__func__]
        if isinstance(item, FunctionType):
            return self._watch_function(item) if _is_users(item) and item.__name__ != "__init__" else []
        if isinstance(item, type):
            return [vars(item), *item.__bases__] if _is_users(item) else []
        is_plain = isinstance(item, nn.Module | SimpleNamespace | Namespace) or _is_users(type(item))
        return (
            [vars(item), type(item)] if is_plain and hasattr(item, "__dict__") and not isinstance(item, Tensor) else []
        )

    def _watch_function(self, function: FunctionType) -> list[object]:
        loaded, names = _names(function.__code__)
        entries = [(function.__globals__, name) for name in loaded]
        for module in map(function.__globals__.get, loaded):
            if isinstance(module, ModuleType) and module.__name__.partition(".")[0] not in _LIBRARIES:
                entries += [(vars(module), name) for name in names if name in vars(module)]
        found = [(space, name, space.get(name, _MISSING)) for space, name in entries]
        places = [(function, "__code__"), *((cell, "cell_contents") for cell in function.__closure__ or ())]
        held = [(holder, name, _attribute(holder, name)) for holder, name in places]
        self._entries += found
        self._attributes += held
        return [function.__defaults__, *(value for _, _, value in (*found, *held))]

    def holds(self) -> bool:
        return (
            not any(self._empty)
            and all(len(now) == len(then) and all(map(is_, now, then)) for now, then in self._views)
            and all(space.get(name, _MISSING) is value for space, name, value in self._entries)
            and all(_attribute(holder, name) is value for holder, name, value in self._attributes)
        )

    def undo(self) -> None:
        """Put back the containers, so that no example tensor of a trace stays in the cell."""
        for container, copy in self._containers:
            if isinstance(container, list):
                container[:] = copy
            elif not isinstance(container, MappingProxyType):
                for key in set(container) - set(copy):
                    container.pop(key) if isinstance(container, dict) else container.discard(key)
                container.update(copy)


def _attribute(holder: object, name: str) -> object:
    try:
        return getattr(holder, name)
    except ValueError:  # a closure's variable that has no value yet
        return _MISSING
