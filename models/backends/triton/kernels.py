"""The Tree-LSTMs' sweeps. Each is one launch, which spreads every frontier in turn over the whole GPU.

``SLOTS`` is 2 for the binary cell. For the child-sum cell it is 0, or 1 where no node has two children: a chain is
then computed as the binary cell is, with one wait a frontier in place of two.

Every buffer has a row for each state (see ``Schedule``). No entry is written twice, so timing changes no result.
``gates`` holds i, o and u, then a forget gate for each slot; without slots, that of the edge to the state's parent.
"""

import triton
import triton.language as tl

from treeprobe.models.backends.triton.tiles import (
    add_product,
    arrive,
    begin_sum,
    depths,
    end_sum,
    first_tile,
    fresh,
    linked,
    load_weights,
    tanh,
    wait,
)


@triton.jit
def _open_tile(
    start: tl.tensor, stop: tl.tensor, tile: tl.tensor, H: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """A tile's states as a column, with -1 beyond the frontier, and its hidden units as a row."""
    ACROSS: tl.constexpr = (H + BN - 1) // BN
    states = start + tile // ACROSS * BM + tl.arange(0, BM)
    return tl.where(states < stop, states, -1).to(tl.int64)[:, None], (tile % ACROSS * BN + tl.arange(0, BN))[None, :]


@triton.jit
def _add_recurrent(
    i: tl.tensor, o: tl.tensor, u: tl.tensor, f: tl.tensor, turn: tl.tuple,
    left: tl.tensor, right: tl.tensor, n: tl.tensor, h: tl.tensor, weights: tl.tensor,
    H: tl.constexpr, SLOTS: tl.constexpr, BK: tl.constexpr, SPLIT: tl.constexpr, PRECISION: tl.constexpr,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    """Wait, and add to each gate its rows of U times the h of ``left``, with that of ``right`` if there are 2 slots."""
    DEPTH: tl.constexpr = SLOTS * H
    SIZE: tl.constexpr = (3 + SLOTS) * H * DEPTH
    i, o, u, f = begin_sum(i, SPLIT), begin_sum(o, SPLIT), begin_sum(u, SPLIT), begin_sum(f, SPLIT)
    g = f
    across, down = depths(BK, SPLIT)
    if DEPTH > BK * SPLIT:
        wait(turn)
    for done in range(0, DEPTH, BK * SPLIT):
        b, inside = weights + n * DEPTH + done + down, (done + down < DEPTH) & (n < H)
        for_i, for_o = load_weights(b, inside, SIZE, PRECISION), load_weights(b + H * DEPTH, inside, SIZE, PRECISION)
        for_u = load_weights(b + 2 * H * DEPTH, inside, SIZE, PRECISION)
        for_f = load_weights(b + 3 * H * DEPTH, inside, SIZE, PRECISION)
        if SLOTS == 2:
            for_g = load_weights(b + 4 * H * DEPTH, inside, SIZE, PRECISION)
        if DEPTH <= BK * SPLIT:  # the only step, so its weights arrive during the wait
            wait(turn)
        k = done + across
        if SLOTS == 2:
            places = tl.where(k < H, left * H, (right - 1) * H) + k
            a = fresh(h + places, tl.where(k < H, left >= 0, right >= 0) & (k < DEPTH))
            g = add_product(g, a, for_g, PRECISION)
        else:
            a = fresh(h + left * H + k, (left >= 0) & (k < DEPTH))
        i, o = add_product(i, a, for_i, PRECISION), add_product(o, a, for_o, PRECISION)
        u, f = add_product(u, a, for_u, PRECISION), add_product(f, a, for_f, PRECISION)
    return end_sum(i, SPLIT), end_sum(o, SPLIT), end_sum(u, SPLIT), end_sum(f, SPLIT), end_sum(g, SPLIT)


@triton.jit
def _childrens_cells(
    c: tl.tensor, left: tl.tensor, right: tl.tensor, n: tl.tensor, H: tl.constexpr, SLOTS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    first = fresh(c + left * H + n, (left >= 0) & (n < H))
    if SLOTS == 2:
        return first, fresh(c + right * H + n, (right >= 0) & (n < H))
    else:
        return first, first


@triton.jit
def _input_gate(inputs: tl.tensor, fed: tl.tensor, bias: tl.tensor, n: tl.tensor, H: tl.constexpr) -> tl.tensor:
    return tl.load(inputs + n, fed, 0.0) + tl.load(bias + n, n < H, 0.0)


@triton.jit(do_not_specialize=["training"], do_not_specialize_on_alignment=["bias"])
def sweep_up(
    counter: tl.tensor, frontiers: tl.tensor, links: tl.tensor, source: tl.tensor, weights: tl.tensor,
    projected: tl.tensor, bias: tl.tensor, training: tl.int32,
    h: tl.tensor, c: tl.tensor, gates: tl.tensor, lifted: tl.tensor,
    H: tl.constexpr, SLOTS: tl.constexpr, PRECISION: tl.constexpr,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SPLIT: tl.constexpr,
) -> None:  # fmt: skip
    """From the leaves to the roots. Without slots, ``lifted`` gets each state's U h, which its parent adds up."""
    WIDTH: tl.constexpr = 5 * H if SLOTS == 2 else 4 * H
    levels, level, arrivals = tl.load(frontiers), 0, 0
    while level < levels:
        start, stop = tl.load(frontiers + 2 * level + 1), tl.load(frontiers + 2 * level + 2)
        tiles, tile = tl.cdiv(stop - start, BM) * tl.cdiv(H, BN), first_tile(arrivals)
        while tile < tiles:
            states, n = _open_tile(start, stop, tile, H, BM, BN)
            own, saved = (states >= 0) & (n < H), gates + states * WIDTH + n
            row = tl.load(source + states, states >= 0, -1).to(tl.int64)
            inputs, fed = projected + row * (4 * H), (row >= 0) & (n < H)
            i, o = _input_gate(inputs, fed, bias, n, H), _input_gate(inputs + H, fed, bias + H, n, H)
            u = _input_gate(inputs + 2 * H, fed, bias + 2 * H, n, H)
            kept = tl.zeros((BM, BN), tl.float32)
            if level > 0:
                f, left = _input_gate(inputs + 3 * H, fed, bias + 3 * H, n, H), linked(links, states, 0)
                if SLOTS == 0:
                    wait((counter, arrivals, tile))
                    while tl.max(left) >= 0:
                        sent, has = lifted + left * WIDTH + n, (left >= 0) & (n < H)
                        sibling, c_child = linked(links, left, 1), fresh(c + left * H + n, has)
                        i, o, u = i + fresh(sent, has), o + fresh(sent + H, has), u + fresh(sent + 2 * H, has)
                        forget = tl.sigmoid(f + fresh(sent + 3 * H, has))
                        kept += forget * c_child
                        tl.store(gates + left * WIDTH + 3 * H + n, forget, has & (training != 0))
                        left = sibling
                else:
                    right = linked(links, states, 1)
                    i, o, u, f, g = _add_recurrent(
                        i,
                        o,
                        u,
                        f,
                        (counter, arrivals, tile),
                        left,
                        right,
                        n,
                        h,
                        weights,
                        H,
                        SLOTS,
                        BK,
                        SPLIT,
                        PRECISION,
                    )
                    c_left, c_right = _childrens_cells(c, left, right, n, H, SLOTS)
                    f = tl.sigmoid(f)
                    kept = f * c_left
                    tl.store(saved + 3 * H, f, own & (training != 0))
                    if SLOTS == 2:
                        g = tl.sigmoid(g)
                        kept = tl.fma(g, c_right, kept)
                        tl.store(saved + 4 * H, g, own & (training != 0))
            i, o, u = tl.sigmoid(i), tl.sigmoid(o), tanh(u)
            cell = tl.fma(i, u, kept)
            tl.store(c + states * H + n, cell, own)
            tl.store(h + states * H + n, o * tanh(cell), own)
            tl.store(saved, i, own & (training != 0))
            tl.store(saved + H, o, own & (training != 0))
            tl.store(saved + 2 * H, u, own & (training != 0))
            tile += tl.num_programs(0)
        arrivals = arrive(counter, arrivals, tiles)
        level += 1

        if SLOTS == 0:
            tiles, tile = tl.where(level < levels, tiles, 0), first_tile(arrivals)
            while tile < tiles:
                states, n = _open_tile(start, stop, tile, H, BM, BN)
                zero, turn = tl.zeros((BM, BN), tl.float32), (counter, arrivals, tile)
                i, o, u, f, _ = _add_recurrent(
                    zero, zero, zero, zero, turn, states, states, n, h, weights, H, 1, BK, SPLIT, PRECISION
                )
                sent, own = lifted + states * WIDTH + n, (states >= 0) & (n < H)
                tl.store(sent, i, own)
                tl.store(sent + H, o, own)
                tl.store(sent + 2 * H, u, own)
                tl.store(sent + 3 * H, f, own)
                tile += tl.num_programs(0)
            arrivals = arrive(counter, arrivals, tiles)


@triton.jit
def _recall(
    states: tl.tensor, n: tl.tensor, links: tl.tensor, gates: tl.tensor, c: tl.tensor, d_out: tl.tensor,
    H: tl.constexpr, SLOTS: tl.constexpr,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    """What ``_undo`` needs that the sweep down does not write, and that can therefore be loaded before a wait."""
    WIDTH: tl.constexpr = 5 * H if SLOTS == 2 else 4 * H
    own, saved = (states >= 0) & (n < H), gates + states * WIDTH + n
    i, o, u = tl.load(saved, own, 0.0), tl.load(saved + H, own, 0.0), tl.load(saved + 2 * H, own, 0.0)
    cell, d_state = tl.load(c + states * H + n, own, 0.0), tl.load(d_out + states * H + n, own, 0.0)
    left, right = linked(links, states, 0), linked(links, states, 1)
    f, g, c_left, c_right = i, i, i, i
    if SLOTS > 0:
        f = tl.load(saved + 3 * H, (left >= 0) & (n < H), 0.0)
        c_left, c_right = _childrens_cells(c, left, right, n, H, SLOTS)
    if SLOTS == 2:
        g = tl.load(saved + 4 * H, (right >= 0) & (n < H), 0.0)
    return i, o, u, f, g, tanh(cell), d_state, left, right, c_left, c_right


@triton.jit
def _undo(
    recalled: tl.tuple, from_parent: tl.tensor, d_kept: tl.tensor, states: tl.tensor, n: tl.tensor,
    links: tl.tensor, gates: tl.tensor, c: tl.tensor, dc: tl.tensor, d_gates: tl.tensor, d_lifted: tl.tensor,
    H: tl.constexpr, SLOTS: tl.constexpr,
) -> None:  # fmt: skip
    """From what the parents hand down, write the gradients of these states' gates, and what their children need."""
    WIDTH: tl.constexpr = 5 * H if SLOTS == 2 else 4 * H
    i, o, u, f, g, squashed, d_state, left, right, c_left, c_right = recalled
    d_state += from_parent
    d_cell = tl.fma(d_state * o, 1 - squashed * squashed, d_kept)
    di, do, du = d_cell * u * i * (1 - i), d_state * squashed * o * (1 - o), d_cell * i * (1 - u * u)
    own, written = (states >= 0) & (n < H), d_gates + states * WIDTH + n
    tl.store(written, di, own)
    tl.store(written + H, do, own)
    tl.store(written + 2 * H, du, own)
    if SLOTS == 0:
        all_df = tl.zeros_like(di)
        while tl.max(left) >= 0:
            sent, has = d_lifted + left * WIDTH + n, (left >= 0) & (n < H)
            sibling, forget = linked(links, left, 1), tl.load(gates + left * WIDTH + 3 * H + n, has, 0.0)
            df = d_cell * tl.load(c + left * H + n, has, 0.0) * forget * (1 - forget)
            all_df += df
            tl.store(dc + left * H + n, d_cell * forget, has)
            tl.store(sent, di, has)
            tl.store(sent + H, do, has)
            tl.store(sent + 2 * H, du, has)
            tl.store(sent + 3 * H, df, has)
            left = sibling
        tl.store(written + 3 * H, all_df, own)
    else:
        tl.store(written + 3 * H, d_cell * c_left * f * (1 - f), own)
        tl.store(dc + left * H + n, d_cell * f, (left >= 0) & (n < H))
        if SLOTS == 2:
            tl.store(written + 4 * H, d_cell * c_right * g * (1 - g), own)
            tl.store(dc + right * H + n, d_cell * g, (right >= 0) & (n < H))


@triton.jit(do_not_specialize=["trees"])
def sweep_down(
    counter: tl.tensor, frontiers: tl.tensor, links: tl.tensor, roots: tl.tensor, weights: tl.tensor,
    gates: tl.tensor, c: tl.tensor, d_out: tl.tensor, trees: tl.int32,
    dc: tl.tensor, d_gates: tl.tensor, d_lifted: tl.tensor,
    H: tl.constexpr, SLOTS: tl.constexpr, PRECISION: tl.constexpr,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SPLIT: tl.constexpr,
) -> None:  # fmt: skip
    """From the roots to the leaves, with ``weights`` transposed.

    With slots, the roots go first, and then each frontier's tiles finish its children in one slot. Without, they
    finish its own states, and ``dc`` and ``d_lifted`` must start as zeros, which is all that a root is handed.
    """
    WIDTH: tl.constexpr = 5 * H if SLOTS == 2 else 4 * H
    SIDES: tl.constexpr = 2 if SLOTS == 2 else 1
    zero, arrivals = tl.zeros((BM, BN), tl.float32), 0
    if SLOTS > 0:
        tiles, tile = tl.cdiv(trees, BM) * tl.cdiv(H, BN), first_tile(arrivals)
        while tile < tiles:
            places, n = _open_tile(0, trees, tile, H, BM, BN)
            states = tl.load(roots + places, places >= 0, -1).to(tl.int64)
            recalled = _recall(states, n, links, gates, c, d_out, H, SLOTS)
            _undo(recalled, zero, zero, states, n, links, gates, c, dc, d_gates, d_lifted, H, SLOTS)
            tile += tl.num_programs(0)
        arrivals = arrive(counter, arrivals, tiles)

    level = tl.load(frontiers) - 1
    while level >= (1 if SLOTS > 0 else 0):
        start, stop = tl.load(frontiers + 2 * level + 1), tl.load(frontiers + 2 * level + 2)
        tiles, tile = tl.cdiv(stop - start, BM) * tl.cdiv(H, BN) * SIDES, first_tile(arrivals)
        while tile < tiles:
            rows, n = _open_tile(start, stop, tile // SIDES, H, BM, BN)
            if SLOTS > 0:
                states, handed = linked(links, rows, tile % SIDES), d_gates + rows * WIDTH
            else:
                states, handed = rows, d_lifted + rows * WIDTH
            if SPLIT > 1:  # a small tile has the registers to hold these during the product
                recalled = _recall(states, n, links, gates, c, d_out, H, SLOTS)
            wait((counter, arrivals, tile))
            d_kept = fresh(dc + states * H + n, (states >= 0) & (n < H))
            total, columns = begin_sum(zero, SPLIT), weights + (tile % SIDES * H + n) * WIDTH
            across, down = depths(BK, SPLIT)
            for done in range(0, WIDTH, BK * SPLIT):
                b = load_weights(columns + done + down, (done + down < WIDTH) & (n < H), SIDES * H * WIDTH, PRECISION)
                a = fresh(handed + done + across, (rows >= 0) & (done + across < WIDTH))
                total = add_product(total, a, b, PRECISION)
            if SPLIT == 1:
                recalled = _recall(states, n, links, gates, c, d_out, H, SLOTS)
            _undo(recalled, end_sum(total, SPLIT), d_kept, states, n, links, gates, c, dc, d_gates, d_lifted, H, SLOTS)
            tile += tl.num_programs(0)
        arrivals = arrive(counter, arrivals, tiles)
        level -= 1
