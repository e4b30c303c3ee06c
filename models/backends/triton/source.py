"""A program's two sweeps as Triton source. It holds nothing of the cell's but numbers.

A tile is ``BM`` states with all their columns, and one GPU program takes it through all of a frontier's steps. Three
rules keep the kernels free of races:

- A tile writes only what its nodes own (see ``ownership``), and reads only that and what earlier frontiers wrote.
- A program waits for the earlier frontiers before it reads any buffer, and reads past its multiprocessor's cache.
- The threads of a program share out a tile differently from step to step. So they all meet at a barrier after each
  group of stores, and between loading a number and storing a new one in its place.
"""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

import numpy as np

from treeprobe.models.backends.programs.steps import Loop, Product, Stages, Step, Write, overlap
from treeprobe.models.backends.programs.values import Place, Value, ancestry
from treeprobe.models.backends.triton.ownership import Plan

_HEAD = """\
import triton
import triton.language as tl

from treeprobe.models.backends.triton.operations import clamped, larger, log1p, multiply, row_max, row_sum, tanh
from treeprobe.models.backends.triton.tiles import arrive, first_tile, fresh, linked, wait
"""

_SWEEP = """\
@triton.jit
def {name}(
    counter, frontiers, links, {memory},
    PRECISION: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):
    levels, done, arrivals = tl.load(frontiers), 0, 0
    while done < levels:
        level = {level}
        start, stop = tl.load(frontiers + 2 * level + 1), tl.load(frontiers + 2 * level + 2)
        tiles, tile = tl.cdiv(stop - start, BM), first_tile(arrivals)
        while tile < tiles:
            places = start + tile * BM + tl.arange(0, BM)
            states = tl.where(places < stop, places, -1).to(tl.int64)[:, None]
            sender = {sender}
            leaves, inner = tl.where(sender < 0, states, -1), tl.where(sender < 0, -1, states)
            wait((counter, arrivals, tile))
{steps}
            tile += tl.num_programs(0)
        arrivals = arrive(counter, arrivals, tiles)
        done += 1
"""

_OPERATIONS = {
    "add": "{} + {}", "sub": "{} - {}", "mul": "{} * {}", "div": "tl.div_rn({}, {})",
    "eq": "({} == {}).to(tl.float32)", "lt": "({} < {}).to(tl.float32)", "le": "({} <= {}).to(tl.float32)",
    "where": "tl.where({} != 0, {}, {})", "through": "{}",
    "sqrt": "tl.sqrt_rn({})", "exp": "tl.exp({})", "log": "tl.log({})", "log1p": "log1p({})", "tanh": "tanh({})",
    "sigmoid": "tl.sigmoid({})", "erf": "tl.erf({})",
}  # fmt: skip

_MATRICES = ("values", "gradients")
_LABELS = {"slot": 1, "relation": 2}
"""Their columns of ``edges``."""
_BARRIER = "tl.debug_barrier()"
_MOST_WRITES = 6
"""In one group. Each holds registers from its load to its store."""


def _block(lines: Iterable[str], depth: int = 1) -> str:
    return indent("\n".join(lines), "    " * depth)


def _groups(writes: Iterable[Write]) -> list[list[Write]]:
    """Writes that can be made together: they have one width, and their targets do not overlap."""
    groups: list[list[Write]] = []
    for write in writes:
        for group in groups:
            has_room = len(group) < _MOST_WRITES and group[0].width == write.width
            if has_room and not any(overlap(write.target, other.target) for other in group):
                group.append(write)
                break
        else:
            groups.append([write])
    return groups


def _combined(mode: str, old: str, new: str) -> str:
    return {"set": new, "add": f"{old} + {new}", "max": f"larger({old}, {new})"}[mode]


class _Source:
    """Each group of writes and each product is a function of three columns of states: ``node``, the ``edge`` that it
    is reading, and that edge's ``sender``."""

    def __init__(self, plan: Plan):
        self.plan = plan
        self.weights = {weight: f"w{number}" for number, weight in enumerate(plan.program.weights)}
        self.memory = ", ".join(["edges", *self.weights.values(), *_MATRICES])
        self.functions: list[str] = []

    def start(self, value: Value, names: dict[Value, str]) -> str:
        """The address of the first column of a read or a lookup, for each row."""
        buffer = value.memory
        if value.op == "lookup":
            index = f"clamped({names[value.args[0]]}, {value.count})"
            return f"{self.weights[buffer]} + {value.offset} + {index} * {value.stride}"
        if buffer.place == Place.WEIGHT:
            return f"{self.weights[buffer]} + {value.offset} + tl.zeros((1, 1), tl.int32)"
        matrix, column = self.plan.columns[buffer]
        row = "sender" if value.sent else "edge" if buffer.place == Place.EDGE else "node"
        return f"{_MATRICES[matrix]} + {row} * {self.plan.widths[matrix]} + {column + value.offset}"

    def place(self, value: Value, names: dict[Value, str]) -> tuple[str, str]:
        """The addresses of its columns, and their mask."""
        return (self.start(value, names), "live") if value.width == 1 else (f"{self.start(value, names)} + n", "inside")

    def expression(self, value: Value, names: dict[Value, str]) -> str:
        if value.op == "number":
            with np.errstate(over="ignore"):
                return f'tl.full((1, 1), float("{float(np.float32(value.number))!r}"), tl.float32)'
        if value.op in _LABELS:
            return f"tl.load(edges + 3 * edge + {_LABELS[value.op]}, live, 0).to(tl.float32)"
        if not value.buffer:
            return _OPERATIONS[value.op].format(*(names[arg] for arg in value.args))
        addresses, mask = self.place(value, names)
        if value.buffer.place != Place.WEIGHT:
            return f"fresh({addresses}, {mask})"
        return f"tl.load({addresses})" if value.width == 1 else f"tl.load({addresses}, n < {value.width}, 0.0)"

    def stores(self, results: Sequence[tuple[Write, str]], names: dict[Value, str], prefix: str) -> list[str]:
        loads, stores = [], []
        for number, (write, result) in enumerate(results):
            addresses, mask = self.place(write.target, names)
            loads.append(f"{prefix}{number} = {_combined(write.mode, f'fresh({addresses}, {mask})', result)}")
            stores.append(f"tl.store({addresses}, {prefix}{number}, {mask})")
        return [*loads, *[_BARRIER] * any(write.mode != "set" for write, _ in results), *stores]

    def group(self, writes: Sequence[Write]) -> list[str]:
        names: dict[Value, str] = {}
        lines: list[str] = []
        by_column: list[str] = []
        for value in ancestry(write.value for write in writes):
            expression, names[value] = self.expression(value, names), f"v{len(names)}"
            (lines if value.width == 1 else by_column).append(f"{names[value]} = {expression}")
        width = writes[0].width
        wide: list[tuple[Write, str]] = []
        narrow: list[tuple[Write, str]] = []
        for number, write in enumerate(writes):
            result = names[write.value]
            if write.target.width < width:
                mode, start, reduce = ("max", "-inf", "row_max") if write.mode == "max" else ("add", "0", "row_sum")
                total = f"total{number}"
                lines.append(f'{total} = tl.full((BM, 1), float("{start}"), tl.float32)')
                by_column.append(f"{total} = {_combined(mode, total, f'{reduce}({result}, inside)')}")
                result = total
            (narrow if write.target.width == 1 else wide).append((write, result))
        if width > 1:
            columns = ["n = first + tl.arange(0, BN)[None, :]", f"inside = live & (n < {width})"]
            lines.append(f"for first in range(0, {width}, BN):")
            lines.append(_block([*columns, *by_column, *self.stores(wide, names, "wide")]))
        return [*lines, *self.stores(narrow, names, "narrow"), _BARRIER]

    def product(self, step: Product) -> list[str]:
        _, offset, *sizes = step.block
        arguments = [self.start(step.target, {}), self.start(step.operand, {}), "live"]
        arguments += [f"{self.weights[step.block.weight]} + {offset}", *map(str, sizes), str(step.add)]
        return [f"multiply({', '.join(arguments)}, PRECISION, BM, BN, BK)"]

    def calls(self, step: Step, rows: str) -> Iterator[str]:
        """Define a step's functions, and call them for these nodes, edges and senders."""
        if isinstance(step, Loop):
            bodies = [self.group(writes) for writes in _groups(step.writes)]
        else:
            assert isinstance(step, Product)
            bodies = [self.product(step)]
        constants = ["PRECISION", "BM", "BN", "BK"]
        parameters = ", ".join([self.memory, "node, edge, sender", *(f"{each}: tl.constexpr" for each in constants)])
        for body in bodies:
            name = f"step{len(self.functions)}"
            self.functions.append(f"@triton.jit\ndef {name}({parameters}):\n{_block(['live = node >= 0', *body])}\n")
            yield f"{name}({self.memory}, {rows}, {', '.join(constants)})"

    def stage(self, stage: Place, steps: Sequence[Step]) -> list[str]:
        nodes = {Place.LEAF: "leaves", Place.INNER: "inner"}.get(stage, "states")
        edge = "states" if self.plan.program.downward else "sender"
        own = f"inner, {edge}, sender" if stage == Place.INNER else f"{nodes}, {nodes}, {nodes}"
        lines = []
        for step in steps:
            if step.rows == Place.EDGE:  # each node's first child, then each one's second, and so on
                child = f"child{len(self.functions)}"
                calls = self.calls(step, f"tl.where({child} < 0, -1, states), {child}, {child}")
                lines += [f"{child} = linked(links, {nodes}, 0)", f"while tl.max({child}) >= 0:"]
                lines.append(_block([*calls, f"{child} = linked(links, {child}, 1)"]))
            else:
                lines += self.calls(step, own)
        return [f"if tl.max({nodes}) >= 0:", _block(lines)] if lines and nodes != "states" else lines

    def sweep(self, name: str, stages: Stages, is_backward: bool) -> str:
        """Frontiers go by height. From the top they suit a downward sweep too, though roots are then in any of them."""
        downward = self.plan.program.downward
        order = sorted(stages, reverse=is_backward)
        parent = "tl.load(edges + 3 * states, states >= 0, -1).to(tl.int64)"
        return _SWEEP.format(
            name=name,
            memory=self.memory,
            level="done" if downward == is_backward else "levels - 1 - done",
            sender=parent if downward else "linked(links, states, 0)",
            steps=_block((line for stage in order for line in self.stage(stage, stages[stage])), 3),
        )


def write_source(plan: Plan) -> str:
    """A module with the kernels ``forward_sweep`` and ``backward_sweep``."""
    source = _Source(plan)
    sweeps = source.sweep("forward_sweep", plan.forward, False), source.sweep("backward_sweep", plan.backward, True)
    return "\n\n".join([_HEAD, *source.functions, *sweeps])
