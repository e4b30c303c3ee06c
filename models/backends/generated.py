"""Running any cell on kernels that were generated from its trace. The CPU and GPU back ends share all of this."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.compiler import disable, is_dynamo_compiling

from treeprobe.graphs.forest import Forest
from treeprobe.models.backends.programs.library import Traced, traced, warn_uncompiled
from treeprobe.models.backends.programs.steps import Program
from treeprobe.models.backends.programs.tracing import Call, apart_from_caller
from treeprobe.models.backends.programs.values import evaluate
from treeprobe.models.backends.torch import TORCH
from treeprobe.models.cells import TreeCell
from treeprobe.models.comparison import tolerance
from treeprobe.models.devices import current_precision, using_precision
from treeprobe.models.internals import graph_is_kept, is_transformed

_LABELS = ("slot", "relation")
_TOLERANCE = 1e-3
"""Of the largest entry. Both sides of the check are float32, and it looks for wrong code, not for rounding."""


class Kernels(Protocol):
    """A program's code on one back end, as ``Kernels(program)`` in that back end's ``generated`` module."""

    def forward(
        self, x: Tensor, weights: Sequence[Tensor], forest: Any, rows: Any, at: Any, training: bool
    ) -> tuple[Tensor, Any]:
        """h at the nodes ``at``, and whatever ``backward`` needs. Raises ValueError for a bad index."""

    def backward(
        self, kept: Any, x: Tensor, weights: Sequence[Tensor], d_out: Tensor, wants_dx: bool
    ) -> tuple[Tensor | None, Sequence[Tensor]]:
        """The gradients of x and of the weights. It may be called again with the same ``kept``."""


_kernels: dict[tuple[str, str], Kernels] = {}


@cache
def _module(backend: str) -> Any:
    return import_module(f"treeprobe.models.backends.{backend}.generated")


def kernels_for(backend: str, program: Program) -> Kernels:
    if (key := (backend, program.digest)) not in _kernels:
        _kernels[key] = _module(backend).Kernels(program)
    return _kernels[key]


class _Sweep(NamedTuple):
    cell: TreeCell
    program: Program
    kernels: Kernels
    forest: Any
    rows: Any
    at: Any


class _OnTorch(nn.Module):
    def __init__(self, sweep: _Sweep):
        super().__init__()
        self.cell, self.sweep = sweep.cell, sweep

    def forward(self, x: Tensor) -> Tensor:
        sweep = self.sweep
        return TORCH.run(self.cell, sweep.forest, x, sweep.rows, sweep.at, sweep.program.downward)


def _on_torch(sweep: _Sweep, x: Tensor, weights: Sequence[Tensor]) -> Tensor:
    named = {f"cell.{buffer.name}": weight for buffer, weight in zip(sweep.program.weights, weights, strict=True)}
    out: Tensor = torch.func.functional_call(_OnTorch(sweep), named, (x,))
    return out


class _GeneratedSweep(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sweep: _Sweep, x: Tensor, *weights: Tensor) -> Tensor:
        out, ctx.kept = sweep.kernels.forward(x, weights, sweep.forest, sweep.rows, sweep.at, True)
        ctx.save_for_backward(x, *weights)
        ctx.sweep = sweep
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        if is_dynamo_compiling():  # as when a compiled function calls backward itself
            eager: tuple[Tensor | None, ...] = disable(_GeneratedSweep.backward)(ctx, d_out)
            return eager
        x, *weights = ctx.saved_tensors
        if torch.is_grad_enabled() or is_transformed(d_out):
            return None, *_differentiable_gradients(ctx.sweep, [x, *weights], d_out)
        dx, gradients = ctx.sweep.kernels.backward(ctx.kept, x, weights, d_out, ctx.needs_input_grad[1])
        if not graph_is_kept():
            ctx.kept = None  # autograd frees only saved tensors, and a caller may keep the loss for long
        return None, dx, *gradients


def _differentiable_gradients(sweep: _Sweep, inputs: Sequence[Tensor], d_out: Tensor) -> list[Tensor | None]:
    """Second derivatives have no kernels, so the sweep is run again on torch."""
    with torch.enable_grad():
        # Views, or a weight that x was computed from would get that path's gradient twice.
        x, *weights = views = [tensor.view_as(tensor) for tensor in inputs]
        wanted = [view for view in views if view.requires_grad]
        out = _on_torch(sweep, x, weights)
    found = iter(torch.autograd.grad(out, wanted, d_out, create_graph=torch.is_grad_enabled(), allow_unused=True))
    return [next(found) if view.requires_grad else None for view in views]


def _run(sweep: _Sweep, x: Tensor, weights: Sequence[Tensor]) -> Tensor:
    if torch.is_grad_enabled() and (x.requires_grad or any(weight.requires_grad for weight in weights)):
        out: Tensor = _GeneratedSweep.apply(sweep, x, *weights)  # type: ignore[no-untyped-call]
        return out
    return sweep.kernels.forward(x, weights, sweep.forest, sweep.rows, sweep.at, False)[0]


def within_limits(program: Program, forest: Forest) -> bool:
    """Whether the kernels can take the forest's labels. If not, torch runs, and raises its own error if it has one."""
    if not program.limits:
        return True
    children, parents = forest.edges()
    labels = {name: values[children] for name in _LABELS if (values := getattr(forest, name)) is not None}
    for position, bound, distinct in program.limits:
        places = np.broadcast_to(evaluate(position, labels), children.shape).astype(np.int64)
        if places.min(initial=0) < 0 or places.max(initial=0) >= bound:
            return False
        if distinct and not program.downward and np.bincount(parents * bound + places).max(initial=0) > 1:
            return False
    return True


def _example(program: Program, like: Forest) -> Forest:
    """A small forest with the kinds of label that ``like`` has, if the program takes one. Else ``like``."""
    bushy = Forest.from_parents([4, 4, 4, 4, 7, 6, 7, -1, -1, 11, 11, -1], [0, 1, 2, 3, 0, 0, 1, 0, 0, 0, 1, 0])
    binary = Forest.from_parents([2, 2, 5, 4, 5, -1, -1], [0, 1, 0, 0, 1, 0, 0])
    for forest in (bushy, binary):
        relation = None if like.relation is None else np.resize(like.relation[like.edges()[0]], len(forest))
        labelled = replace(forest, slot=None if like.slot is None else forest.slot, relation=relation)
        if within_limits(program, labelled):
            return labelled
    return like


def _find_fault(
    backend: str, cell: TreeCell, found: Traced, like: Forest, device: torch.device, is_rounded: bool
) -> str | None:
    """Compare the kernels with the torch back end, in states and gradients, on copies of the cell's weights.

    Where products are rounded, only the states are compared: rounding can tip a ReLU or a maximum the other way.
    """
    program, random = found.program, torch.Generator().manual_seed(0)
    forest = _example(program, like)
    rows, at = np.arange(len(forest)) % 6 - 1, np.arange(len(forest))
    shapes = (5, program.x.width), (len(at), program.h.width)
    x, d_out = (torch.randn(shape, generator=random, dtype=torch.float32, device="cpu") for shape in shapes)
    inputs = [tensor.detach().to(device).clone().requires_grad_() for tensor in (x, *found.weights)]
    results = []
    try:
        sweep = _Sweep(cell, program, kernels_for(backend, program), forest, rows, at)
        for way in (_on_torch, _run):
            out = way(sweep, inputs[0], inputs[1:])
            loss = (out * d_out.to(device)).sum() + inputs[0][:0].sum()
            results.append([out.detach(), *torch.autograd.grad(loss, inputs, materialize_grads=True)])
    except Exception as error:
        return f"its check on a small forest fails ({type(error).__name__}: {error})".splitlines()[0]
    names = ["states", "gradient of x", *(f"gradient of {weight.name}" for weight in program.weights)]
    # A gradient that is zero but for rounding, such as that of a bias before a softmax, is judged beside the others.
    floor = max(float(each.nan_to_num(0, 0, 0).abs().max()) for each in results[0]) * _TOLERANCE
    allowed = tolerance() if is_rounded else _TOLERANCE
    for name, expected, actual in zip(names[:1] if is_rounded else names, *results):
        finite = expected.isfinite()
        scale = float(expected.nan_to_num(0, 0, 0).abs().max()) + floor * 10
        if not torch.allclose(actual[finite], expected[finite], 0, allowed * scale):
            return f"its compiled code differs from torch in the {name}"
    return None


def _is_plain(x: Tensor, weights: Sequence[Tensor]) -> bool:
    device = x.device
    return (
        all(weight.dtype == torch.float32 and weight.device == device for weight in weights)
        and not is_transformed(x, *weights)
    )  # fmt: skip


def checked(backend: str, cell: TreeCell, forest: Forest, x: Tensor, downward: bool) -> Traced | None:
    """The cell's program, if this back end can run it on these inputs and has agreed with torch on it."""
    if x.dtype != torch.float32 or not len(forest) or is_transformed(x) or torch.is_autocast_enabled(x.device.type):
        return None
    labels = tuple(name for name in _LABELS if getattr(forest, name) is not None)
    found = traced(cell, Call(x.shape[1], labels, downward, x.device))
    if not (found and _is_plain(x, found.weights)):
        return None
    if not within_limits(found.program, forest):
        warn_uncompiled(cell, "it indexes by a slot or relation that is negative, too large, or shared by two siblings")
        return None
    # A GPU has kernels for each precision. Those for float32 are always checked too, as they allow a close check.
    precision = current_precision() if backend == "triton" else "float32"
    for key in (backend,) if precision == "float32" else (backend, f"{backend} {precision}"):
        if key not in found.verdicts:
            exact = using_precision("float32", x.device) if key == backend else nullcontext()
            with apart_from_caller(), exact:
                fault = _find_fault(backend, cell, found, forest, x.device, is_rounded=key != backend)
            found.verdicts[key] = fault is None
            if fault:
                warn_uncompiled(cell, fault)
        if not found.verdicts[key]:
            return None
    return found


def run(backend: str, cell: TreeCell, found: Traced, forest: Any, x: Tensor, rows: Any, at: Any) -> Tensor:
    """h at the nodes ``at``, by a program that ``checked`` gave."""
    return _run(_Sweep(cell, found.program, kernels_for(backend, found.program), forest, rows, at), x, found.weights)
