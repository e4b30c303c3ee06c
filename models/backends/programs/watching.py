"""Noticing that something which a cell's trace depends on has changed."""

import dis
import sys
from argparse import Namespace
from collections import UserList, deque
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from itertools import chain
from multiprocessing.sharedctypes import SynchronizedBase
from operator import is_
from random import Random
from threading import local
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any
from weakref import ProxyTypes, ref

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

_LIBRARIES = {*sys.stdlib_module_names, "torch", "numpy"}
_HOLDERS = (nn.Module, SimpleNamespace, Namespace, Mapping, UserList, Optimizer, LRScheduler)
"""The libraries' classes whose instances hold a user's settings."""
_OPAQUE = (ContextVar, local, SynchronizedBase, *ProxyTypes)
"""Those whose instances hold settings out of sight."""
_UNWATCHABLE = {"is_grad_enabled", "is_inference_mode_enabled", "environ", "getenv", "globals"}
_CALLED_UNNAMED = {"__call__", "__getattr__", "__getattribute__", "__getitem__"}
_MOST_CONTAINERS = 2000
"""Every call looks through them all. A thousand bytes of an array count as one."""
_MISSING = object()


def _is_users(item: object) -> bool:
    name = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", "")
    return str(name).partition(".")[0] not in _LIBRARIES


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of the functions and comprehensions inside it too."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _attribute(holder: object, name: str) -> object:
    try:
        return getattr(holder, name, _MISSING)
    except ValueError:  # a closure's variable that has no value yet
        return _MISSING


class Watch:
    """A cell's attributes, its submodules', and the globals and closures that their code reads, as they are now.

    Tensors are watched by identity, since a program reads their contents afresh at each call.
    """

    def __init__(self, cell: nn.Module):
        self.blind_spot: str | None = None
        """What the cell may depend on that is not watched, as a clause."""
        self.generators: list[Any] = []
        """The generators of random numbers that it can reach."""
        self._containers: list[tuple[Any, Any]] = []
        """Each dict, list, deque or set, with a copy."""
        self._arrays: list[tuple[Any, bytes]] = []
        self._entries: dict[tuple[int, str], tuple[Any, str, object]] = {}
        self._attributes: list[tuple[object, str, object]] = []
        self._names, self._size = set(_CALLED_UNNAMED), 0
        self._spaces: list[Mapping[str, object]] = []
        """Python modules and plain classes. Only the entries that some watched code names are followed."""
        self._cell, self._class = ref(cell), type(cell)  # weakly, since a watch is kept for as long as its cell lives
        self._objects: list[object] = []
        """The other instances, whose classes can be replaced too."""
        self._walk(cell)
        # Most of a module's containers are empty tables of hooks.
        self._empty = [container for container, copy in self._containers if not copy]
        self._filled = [container for container, copy in self._containers if copy]
        self._views = [each.values() if isinstance(each, Mapping) else each for each in self._filled]
        # Keys are compared too, except for the names of the modules' attributes, which are many and stay as they are.
        own = {id(vars(each)) for each in (cell, *self._objects) if isinstance(each, nn.Module)}
        self._views += [each for each in self._filled if isinstance(each, dict) and id(each) not in own]
        self._lengths, self._contents = list(map(len, self._filled)), list(chain(*self._views))
        self._classes = list(map(type, self._objects))

    def _walk(self, cell: nn.Module) -> None:
        seen: dict[int, object] = {}
        waiting = deque[object]([cell])
        while waiting:
            if id(item := waiting.popleft()) not in seen:
                seen[id(item)] = item
                waiting += self._watch(item)
            if self._size > _MOST_CONTAINERS:
                self.blind_spot = "it holds too much data to watch for changes; keep only what its functions read"
                return
            if not waiting:
                named = [(space, name) for space in self._spaces for name in self._names.intersection(space)]
                waiting += [self._entry(space, name) for space, name in named if (id(space), name) not in self._entries]

    def _entry(self, space: Mapping[str, object], name: str) -> object:
        return self._entries.setdefault((id(space), name), (space, name, space.get(name, _MISSING)))[2]

    def _held(self, holder: object, name: str) -> object:
        self._attributes.append((holder, name, value := _attribute(holder, name)))
        return value

    def _watch(self, item: Any) -> list[object]:
        """Start watching one object, and give those that it leads to."""
        if issubclass(type(item), _OPAQUE):
            self.blind_spot = f"it uses a {type(item).__name__}, which compiled code would read only once"
            return []
        if isinstance(item, Tensor):
            return [vars(item)]
        if isinstance(item, dict | MappingProxyType | list | deque | set):
            self._containers.append((item, copy := item.copy()))
            self._size += bool(copy)
            return [*(copy.values() if isinstance(copy, dict) else copy), *self._watch_instance(item, False)]
        if isinstance(item, tuple | frozenset):
            return [*item, *self._watch_instance(item, False)]
        if isinstance(item, MethodType):
            return [item.__func__, item.__self__]
        if isinstance(item, BuiltinMethodType):
            return [item.__self__]
        if isinstance(item, ref):
            return [item()]
        if isinstance(item, partial):
            return [item.func, item.args, item.keywords]
        if isinstance(item, property | staticmethod | classmethod):
            return [item.fget if isinstance(item, property) else item.__func__]
        if isinstance(item, FunctionType):
            return self._watch_function(item) if _is_users(item) and item.__name__ != "__init__" else []
        if isinstance(item, type | ModuleType):
            return self._watch_namespace(item) if _is_users(item) else []
        if isinstance(item, np.ndarray):
            self._size += item.nbytes // 1000
            if self._size <= _MOST_CONTAINERS:
                self._arrays.append((item, item.tobytes()))
        elif isinstance(item, Random | np.random.Generator | np.random.RandomState):
            self.generators.append(item)
        return self._watch_instance(item, isinstance(item, _HOLDERS))

    def _watch_instance(self, item: object, is_holder: bool) -> list[object]:
        if not (is_holder or _is_users(type(item))):
            return []
        if item is not self._cell():
            self._objects.append(item)
        members = (member for kind in type(item).__mro__ for member in vars(kind).values())
        slots = [self._held(item, each.__name__) for each in members if isinstance(each, MemberDescriptorType)]
        return [vars(item) if type(item).__dictoffset__ else None, type(item), *slots]

    def _watch_namespace(self, item: type | ModuleType) -> list[object]:
        if isinstance(item, type) and issubclass(item, nn.Module):
            return [vars(item), *item.__bases__]
        self._spaces.append(vars(item))
        if isinstance(item, ModuleType):
            return []
        self._watch(vars(item))
        return [*item.__bases__]

    def _watch_function(self, function: FunctionType) -> list[object]:
        code, found = function.__code__, [function.__defaults__, function.__kwdefaults__, vars(function)]
        reached: list[object] = [*found, self._held(function, "__code__")]
        reached += [self._held(cell, "cell_contents") for cell in function.__closure__ or ()]
        for instruction in _instructions(code):
            if not isinstance(name := instruction.argval, str):
                continue
            self._names.add(name)
            if instruction.opname == "LOAD_GLOBAL":
                reached.append(self._entry(function.__globals__, name))
            elif instruction.opname == "IMPORT_NAME":
                reached.append(self._entry(sys.modules, name))
            if name in _UNWATCHABLE and instruction.opcode in dis.hasname:
                where = f"{code.co_name} at {code.co_filename}:{code.co_firstlineno}"
                self.blind_spot = f"{where} reads {name}, which compiled code would read only once"
        return reached

    def holds(self) -> bool:
        return (
            not any(self._empty)
            and type(self._cell()) is self._class
            and list(map(type, self._objects)) == self._classes
            and list(map(len, self._filled)) == self._lengths
            and all(map(is_, chain(*self._views), self._contents))
            and all(space.get(name, _MISSING) is value for space, name, value in self._entries.values())
            and all(_attribute(holder, name) is value for holder, name, value in self._attributes)
            and (not self._arrays or all(array.tobytes() == contents for array, contents in self._arrays))
        )

    def undo(self) -> None:
        """Put back the containers, so that no example tensor of a trace stays in the cell."""
        for container, copy in self._containers:
            if isinstance(container, list | deque):
                container.clear()
                container.extend(copy)
            elif not isinstance(container, MappingProxyType):
                for key in set(container) - set(copy):
                    container.pop(key) if isinstance(container, dict) else container.discard(key)
                container.update(copy)
