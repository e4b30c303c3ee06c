"""What the sweeps do whatever the cell: deal out a frontier's tiles, wait for the frontier before, and multiply.

A tile is ``BM`` states by ``BN`` hidden columns. Its product goes ``BK`` deep at a time. With ``SPLIT`` above 1, that
many warps each take their own part of the depth, which shortens the wait for a small frontier.
"""

import triton
import triton.language as tl


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def first_tile(arrivals: tl.tensor) -> tl.tensor:
    """The programs take turns, so that those of the next frontier load their inputs while this one is computed."""
    programs = tl.num_programs(0)
    return (tl.program_id(0) + programs - arrivals % programs) % programs


@triton.jit
def wait(turn: tl.tuple) -> None:
    """Before a program's first tile of a frontier, wait for all that had a part in the earlier ones."""
    counter, arrivals, tile = turn
    if tile < tl.num_programs(0):
        seen = tl.atomic_add(counter, 0, sem="acquire", scope="gpu")
        while seen < arrivals:
            seen = tl.atomic_add(counter, 0, sem="acquire", scope="gpu")
        tl.debug_barrier()


@triton.jit
def arrive(counter: tl.tensor, arrivals: tl.tensor, tiles: tl.tensor) -> tl.tensor:
    """Publish this program's part of a frontier, if it had one, and give the count that the next must wait for."""
    if first_tile(arrivals) < tiles:
        tl.debug_barrier()
        tl.atomic_add(counter, 1, sem="release", scope="gpu")
    return arrivals + tl.minimum(tiles, tl.num_programs(0))


@triton.jit
def fresh(pointers: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """Load what another program wrote in this launch, past the multiprocessor's own cache."""
    return tl.load(pointers, mask, 0.0, cache_modifier=".cg")


@triton.jit
def linked(links: tl.tensor, states: tl.tensor, which: tl.tensor) -> tl.tensor:
    """One of the two links of each of a column of states, which are -1 where there is none."""
    return tl.load(links + 2 * states + which, states >= 0, -1).to(tl.int64)


@triton.jit
def depths(BK: tl.constexpr, SPLIT: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The places along the depth of one step of a product, laid out for its left and its right operand."""
    k = tl.arange(0, BK)
    if SPLIT == 1:
        return k[None, :], k[:, None]
    else:
        part = tl.arange(0, SPLIT)[:, None, None] * BK
        return part + k[None, None, :], part + k[None, :, None]


@triton.jit
def begin_sum(start: tl.tensor, SPLIT: tl.constexpr) -> tl.tensor:
    if SPLIT == 1:
        return start
    else:
        return tl.where(tl.arange(0, SPLIT)[:, None, None] == 0, start[None, :, :], 0.0)


@triton.jit
def end_sum(total: tl.tensor, SPLIT: tl.constexpr) -> tl.tensor:
    if SPLIT == 1:
        return total
    else:
        return tl.sum(total, 0)


@triton.jit
def _nearest_tf32(x: tl.tensor) -> tl.tensor:
    return ((x.to(tl.int32, bitcast=True) + 0x1000) & -0x2000).to(tl.float32, bitcast=True)


@triton.jit
def high_and_low(x: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    high = _nearest_tf32(x)
    return high, x - high


@triton.jit
def load_weights(
    weights: tl.tensor, inside: tl.tensor, SIZE: tl.constexpr, PRECISION: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The high and low parts of a tile of a matrix of ``SIZE`` entries, as ``split_weights`` wrote it."""
    high = tl.load(weights, inside, 0.0)
    if PRECISION == "float32":
        return high, tl.load(weights + SIZE, inside, 0.0)
    else:
        return high, high


@triton.jit
def add_product(total: tl.tensor, a: tl.tensor, b: tl.tuple, PRECISION: tl.constexpr) -> tl.tensor:
    """``total + a @ b``, where ``b`` comes from ``load_weights`` or ``high_and_low``.

    Tensor cores keep 11 bits of each operand. So float32 is three products of high and low parts, and these are added
    to the total apart, since a tensor core rounds its sums towards zero.
    """
    if PRECISION == "bf16":
        return tl.dot(a.to(tl.bfloat16), b[0].to(tl.bfloat16), total)
    elif PRECISION == "tf32":
        return tl.dot(_nearest_tf32(a), b[0], total, input_precision="tf32")
    else:
        high = _nearest_tf32(a)
        part = tl.dot(a - high, b[0], input_precision="tf32")
        part = tl.dot(high, b[1], part, input_precision="tf32")
        return total + tl.dot(high, b[0], part, input_precision="tf32")


@triton.jit
def split_weights(u: tl.tensor, out: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr, BLOCK: tl.constexpr) -> None:
    """Write four matrices: the high part of ``u`` and its low part, then the transpose of each."""
    row = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)).to(tl.int64)[:, None]
    column = (tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)).to(tl.int64)[None, :]
    inside = (row < ROWS) & (column < COLUMNS)
    straight, transposed = row * COLUMNS + column, (column + 2 * COLUMNS) * ROWS + row
    value = tl.load(u + straight, inside, 0.0)
    high = _nearest_tf32(value)
    tl.store(out + straight, high, inside)
    tl.store(out + straight + ROWS * COLUMNS, value - high, inside)
    tl.store(out + transposed, high, inside)
    tl.store(out + transposed + ROWS * COLUMNS, value - high, inside)
