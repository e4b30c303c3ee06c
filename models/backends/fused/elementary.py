"""Elementary functions as LLVM vector code of any width, each within a few units in the last place of float32."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from llvmlite import ir
from numba.core import cgutils  # part of the documented way to extend Numba

Operand: TypeAlias = "Floats | float"


class Floats(NamedTuple):
    """A vector of float32 in the code being built. Nothing fuses unasked, so a repeated expression has equal bits."""

    builder: Any
    value: Any

    def _raw(self, operand: Operand) -> Any:
        if isinstance(operand, Floats):
            return operand.value
        return ir.Constant(self.value.type, [ir.FloatType()(operand)] * self.value.type.count)

    def _new(self, value: Any) -> "Floats":
        return Floats(self.builder, value)

    def full(self, number: float) -> "Floats":
        return self._new(self._raw(number))

    def plus(self, other: Operand) -> "Floats":
        return self._new(self.builder.fadd(self.value, self._raw(other)))

    def minus(self, other: Operand) -> "Floats":
        return self._new(self.builder.fsub(self.value, self._raw(other)))

    def times(self, other: Operand) -> "Floats":
        return self._new(self.builder.fmul(self.value, self._raw(other)))

    def over(self, other: Operand) -> "Floats":
        return self._new(self.builder.fdiv(self.value, self._raw(other)))

    def compared(self, relation: str, other: Operand) -> Any:
        """A vector of truth values, which are false wherever either side is NaN."""
        return self.builder.fcmp_ordered(relation, self.value, self._raw(other))

    def unless(self, test: Any, other: Operand) -> "Floats":
        return self._new(self.builder.select(test, self._raw(other), self.value))

    def intrinsic(self, name: str, *more: Operand) -> "Floats":
        kind = self.value.type
        signature = ir.FunctionType(kind, [kind] * (1 + len(more)))
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.v{kind.count}f32")
        return self._new(self.builder.call(function, [self.value, *map(self._raw, more)]))

    def clamped(self, low: float, high: float) -> "Floats":
        return self.unless(self.compared(">", high), high).unless(self.compared("<", low), low)

    def polynomial(self, coefficients: Sequence[float]) -> "Floats":
        """With the highest power's coefficient first."""
        total = self.full(coefficients[0])
        for coefficient in coefficients[1:]:
            total = total.intrinsic("fmuladd", self, coefficient)
        return total

    def bits(self) -> Any:
        return self.builder.bitcast(self.value, ir.VectorType(ir.IntType(32), self.value.type.count))

    def from_bits(self, bits: Any) -> "Floats":
        return self._new(self.builder.bitcast(bits, self.value.type))


def _whole(like: Any, number: int) -> Any:
    return ir.Constant(like.type, [number] * like.type.count)


def tanh(x: Floats) -> Floats:
    """A minimax rational fit on [-9, 9], within 2.2e-8 of tanh (relative) before rounding."""
    x = x.clamped(-9.0, 9.0)
    square = x.times(x)
    above = (1.3419824238440816e-08, 2.0661263994695283e-05, 0.0034989961528886153, 0.13383980332038348, 1.0)
    below = (7.804730251531734e-07, 0.0003291038504773337, 0.02589020665413228, 0.46717301813929457, 1.0)
    return x.times(square.polynomial(above)).over(square.polynomial(below))


_LOG_2_HIGH = 0.693359375
"""log 2 to so few bits that its multiples are exact."""
_LOG_2_LOW = math.log(2) - _LOG_2_HIGH
_ROUNDER = 1.5 * 2**23
"""Adding this rounds a float to a whole number, which then stands in the sum's lowest bits."""


def exp(x: Floats) -> Floats:
    """2 ** n times a Taylor series. A result under about 2e-38 is zero, as subnormal numbers are slow."""
    builder, near = x.builder, x.clamped(-86.5, 89.0)
    shifted = near.intrinsic("fmuladd", 1 / math.log(2), _ROUNDER)
    n = shifted.minus(_ROUNDER)
    rest = n.intrinsic("fmuladd", -_LOG_2_LOW, n.intrinsic("fmuladd", -_LOG_2_HIGH, near))
    bits = shifted.bits()
    half_power = x.from_bits(builder.shl(builder.add(bits, _whole(bits, 126)), _whole(bits, 23)))  # 2 ** 128 has none
    series = rest.polynomial([2 / math.factorial(power) for power in range(7, -1, -1)])
    return series.times(half_power).unless(x.compared("<", -86.5), 0.0)


def sigmoid(x: Floats) -> Floats:
    return x.full(1.0).over(exp(x.times(-1.0)).plus(1.0))


def log(x: Floats) -> Floats:
    """From x = 2 ** n times m, with m within a factor of root 2 of 1, and the series of 2 artanh((m - 1) / (m + 1))."""
    builder, is_tiny = x.builder, x.compared("<", 2.0**-120)
    bits = x.unless(is_tiny, x.times(2.0**32)).bits()
    exponent = builder.ashr(builder.sub(bits, _whole(bits, 0x3F3504F3)), _whole(bits, 23))  # the bits of root 1/2
    m = x.from_bits(builder.sub(bits, builder.shl(exponent, _whole(bits, 23))))
    n = Floats(builder, builder.sitofp(exponent, x.value.type))
    ratio = m.minus(1.0).over(m.plus(1.0))
    series = ratio.times(ratio.times(ratio).polynomial([2 / odd for odd in (9, 7, 5, 3, 1)]))
    result = n.unless(is_tiny, n.minus(32.0)).intrinsic("fmuladd", math.log(2), series)
    result = x.unless(x.compared("<", math.inf), result)
    return result.unless(x.compared("==", 0.0), -math.inf).unless(x.compared("<", 0.0), math.nan)


def log1p(x: Floats) -> Floats:
    """The factor undoes the rounding of 1 + x."""
    total = x.plus(1.0)
    result = log(total).times(x.over(total.minus(1.0)))
    return result.unless(total.compared("==", 1.0), x).unless(x.compared("==", math.inf), x)


def erf(x: Floats) -> Floats:
    """Formula 7.1.26 of Abramowitz and Stegun, whose error of 1.5e-7 is absolute; near zero, the Taylor series."""
    size, square = x.intrinsic("fabs"), x.times(x)
    t = x.full(1.0).over(size.intrinsic("fmuladd", 0.3275911, 1.0))
    tail = t.polynomial((1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0.0))
    far = x.full(1.0).minus(tail.times(exp(square.times(-1.0)))).intrinsic("copysign", x)
    terms = [2 / math.sqrt(math.pi) * (-1) ** n / math.factorial(n) / (2 * n + 1) for n in range(5, -1, -1)]
    return far.unless(size.compared("<", 0.5), x.times(square.polynomial(terms)))


def flush(x: Floats) -> Floats:
    """Zero whatever is under 1e-30. Gradients fade up a deep tree, and subnormals are slow on many CPUs."""
    return x.unless(x.intrinsic("fabs").compared("<", 1e-30), 0.0)
