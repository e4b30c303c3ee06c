"""The Triton kernels between torch's own large products, as one autograd function.

A step has a fixed number of launches, whatever the trees' depth, and never waits for the device.
"""

from contextlib import nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.backends.triton import kernels
from treeprobe.models.backends.triton.schedule import TILE, make_schedule
from treeprobe.models.devices import current_precision, send

OPTIONS = {"num_warps": 8, "enable_fp_fusion": True}
_PRECISIONS = {"float32": "ieee", "tf32": "tf32", "bf16": "bf16"}


@cache
def _programs(device: torch.device) -> int:
    """One for each multiprocessor; a few in the interpreter, which runs them one after another."""
    return torch.cuda.get_device_properties(device).multi_processor_count if device.type == "cuda" else 3


def constants(size: int, binary: bool) -> dict[str, Any]:
    """What the kernels are compiled for. Their precision follows ``torch.set_float32_matmul_precision``."""
    block = min(128, max(16, 1 << (size - 1).bit_length()))
    precision = _PRECISIONS[current_precision()]
    return {"H": size, "BINARY": binary, "TILE": TILE, "BLOCK_N": block, "BLOCK_K": 16, "PRECISION": precision}


def _launch(kernel: Any, tiles: tuple[Tensor, ...], *arguments: Tensor, **settings: Any) -> None:
    device = arguments[0].device
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        kernel[(len(tiles[0]) - 1,)](*tiles, *arguments, **settings, **OPTIONS)


class _Sweeps(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, projected: Tensor, u: Tensor, source: Tensor, tiles: tuple[Tensor, ...], leaves: int, binary: bool,
        training: bool,
    ) -> Tensor:  # fmt: skip
        count, size = len(source), projected.shape[1] // 4
        h, c = u.new_empty(count, size), u.new_empty(count, size)
        operand = u.new_empty(count, u.shape[1])
        lifted = u.new_empty(1 if binary else count, size)
        gates, forget = u.new_empty(count if training else 1, 4 * size), u.new_empty(count if training else 1, size)
        ctx.constants = constants(size, binary)
        buffers = projected.contiguous(), u.T.contiguous(), operand, lifted, gates, forget, h, c
        _launch(kernels.sweep_up, tiles, source, *buffers, TRAINING=training, **ctx.constants)
        ctx.save_for_backward(u, source, operand, gates, forget, h, c)
        ctx.tiles, ctx.leaves, ctx.inputs = tiles, leaves, len(projected)
        return h

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        u, source, operand, gates, forget, h, c = ctx.saved_tensors
        size, leaves = h.shape[1], ctx.leaves
        dh, dc = u.new_zeros(2, *h.shape)
        d_input, d_recurrent = torch.empty_like(gates), u.new_zeros(len(h), len(u))
        buffers = u.contiguous(), gates, forget, c, d_out.contiguous(), dh, dc, d_input, d_recurrent
        _launch(kernels.sweep_down, ctx.tiles, *buffers, **ctx.constants)
        with torch.autocast(u.device.type, enabled=False):
            if ctx.constants["BINARY"]:
                du = d_recurrent[leaves:].T @ operand[leaves:]
            else:
                d_iou, d_forget = d_recurrent.split(3 * size, dim=1)
                du = torch.cat([d_iou[leaves:].T @ operand[leaves:], d_forget.T @ h])
        # Unlike index_add, this sums in a fixed order, so that a seed gives the same result again.
        d_projected = torch.ops.aten.embedding_dense_backward(d_input, source, ctx.inputs, -1, False)
        return d_projected, du, None, None, None, None, None


def tree_lstm(
    x: Tensor, w: Tensor, u: Tensor, b: Tensor, forest: Forest, rows: Indices, at: Indices, binary: bool
) -> Tensor:
    """h at the nodes ``at``, for float32 tensors whose shapes the layer has checked."""
    plan = make_schedule(forest, binary, _programs(x.device))
    indices = plan.first_tile, plan.tile_start, plan.tile_stop, plan.first_edge, plan.child
    source, wanted, *tiles = send(x.device, rows[plan.order] + 1, plan.state[at], *indices)
    with torch.autocast(x.device.type, enabled=False):
        projected = functional.linear(functional.pad(x, (0, 0, 1, 0)), w, b)  # row 0 is for no input
    training = torch.is_grad_enabled() and (projected.requires_grad or u.requires_grad)
    h = _Sweeps.apply(projected, u, source, tuple(tiles), plan.leaves, binary, training)  # type: ignore[no-untyped-call]
    return functional.embedding(wanted, h)
