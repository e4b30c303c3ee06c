"""Persistent Triton kernels, in which each program walks its own trees through all their frontiers.

A program reads only what it wrote itself, so a barrier among its own threads is all the
synchronisation there is. No cell of a buffer is written twice or updated in place, which makes the
result independent of timing. All buffers are contiguous float32 with a row for each state.
"""

import triton
import triton.language as tl


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _product(
    total: tl.tensor,
    rows: tl.tensor,
    live: tl.tensor,
    columns: tl.tensor,
    present: tl.tensor,
    STEP: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK_K: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tensor:
    """``total + a @ b``, given pointers to a's rows, and to b's columns whose entries lie ``STEP`` apart."""
    for start in range(0, DEPTH, BLOCK_K):
        k = start + tl.arange(0, BLOCK_K)
        a = tl.load(rows[:, None] + k[None, :], live[:, None] & (k < DEPTH)[None, :], 0.0)
        b = tl.load(columns[None, :] + k[:, None] * STEP, (k < DEPTH)[:, None] & present[None, :], 0.0)
        if PRECISION == "bf16":
            total = tl.dot(a.to(tl.bfloat16), b.to(tl.bfloat16), total)
        else:
            total = tl.dot(a, b, total, input_precision=PRECISION)
    return total


@triton.jit
def _open_tile(
    tile: tl.tensor, tile_start: tl.tensor, tile_stop: tl.tensor, first_edge: tl.tensor, TILE: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """A tile's states, which of them exist, and each one's first edge and number of edges."""
    states = tl.load(tile_start + tile) + tl.arange(0, TILE)
    live = states < tl.load(tile_stop + tile)
    first = tl.load(first_edge + states, live, 0)
    return states, live, first, tl.load(first_edge + states + 1, live, 0) - first


@triton.jit
def _child(
    child: tl.tensor, first: tl.tensor, degree: tl.tensor, k: tl.tensor, present: tl.tensor
) -> tuple[tl.tensor, ...]:
    """Each state's k-th child as a column, and the mask of those that exist."""
    children = tl.load(child + first + k, k < degree, -1)[:, None]
    return children, (children >= 0) & present[None, :]


# Index arrays are slices of one transfer; specialising on their alignment would compile many variants.
_INDICES = ["first_tile", "tile_start", "tile_stop", "first_edge", "child", "source"]


@triton.jit(do_not_specialize=_INDICES)
def sweep_up(
    first_tile: tl.tensor,
    tile_start: tl.tensor,
    tile_stop: tl.tensor,
    first_edge: tl.tensor,
    child: tl.tensor,
    source: tl.tensor,
    projected: tl.tensor,
    u_transposed: tl.tensor,
    operand: tl.tensor,
    lifted: tl.tensor,
    gates: tl.tensor,
    forget: tl.tensor,
    h: tl.tensor,
    c: tl.tensor,
    H: tl.constexpr,
    BINARY: tl.constexpr,
    TRAINING: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """``operand`` gets the children's h, summed or side by side, and ``lifted`` a child-sum state's U_f h.

    ``gates`` gets i, o, u and tanh(c), and ``forget`` the gate of the edge to the state's parent.
    """
    WIDTH: tl.constexpr = 2 * H if BINARY else H
    STEP: tl.constexpr = 5 * H if BINARY else 4 * H
    tile = tl.load(first_tile + tl.program_id(0))
    last = tl.load(first_tile + tl.program_id(0) + 1)
    while tile < last:
        states, live, first, degree = _open_tile(tile, tile_start, tile_stop, first_edge, TILE)
        fan = tl.max(degree, 0)
        rows = operand + states * WIDTH
        inputs = projected + tl.load(source + states, live, 0)[:, None] * (4 * H)

        if fan > 0:
            for start in range(0, H, BLOCK_N):
                n = start + tl.arange(0, BLOCK_N)
                mask = live[:, None] & (n < H)[None, :]
                summed = tl.zeros((TILE, BLOCK_N), tl.float32)
                k = 0
                while k < fan:
                    children, exist = _child(child, first, degree, k, n < H)
                    value = tl.load(h + children * H + n[None, :], exist, 0.0)
                    if BINARY:
                        tl.store(rows[:, None] + k * H + n[None, :], value, mask)
                    else:
                        summed += value
                    k += 1
                if not BINARY:
                    tl.store(rows[:, None] + n[None, :], summed, mask)
        tl.debug_barrier()

        for start in range(0, H, BLOCK_N):
            n = start + tl.arange(0, BLOCK_N)
            mask = live[:, None] & (n < H)[None, :]
            columns = u_transposed + n
            i = tl.load(inputs + n[None, :], mask, 0.0)
            o = tl.load(inputs + H + n[None, :], mask, 0.0)
            update = tl.load(inputs + 2 * H + n[None, :], mask, 0.0)
            if fan > 0:
                i = _product(i, rows, live, columns, n < H, STEP, WIDTH, BLOCK_K, PRECISION)
                o = _product(o, rows, live, columns + H, n < H, STEP, WIDTH, BLOCK_K, PRECISION)
                update = _product(update, rows, live, columns + 2 * H, n < H, STEP, WIDTH, BLOCK_K, PRECISION)
            i, o, update = tl.sigmoid(i), tl.sigmoid(o), _tanh(update)
            cell = i * update
            k = 0
            while k < fan:
                children, exist = _child(child, first, degree, k, n < H)
                f = tl.load(inputs + 3 * H + n[None, :], mask, 0.0)
                if BINARY:
                    f = _product(f, rows, live, columns + (3 + k) * H, n < H, STEP, WIDTH, BLOCK_K, PRECISION)
                else:
                    f += tl.load(lifted + children * H + n[None, :], exist, 0.0)
                f = tl.sigmoid(f)
                cell += f * tl.load(c + children * H + n[None, :], exist, 0.0)
                if TRAINING:
                    tl.store(forget + children * H + n[None, :], f, exist)
                k += 1
            squashed = _tanh(cell)
            own = states[:, None] * H + n[None, :]
            tl.store(c + own, cell, mask)
            tl.store(h + own, o * squashed, mask)
            if TRAINING:
                saved = gates + states[:, None] * (4 * H) + n[None, :]
                tl.store(saved, i, mask)
                tl.store(saved + H, o, mask)
                tl.store(saved + 2 * H, update, mask)
                tl.store(saved + 3 * H, squashed, mask)
        tl.debug_barrier()

        if not BINARY:
            for start in range(0, H, BLOCK_N):
                n = start + tl.arange(0, BLOCK_N)
                value = tl.zeros((TILE, BLOCK_N), tl.float32)
                value = _product(
                    value, h + states * H, live, u_transposed + 3 * H + n, n < H, STEP, H, BLOCK_K, PRECISION
                )
                tl.store(lifted + states[:, None] * H + n[None, :], value, live[:, None] & (n < H)[None, :])
            tl.debug_barrier()
        tile += 1


@triton.jit(do_not_specialize=_INDICES[:-1])
def sweep_down(
    first_tile: tl.tensor,
    tile_start: tl.tensor,
    tile_stop: tl.tensor,
    first_edge: tl.tensor,
    child: tl.tensor,
    u: tl.tensor,
    gates: tl.tensor,
    forget: tl.tensor,
    c: tl.tensor,
    d_out: tl.tensor,
    dh: tl.tensor,
    dc: tl.tensor,
    d_input: tl.tensor,
    d_recurrent: tl.tensor,
    H: tl.constexpr,
    BINARY: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """``d_input`` gets the gradient of each state's W x + b, and ``d_recurrent`` that of its U products.

    A state's ``dh`` and ``dc`` are what its parent hands down. They, and ``d_recurrent``, start as zeros.
    """
    WIDTH: tl.constexpr = 2 * H if BINARY else H
    STEP: tl.constexpr = 5 * H if BINARY else 4 * H
    DEPTH: tl.constexpr = 5 * H if BINARY else 3 * H
    lowest = tl.load(first_tile + tl.program_id(0))
    tile = tl.load(first_tile + tl.program_id(0) + 1) - 1
    while tile >= lowest:
        states, live, first, degree = _open_tile(tile, tile_start, tile_stop, first_edge, TILE)
        fan = tl.max(degree, 0)
        rows = d_recurrent + states * STEP

        for start in range(0, H, BLOCK_N):
            n = start + tl.arange(0, BLOCK_N)
            mask = live[:, None] & (n < H)[None, :]
            own = states[:, None] * H + n[None, :]
            four = states[:, None] * (4 * H) + n[None, :]
            d_state = tl.load(d_out + own, mask, 0.0) + tl.load(dh + own, mask, 0.0)
            if not BINARY:
                d_state = _product(d_state, rows + 3 * H, live, u + 3 * H * H + n, n < H, H, H, BLOCK_K, PRECISION)
            i = tl.load(gates + four, mask, 0.0)
            o = tl.load(gates + four + H, mask, 0.0)
            update = tl.load(gates + four + 2 * H, mask, 0.0)
            squashed = tl.load(gates + four + 3 * H, mask, 0.0)
            d_cell = tl.load(dc + own, mask, 0.0) + d_state * o * (1 - squashed * squashed)
            di = d_cell * update * i * (1 - i)
            do = d_state * squashed * o * (1 - o)
            du = d_cell * i * (1 - update * update)
            tl.store(d_input + four, di, mask)
            tl.store(d_input + four + H, do, mask)
            tl.store(d_input + four + 2 * H, du, mask)
            tl.store(rows[:, None] + n[None, :], di, mask)
            tl.store(rows[:, None] + H + n[None, :], do, mask)
            tl.store(rows[:, None] + 2 * H + n[None, :], du, mask)
            all_df = tl.zeros((TILE, BLOCK_N), tl.float32)
            k = 0
            while k < fan:
                children, exist = _child(child, first, degree, k, n < H)
                below = children * H + n[None, :]
                f = tl.load(forget + below, exist, 0.0)
                df = d_cell * tl.load(c + below, exist, 0.0) * f * (1 - f)
                all_df += df
                tl.store(dc + below, d_cell * f, exist)
                if BINARY:
                    tl.store(rows[:, None] + (3 + k) * H + n[None, :], df, mask)
                else:
                    tl.store(d_recurrent + children * STEP + 3 * H + n[None, :], df, exist)
                k += 1
            tl.store(d_input + four + 3 * H, all_df, mask)
        tl.debug_barrier()

        if fan > 0:
            for start in range(0, H, BLOCK_N):
                n = start + tl.arange(0, BLOCK_N)
                handed = tl.zeros((TILE, BLOCK_N), tl.float32)
                if not BINARY:
                    handed = _product(handed, rows, live, u + n, n < H, WIDTH, DEPTH, BLOCK_K, PRECISION)
                k = 0
                while k < fan:
                    children, exist = _child(child, first, degree, k, n < H)
                    value = handed
                    if BINARY:
                        value = _product(handed, rows, live, u + k * H + n, n < H, WIDTH, DEPTH, BLOCK_K, PRECISION)
                    tl.store(dh + children * H + n[None, :], value, exist)
                    k += 1
        tl.debug_barrier()
        tile -= 1
