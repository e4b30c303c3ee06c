"""The fused back end as one autograd function."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.compiler import disable, is_dynamo_compiling

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.backends.fused import sweeps
from treeprobe.models.backends.fused.plan import make_plan
from treeprobe.models.backends.fused.shares import Share, floats, repays_threads, share_count, sum_inputs
from treeprobe.models.backends.fused.sweeps import Floats
from treeprobe.models.backends.fused.threads import run_shares
from treeprobe.models.internals import graph_is_kept


class Sweep(NamedTuple):
    """What one Tree-LSTM runs over."""

    forest: Forest
    rows: Indices
    at: Indices
    binary: bool


Part: TypeAlias = tuple[int, Share]
"""The number of a sweep, and one share of it."""


def _is_small(runs: Sequence[Sweep], w: Tensor) -> bool:
    return len(runs) > 1 and not repays_threads((run.forest for run in runs), w.shape[0] // 4)


def _sweep_up(x: Tensor, weights: Sequence[Tensor], runs: Sequence[Sweep], training: bool) -> tuple[Tensor, list[Part]]:
    inputs, tasks, outs = floats(x), [], []
    for which, (forest, _, at, _) in enumerate(runs):
        w, u, b = map(floats, weights[3 * which : 3 * which + 3])
        outs.append(np.empty((len(at), len(w) // 4), np.float32))
        count = share_count(forest, len(w) // 4)
        tasks += [(which, number, count, w, u, b[None]) for number in range(count)]

    def sweep(task: int) -> Part:
        which, number, count, w, u, b = tasks[task]
        forest, rows, at, binary = runs[which]
        slot = forest.height if forest.slot is None else forest.slot  # without slots, any array of that length
        structure = forest.parent, slot, forest.height, forest.tree, rows, at
        share = Share(make_plan(*structure, len(inputs), binary, number, count, False))
        while (
            needed := sweeps.forward(share.plan, share.workspace, inputs, w, u, b, at, outs[which], binary, training)
        ) > share.workspace.size:
            share.grow(needed)
        return which, share

    parts = run_shares(sweep, len(tasks), _is_small(runs, weights[0]))
    return torch.from_numpy(outs[0] if len(outs) == 1 else np.concatenate(outs, 1)), parts


class _TreeLSTM(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, runs: Sequence[Sweep], x: Tensor, *weights: Tensor) -> Tensor:
        out, ctx.parts = _sweep_up(x, weights, runs, training=True)
        ctx.save_for_backward(*weights[::3], *weights[1::3])
        ctx.runs, ctx.x_shape = [(run.at.copy(), run.binary) for run in runs], x.shape
        ctx.is_small = _is_small(runs, weights[0])
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        if is_dynamo_compiling():  # as when a compiled function calls backward itself
            eager: tuple[Tensor | None, ...] = disable(_TreeLSTM.backward)(ctx, d_out)
            return eager
        if torch.is_grad_enabled():
            raise RuntimeError('the fused back end has no second derivatives; use backend="torch"')
        saved, parts, runs, gradient = [*map(floats, ctx.saved_tensors)], ctx.parts, ctx.runs, floats(d_out)
        wants_dx, size = ctx.needs_input_grad[1], len(saved[0]) // 4

        def sweep(task: int) -> tuple[Floats, Floats, Floats, Floats]:
            which, share = parts[task]
            w, u, (at, binary) = saved[which], saved[len(runs) + which], runs[which]
            own = np.ascontiguousarray(gradient[:, which * size : (which + 1) * size])
            dx = np.empty((len(share.plan.inputs) if wants_dx else 0, w.shape[1]), np.float32)
            dw, du, db = np.empty_like(w), np.empty_like(u), np.empty((1, len(w)), np.float32)
            sweeps.backward(share.plan, share.workspace, w, u, at, own, dx, dw, du, db, binary)
            return dx, dw, du, db[0]

        results = run_shares(sweep, len(parts), ctx.is_small)
        if not graph_is_kept():
            ctx.parts = None  # autograd frees only saved tensors, and a caller may keep the loss for long
        totals: list[Floats] = []
        for (which, _), result in zip(parts, results):
            if len(totals) == 3 * which:
                totals += result[1:]
            else:
                for total, part in zip(totals[3 * which :], result[1:]):
                    total += part
        dx = None
        if wants_dx:
            dx = sum_inputs([share for _, share in parts], [result[0] for result in results], ctx.x_shape)
        return None, dx, *map(torch.from_numpy, totals)


def tree_lstms(x: Tensor, weights: Sequence[Tensor], runs: Sequence[Sweep]) -> Tensor:
    """Each sweep's h at its nodes ``at``, side by side, from each one's W, U and b in turn.

    The tensors are float32 and on the CPU, the sweeps have one hidden size, and their layers have checked the shapes.
    Sweeps that run together share one autograd function and one turn of the threads.
    """
    if torch.is_grad_enabled() and (x.requires_grad or any(weight.requires_grad for weight in weights)):
        out: Tensor = _TreeLSTM.apply(runs, x, *weights)  # type: ignore[no-untyped-call]
        return out
    return _sweep_up(x, weights, runs, training=False)[0]


def tree_lstm(
    x: Tensor, w: Tensor, u: Tensor, b: Tensor, forest: Forest, rows: Indices, at: Indices, binary: bool
) -> Tensor:
    return tree_lstms(x, (w, u, b), (Sweep(forest, rows, at, binary),))
