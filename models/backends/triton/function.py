"""The Triton sweeps between torch's own large products, as one autograd function.

A call has a fixed number of launches, whatever the trees' depth, and never waits for the device.
"""

from typing import Any

import torch
import triton
from torch import Tensor
from torch.autograd.function import once_differentiable

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.backends.triton import kernels
from treeprobe.models.backends.triton.forests import send_call
from treeprobe.models.backends.triton.launching import Sweep, launch
from treeprobe.models.backends.triton.rows import gather, pick, sum_by_row
from treeprobe.models.backends.triton.schedule import Schedule, make_schedule, states_at
from treeprobe.models.backends.triton.shapes import Problem, breadth_of
from treeprobe.models.backends.triton.tiles import split_weights
from treeprobe.models.device_forest import DeviceForest
from treeprobe.models.devices import current_precision


def _split(u: Tensor) -> tuple[Tensor, Tensor]:
    """U as the sweep up reads it, and as the sweep down does."""
    (rows, columns), parts = u.shape, u.new_empty(2, 2 * u.numel())
    grid = triton.cdiv(rows, 64), triton.cdiv(columns, 64)
    split_weights[grid](u.contiguous(), parts, ROWS=rows, COLUMNS=columns, BLOCK=64)
    return parts[0], parts[1]


def _fold(five: Tensor, size: int) -> Tensor:
    """The binary cell's two forget gates share their rows of W and b, whose gradient is the sum of theirs."""
    five[3 * size : 4 * size].add_(five[4 * size :])
    return five[: 4 * size]


class _Sweeps(torch.autograd.Function):
    """Every state's h. States that are padding keep zeros wherever a weight's gradient reads them."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor, u: Tensor, b: Tensor, plan: Schedule, training: bool) -> Tensor:
        count, size = plan.source.shape[0], w.shape[0] // 4
        h, c = (u.new_empty if plan.slots else u.new_zeros)(count, size), u.new_empty(count, size)
        gates = u.new_empty(count if training else 1, u.shape[0])
        lifted = u.new_empty(1 if plan.slots else count, u.shape[0])
        upwards, downwards = _split(u)
        problem = Problem(size, plan.slots, current_precision(), breadth_of(plan.roots.shape[0], size))
        with torch.autocast(x.device.type, enabled=False):
            projected = x @ w.T if x.shape[0] else w.new_empty(1, 4 * size)
        inputs = plan.frontiers, plan.links, plan.source, upwards, projected, b.contiguous(), int(training)
        launch(Sweep(kernels.sweep_up, problem, inputs, (h, c, gates, lifted)))
        ctx.save_for_backward(x, w, downwards, gates, h, c)
        ctx.plan, ctx.problem = plan, problem
        return h

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        (x, w, downwards, gates, h, c), plan = ctx.saved_tensors, ctx.plan
        size, d_gates = h.shape[1], torch.zeros_like(gates)
        dc, d_lifted = (torch.empty_like(c), c.new_empty(1)) if plan.slots else map(torch.zeros_like, (c, gates))
        inputs = plan.frontiers, plan.links, plan.roots, downwards, gates, c, d_out.contiguous(), plan.roots.shape[0]
        launch(Sweep(kernels.sweep_down, ctx.problem, inputs, (dc, d_gates, d_lifted)))
        with torch.autocast(x.device.type, enabled=False):
            if plan.slots:
                children = plan.links.view(-1, 2)[plan.leaves :, : plan.slots].flatten()
                du = d_gates[plan.leaves :].T @ gather(h, children).view(-1, plan.slots * size)
            else:
                du = d_lifted.T @ h
            dx, dw, db = None, d_gates.T @ gather(x, plan.source), d_gates.sum(0)
            if plan.slots == 2:
                w, dw, db = torch.cat([w, w[3 * size :]]), _fold(dw, size), _fold(db, size)
            if ctx.needs_input_grad[0]:
                dx = sum_by_row(d_gates @ w, plan.source, x.shape[0])
        return dx, dw, du, db, None, None


def tree_lstm_on_device(
    x: Tensor, w: Tensor, u: Tensor, b: Tensor, forest: DeviceForest, rows: Tensor, at: Tensor | None, binary: bool,
    distinct: bool = False,
) -> Tensor:  # fmt: skip
    """h at the nodes ``at``, or at all. With ``distinct`` the caller promises that ``at`` names no node twice."""
    training = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in (x, w, u, b))
    with torch.cuda.device_of(x):
        plan = make_schedule(forest, rows.contiguous(), binary)
        h = _Sweeps.apply(x, w, u, b, plan, training)  # type: ignore[no-untyped-call]
        return pick(h, *states_at(plan, forest, at, distinct))


def tree_lstm(
    x: Tensor, w: Tensor, u: Tensor, b: Tensor, forest: Forest, rows: Indices, at: Indices, binary: bool
) -> Tensor:
    """h at the nodes ``at``, for float32 tensors whose shapes the layer has checked."""
    sent, device_rows, wanted, distinct = send_call(x, forest, rows, at, binary)
    return tree_lstm_on_device(x, w, u, b, sent, device_rows, wanted, binary, distinct)
