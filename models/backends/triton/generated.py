"""A program's kernels on a GPU: its two generated sweeps, between torch's own large products.

A call has a fixed number of launches, whatever the trees' depth, and never waits for the device.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor
from triton.runtime.cache import get_cache_manager

from treeprobe.graphs.forest import Forest
from treeprobe.models.backends.programs.steps import Block, Product, Program
from treeprobe.models.backends.programs.values import Buffer, Value, read
from treeprobe.models.backends.triton.forests import send_call
from treeprobe.models.backends.triton.launching import Sweep, launch
from treeprobe.models.backends.triton.ownership import make_plan
from treeprobe.models.backends.triton.rows import gather, spread, sum_by_row
from treeprobe.models.backends.triton.schedule import Schedule, describe_edges, make_schedule, states_at
from treeprobe.models.backends.triton.shapes import Problem, Shape, whole_rows
from treeprobe.models.backends.triton.source import write_source
from treeprobe.models.devices import current_precision


@dataclass(frozen=True)
class GeneratedSweep(Sweep):
    is_repeatable: ClassVar[bool] = False

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return (whole_rows(self.problem.size),)

    def constants(self, shape: Shape) -> dict[str, Any]:
        sizes = {name: size for name, size in shape._asdict().items() if name != "SPLIT"}
        # A maximum's gradient looks for the value that equals it, so a repeated expression must give the same bits.
        return {"PRECISION": self.problem.precision, **sizes, "enable_fp_fusion": False}


def _load(source: str) -> dict[str, Any]:
    """Triton reads a kernel's source from its file. This one is named by its contents, and never run from the disk."""
    cache = get_cache_manager(hashlib.sha256(source.encode()).hexdigest())
    module = {"__name__": "generated_cell"}
    exec(compile(source, cache.put(source, "cell.py", binary=False), "exec"), module)
    return module


class _Kept(NamedTuple):
    schedule: Schedule
    edges: Tensor
    values: Tensor
    wanted: Tensor
    """The states that were returned."""
    distinct: bool
    problem: Problem


def _matrix(block: Block, weights: dict[Buffer, Tensor]) -> Tensor:
    entries = weights[block.weight].view(-1)[block.offset :]
    return entries.as_strided((block.depth, block.columns), (block.down, block.across))


class Kernels:
    """Every buffer starts as zeros, so that rows of padding, or of another stage, add nothing to a gradient."""

    def __init__(self, program: Program):
        self._program, self._plan = program, make_plan(program)
        module = _load(write_source(self._plan))
        self.sweeps = module["forward_sweep"], module["backward_sweep"]

    def _view(self, value: Value, *matrices: Tensor) -> Tensor:
        matrix, column = self._plan.columns[value.memory]
        return matrices[matrix].narrow(1, column + value.offset, value.width)

    def _multiply(self, step: Product, weights: dict[Buffer, Tensor], *matrices: Tensor) -> None:
        target, operand = (self._view(value, *matrices) for value in (step.target, step.operand))
        target.addmm_(operand, _matrix(step.block, weights), beta=int(step.add))

    def _sweep(self, backward: bool, kept: _Kept, weights: dict[Buffer, Tensor], gradients: Tensor) -> None:
        inputs = kept.schedule.frontiers, kept.schedule.links, kept.edges, *weights.values()
        launch(GeneratedSweep(self.sweeps[backward], kept.problem, inputs, (kept.values, gradients)))

    def _named(self, weights: Sequence[Tensor]) -> dict[Buffer, Tensor]:
        return {buffer: weight.contiguous() for buffer, weight in zip(self._program.weights, weights, strict=True)}

    def forward(
        self, x: Tensor, weights: Sequence[Tensor], forest: Any, rows: Any, at: Any, training: bool
    ) -> tuple[Tensor, _Kept]:
        """``forest`` is on the host, with arrays for indices, or else on the device, with tensors."""
        program, named, distinct = self._program, self._named(weights), False
        if isinstance(forest, Forest):
            forest, rows, at, distinct = send_call(x, forest, rows, at, binary=False, with_relations=True)
        with torch.cuda.device_of(x), torch.autocast(x.device.type, enabled=False):
            schedule = make_schedule(forest, rows.contiguous(), binary=False)
            values = x.new_zeros(len(forest), self._plan.widths[0])
            self._view(read(program.x), values).copy_(gather(x, schedule.source))
            for step in self._plan.before:
                self._multiply(step, named, values)
            problem = Problem(program.h.width, 0, current_precision(), 0)
            edges = describe_edges(forest, schedule)
            kept = _Kept(schedule, edges, values, *states_at(schedule, forest, at, distinct), problem)
            self._sweep(False, kept, named, values)
            return gather(self._view(read(program.h), values), kept.wanted), kept

    def backward(
        self, kept: _Kept, x: Tensor, weights: Sequence[Tensor], d_out: Tensor, wants_dx: bool
    ) -> tuple[Tensor | None, list[Tensor]]:
        program, named, count = self._program, self._named(weights), len(kept.values)
        dh, dx = (read(program.gradients[buffer]) for buffer in (program.h, program.x))
        with torch.cuda.device_of(x), torch.autocast(x.device.type, enabled=False):
            matrices = kept.values, x.new_zeros(count, self._plan.widths[1])
            self._view(dh, *matrices).copy_(spread(d_out, kept.wanted, count, kept.distinct))
            self._sweep(True, kept, named, matrices[1])
            for step in self._plan.after:
                if wants_dx or step.target.buffer is not dx.buffer:
                    self._multiply(step, named, *matrices)
            gradients = self._weights_gradients(named, *matrices)
            if not wants_dx:
                return None, gradients
            return sum_by_row(self._view(dx, *matrices), kept.schedule.source, len(x)), gradients

    def _weights_gradients(self, weights: dict[Buffer, Tensor], *matrices: Tensor) -> list[Tensor]:
        totals = {self._program.gradients[buffer]: torch.zeros_like(weight) for buffer, weight in weights.items()}
        for _, left, right, block in self._plan.outers:
            _matrix(block, totals).addmm_(self._view(left, *matrices).T, self._view(right, *matrices))
        for target, buffer in self._plan.terms.items():
            terms = self._view(read(buffer), *matrices)
            if target.op == "lookup":
                table = Block(target.memory, target.offset, target.stride, 1, target.count, target.width)
                _matrix(table, totals).add_(sum_by_row(terms[:, :-1], terms[:, -1].int() - 1, target.count))
            else:
                totals[target.memory].view(-1)[target.columns].add_(terms.sum(0))
        return list(totals.values())
