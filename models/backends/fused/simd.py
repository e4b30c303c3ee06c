"""Explicit float32 vectors for Numba, as wide as the host's registers.

Left to itself, LLVM vectorises neither a matrix tile nor a loop over 100 gates well. These
operations emit portable vector IR, which it lowers to AVX-512, AVX2, SSE or NEON. They exist only
inside compiled code, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core import cgutils  # part of the documented way to extend Numba
from numba.extending import intrinsic, models, overload, register_model

from treeprobe.models.backends.fused import elementary
from treeprobe.models.backends.fused.compiler import routine
from treeprobe.models.internals import cpu_features

_FEATURES = cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES.split(",") else 8
TILE_ROWS = 6
PANEL = 2 * LANES
"""A tile of 6 rows by 2 vectors keeps 12 sums, 2 operands and a broadcast in AVX2's 16 registers."""

Vector: TypeAlias = Any

_FLOAT, _INT, _LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_FUSE = ("contract",)  # multiply-adds may fuse; nothing is reordered, and NaN stays NaN


class Matrix(NamedTuple):
    """Rows of float32 at a raw address, ``stride`` floats apart."""

    address: int
    stride: int


@routine
def row_stride(columns: int) -> int:
    """An odd number of cache lines from row to row keeps a column from crowding into a few cache sets."""
    return (columns + 15) // 16 * 16 | 16


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any):
        super().__init__(manager, numba_type, _VECTOR)


register_model(_VectorType)(_VectorModel)
_vector = _VectorType()
_matrix = types.NamedUniTuple(types.int64, 2, Matrix)
_int = types.int64


def _lanes(*numbers: int) -> Any:
    return ir.Constant(ir.VectorType(_INT, LANES), list(numbers))


def _broadcast(builder: Any, scalar: Any) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(blank, scalar, _INT(0)), blank, _lanes(*[0] * LANES))


def _pointer(builder: Any, matrix: Any, row: Any, column: Any, element: Any = _VECTOR) -> Any:
    floats = builder.inttoptr(builder.extract_value(matrix, 0), _FLOAT.as_pointer())
    offset = builder.add(builder.mul(row, builder.extract_value(matrix, 1)), column)
    return builder.bitcast(builder.gep(floats, [offset]), element.as_pointer())


def _masked(builder: Any, name: str, result: Any, left: Any, *arguments: Any) -> Any:
    """Call LLVM's masked load or store, which touches only the first ``left`` lanes."""
    mask = builder.icmp_signed("<", _lanes(*range(LANES)), _broadcast(builder, builder.trunc(left, _INT)))
    operands = [*arguments, _INT(4), mask, *([_VECTOR(None)] if name == "load" else [])]
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.masked.{name}.v{LANES}f32.p0")
    return builder.call(function, operands)


def _load(builder: Any, pointer: Any, left: Any) -> Any:
    result = cgutils.alloca_once(builder, _VECTOR)
    with builder.if_else(builder.icmp_signed(">=", left, _LONG(LANES)), likely=True) as (whole, part):
        with whole:
            builder.store(builder.load(pointer, align=4), result)
        with part:
            builder.store(_masked(builder, "load", _VECTOR, left, pointer), result)
    return builder.load(result)


def _store(builder: Any, pointer: Any, left: Any, value: Any) -> None:
    with builder.if_else(builder.icmp_signed(">=", left, _LONG(LANES)), likely=True) as (whole, part):
        with whole:
            builder.store(value, pointer, align=4)
        with part:
            _masked(builder, "store", ir.VoidType(), left, value, pointer)


def _operation(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn ``emit(builder, *arguments)`` into a function that compiled code can call."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            result = emit(builder, *cgutils.unpack_tuple(builder, arguments[0], len(signature.args)))
            return context.get_dummy_value() if result is None else result

        def typer(context: Any, *arguments: Any) -> Any:
            return signature.return_type(types.StarArgTuple.from_types(signature.args)), generate

        typer.__name__ = typer.__qualname__ = emit.__name__
        return intrinsic(typer)

    return define


@_operation(_matrix(_matrix, _int, _int))
def part(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The matrix that starts at a row and column of another."""
    return builder.insert_value(matrix, builder.ptrtoint(_pointer(builder, matrix, row, column), _LONG), 0)


@_operation(_vector(_matrix, _int, _int, _int))
def load(builder: Any, matrix: Any, row: Any, column: Any, left: Any) -> Any:
    """The vector at a row and column. With fewer than ``LANES`` floats ``left``, the rest are zero."""
    return _load(builder, _pointer(builder, matrix, row, column), left)


@_operation(types.void(_matrix, _int, _int, _int, _vector))
def store(builder: Any, matrix: Any, row: Any, column: Any, left: Any, value: Any) -> None:
    _store(builder, _pointer(builder, matrix, row, column), left, value)


@_operation(types.void(_matrix, _int, _int, _int, _vector))
def add_to(builder: Any, matrix: Any, row: Any, column: Any, left: Any, value: Any) -> None:
    pointer = _pointer(builder, matrix, row, column)
    _store(builder, pointer, left, builder.fadd(_load(builder, pointer, left), value))


@_operation(types.void(_int, _int, _int, _int, _int))
def call(builder: Any, address: Any, *arguments: Any) -> None:
    """Call the C function of four integers at an address."""
    builder.call(builder.inttoptr(address, ir.FunctionType(ir.VoidType(), [_LONG] * 4).as_pointer()), arguments)


@_operation(_vector(types.float64))
def splat(builder: Any, value: Any) -> Any:
    return _broadcast(builder, builder.fptrunc(value, _FLOAT))


@_operation(_vector(_vector))
def sqrt(builder: Any, value: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.sqrt.v{LANES}f32"), [value])


@_operation(_vector(_vector))
def flush(builder: Any, value: Any) -> Any:
    return elementary.flush(elementary.Floats(builder, value)).value


@_operation(_vector(_vector))
def tanh(builder: Any, value: Any) -> Any:
    return elementary.tanh(elementary.Floats(builder, value)).value


def _define_arithmetic(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    def arithmetic(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=_FUSE)

    apply = _operation(_vector(_vector, _vector))(arithmetic)

    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == right == _vector else None

    overload(symbol, strict=False)(choose)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")


@routine
def sigmoid(x: Vector) -> Vector:
    half = splat(0.5)
    return half * tanh(half * x) + half


@_operation(types.void(_matrix, _matrix, _int, _int))
def transpose(builder: Any, target: Any, source: Any, rows: Any, columns: Any) -> None:
    """Transpose one square of vectors. Only ``rows`` by ``columns`` of it are read; all of it is written."""
    last = builder.sub(rows, _LONG(1))
    square = []
    for row in map(_LONG, range(LANES)):
        present = builder.select(builder.icmp_signed("<", row, last), row, last)
        square.append(_load(builder, _pointer(builder, source, present, _LONG(0)), columns))
    step = LANES // 2
    while step:
        low = _lanes(*(LANES + lane - step if lane & step else lane for lane in range(LANES)))
        high = _lanes(*(LANES + lane if lane & step else lane + step for lane in range(LANES)))
        for row in range(LANES):
            if not row & step:
                pair = square[row], square[row + step]
                square[row], square[row + step] = (builder.shuffle_vector(*pair, half) for half in (low, high))
        step //= 2
    for row, value in enumerate(square):
        builder.store(value, _pointer(builder, target, _LONG(row), _LONG(0)), align=4)


@_operation(types.void(_matrix, _matrix, _int, _matrix, _int, _int, _int, types.boolean))
def tile(
    builder: Any, c: Any, a: Any, step: Any, panel: Any, rows: Any, columns: Any, depth: Any, accumulate: Any
) -> None:
    """``c[r, n] (+)= sum of a[r, k * step] * panel[k, n]``, for up to ``TILE_ROWS`` by ``PANEL`` of ``c``."""

    def emit(height: int, width: int) -> None:
        places = [(row, _LONG(vector * LANES)) for row in range(height) for vector in range(width)]
        # A tile of few rows keeps several sums for each place, or each multiply-add would wait for the last.
        ways = max(1, 8 // len(places))
        sums, *more_sums = banks = [
            [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in places] for _ in range(ways)
        ]

        def add_products(bank: list[Any], k: Any) -> None:
            operands = [builder.load(_pointer(builder, panel, k, n), align=4) for _, n in places[:width]]
            for row in range(height):
                scalar = builder.load(_pointer(builder, a, _LONG(row), builder.mul(k, step), _FLOAT))
                factor = _broadcast(builder, scalar)
                for total, operand in zip(bank[row * width :], operands):
                    product = builder.fmul(factor, operand, flags=_FUSE)
                    builder.store(builder.fadd(builder.load(total), product, flags=_FUSE), total)

        whole = builder.sub(depth, builder.urem(depth, _LONG(ways)))
        with cgutils.for_range_slice(builder, _LONG(0), whole, _LONG(ways)) as (k, _):
            for way, bank in enumerate(banks):
                add_products(bank, builder.add(k, _LONG(way)))
        with cgutils.for_range(builder, depth, start=whole) as rest:
            add_products(sums, rest.index)
        for bank in more_sums:
            for total, other in zip(sums, bank):
                builder.store(builder.fadd(builder.load(total), builder.load(other)), total)
        targets = [(_pointer(builder, c, _LONG(row), n), builder.sub(columns, n)) for row, n in places]
        with builder.if_then(accumulate):
            for total, target in zip(sums, targets):
                builder.store(builder.fadd(builder.load(total), _load(builder, *target)), total)
        for total, (pointer, left) in zip(sums, targets):
            _store(builder, pointer, left, builder.load(total))

    done = builder.append_basic_block()
    wide = builder.zext(builder.icmp_signed(">", columns, _LONG(LANES)), _LONG)
    switch = builder.switch(builder.add(builder.mul(rows, _LONG(2)), wide), done)
    for height in range(1, TILE_ROWS + 1):
        for width in (1, 2):
            block = builder.append_basic_block()
            switch.add_case(2 * height + width - 1, block)
            builder.position_at_end(block)
            emit(height, width)
            builder.branch(done)
    builder.position_at_end(done)
