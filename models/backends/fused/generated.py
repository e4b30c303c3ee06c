"""A program's kernels on the CPU: its compiled loops, and the tables that the traversal reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.forest import Forest, Indices, starts
from treeprobe.models.backends.fused import traversal
from treeprobe.models.backends.fused.loops import INDEX_ARRAYS, compile_loops
from treeprobe.models.backends.fused.plan import make_plan
from treeprobe.models.backends.fused.shares import Share, floats, share_count, sum_inputs
from treeprobe.models.backends.fused.simd import row_stride
from treeprobe.models.backends.fused.threads import run_shares
from treeprobe.models.backends.fused.traversal import Floats
from treeprobe.models.backends.programs.steps import STAGES, Block, Loop, Outer, Program, Step, all_steps, reads
from treeprobe.models.backends.programs.values import Buffer, Place

_STEP_COLUMNS = 11


class _Tabulator:
    """Turns a program's steps into the rows that ``traversal.Tables`` describes."""

    def __init__(self, program: Program):
        self.program = program
        self.loops: list[tuple[Loop, bool]] = []
        self.blocks: dict[tuple[bool, Block], int] = {}
        self.widest = 1
        sections = [(program.forward[stage], False) for stage in STAGES]
        for outers in (False, True):
            for stage in STAGES:
                sections.append(([step for step in program.backward[stage] if isinstance(step, Outer) == outers], True))
        self.steps = [self._row(step, is_backward) for steps, is_backward in sections for step in steps]
        self.sections = starts([len(steps) for steps, _ in sections])

    def _row(self, step: Step, is_backward: bool) -> list[int]:
        numbers = self.program.buffers
        if isinstance(step, Loop):
            self.loops.append((step, is_backward))
            return [traversal.LOOP, step.rows, len(self.loops) - 1]
        if isinstance(step, Outer):
            left, right, block = step[1:]
            if block.across != 1:
                left, right, block = right, left, block.transposed()
            self.widest = max(self.widest, block.columns)
            kind, rest = traversal.OUTER, [block.depth, block.columns, numbers[block.weight], block.offset, block.down]
        else:
            left, right, block, add = step[1:]
            is_for_x = left.buffer is self.program.gradients[self.program.x]
            kind = traversal.INPUT_GRADIENT if is_for_x else traversal.PRODUCT
            rest = [block.columns, block.depth, self.blocks.setdefault((is_backward, block), len(self.blocks)), add]
        return [kind, step.rows, numbers[left.memory], left.offset, numbers[right.memory], right.offset, *rest]

    def tables(self, loops: int) -> traversal.Tables:
        program, numbers = self.program, self.program.buffers
        gradients = set(program.gradients.values())
        recalled = {value.buffer for step in all_steps(program.backward) for value in reads(step)}

        def lifetime(buffer: Buffer) -> int:
            if buffer in gradients:
                return traversal.SUMMED if buffer.place in (Place.INPUT, Place.STATE) else traversal.PASSING_GRADIENT
            return traversal.KEPT if buffer in recalled else traversal.PASSING

        buffers = [[buffer.place, buffer.width, row_stride(buffer.width), lifetime(buffer)] for buffer in numbers]
        blocks = [[is_backward, numbers[block.weight], *block[1:]] for is_backward, block in self.blocks]
        steps = [row + [0] * (_STEP_COLUMNS - len(row)) for row in self.steps]
        return traversal.Tables(
            loops,
            len(program.weights),
            np.array(buffers, np.int64),
            np.array(blocks, np.int64).reshape(-1, 7),
            np.array(steps, np.int64).reshape(-1, _STEP_COLUMNS),
            self.sections,
            self.widest,
        )


class _Kept(NamedTuple):
    shares: list[tuple[Share, Indices]]
    """Each with its table of addresses."""
    at: Indices
    labels: list[Indices]
    """Held because the tables have their addresses."""


def _labels(forest: Forest) -> list[Indices]:
    """Copies, since the backward sweep reads them again. A program never reads a label that the forest lacks."""
    given = forest.slot, forest.relation
    if any(labels is not None and np.shape(labels) != forest.parent.shape for labels in given):
        raise ValueError("the forest's arrays differ in length")
    return [np.array(() if labels is None else labels, np.int64) for labels in given]


class Kernels:
    def __init__(self, program: Program):
        tabulator = _Tabulator(program)
        self.loops = compile_loops(program, tabulator.loops)
        self._tables, self._program = tabulator.tables(self.loops.address), program
        self._offsets = starts([weight.width for weight in program.weights]).astype(np.int64)

    def forward(
        self, x: Tensor, weights: Sequence[Tensor], forest: Forest, rows: Indices, at: Indices, training: bool
    ) -> tuple[Tensor, _Kept]:
        program, inputs, labels = self._program, floats(x), _labels(forest)
        count, levels = share_count(forest, program.h.width), forest.depth if program.downward else forest.height
        weights = [weight.contiguous() for weight in weights]
        common = np.zeros(len(program.buffers) + len(INDEX_ARRAYS), np.int64)
        common[: len(weights)] = [weight.data_ptr() for weight in weights]
        common[-2:] = [array.ctypes.data for array in labels]
        out = np.empty((len(at), program.h.width), np.float32)

        def sweep(number: int) -> tuple[Share, Indices]:
            plan = make_plan(
                forest.parent,
                levels,
                levels,
                forest.tree,
                rows,
                at,
                len(inputs),
                False,
                number,
                count,
                program.downward,
            )
            share, addresses = Share(plan), common.copy()
            while (
                needed := traversal.forward(self._tables, plan, share.workspace, addresses, inputs, at, out, training)
            ) > share.workspace.size:
                share.grow(needed)
            return share, addresses

        shares = run_shares(sweep, count)
        return torch.from_numpy(out), _Kept(shares, at.copy(), labels)

    def backward(
        self, kept: _Kept, x: Tensor, weights: Sequence[Tensor], d_out: Tensor, wants_dx: bool
    ) -> tuple[Tensor | None, list[Tensor]]:
        weights, gradient, offsets = [weight.contiguous() for weight in weights], floats(d_out), self._offsets
        pointers, count = [weight.data_ptr() for weight in weights], len(weights)

        def sweep(number: int) -> tuple[Floats, Floats]:
            share, addresses = kept.shares[number]
            dx = np.empty((len(share.plan.inputs) if wants_dx else 0, x.shape[1]), np.float32)
            together = np.zeros(offsets[-1], np.float32)
            addresses[:count], addresses[count : 2 * count] = pointers, together.ctypes.data + 4 * offsets[:-1]
            traversal.backward(self._tables, share.plan, share.workspace, addresses, kept.at, gradient, dx)
            return dx, together

        results = run_shares(sweep, len(kept.shares))
        total = results[0][1]
        for _, together in results[1:]:
            total += together
        parts = zip(offsets, offsets[1:], weights)
        gradients = [torch.from_numpy(total[start:stop].reshape(weight.shape)) for start, stop, weight in parts]
        dx = (
            sum_inputs([share for share, _ in kept.shares], [result[0] for result in results], x.shape)
            if wants_dx
            else None
        )
        return dx, gradients
