"""Noticing a cell that decides something in Python by the number of a node's children."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from treeprobe.models.backends.programs.symbols import Symbol, children_of


class ChildCount(int):
    """The number of children in a trace, or a multiple of it. It can be a size, and nothing else."""

    refuse: Callable[[], Any]

    def __new__(cls, count: int, refuse: Callable[[], Any]) -> "ChildCount":
        made = super().__new__(cls, count)
        made.refuse = refuse
        return made

    def __mul__(self, other: Any) -> Any:
        return ChildCount(int(self) * other, self.refuse) if type(other) is int else self.refuse()

    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        return int(self) == int(other) if isinstance(other, ChildCount) else bool(self.refuse())

    def _refused(self, *_: object) -> Any:
        return self.refuse()

    __lt__ = __le__ = __gt__ = __ge__ = __ne__ = __hash__ = __add__ = __radd__ = __sub__ = __rsub__ = _refused
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __and__ = _refused


def marked_shape(symbol: Symbol, refuse: Callable[[], Any]) -> torch.Size:
    """The symbol's shape, with a ``ChildCount`` for each axis, but the first, along which the children change."""
    children = children_of(symbol.array)
    varies = [axis > 0 and np.diff(children, axis=axis).any() for axis in range(children.ndim)]
    return torch.Size(ChildCount(size, refuse) if marked else size for size, marked in zip(symbol.shape, varies))
