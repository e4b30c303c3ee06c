"""Picking rows of a table on a GPU, with gradients that are summed in a fixed order so that a seed repeats."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

_ROWS, _COLUMNS = 16, 128


@triton.jit(do_not_specialize=["count", "limit"], do_not_specialize_on_alignment=["rows"])
def _move_rows(
    table: tl.tensor, rows: tl.tensor, picked: tl.tensor, count: tl.int32, limit: tl.int32,
    WIDTH: tl.constexpr, BACK: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    place = (tl.program_id(0) * ROWS + tl.arange(0, ROWS)).to(tl.int64)[:, None]
    column = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    row = tl.load(rows + place, place < count, -1).to(tl.int64)
    there, here = table + row * WIDTH + column, picked + place * WIDTH + column
    exists = (row >= 0) & (row < limit) & (column < WIDTH)
    if BACK:
        tl.store(there, tl.load(here, exists), exists)
    else:
        value = tl.where(row < limit, tl.load(there, exists, 0.0), float("nan"))
        tl.store(here, value, (place < count) & (column < WIDTH))


@triton.jit(do_not_specialize=["count", "limit"])
def _sum_runs(
    values: tl.tensor, ranked: tl.tensor, order: tl.tensor, count: tl.int32, out: tl.tensor, limit: tl.int32,
    WIDTH: tl.constexpr, IN_PLACE: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """The program at the start of each run of equal rows in ``ranked`` sums that run."""
    start = tl.program_id(0)
    row = tl.load(ranked + start)
    if (row >= 0) & (row != tl.load(ranked + start - 1, start > 0, -1)):
        column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
        total, done = tl.zeros((ROWS, COLUMNS), tl.float32), start
        while tl.load(ranked + done, done < count, -1) == row:
            place = done + tl.arange(0, ROWS)
            same, source = tl.load(ranked + place, place < count, -1) == row, tl.load(order + place, place < count, 0)
            total += tl.load(values + source[:, None] * WIDTH + column, same[:, None] & (column < WIDTH), 0.0)
            done += ROWS
        target = start if IN_PLACE else row
        tl.store(out + target.to(tl.int64) * WIDTH + column, tl.sum(total, 0), (column < WIDTH) & (target < limit))


def _move(table: Tensor, rows: Tensor, picked: Tensor, back: bool) -> None:
    count, width = picked.shape
    if picked.numel() and table.numel():
        grid = triton.cdiv(count, _ROWS), triton.cdiv(width, _COLUMNS)
        _move_rows[grid](
            table, rows, picked, count, table.shape[0], WIDTH=width, BACK=back, ROWS=_ROWS, COLUMNS=_COLUMNS
        )


def gather(table: Tensor, rows: Tensor) -> Tensor:
    """These rows of a table, with zeros for -1 and no gradient. A row beyond it is NaN, as no error can be raised."""
    picked = (table.new_empty if table.numel() else table.new_zeros)(rows.shape[0], table.shape[1])
    _move(table.contiguous(), rows.contiguous(), picked, back=False)
    return picked


def _sum(values: Tensor, rows: Tensor, out: Tensor, in_place: bool) -> Tensor:
    (count, width), (ranked, order) = values.shape, rows.sort(stable=True)
    if values.numel() and out.numel():
        _sum_runs[count, triton.cdiv(width, _COLUMNS)](
            values.contiguous(), ranked, order, count, out, out.shape[0],
            WIDTH=width, IN_PLACE=in_place, ROWS=2 * _ROWS, COLUMNS=_COLUMNS,
        )  # fmt: skip
    return ranked


def sum_by_row(values: Tensor, rows: Tensor, count: int) -> Tensor:
    """[count, width]: for each row, the sum of the values that name it."""
    totals = values.new_zeros(count, values.shape[1])
    _sum(values, rows, totals, in_place=False)
    return totals


def sum_distinct(values: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The same for a table too large to fill: the rows in order, and their sums at the first mention of each."""
    totals = values.new_empty(values.shape)
    return _sum(values, rows, totals, in_place=True), totals


def spread(gradient: Tensor, rows: Tensor, count: int, distinct: bool) -> Tensor:
    """The gradient of a table of ``count`` rows, from that of the rows that were picked from it."""
    if not distinct:
        return sum_by_row(gradient, rows, count)
    totals = gradient.new_zeros(count, gradient.shape[1])
    _move(totals, rows, gradient.contiguous(), back=True)
    return totals


class _Pick(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor, distinct: bool) -> Tensor:
        ctx.rows, ctx.count, ctx.distinct = rows.contiguous(), len(table), distinct
        return gather(table, rows)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return spread(gradient, ctx.rows, ctx.count, ctx.distinct), None, None


def pick(table: Tensor, rows: Tensor, distinct: bool = False) -> Tensor:
    """``gather`` with a gradient. With ``distinct`` the caller promises that no row is named twice."""
    picked: Tensor = _Pick.apply(table, rows, distinct)  # type: ignore[no-untyped-call]
    return picked
