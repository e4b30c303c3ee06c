"""A program's loops as one compiled function, with every width and offset a constant.

The function is ``run(number, addresses, start, stop)``: loop ``number`` over those rows, or over their edges.
``addresses`` has each buffer's row 0, in the order of ``Program.buffers``, and then those of ``INDEX_ARRAYS``.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils  # part of the documented way to extend Numba
from numba.extending import intrinsic

from treeprobe.models.backends.fused import elementary
from treeprobe.models.backends.fused.compiler import callback
from treeprobe.models.backends.fused.elementary import Floats
from treeprobe.models.backends.fused.simd import LANES, row_stride
from treeprobe.models.backends.programs.steps import Loop, Program, Write
from treeprobe.models.backends.programs.values import Place, Value, ancestry

INDEX_ARRAYS = ("source", "first_edge", "child", "edge_node", "slot", "relation")
"""Four of a ``Plan``'s arrays, and the forest's labels."""

_FLOAT, _INT, _LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)


def _comparison(relation: str) -> Callable[[Floats, Floats], Floats]:
    return lambda left, right: left.full(0.0).unless(left.compared(relation, right), 1.0)


_OPERATIONS: dict[str, Callable[..., Floats]] = {
    "add": Floats.plus, "sub": Floats.minus, "mul": Floats.times, "div": Floats.over,
    "eq": _comparison("=="), "lt": _comparison("<"), "le": _comparison("<="),
    "where": lambda test, chosen, other: chosen.unless(test.compared("==", 0.0), other),
    "through": lambda value, carrier: value,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "tanh": lambda x: elementary.tanh(x).clamped(-1.0, 1.0),  # a cell may go on to take the root of 1 - tanh(x) ** 2
    **{name: getattr(elementary, name) for name in ("exp", "log", "log1p", "sigmoid", "erf")},
}  # fmt: skip


def _combined(mode: str, left: Floats, right: Floats) -> Floats:
    if mode != "max":
        return left.plus(right)
    is_nan = left.builder.fcmp_unordered("uno", right.value, right.value)
    return left.unless(left.builder.or_(left.compared("<", right), is_nan), right)


def _shuffled(vector: Floats, lanes: Sequence[int], filler: float = 0.0) -> Floats:
    """These lanes of a vector. Those beyond its end are the filler."""
    count = vector.value.type.count
    mask = ir.Constant(ir.VectorType(_INT, len(lanes)), [min(lane, count) for lane in lanes])
    return Floats(vector.builder, vector.builder.shuffle_vector(vector.value, vector.full(filler).value, mask))


class _Row:
    """Builds the code of a loop's writes for one node or edge."""

    def __init__(self, code: "_Code", rows: Place, node: Any, edge: Any, is_backward: bool):
        self.code, self.builder, self.rows, self.is_backward = code, code.builder, rows, is_backward
        self.node, self.edge = node, edge
        self.scalars: dict[Value, Floats] = {}
        self.starts: dict[Value, Any] = {}

    def row_of(self, value: Value) -> Any:
        place, entry = value.memory.place, self.code.entry
        if place == Place.WEIGHT:
            return _LONG(0)
        if place == Place.INPUT and self.rows != Place.INPUT:
            return entry("source", self.node)
        if value.sent and self.rows != Place.STATE:
            return entry("child", self.edge)
        return self.edge if place == Place.EDGE else self.node

    def locate(self, value: Value) -> None:
        """Find the address of the first column of a read or lookup."""
        builder = self.builder
        offset = builder.mul(self.row_of(value), _LONG(row_stride(value.memory.width)))
        if value.op == "lookup":
            index = builder.extract_element(self.scalars[value.args[0]].clamped(0, value.count - 1).value, _INT(0))
            offset = builder.mul(builder.fptosi(index, _LONG), _LONG(value.stride))
        start = self.code.address(self.code.buffers[value.memory], _FLOAT)
        self.starts[value] = builder.gep(start, [builder.add(offset, _LONG(value.offset))])

    def pointer(self, value: Value, column: Any, lanes: int) -> Any:
        return self.builder.bitcast(
            self.builder.gep(self.starts[value], [column]), ir.VectorType(_FLOAT, lanes).as_pointer()
        )

    def compute(self, value: Value, known: dict[Value, Floats], column: Any, lanes: int) -> Floats:
        builder, kind = self.builder, ir.VectorType(_FLOAT, lanes)
        if value.buffer:
            return Floats(builder, builder.load(self.pointer(value, column, lanes), align=4))
        if value.op == "number":
            return Floats(builder, kind(None)).full(value.number)
        if value.op in ("slot", "relation"):
            label = builder.sitofp(self.code.entry(value.op, self.code.entry("edge_node", self.edge)), _FLOAT)
            return Floats(builder, builder.insert_element(kind(None), label, _INT(0)))
        return _OPERATIONS[value.op](*(known[arg] for arg in value.args))

    def put(self, write: Write, column: Any, result: Floats) -> None:
        pointer = self.pointer(write.target, column, result.value.type.count)
        if write.mode != "set":
            result = _combined(write.mode, Floats(self.builder, self.builder.load(pointer, align=4)), result)
        self.builder.store(result.value, pointer, align=4)

    def columns(self, writes: Sequence[Write], totals: dict[Write, Any], column: Any, lanes: int) -> None:
        known: dict[Value, Floats] = {}
        for value in ancestry(write.value for write in writes):
            if value.width == 1:
                known[value] = _shuffled(self.scalars[value], [0] * lanes)
            else:
                known[value] = self.compute(value, known, column, lanes)
        for write in writes:
            result = elementary.flush(known[write.value]) if self.is_backward else known[write.value]
            if write in totals:
                widened = _shuffled(result, range(LANES), -math.inf if write.mode == "max" else 0.0)
                total = _combined(write.mode, Floats(self.builder, self.builder.load(totals[write])), widened)
                self.builder.store(total.value, totals[write])
            else:
                self.put(write, column, result)

    def build(self, loop: Loop) -> None:
        builder = self.builder
        for value in ancestry(part for write in loop.writes for part in (write.value, write.target)):
            if value.buffer:
                self.locate(value)
            if value.width == 1:
                self.scalars[value] = self.compute(value, self.scalars, _LONG(0), 1)
        by_width: dict[int, list[Write]] = defaultdict(list)
        for write in loop.writes:
            by_width[write.width].append(write)
        blank = Floats(builder, ir.VectorType(_FLOAT, LANES)(None))
        for width, writes in by_width.items():
            totals = {
                write: cgutils.alloca_once_value(builder, blank.full(-math.inf if write.mode == "max" else 0.0).value)
                for write in writes
                if write.target.width < width
            }
            whole = width - width % LANES
            if whole:
                with cgutils.for_range_slice(builder, _LONG(0), self.code.opaque(whole), _LONG(LANES)) as (column, _):
                    self.columns(writes, totals, column, LANES)
            if width > whole:  # a narrower vector, since masked loads and stores are slow
                self.columns(writes, totals, _LONG(whole), width - whole)
            for write, pointer in totals.items():
                total = Floats(builder, builder.load(pointer))
                while (half := total.value.type.count // 2) > 0:
                    halves = _shuffled(total, range(half)), _shuffled(total, range(half, 2 * half))
                    total = _combined(write.mode, *halves)
                self.put(write, _LONG(0), total)


class _Code:
    def __init__(self, builder: Any, program: Program, addresses: Any):
        self.builder, self.buffers = builder, program.buffers
        table = builder.inttoptr(addresses, _LONG.as_pointer())
        count = len(self.buffers) + len(INDEX_ARRAYS)
        self._addresses = [builder.load(builder.gep(table, [_LONG(number)])) for number in range(count)]
        self._zero = builder.lshr(addresses, _LONG(63))

    def address(self, number: int, element: Any) -> Any:
        return self.builder.inttoptr(self._addresses[number], element.as_pointer())

    def entry(self, array: str, index: Any) -> Any:
        start = self.address(len(self.buffers) + INDEX_ARRAYS.index(array), _LONG)
        return self.builder.load(self.builder.gep(start, [index]))

    def opaque(self, number: int) -> Any:
        """A loop's bound that LLVM cannot see. Unrolling the loop would gain nothing, and slow the compilation."""
        return self.builder.add(self._zero, _LONG(number))

    def build(self, loop: Loop, start: Any, stop: Any, is_backward: bool) -> None:
        builder = self.builder
        with cgutils.for_range_slice(builder, start, stop, _LONG(1)) as (node, _):
            edge = self.entry("first_edge", node) if loop.rows in (Place.INNER, Place.EDGE) else None
            if loop.rows == Place.EDGE:
                last = self.entry("first_edge", builder.add(node, _LONG(1)))
                with cgutils.for_range_slice(builder, edge, last, _LONG(1)) as (each, _):
                    _Row(self, loop.rows, node, each, is_backward).build(loop)
            else:
                _Row(self, loop.rows, node, edge, is_backward).build(loop)


def _run(number: int, addresses: int, start: int, stop: int) -> None:
    body(number, addresses, start, stop)  # type: ignore[name-defined]  # noqa: F821  # each program's copy has its own


def compile_loops(program: Program, loops: Sequence[tuple[Loop, bool]]) -> Any:
    """A Numba ``cfunc`` for these loops, each with whether it is part of the backward sweep."""
    signature = types.void(*[types.int64] * 4)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        number, addresses, start, stop = arguments
        code, done = _Code(builder, program, addresses), builder.append_basic_block()
        switch = builder.switch(number, done)
        for case, (loop, is_backward) in enumerate(loops):
            switch.add_case(case, block := builder.append_basic_block())
            builder.position_at_end(block)
            code.build(loop, start, stop, is_backward)
            builder.branch(done)
        builder.position_at_end(done)
        return context.get_dummy_value()

    def body(context: Any, number: Any, addresses: Any, start: Any, stop: Any) -> Any:
        return signature, generate

    return callback(
        FunctionType(_run.__code__, {"body": intrinsic(body), "__name__": __name__}), signature, program.digest
    )
