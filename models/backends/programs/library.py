"""The programs of the cells in use, each kept for as long as its cell stays as it was traced."""

import warnings
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from treeprobe.models.backends.programs.randomness import Draws
from treeprobe.models.backends.programs.recording import CannotCompile
from treeprobe.models.backends.programs.steps import Program
from treeprobe.models.backends.programs.tracing import Call, trace, weights_of
from treeprobe.models.backends.programs.watching import Watch
from treeprobe.models.cells import TreeCell
from treeprobe.models.internals import has_call_hooks, has_global_hooks

_KEPT = 8
"""Traces kept for one cell, such as those for training and for evaluation."""

_MOST_TRACES = 40


class UncompiledCellWarning(UserWarning):
    """A cell runs on the slower ``torch`` back end, because it cannot be compiled."""


@dataclass(frozen=True, eq=False)
class Traced:
    program: Program
    weights: tuple[Tensor, ...]
    """The cell's tensors, in the order of the program's weights."""
    shapes: tuple[torch.Size, ...]
    verdicts: dict[str, bool] = field(default_factory=dict)
    """For each back end that has been checked on this cell, whether it agreed with ``torch``."""

    def has_its_shapes(self) -> bool:
        """Assigning to a weight's ``data`` can change its shape, and leaves it the same object."""
        return tuple(weight.shape for weight in self.weights) == self.shapes


@dataclass
class _History:
    traces: list[tuple[Call, Watch, Traced | None]] = field(default_factory=list)
    count: int = 0
    warned: bool = False


_histories: WeakKeyDictionary[TreeCell, _History] = WeakKeyDictionary()


def warn_uncompiled(cell: TreeCell, cause: str) -> None:
    """Say once for each cell why it is not compiled."""
    history = _histories.setdefault(cell, _History())
    if not history.warned:
        history.warned = True
        message = (
            f'{type(cell).__name__} runs on the slower torch back end: {cause}. Pass backend="torch" to accept this'
        )
        warnings.warn(message, UncompiledCellWarning, stacklevel=2)


def _trace(cell: TreeCell, call: Call, watch: Watch) -> Traced:
    for name, module in cell.named_modules():
        if name and has_call_hooks(module):
            raise CannotCompile(f"its module {name} has a hook, which compiled code would not call")
    if watch.blind_spot:
        raise CannotCompile(watch.blind_spot)
    draws = Draws(watch.generators)

    def side_effect() -> str | None:
        if not draws.are_none():
            return "draws random numbers"
        return None if watch.holds() else "changes an attribute or a global"

    try:
        program = trace(cell, call, side_effect)
    finally:
        if side_effect():
            watch.undo()
            draws.undo()
    named = weights_of(cell)
    weights = tuple(named[weight.name] for weight in program.weights)
    return Traced(program, weights, tuple(weight.shape for weight in weights))


def traced(cell: TreeCell, call: Call) -> Traced | None:
    """The cell's program as it is now, or None after a warning."""
    if has_global_hooks() and list(cell.children()):
        warn_uncompiled(cell, "there is a hook on all modules, which compiled code would not call")
        return None
    history = _histories.get(cell) or _histories.setdefault(cell, _History())
    for known, watch, found in history.traces:
        if known == call and watch.holds() and (found is None or found.has_its_shapes()):
            return found
    if history.count == _MOST_TRACES:
        warn_uncompiled(cell, "its attributes keep changing; keep a changing number in a buffer, and set it with fill_")
        return None
    history.count += 1
    watch, found = Watch(cell), None
    try:
        found = _trace(cell, call, watch)
    except CannotCompile as cause:
        warn_uncompiled(cell, str(cause))
    history.traces = [(call, watch, found), *history.traces[: _KEPT - 1]]
    return found
