"""Tensors that say where each of their elements comes from.

While a cell is traced, each of its tensors has a ``Symbol`` of the same shape, whose entries are *ids*. An id packs a
value, one of that value's columns, and the node and child that the element belongs to. Whatever merely moves elements
(``cat``, ``chunk``, ``view``, indexing and so on) is applied to the ids as it stands, and so needs no rule. Arithmetic
reads the ids back into runs of columns, and finds out on the way whether it mixes nodes or tells children apart.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.forest import Indices
from treeprobe.models.backends.programs.definitions import Definitions, NotCovered
from treeprobe.models.backends.programs.values import Value, apply, cut, number

_COLUMN, _CHILD, _NODE, _VALUE = (1 << bit for bit in (0, 32, 38, 42))
"""The unit of each part of an id. Nodes and children count from 1, and 0 means that the element is the same for all."""

_MOST_VALUES = 1500
"""A cell that needs more works on its columns almost one by one, and would be slow both to compile and to run."""

_LONGEST_STACK = 8
"""Up to this many vectors that are reduced column by column are combined one by one."""

Operand: TypeAlias = "Symbol | float"
Reduction: TypeAlias = Literal["add", "max"]


def children_of(ids: Indices) -> Indices:
    return ids % _NODE // _CHILD


def nodes_of(ids: Indices) -> Indices:
    return ids % _VALUE // _NODE


def keys(ids: Indices) -> Indices:
    """The ids without their nodes and children."""
    return ids - ids % _VALUE + ids % _CHILD


def owners(ids: Indices, axis: int) -> Indices:
    """The node and child, as part of an id, that all the elements along an axis belong to."""
    found = []
    for parts, fault in ((nodes_of(ids), "mixes different nodes"), (children_of(ids), "mixes a node's children")):
        found.append(parts.max(axis, keepdims=True))
        if ((parts != found[-1]) & (parts != 0)).any():
            raise NotCovered(fault)
    joined: Indices = (found[0] * _NODE + found[1] * _CHILD).squeeze(axis)
    return joined


class Table:
    """The values that the ids of one trace stand for."""

    def __init__(self, definitions: Definitions, children: int):
        self.definitions, self.children = definitions, children
        self._values: list[Value] = []
        self._numbers: dict[Value, int] = {}

    def keys_of(self, value: Value, length: int | None = None) -> Indices:
        if value not in self._numbers:
            if len(self._values) == _MOST_VALUES:
                raise NotCovered("takes the cell's columns apart into too many pieces")
            self._numbers[value] = len(self._values)
            self._values.append(value)
        return self._numbers[value] * _VALUE + np.arange(value.width if length is None else length) % value.width

    def at(self, key: int, width: int = 1) -> Value:
        """The ``width`` columns that start at an id."""
        return cut(self._values[key // _VALUE], key % _CHILD, width)

    def seams(self, row: Indices) -> Indices:
        """Where a row of ids goes on to another value."""
        return np.flatnonzero(np.diff(row // _VALUE)) + 1

    def runs(self, found: Indices) -> Iterator[tuple[list[Value], int]]:
        """Cut [operands, elements] keys into runs, in which each operand moves along its columns or stands still.

        Gives each run's values and its length.
        """
        steps = np.diff(found)
        is_smooth = ((steps == 0) | (steps == 1)).all(0)
        kinds = np.where(is_smooth, (1 << np.arange(len(found))) @ steps.clip(0, 1), -1)
        ends = np.append(np.flatnonzero(np.diff(kinds)) + 2, found.shape[1])
        start = 0
        while start < found.shape[1]:
            is_run = start < len(kinds) and kinds[start] >= 0
            stop = int(ends[np.searchsorted(ends, start + 2)]) if is_run else start + 1
            firsts, lasts = found[:, start].tolist(), found[:, stop - 1].tolist()
            yield [self.at(first, last - first + 1) for first, last in zip(firsts, lasts)], stop - start
            start = stop

    def pieces(self, row: Indices) -> list[tuple[Value, int]]:
        """One row of ids as values side by side, each with the number of columns that it fills."""
        return [(value, length) for (value,), length in self.runs(keys(row)[None])]

    def by_column(self, make: Callable[..., Value], operands: Indices, owner: Indices) -> Indices:
        """The ids of an operation on each column of [operands, elements] ids. ``owner`` has each result's node."""
        results = np.empty_like(owner)
        known: dict[bytes, Indices] = {}
        order = np.argsort(owner, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(owner[order])) + 1) if len(order) else ():
            found = keys(operands[:, members])
            if (pattern := found.tobytes()) not in known:
                known[pattern] = np.concatenate([self.keys_of(make(*args), size) for args, size in self.runs(found)])
            results[members] = known[pattern]
        return results + owner

    def by_row(self, make: Callable[[Indices], Indices], ids: Indices) -> "Symbol":
        """Replace each row along the last axis, all of whose elements must belong to one node or child."""
        rows = ids.reshape(-1, ids.shape[-1])
        owner, found = owners(rows, 1), keys(rows)
        known = {pattern: make(row) for pattern, row in {row.tobytes(): row for row in found}.items()}
        results = np.stack([known[row.tobytes()] for row in found]) + owner[:, None]
        return self.symbol(results.reshape(*ids.shape[:-1], -1))

    def symbol(self, ids: Indices) -> "Symbol":
        return Symbol(self, torch.from_numpy(np.array(ids, np.int64)))

    def numbers(self, values: Tensor | float) -> "Symbol":
        array = values.detach().cpu().numpy() if isinstance(values, Tensor) else np.array(values)
        distinct, which = np.unique(array.astype(np.float64), return_inverse=True)
        found = np.array([self.keys_of(number(each))[0] for each in distinct], np.int64)
        return self.symbol(found[which].reshape(array.shape))

    def spread(self, row: Indices, nodes: int, children: bool = False) -> "Symbol":
        """Keys of any shape, for each of ``nodes`` nodes or, with ``children``, each child of each."""
        owner = _NODE * np.arange(1, nodes + 1)
        if children:  # a downward sweep has one message a node, which can be picked out as any other field can
            owner = (owner[:, None] + _CHILD * np.arange(1, self.children + 1) * (self.children > 1)).ravel()
        return self.symbol(owner.reshape(-1, *[1] * row.ndim) + row)

    def for_each_child(self, constant: "Symbol", axis: int) -> "Symbol":
        """The same numbers, with each place along the axis given to one child."""
        owner = _CHILD * np.arange(1, self.children + 1)
        return self.symbol(constant.array + owner.reshape(-1, *[1] * (len(constant.shape) - 1 - axis)))

    def shared_row(self, symbol: "Symbol", nodes: int, children: bool = False) -> Indices:
        """The opposite of ``spread``."""
        ids = symbol.array
        if ids.ndim == 0 or len(ids) != nodes * (self.children if children else 1):
            raise NotCovered(f"does not have a row for each {'edge' if children else 'node'}")
        row = keys(ids[:1]).reshape(ids.shape[1:])
        expected = self.spread(row, nodes, children).array
        owners(np.stack([ids, expected]), 0)
        if (keys(ids) != row).any() or (children_of(ids) > children_of(expected)).any():
            raise NotCovered("depends on the order of the nodes or of their children")
        return row


@dataclass(frozen=True, eq=False)
class Symbol:
    table: Table
    ids: Tensor

    @property
    def array(self) -> Indices:
        return self.ids.numpy()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.ids.shape)

    def moved(self, move: Callable[[Tensor], Tensor]) -> "Symbol":
        return Symbol(self.table, move(self.ids))

    def chunks(self, count: int) -> list["Symbol"]:
        return [Symbol(self.table, ids) for ids in self.ids.chunk(count, -1)]

    def like(self, value: float) -> "Symbol":
        """A number in every element, which still belongs to its node and child."""
        return self.table.symbol(self.array - keys(self.array) + self.table.keys_of(number(value))[0])

    def each(self, op: str, *operands: Operand) -> "Symbol":
        """An element-wise operation on the operands, which need not include this symbol."""
        symbols = [each if isinstance(each, Symbol) else self.table.numbers(each) for each in operands]
        stacked = np.stack(np.broadcast_arrays(*(symbol.array for symbol in symbols)))
        flat = stacked.reshape(len(operands), -1)
        results = self.table.by_column(lambda *args: apply(op, *args), flat, owners(flat, 0))
        return self.table.symbol(results.reshape(stacked.shape[1:]))

    def map(self, op: str) -> "Symbol":
        return self.each(op, self)

    def where(self, chosen: Operand, other: Operand) -> "Symbol":
        """``chosen`` where this is not zero."""
        return self.each("where", self, chosen, other)

    def detach(self) -> "Symbol":
        return self.each("through", self, 0)

    def equals(self, other: Operand) -> "Symbol":
        return self.each("eq", self, other)

    def reduced(self, mode: Reduction, dims: Sequence[int]) -> "Symbol":
        """The sum or the maximum, keeping the reduced axes. The maximum has no gradient."""
        result = self
        for dim in dims:
            result = result._along(mode, dim).moved(lambda ids: ids.movedim(-1, dim))  # noqa: B023  # called at once
        return result.detach() if mode == "max" else result

    def _along(self, mode: Reduction, dim: int) -> "Symbol":
        table, ids = self.table, np.moveaxis(self.array, dim, -1)
        if not ids.size:
            return table.numbers(torch.zeros(*ids.shape[:-1], 1))
        children, found = children_of(ids), keys(ids)
        is_own = ~children.reshape(-1, ids.shape[-1]).any(0)
        if is_own.any() and np.diff(children[..., ~is_own]).any():  # the node itself stands among its children
            own, theirs = (table.symbol(ids[..., part])._along(mode, -1) for part in (is_own, ~is_own))
            return own._joined(mode, theirs)
        if (children != children[..., :1]).any() and children.all():
            if ids.shape[-1] != table.children or (np.sort(children) != np.arange(1, table.children + 1)).any():
                raise NotCovered("runs over only some of the children, or over children and columns at once")
            if (found != found[..., :1]).any():
                raise NotCovered("depends on the order of the children")
            owner = owners(ids - children * _CHILD, -1).ravel()
            results = table.by_column(
                lambda value: table.definitions.over_children(mode, value), found[..., 0].reshape(1, -1), owner
            )
            return table.symbol(results.reshape(*ids.shape[:-1], 1))
        if (np.diff(found) == 1).any() or ids.shape[-1] > _LONGEST_STACK:
            return table.by_row(lambda row: table.keys_of(table.definitions.across(mode, table.pieces(row))), ids)
        total, *rest = (table.symbol(ids[..., [place]]) for place in range(ids.shape[-1]))
        for other in rest:
            total = total._joined(mode, other)
        return total

    def _joined(self, mode: Reduction, other: "Symbol") -> "Symbol":
        return self + other if mode == "add" else ((self < other) + 1 - other.equals(other)).where(other, self)

    def __add__(self, other: Operand) -> "Symbol":
        return self.each("add", self, other)

    def __sub__(self, other: Operand) -> "Symbol":
        return self.each("sub", self, other)

    def __rsub__(self, other: float) -> "Symbol":
        return self.each("sub", other, self)

    def __mul__(self, other: Operand) -> "Symbol":
        return self.each("mul", self, other)

    def __truediv__(self, other: Operand) -> "Symbol":
        return self.each("div", self, other)

    def __rtruediv__(self, other: float) -> "Symbol":
        return self.each("div", other, self)

    def __lt__(self, other: Operand) -> "Symbol":
        return self.each("lt", self, other)

    def __le__(self, other: Operand) -> "Symbol":
        return self.each("le", self, other)

    def __gt__(self, other: Operand) -> "Symbol":
        return self.each("lt", other, self)

    def __ge__(self, other: Operand) -> "Symbol":
        return self.each("le", other, self)
