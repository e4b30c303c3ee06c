"""The sweeps of any program. They are compiled once, and read the program's steps from tables.

Products run here, on the same routines as the hand-written cells'. Loops are calls into the program's own code.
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
from treeprobe.models.backends.fused.simd import Matrix, call, part
from treeprobe.models.backends.programs.values import Place

Floats = NDArray[np.float32]

WEIGHT, INPUT, LEAF, INNER, EDGE, STATE = map(int, Place)
LOOP, PRODUCT, OUTER, INPUT_GRADIENT = range(4)
"""The kinds of step. The last is a product that is skipped unless x needs its gradient."""

KEPT, PASSING, SUMMED, PASSING_GRADIENT = range(4)
"""How long a buffer lasts. A passing one is needed within one block of rows only, so that every block can use the
same memory while that is in the cache. The last two exist only in training, and a summed one starts as zeros."""


class Tables(NamedTuple):
    """A program, as arrays with a row for each of its parts."""

    loops: int
    """The address of its compiled loops."""
    weights: int
    """How many it has."""
    buffers: Indices
    """Place, width, stride and lifetime, in the order of ``Program.buffers``."""
    blocks: Indices
    """The matrices to pack: sweep (1 is backward), weight, offset, steps down and across, depth and columns."""
    steps: Indices
    """Kind and rows; then a loop's number, or a product's matrices as buffer and offset, and its sizes."""
    sections: Indices
    """Where each stage's steps start: forward, backward, and the backward ones that make the weights' gradients."""
    widest: int
    """The most columns of a weight's gradient."""


@routine
def _rows(plan: Plan, place: int) -> tuple[int, int]:
    if place == INPUT:
        return 0, len(plan.inputs) + 1
    if place == EDGE:
        return 0, len(plan.child)
    return plan.frontiers[1] if place == INNER else 0, plan.frontiers[1] if place == LEAF else len(plan.source)


@routine
def _lay_out(tables: Tables, plan: Plan, address: int, starts: Indices, training: bool) -> int:
    """Find where the buffers, the packed blocks and the scratch space start, and where all of them end."""
    count, end = len(tables.buffers), round_up(address, 64)
    for number in range(2 * tables.weights, count):
        first, last = _rows(plan, tables.buffers[number, 0])
        starts[number] = end
        if training or tables.buffers[number, 3] < SUMMED:
            end += 4 * (last - first) * tables.buffers[number, 2]
    for number in range(len(tables.blocks)):
        starts[count + number] = end
        if training or not tables.blocks[number, 0]:
            end += 4 * packed_size(tables.blocks[number, 5], tables.blocks[number, 6])
    starts[count + len(tables.blocks)] = end
    return end + 4 * packed_size(BLOCK, tables.widest)


@routine
def _aim(tables: Tables, plan: Plan, starts: Indices, addresses: Indices, block: int, keeping: bool) -> None:
    """Give each buffer the address that its row 0 has while the block that starts at a state is worked on."""
    for number in range(2 * tables.weights, len(tables.buffers)):
        place, lifetime = tables.buffers[number, 0], tables.buffers[number, 3]
        first = _rows(plan, place)[0]
        if LEAF <= place <= EDGE and (lifetime != KEPT or not keeping):
            first = plan.first_edge[block] if place == EDGE else block
        addresses[number] = starts[number] - 4 * first * tables.buffers[number, 2]


@routine
def _matrix(tables: Tables, addresses: Indices, buffer: int, row: int, column: int) -> Matrix:
    matrix: Matrix = part(Matrix(addresses[buffer], tables.buffers[buffer, 2]), row, column)
    return matrix


@routine
def _pack_blocks(tables: Tables, starts: Indices, addresses: Indices, sweep: int) -> None:
    for number in range(len(tables.blocks)):
        block = tables.blocks[number]
        packed, corner = Matrix(starts[len(tables.buffers) + number], 0), addresses[block[1]] + 4 * block[2]
        if block[0] == sweep and block[4] == 1:
            pack(packed, Matrix(corner, block[3]), block[5], block[6])
        elif block[0] == sweep:
            pack_transposed(packed, Matrix(corner, block[4]), block[5], block[6])


@routine
def _run(
    tables: Tables, plan: Plan, starts: Indices, addresses: Indices, section: int, start: int, stop: int, wants_dx: bool
) -> None:  # fmt: skip
    """One section's steps, on the rows from ``start`` to ``stop`` or on their edges."""
    for number in range(tables.sections[section], tables.sections[section + 1]):
        step = tables.steps[number]
        if step[0] == LOOP:
            call(tables.loops, step[2], np.int64(addresses.ctypes.data).item(), start, stop)
            continue
        first, last = (plan.first_edge[start], plan.first_edge[stop]) if step[1] == EDGE else (start, stop)
        for row in range(first, last, BLOCK):
            count = min(BLOCK, last - row)
            left = _matrix(tables, addresses, step[2], row, step[3])
            right = _matrix(tables, addresses, step[4], row, step[5])
            if step[0] == OUTER:
                gradient, scratch = Matrix(addresses[step[8]] + 4 * step[9], step[10]), Matrix(starts[-1], 0)
                outer(gradient, left, right, scratch, step[6], step[7], count, True)
            elif step[0] == PRODUCT or wants_dx:
                packed = Matrix(starts[len(tables.buffers) + step[8]], 0)
                multiply(left, right, packed, count, step[6], step[7], step[9] != 0)


@routine
def _section(part_of_sweep: int, stage: int) -> int:
    return 4 * part_of_sweep + min(stage, EDGE) - INPUT


@kernel
def forward(
    tables: Tables, plan: Plan, workspace: Floats, addresses: Indices, x: Floats, at: Indices, out: Floats,
    training: bool,
) -> int:  # fmt: skip
    """Write h of this plan's nodes among ``at`` to ``out``. ``addresses`` comes with the weights' and the labels'.

    Returns how many floats of workspace that takes, and does nothing else if there are too few.
    """
    starts, address = np.empty(len(tables.buffers) + len(tables.blocks) + 1, np.int64), view(workspace).address
    needed = (_lay_out(tables, plan, address, starts, training) - address) // 4
    if needed > workspace.size:
        return needed
    for number, array in enumerate((plan.source, plan.first_edge, plan.child, plan.edge_node)):
        addresses[len(tables.buffers) + number] = array.ctypes.data
    _aim(tables, plan, starts, addresses, 0, training)
    _pack_blocks(tables, starts, addresses, 0)
    inputs, own_x = len(plan.inputs), _matrix(tables, addresses, 2 * tables.weights, 0, 0)
    clear(part(own_x, inputs, 0), 1, x.shape[1])
    for start in range(0, inputs + 1, BLOCK):
        for row in range(start, min(start + BLOCK, inputs)):
            move(own_x, row, view(x), plan.inputs[row], x.shape[1], False)
        _run(tables, plan, starts, addresses, _section(0, INPUT), start, min(start + BLOCK, inputs + 1), False)

    for level in range(len(plan.frontiers) - 1):
        for start in range(plan.frontiers[level], plan.frontiers[level + 1], BLOCK):
            stop = min(start + BLOCK, plan.frontiers[level + 1])
            _aim(tables, plan, starts, addresses, start, training)
            _run(tables, plan, starts, addresses, _section(0, INNER if level else LEAF), start, stop, False)
            _run(tables, plan, starts, addresses, _section(0, STATE), start, stop, False)

    h = _matrix(tables, addresses, 2 * tables.weights + 1, 0, 0)
    for row in range(len(at)):
        if plan.state[at[row]] >= 0:
            move(view(out), row, h, plan.state[at[row]], out.shape[1], False)
    return needed


@kernel
def backward(
    tables: Tables, plan: Plan, workspace: Floats, addresses: Indices, at: Indices, d_out: Floats, dx: Floats
) -> None:  # fmt: skip
    """Add to the weights' gradients, and write ``dx``, which has a row for each of the plan's inputs, or none."""
    starts = np.empty(len(tables.buffers) + len(tables.blocks) + 1, np.int64)
    _lay_out(tables, plan, view(workspace).address, starts, True)
    _aim(tables, plan, starts, addresses, 0, True)
    _pack_blocks(tables, starts, addresses, 1)
    own_dx = 2 * tables.weights + 2
    for number in range(own_dx, len(tables.buffers)):
        if tables.buffers[number, 3] == SUMMED:
            rows = _rows(plan, tables.buffers[number, 0])[1]
            clear(_matrix(tables, addresses, number, 0, 0), rows, round_up(tables.buffers[number, 1], 16))
    dh = _matrix(tables, addresses, own_dx + 1, 0, 0)
    for row in range(len(at)):
        if plan.state[at[row]] >= 0:
            move(dh, plan.state[at[row]], view(d_out), row, d_out.shape[1], True)

    # Blocks span frontiers, so that the weights' gradients are large products even for one sentence.
    level, top, leaves = len(plan.frontiers) - 2, len(plan.source), plan.frontiers[1]
    while top > 0:
        stage, bottom = INNER if top > leaves else LEAF, max(top - BLOCK, leaves if top > leaves else 0)
        _aim(tables, plan, starts, addresses, bottom, True)
        stop = top
        while stop > bottom:
            start = max(bottom, plan.frontiers[level])
            _run(tables, plan, starts, addresses, _section(1, STATE), start, stop, False)
            _run(tables, plan, starts, addresses, _section(1, stage), start, stop, False)
            if start == plan.frontiers[level]:
                level -= 1
            stop = start
        _run(tables, plan, starts, addresses, _section(2, STATE), bottom, top, False)
        _run(tables, plan, starts, addresses, _section(2, stage), bottom, top, False)
        top = bottom

    inputs = 0  # without the row of zeros, unless a node has it: a cell may give NaN for zeros
    for source in plan.source:
        inputs = max(inputs, source + 1)
    for start in range(0, inputs, BLOCK):
        for part_of_sweep in range(1, 3):
            section = _section(part_of_sweep, INPUT)
            _run(tables, plan, starts, addresses, section, start, min(start + BLOCK, inputs), len(dx) > 0)
    for row in range(len(dx)):
        move(view(dx), row, _matrix(tables, addresses, own_dx, 0, 0), row, dx.shape[1], False)
