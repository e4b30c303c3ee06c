"""The functions that generated kernels call, beside those of ``tiles``. Rows come as a column, in which -1 is none."""

import triton
import triton.language as tl

from treeprobe.models.backends.triton import tiles
from treeprobe.models.backends.triton.tiles import add_product, depths, fresh, high_and_low


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    """With its series near 0, since a cell may go on to magnify a small value."""
    square = x * x
    series = x + x * square * (-1 / 3 + square * (2 / 15 + square * (-17 / 315 + square * (62 / 2835))))
    return tl.where(square < 0.0625, series, tiles.tanh(x))


@triton.jit
def log1p(x: tl.tensor) -> tl.tensor:
    """The quotient undoes the rounding of 1 + x."""
    rounded = 1 + x
    return tl.where(rounded == 1, x, tl.log(rounded) * tl.where(x > 1e7, 1.0, x / (rounded - 1)))


@triton.jit
def larger(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    """NaN if either is, as in torch."""
    return tl.where((a < b) | (b != b), b, a)


@triton.jit
def row_sum(values: tl.tensor, inside: tl.tensor) -> tl.tensor:
    return tl.sum(tl.where(inside, values, 0.0), 1)[:, None]


@triton.jit
def row_max(values: tl.tensor, inside: tl.tensor) -> tl.tensor:
    largest = tl.max(tl.where(inside, values, float("-inf")), 1)[:, None]
    return largest + row_sum(values, inside & (values != values))


@triton.jit
def clamped(index: tl.tensor, COUNT: tl.constexpr) -> tl.tensor:
    return tl.minimum(tl.maximum(index.to(tl.int32), 0), COUNT - 1)


@triton.jit
def multiply(
    target: tl.tensor, operand: tl.tensor, live: tl.tensor, block: tl.tensor,
    DOWN: tl.constexpr, ACROSS: tl.constexpr, DEPTH: tl.constexpr, COLUMNS: tl.constexpr, ADD: tl.constexpr,
    PRECISION: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
) -> None:  # fmt: skip
    """A ``Product`` for the rows that start at ``target`` and ``operand``."""
    across, down = depths(BK, 1)
    for first in range(0, COLUMNS, BN):
        n = first + tl.arange(0, BN)[None, :]
        total = tl.zeros((BM, BN), tl.float32)
        for done in range(0, DEPTH, BK):
            b = tl.load(block + (done + down) * DOWN + n * ACROSS, (done + down < DEPTH) & (n < COLUMNS), 0.0)
            a = fresh(operand + done + across, live & (done + across < DEPTH))
            total = add_product(total, a, high_and_low(b), PRECISION)
        if ADD:
            total += fresh(target + n, live & (n < COLUMNS))
            tl.debug_barrier()
        tl.store(target + n, total, live & (n < COLUMNS))
    tl.debug_barrier()
