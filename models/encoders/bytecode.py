"""Telling apart the versions of a class that has no file, as in a notebook."""

import dis
import hashlib
import inspect
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType


def _parts(value: object, module: str, seen: set[int]) -> Iterator[object]:
    """What a value is made of, following the classes and functions of ``module``. Line numbers play no part."""
    inner: list[object] = []
    if value is None or isinstance(value, int | float | str | bytes):
        yield value
    elif id(value) in seen:
        return
    elif isinstance(value, frozenset):
        inner = sorted(value, key=repr)
    elif isinstance(value, tuple):
        inner = list(value)
    elif isinstance(value, staticmethod | classmethod):
        inner = [value.__func__]
    elif isinstance(value, property):
        inner = [value.fget]
    elif isinstance(value, CodeType):
        inner = [value.co_code, value.co_names, value.co_consts]
    elif isinstance(value, type | FunctionType) and value.__module__ != module:
        yield value.__name__
    elif isinstance(value, type):
        seen.add(id(value))
        own = {name: each for name, each in vars(value).items() if not name.startswith("__") or callable(each)}
        inner = [*value.__bases__, *sorted(own.items())]
    elif isinstance(value, FunctionType):
        seen.add(id(value))
        function = inspect.unwrap(value)
        outer: Mapping[str, object] = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
        used = [outer.get(name) for name in _global_names(function.__code__)]
        inner = [function.__code__, function.__defaults__, *(function.__kwdefaults__ or {}).items(), *used]
    for each in inner:
        yield from _parts(each, module, seen)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_freevars
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def code_digest(kind: type) -> str:
    """The SHA-256 of a class's bytecode, and of the constants, functions and classes beside it that it uses."""
    return hashlib.sha256(repr(list(_parts(kind, kind.__module__, set()))).encode()).hexdigest()
