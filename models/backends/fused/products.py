"""Matrix products for one thread.

A BLAS call repacks the weights for every frontier and brings a thread pool of its own. Here the
right-hand matrix is packed once a sweep, into panels of ``PANEL`` columns that lie one below another.
"""

import numpy as np
from numpy.typing import NDArray

from treeprobe.models.backends.fused.compiler import routine
from treeprobe.models.backends.fused.simd import (
    LANES,
    PANEL,
    TILE_ROWS,
    Matrix,
    add_to,
    load,
    part,
    splat,
    store,
    tile,
    transpose,
)

BLOCK = 96
"""Rows that go through a product and its gates together, while they are in the second-level cache."""

_DEPTH_BLOCK = 4096 // PANEL
"""How much of a panel stays in the first-level cache while rows stream past it."""


@routine
def round_up(size: int, unit: int) -> int:
    return (size + unit - 1) // unit * unit


@routine
def packed_size(depth: int, columns: int) -> int:
    return round_up(depth, LANES) * round_up(columns, PANEL)


@routine
def _panel(packed: Matrix, depth: int, column: int) -> Matrix:
    panel: Matrix = part(Matrix(packed.address, PANEL), column // PANEL * round_up(depth, LANES), column % PANEL)
    return panel


@routine
def view(array: NDArray[np.float32]) -> Matrix:
    return Matrix(np.int64(array.ctypes.data).item(), array.shape[1])


@routine
def move(target: Matrix, row: int, source: Matrix, source_row: int, columns: int, add: bool) -> None:
    for j in range(0, columns, LANES):
        value = load(source, source_row, j, columns - j)
        if add:
            add_to(target, row, j, columns - j, value)
        else:
            store(target, row, j, columns - j, value)


@routine
def clear(matrix: Matrix, rows: int, columns: int) -> None:
    for row in range(rows):
        for j in range(0, columns, LANES):
            store(matrix, row, j, columns - j, splat(0.0))


@routine
def pack(packed: Matrix, b: Matrix, depth: int, columns: int) -> None:
    """Pack ``b``, which is depth by columns."""
    for top in range(0, depth, LANES):
        for j in range(0, columns, LANES):
            panel = _panel(packed, depth, j)
            for k in range(top, min(top + LANES, depth)):
                store(panel, k, 0, LANES, load(b, k, j, columns - j))


@routine
def pack_transposed(packed: Matrix, b: Matrix, depth: int, columns: int) -> None:
    """Pack the transpose of ``b``, which is columns by depth."""
    for j in range(0, columns, LANES):
        panel = _panel(packed, depth, j)
        for k in range(0, depth, LANES):
            transpose(part(panel, k, 0), part(b, j, k), columns - j, depth - k)


@routine
def _product(c: Matrix, a: Matrix, step: int, packed: Matrix, rows: int, columns: int, depth: int, add: bool) -> None:
    piece = -(-depth // -(-depth // _DEPTH_BLOCK))
    for k in range(0, depth, piece):
        for j in range(0, columns, PANEL):
            panel = part(_panel(packed, depth, j), k, 0)
            for row in range(0, rows, TILE_ROWS):
                height, length = min(TILE_ROWS, rows - row), min(piece, depth - k)
                tile(part(c, row, j), part(a, row, k * step), step, panel, height, columns - j, length, add or k > 0)


@routine
def multiply(c: Matrix, a: Matrix, packed: Matrix, rows: int, columns: int, depth: int, add: bool) -> None:
    """``c = a @ b``, or ``c += a @ b``, where ``b`` was packed with this depth."""
    _product(c, a, 1, packed, rows, columns, depth, add)


@routine
def outer(c: Matrix, a: Matrix, b: Matrix, scratch: Matrix, rows: int, columns: int, depth: int, add: bool) -> None:
    """``c = a.T @ b``, or ``c += a.T @ b``, where ``a`` is depth by rows and ``b`` is depth by columns."""
    pack(scratch, b, depth, columns)
    for row in range(0, rows, 4 * TILE_ROWS):
        height = min(4 * TILE_ROWS, rows - row)
        _product(part(c, row, 0), Matrix(part(a, 0, row).address, 1), a.stride, scratch, height, columns, depth, add)
