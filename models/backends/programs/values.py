"""The expressions of a program: what is computed for one node or edge, a run of columns at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Any
from weakref import WeakValueDictionary

import numpy as np


class Place(IntEnum):
    """What a buffer has a row for.

    A *leaf* is a node that receives no message, and any other node is *inner*. In a downward sweep the roots are
    therefore the leaves, and each inner node has exactly one edge, which needs no rows of its own.
    """

    WEIGHT = 0
    """A parameter, flattened into one row."""
    INPUT = 1
    """Each row of x, and a row of zeros."""
    LEAF = 2
    INNER = 3
    EDGE = 4
    STATE = 5
    """Every node. These buffers hold what a node sends, and the layer's output."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """A float32 matrix in memory."""

    place: Place
    width: int
    name: str = ""
    """A weight's name in the cell."""


@dataclass(frozen=True, eq=False)
class Value:
    """``width`` numbers for each row. An argument of width 1 is repeated across the columns.

    Equal values are one object, so that common subexpressions are computed once. Make them with this module's
    functions. The operations are:

    - ``read``: columns of ``buffer``, from ``offset``. The row is the one that belongs to the current node or edge.
    - ``lookup``: columns of a weight, from ``offset + stride * args[0]``. The index is clamped to below ``count``.
    - ``number``, and the ``slot`` and ``relation`` of the current edge.
    - ``through``: the value of ``args[0]``, whose gradient goes to ``args[1]`` instead.
    - The element-wise ones of ``FUNCTIONS``. Comparisons give 0 or 1.
    """

    op: str
    width: int = 1
    args: tuple["Value", ...] = ()
    buffer: Buffer | None = None
    offset: int = 0
    sent: bool = False
    """Whether a read of a ``STATE`` buffer is of the edge's sender, where there is an edge, not of the node itself."""
    stride: int = 0
    count: int = 0
    number: float = 0.0
    places: frozenset[Place] = field(default=frozenset(), repr=False)
    """The places of all that it reads."""

    @property
    def memory(self) -> Buffer:
        """The buffer of a read or a lookup."""
        assert self.buffer is not None
        return self.buffer

    @property
    def columns(self) -> slice:
        return slice(self.offset, self.offset + self.width)

    def __add__(self, other: "Value") -> "Value":
        return apply("add", self, other)

    def __sub__(self, other: "Value") -> "Value":
        return apply("sub", self, other)

    def __mul__(self, other: "Value") -> "Value":
        return apply("mul", self, other)

    def __truediv__(self, other: "Value") -> "Value":
        return apply("div", self, other)


FUNCTIONS: dict[str, Callable[..., Any] | None] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide,
    "eq": np.equal, "lt": np.less, "le": np.less_equal, "where": np.where,
    "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "log1p": np.log1p, "tanh": np.tanh, "sigmoid": None, "erf": None,
}  # fmt: skip
"""The element-wise operations that a back end must generate, each with NumPy's version if it has one."""

_existing: WeakValueDictionary[tuple[object, ...], Value] = WeakValueDictionary()
_FIELDS = [each.name for each in fields(Value)]


def _one(value: Value) -> Value:
    return _existing.setdefault(tuple(getattr(value, name) for name in _FIELDS), value)


def number(value: float) -> Value:
    return _one(Value("number", number=float(value) + 0.0))


ZERO, ONE = number(0), number(1)


def label(name: str) -> Value:
    return _one(Value(name, places=frozenset({Place.EDGE})))


def read(buffer: Buffer, offset: int = 0, width: int | None = None, sent: bool = False) -> Value:
    width = buffer.width if width is None else width
    return _one(Value("read", width, (), buffer, offset, sent, places=frozenset({buffer.place})))


def lookup(weight: Buffer, index: Value, offset: int, width: int, stride: int, count: int) -> Value:
    places = index.places | {Place.WEIGHT}
    return _one(Value("lookup", width, (index,), weight, offset, stride=stride, count=count, places=places))


def moved(value: Value, buffer: Buffer) -> Value:
    """The same read or lookup of another buffer of that shape."""
    return _one(replace(value, buffer=buffer))


def _simplified(op: str, args: tuple[Value, ...]) -> Value | None:
    """Above all this removes the work on the zeros that ``prepare`` gives a leaf in place of its children."""
    first, last = args[0], args[-1]
    if (function := FUNCTIONS.get(op)) and all(arg.op == "number" for arg in args):
        with np.errstate(all="ignore"):
            return number(function(*(arg.number for arg in args)))
    if op == "where" and (first.op == "number" or args[1] is last):
        return last if first is ZERO else args[1]
    if (op == "mul" and ZERO in args) or (op == "through" and first is ZERO and last is ZERO):
        return ZERO
    if (op in ("add", "sub") and last is ZERO) or (op in ("mul", "div") and last is ONE):
        return first
    if (op == "add" and first is ZERO) or (op == "mul" and first is ONE):
        return last
    return None


def apply(op: str, *args: Value) -> Value:
    places = frozenset[Place]().union(*(arg.places for arg in args))
    return _simplified(op, args) or _one(Value(op, max(arg.width for arg in args), args, places=places))


def ancestry(values: Iterable[Value]) -> Iterator[Value]:
    """The values and all that they are computed from, each once and after its arguments."""
    seen: set[Value] = set()
    stack = [(value, False) for value in reversed(list(values))]
    while stack:
        value, finished = stack.pop()
        if finished:
            yield value
        elif value not in seen:
            seen.add(value)
            stack += [(value, True), *((arg, False) for arg in reversed(value.args))]


def cut(value: Value, offset: int, width: int) -> Value:
    """Some of a value's columns. The cut moves down to the reads, so that a chunk's gates fuse into one loop."""
    if value.width in (1, width):
        return value
    parts: dict[Value, Value] = {}
    for each in ancestry([value]):
        if each.width == 1:
            parts[each] = each
        elif each.buffer:
            parts[each] = _one(replace(each, offset=each.offset + offset, width=width))
        else:
            parts[each] = apply(each.op, *(parts[arg] for arg in each.args))
    return parts[value]


def depends_on_labels_alone(value: Value) -> bool:
    return all(FUNCTIONS.get(each.op) or each.op in ("number", "slot", "relation") for each in ancestry([value]))


def evaluate(value: Value, labels: dict[str, Any]) -> Any:
    """A value that ``depends_on_labels_alone``, for arrays of slots and relations."""
    found: dict[Value, Any] = {}
    for each in ancestry([value]):
        if function := FUNCTIONS.get(each.op):
            found[each] = function(*(found[arg] for arg in each.args)) * 1.0
        else:
            found[each] = each.number if each.op == "number" else labels[each.op]
    return found[value]
