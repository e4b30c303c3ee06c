"""The fused back end as one autograd function."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.compiler import disable, is_dynamo_compiling

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.backends.fused import sweeps
from treeprobe.models.backends.fused.plan import make_plan
from treeprobe.models.backends.fused.shares import Share, floats, share_count, sum_inputs
from treeprobe.models.backends.fused.sweeps import Floats
from treeprobe.models.backends.fused.threads import run_shares
from treeprobe.models.internals import graph_is_kept


def _sweep_up(
    x: Tensor, w: Tensor, u: Tensor, b: Tensor, forest: Forest, rows: Indices, at: Indices, binary: bool,
    training: bool,
) -> tuple[Tensor, list[Share]]:  # fmt: skip
    size = w.shape[0] // 4
    count = share_count(forest, size)
    slot = forest.height if forest.slot is None else forest.slot  # without slots, any array of that length
    out = np.empty((len(at), size), np.float32)
    arrays = floats(x), floats(w), floats(u), floats(b)[None]

    def sweep(number: int) -> Share:
        plan = make_plan(
            forest.parent, slot, forest.height, forest.tree, rows, at, len(arrays[0]), binary, number, count, False
        )
        share = Share(plan)
        while (
            needed := sweeps.forward(plan, share.workspace, *arrays, at, out, binary, training)
        ) > share.workspace.size:
            share.grow(needed)
        return share

    shares = run_shares(sweep, count)
    return torch.from_numpy(out), shares


class _TreeLSTM(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, w: Tensor, u: Tensor, b: Tensor, structure: tuple[Forest, Indices, Indices, bool]
    ) -> Tensor:
        forest, rows, at, binary = structure  # one argument, since autograd spends time on each
        out, ctx.shares = _sweep_up(x, w, u, b, forest, rows, at, binary, training=True)
        ctx.save_for_backward(w, u)
        ctx.at, ctx.binary, ctx.x_shape = at.copy(), binary, x.shape
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        if is_dynamo_compiling():  # as when a compiled function calls backward itself
            eager: tuple[Tensor | None, ...] = disable(_TreeLSTM.backward)(ctx, d_out)
            return eager
        if torch.is_grad_enabled():
            raise RuntimeError('the fused back end has no second derivatives; use backend="torch"')
        w, u = map(floats, ctx.saved_tensors)
        shares, at, binary, gradient = ctx.shares, ctx.at, ctx.binary, floats(d_out)
        wants_dx = ctx.needs_input_grad[0]

        def sweep(number: int) -> tuple[Floats, Floats, Floats, Floats]:
            share = shares[number]
            dx = np.empty((len(share.plan.inputs) if wants_dx else 0, w.shape[1]), np.float32)
            dw, du, db = np.empty_like(w), np.empty_like(u), np.empty((1, len(w)), np.float32)
            sweeps.backward(share.plan, share.workspace, w, u, at, gradient, dx, dw, du, db, binary)
            return dx, dw, du, db[0]

        results = run_shares(sweep, len(shares))
        if not graph_is_kept():
            ctx.shares = None  # autograd frees only saved tensors, and a caller may keep the loss for long
        for result in results[1:]:
            for total, part in zip(results[0][1:], result[1:]):
                total += part
        dx = sum_inputs(shares, [result[0] for result in results], ctx.x_shape) if wants_dx else None
        return dx, *map(torch.from_numpy, results[0][1:]), None


def tree_lstm(
    x: Tensor, w: Tensor, u: Tensor, b: Tensor, forest: Forest, rows: Indices, at: Indices, binary: bool
) -> Tensor:
    """h at the nodes ``at``, for float32 tensors on the CPU whose shapes the layer has checked."""
    if torch.is_grad_enabled() and (x.requires_grad or w.requires_grad or u.requires_grad or b.requires_grad):
        out: Tensor = _TreeLSTM.apply(x, w, u, b, (forest, rows, at, binary))  # type: ignore[no-untyped-call]
        return out
    return _sweep_up(x, w, u, b, forest, rows, at, binary, training=False)[0]
