"""The forward sweep up a plan's frontiers, and the hand-derived backward sweep down them.

Both cells share the code. They differ in what the recurrent product reads (two children side by
side, or the sum of all) and in where a forget gate's recurrent term comes from (the same product,
or ``U_f h`` of the child alone, computed when the child fires).

Masked vector operations are slow, so the gates are computed in whole vectors. The lanes past the hidden
size hold nonsense, which lands in a row's padding and never enters a product. Only stores to rows whose
gates lie side by side, and to the caller's arrays, stop at the exact width.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.forest import Indices
from treeprobe.models.backends.fused.compiler import kernel, routine
from treeprobe.models.backends.fused.plan import Plan
from treeprobe.models.backends.fused.products import (
    BLOCK,
    clear,
    move,
    multiply,
    outer,
    pack,
    pack_transposed,
    packed_size,
    round_up,
    view,
)
from treeprobe.models.backends.fused.simd import (
    LANES,
    Matrix,
    add_to,
    flush,
    load,
    part,
    row_stride,
    sigmoid,
    splat,
    store,
    tanh,
)

Floats = NDArray[np.float32]


class _Buffers(NamedTuple):
    """Where everything lies in a workspace. Those down to ``forget`` must last until the backward sweep."""

    x: Matrix
    h: Matrix
    c: Matrix
    gates: Matrix
    """i, o, u and tanh(c) of each state."""
    forget: Matrix
    """f of each edge."""
    projected: Matrix
    """W x + b of each input, then b alone; later their gradients."""
    lifted: Matrix
    """Child-sum only: U_f h of each state; later its gradient."""
    dh: Matrix
    dc: Matrix
    children: Matrix
    """A block's operand of the recurrent product."""
    recurrent: Matrix
    """A block's recurrent product; later the gradient of its gates."""
    packed: Matrix
    packed_forget: Matrix
    scratch: Matrix
    end: int


@routine
def _take(address: int, rows: int, columns: int) -> tuple[Matrix, int]:
    stride = row_stride(columns)
    return Matrix(address, stride), address + 4 * rows * stride


@routine
def _lay_out(plan: Plan, address: int, width: int, size: int, binary: bool, training: bool) -> _Buffers:
    states, kept = len(plan.source) + 1, int(training)
    operand, product = (2 * size, 5 * size) if binary else (size, 3 * size)
    x, end = _take(round_up(address, 64), len(plan.inputs), width)
    h, end = _take(end, states, size)
    c, end = _take(end, states, size)
    gates, end = _take(end, kept * states, 4 * round_up(size, LANES))
    forget, end = _take(end, kept * len(plan.child), size)
    projected, end = _take(end, len(plan.inputs) + 1, 4 * size)
    lifted, end = _take(end, 0 if binary else states, size)
    dh, end = _take(end, kept * states, size)
    dc, end = _take(end, kept * states, size)
    children, end = _take(end, BLOCK, operand + LANES)
    recurrent, end = _take(end, BLOCK, product)
    longest, widest = max(5 * size, width), max(2 * size, width)
    packed, end = _take(end, 1, max(packed_size(longest, widest), packed_size(widest, longest)))
    packed_forget, end = _take(end, 1, packed_size(size, size))
    scratch, end = _take(end, 1, packed_size(BLOCK, widest))
    return _Buffers(
        x, h, c, gates, forget, projected, lifted, dh, dc, children, recurrent, packed, packed_forget, scratch, end
    )


@routine
def _gather_children(plan: Plan, m: _Buffers, start: int, stop: int, size: int, binary: bool) -> None:
    for state in range(start, stop):
        first = plan.first_edge[state]
        for k in range(plan.first_edge[state + 1] - first):
            # The left child's padding is overwritten by the right child.
            target = part(m.children, 0, k * size if binary else 0)
            move(target, state - start, m.h, plan.child[first + k], round_up(size, LANES), k > 0 and not binary)


@routine
def _fire(plan: Plan, m: _Buffers, state: int, row: int, size: int, binary: bool, training: bool) -> None:
    """Equations 1-6 or 7-13 for one state, whose recurrent product is in ``row`` of the block."""
    source, first, last = plan.source[state], plan.first_edge[state], plan.first_edge[state + 1]
    padded = round_up(size, LANES)
    for j in range(0, size, LANES):
        i = load(m.projected, source, j, LANES)
        o = load(m.projected, source, size + j, LANES)
        u = load(m.projected, source, 2 * size + j, LANES)
        if last > first:
            i = i + load(m.recurrent, row, j, LANES)
            o = o + load(m.recurrent, row, size + j, LANES)
            u = u + load(m.recurrent, row, 2 * size + j, LANES)
        i, o, u = sigmoid(i), sigmoid(o), tanh(u)
        c = i * u
        for edge in range(first, last):
            child = plan.child[edge]
            if binary:
                f = load(m.recurrent, row, (3 + edge - first) * size + j, LANES)
            else:
                f = load(m.lifted, child, j, LANES)
            f = sigmoid(f + load(m.projected, source, 3 * size + j, LANES))
            c = c + f * load(m.c, child, j, LANES)
            if training:
                store(m.forget, edge, j, LANES, f)
        squashed = tanh(c)
        store(m.c, state, j, LANES, c)
        store(m.h, state, j, LANES, o * squashed)
        if training:
            store(m.gates, state, j, LANES, i)
            store(m.gates, state, padded + j, LANES, o)
            store(m.gates, state, 2 * padded + j, LANES, u)
            store(m.gates, state, 3 * padded + j, LANES, squashed)


@routine
def _fire_backward(plan: Plan, m: _Buffers, state: int, row: int, size: int, binary: bool) -> None:
    """From a state's finished dh and dc, the gradients of its gates' arguments and its children's c."""
    source, first, last = plan.source[state], plan.first_edge[state], plan.first_edge[state + 1]
    padded = round_up(size, LANES)
    one = splat(1.0)
    for j in range(0, size, LANES):
        left = size - j
        i = load(m.gates, state, j, LANES)
        o = load(m.gates, state, padded + j, LANES)
        u = load(m.gates, state, 2 * padded + j, LANES)
        squashed = load(m.gates, state, 3 * padded + j, LANES)
        dh = flush(load(m.dh, state, j, LANES))
        dc = flush(load(m.dc, state, j, LANES) + dh * o * (one - squashed * squashed))
        di, do, du = dc * u * i * (one - i), dh * squashed * o * (one - o), dc * i * (one - u * u)
        add_to(m.projected, source, j, left, di)
        add_to(m.projected, source, size + j, left, do)
        add_to(m.projected, source, 2 * size + j, left, du)
        if last > first:
            store(m.recurrent, row, j, left, di)
            store(m.recurrent, row, size + j, left, do)
            store(m.recurrent, row, 2 * size + j, left, du)
        for edge in range(first, last):
            child, f = plan.child[edge], load(m.forget, edge, j, LANES)
            df = dc * load(m.c, child, j, LANES) * f * (one - f)
            add_to(m.dc, child, j, LANES, dc * f)
            add_to(m.projected, source, 3 * size + j, left, df)
            if binary:
                store(m.recurrent, row, (3 + edge - first) * size + j, left, df)
            else:
                add_to(m.lifted, child, j, LANES, df)


@kernel
def forward(
    plan: Plan, workspace: Floats, x: Floats, w: Floats, u: Floats, b: Floats, at: Indices, out: Floats,
    binary: bool, training: bool,
) -> int:  # fmt: skip
    """Write h of this plan's nodes among ``at`` to ``out``.

    Returns how many floats of workspace that takes, and does nothing else if there are too few.
    """
    width, size = w.shape[1], w.shape[0] // 4
    operand, product = (2 * size, 5 * size) if binary else (size, 3 * size)
    address = view(workspace).address
    m = _lay_out(plan, address, width, size, binary, training)
    needed = (m.end - address) // 4
    if needed > workspace.size:
        return needed
    inputs, states = len(plan.inputs), len(plan.source)

    pack_transposed(m.packed, view(w), width, (4 if plan.inner_inputs else 3) * size)
    start = 0
    while start < inputs:
        stop, gates = _input_block(plan, start)
        for row in range(start, stop):
            move(m.x, row, view(x), plan.inputs[row], width, False)
            move(m.projected, row, view(b), 0, gates * size, False)
        block = part(m.projected, start, 0)
        multiply(block, part(m.x, start, 0), m.packed, stop - start, gates * size, width, True)
        start = stop
    move(m.projected, inputs, view(b), 0, 4 * size, False)

    clear(part(m.h, states, 0), 1, round_up(size, LANES))
    clear(part(m.c, states, 0), 1, round_up(size, LANES))
    pack_transposed(m.packed, view(u), operand, product)
    if not binary:
        pack_transposed(m.packed_forget, part(view(u), product, 0), size, size)
    for level in range(len(plan.frontiers) - 1):
        for start in range(plan.frontiers[level], plan.frontiers[level + 1], BLOCK):
            stop = min(start + BLOCK, plan.frontiers[level + 1])
            if level:
                _gather_children(plan, m, start, stop, size, binary)
                multiply(m.recurrent, m.children, m.packed, stop - start, product, operand, False)
            for state in range(start, stop):
                _fire(plan, m, state, state - start, size, binary, training)
            if not binary and level < len(plan.frontiers) - 2:  # the last frontier has no parents
                lifted = part(m.lifted, start, 0)
                multiply(lifted, part(m.h, start, 0), m.packed_forget, stop - start, size, size, False)

    for row in range(len(at)):
        if plan.state[at[row]] >= 0:
            move(view(out), row, m.h, plan.state[at[row]], size, False)
    return needed


@routine
def _input_block(plan: Plan, start: int) -> tuple[int, int]:
    """Where a block of inputs ends, and how many gates it feeds: a leaf has no forget gate."""
    if start < plan.inner_inputs:
        return min(start + BLOCK, plan.inner_inputs), 4
    return min(start + BLOCK, len(plan.inputs)), 3


@kernel
def backward(
    plan: Plan, workspace: Floats, w: Floats, u: Floats, at: Indices, d_out: Floats,
    dx: Floats, dw: Floats, du: Floats, db: Floats, binary: bool,
) -> None:  # fmt: skip
    """Write this plan's gradients. ``dx`` has a row for each of its inputs, or none if it is not wanted."""
    width, size = w.shape[1], w.shape[0] // 4
    operand, product = (2 * size, 5 * size) if binary else (size, 3 * size)
    m = _lay_out(plan, view(workspace).address, width, size, binary, True)
    inputs, states, padded = len(plan.inputs), len(plan.source), round_up(size, LANES)

    # The first block of each product writes its rows of dw or du, so only the other rows are cleared.
    dw_rows = _input_block(plan, 0)[1] * size if inputs else 0
    du_rows = du.shape[0] if len(plan.frontiers) > 2 else 0
    for matrix, rows, columns in (
        (part(view(dw), dw_rows, 0), dw.shape[0] - dw_rows, width),
        (view(du), du.shape[0] - du_rows, operand), (view(db), 1, 4 * size),
        (m.projected, inputs + 1, 4 * size), (m.dh, states + 1, padded), (m.dc, states + 1, padded),
        (m.lifted, 0 if binary else states, padded),
    ):  # fmt: skip
        clear(matrix, rows, columns)
    for row in range(len(at)):
        if plan.state[at[row]] >= 0:
            move(m.dh, plan.state[at[row]], view(d_out), row, size, True)

    pack(m.packed, view(u), product, operand)
    if not binary:
        pack(m.packed_forget, part(view(u), product, 0), size, size)
    # Blocks span frontiers, so that the weights' gradients are large products even for one sentence.
    level, top = len(plan.frontiers) - 2, states
    while top > 0:
        leaves = plan.frontiers[1]
        bottom = max(top - BLOCK, leaves if top > leaves else 0)
        stop = top
        while stop > bottom:
            start = max(bottom, plan.frontiers[level])
            if not binary and level < len(plan.frontiers) - 2:
                lifted = part(m.lifted, start, 0)
                multiply(part(m.dh, start, 0), lifted, m.packed_forget, stop - start, size, size, True)
            for state in range(start, stop):
                _fire_backward(plan, m, state, state - bottom, size, binary)
            if level:
                gates = part(m.recurrent, start - bottom, 0)
                multiply(m.children, gates, m.packed, stop - start, operand, product, False)
                for state in range(start, stop):
                    first = plan.first_edge[state]
                    for k in range(plan.first_edge[state + 1] - first):
                        source = part(m.children, 0, k * size if binary else 0)
                        move(m.dh, plan.child[first + k], source, state - start, padded, True)
            if start == plan.frontiers[level]:
                level -= 1
            stop = start
        if top > leaves:
            _gather_children(plan, m, bottom, top, size, binary)
            outer(view(du), m.recurrent, m.children, m.scratch, product, operand, top - bottom, top < states)
        if not binary:
            du_f, lifted = part(view(du), product, 0), part(m.lifted, bottom, 0)
            outer(du_f, lifted, part(m.h, bottom, 0), m.scratch, size, size, top - bottom, top < states)
        top = bottom

    if len(dx):
        pack(m.packed, view(w), 4 * size, width)
    start = 0
    while start < inputs:
        stop, count = _input_block(plan, start)
        block = part(m.projected, start, 0)
        outer(view(dw), block, part(m.x, start, 0), m.scratch, count * size, width, stop - start, start > 0)
        if len(dx):
            multiply(part(view(dx), start, 0), block, m.packed, stop - start, width, 4 * size, False)
        start = stop
    for row in range(inputs + 1):
        move(view(db), 0, m.projected, row, 4 * size, True)
