"""Noticing a cell that depends on the number of a node's children in a way that its few examples would not show."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from treeprobe.models.backends.programs.definitions import NotCovered
from treeprobe.models.backends.programs.symbols import Symbol, children_of, nodes_of


class ChildCount(int):
    """The number of children in a trace, or a multiple of it. It can be a size, and nothing else."""

    refuse: Callable[[], Any]

    def __new__(cls, count: int, refuse: Callable[[], Any]) -> "ChildCount":
        made = super().__new__(cls, count)
        made.refuse = refuse
        return made

    def plain(self) -> int:
        return int.__int__(self)

    def __mul__(self, other: Any) -> Any:
        return ChildCount(self.plain() * other, self.refuse) if type(other) is int else self.refuse()

    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        return self.plain() == other.plain() if isinstance(other, ChildCount) else bool(self.refuse())

    def _refused(self, *_: object) -> Any:
        return self.refuse()

    __lt__ = __le__ = __gt__ = __ge__ = __ne__ = __hash__ = __add__ = __radd__ = __sub__ = __rsub__ = _refused
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __and__ = _refused
    __int__ = __float__ = __neg__ = __abs__ = _refused


def child_axes(symbol: Symbol) -> list[bool]:
    """For each axis, whether it runs over a node's children. A first axis that runs over all the edges does not."""
    children, nodes = children_of(symbol.array), nodes_of(symbol.array)
    return [
        bool(np.diff(children, axis=axis).any() and (axis > 0 or not np.diff(nodes, axis=0).any()))
        for axis in range(children.ndim)
    ]


def marked_shape(symbol: Symbol, refuse: Callable[[], Any]) -> torch.Size:
    """The symbol's shape, with a ``ChildCount`` for each of its ``child_axes``."""
    sizes = zip(symbol.shape, child_axes(symbol))
    return torch.Size(ChildCount(size, refuse) if marked else size for size, marked in sizes)


def require_all_children(symbol: Symbol, axis: int) -> None:
    """For a cut along this axis. One such as ``[:, :10]`` would leave the examples whole, but not a wider node."""
    if child_axes(symbol)[axis]:
        raise NotCovered("takes only some of the children")


def check_slices(symbol: Symbol, index: Any) -> None:
    parts = [part for part in (index if isinstance(index, tuple) else [index]) if part is not None]
    is_from_end = False
    for place, part in enumerate(parts):
        is_from_end |= part is Ellipsis
        if isinstance(part, slice):
            bounds = [bound for bound in (part.start, part.stop, part.step) if bound is not None]
            if any(isinstance(bound, torch.Tensor) for bound in bounds):
                raise NotCovered("has a tensor as a slice's bound")
            if bounds:
                require_all_children(symbol, place - len(parts) * is_from_end)


def over_children(constant: Symbol, sizes: Sequence[Any]) -> Symbol:
    """A uniform tensor that was made with these sizes. Where one is the number of children, each child has a part."""
    table = constant.table
    for axis, size in enumerate(sizes):
        if isinstance(size, ChildCount) and size.plain() == table.children:
            return table.for_each_child(constant, axis)
    return constant
