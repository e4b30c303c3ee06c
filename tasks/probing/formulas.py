"""SyntaxGym's predictions: formulas over regions' surprisals, parsed from text and never run as code."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from treeprobe.graphs.errors import quote
from treeprobe.tasks.probing.inference import Flags, Floats

_EQUAL = 0.001
"""Two surprisals that differ by no more than this many bits are equal."""
_ROUNDING = 1e-9
"""Sums of the same surprisals may differ by this much, and neither is then the greater."""
_DEEPEST = 50

_TOKEN = re.compile(
    r"\(\s*(?P<region>[0-9]{1,9}|\*)\s*;\s*%(?P<condition>[^%]+)%\s*\)|(?P<number>[0-9]+\.?[0-9]*|\.[0-9]+)|\S"
)
_CLOSING = {"[": "]", "(": ")"}
_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "<": lambda left, right: right - left > _ROUNDING,
    ">": lambda left, right: left - right > _ROUNDING,
    "=": lambda left, right: abs(left - right) <= _EQUAL,
    "&": np.logical_and,
    "|": np.logical_or,
}


class _Level(NamedTuple):
    operators: tuple[str, ...]
    takes: str
    gives: str


_LEVELS = (
    _Level(("&", "|"), "comparison", "comparison"),
    _Level(("<", ">", "="), "number", "comparison"),
    _Level(("+", "-"), "number", "number"),
)
"""From the operators that bind most loosely to those that bind most tightly."""


class FormulaError(ValueError):
    """A fault in a formula. Whoever read the formula adds its file and line."""


@dataclass(frozen=True)
class Reference:
    region: int | None
    """None is the whole sentence."""
    condition: str


@dataclass(frozen=True)
class Formula:
    text: str
    steps: tuple[Reference | float | str, ...]
    """Operands and operators, each operator after its two operands."""

    @property
    def references(self) -> list[Reference]:
        return [step for step in self.steps if isinstance(step, Reference)]

    def holds(self, surprisals: Callable[[Reference], Floats]) -> Flags:
        """Whether the prediction holds of each item, given each item's surprisal for a reference."""
        stack: list[Any] = []
        for step in self.steps:
            if isinstance(step, str):
                stack[-2:] = [_OPERATIONS[step](*stack[-2:])]
            else:
                stack.append(surprisals(step) if isinstance(step, Reference) else step)
        return np.asarray(stack[0], np.bool_)


class _Parser:
    def __init__(self, text: str):
        self.steps: list[Reference | float | str] = []
        self._tokens = _TOKEN.finditer(text)
        self._next = next(self._tokens, None)

    def _take(self, *marks: str) -> re.Match[str] | None:
        """The next token, if it is one of the marks or none is named."""
        if (token := self._next) is None or (marks and token[0] not in marks):
            return None
        self._next = next(self._tokens, None)
        return token

    def _unexpected(self, wanted: str) -> FormulaError:
        if self._next is None:
            return FormulaError(f"ends where {wanted} should be")
        return FormulaError(
            f"has {quote(self._next[0])} at character {self._next.start() + 1}, where {wanted} should be"
        )

    def formula(self) -> None:
        kind = self._expression(0, 0)
        if self._next is not None:
            raise self._unexpected("an operator (+ - < > = & |)")
        if kind != "comparison":
            raise FormulaError("compares nothing, as it has no <, > or =")

    def _expression(self, level: int, depth: int) -> str:
        """Read what binds at least as tightly as this level, and say whether it is a number or a comparison."""
        if level == len(_LEVELS):
            return self._operand(depth)
        operators, takes, gives = _LEVELS[level]
        kind = self._expression(level + 1, depth)
        while operator := self._take(*operators):
            if {kind, self._expression(level + 1, depth)} != {takes}:
                place = f"{quote(operator[0])} at character {operator.start() + 1}"
                raise FormulaError(f"has {place}, which needs a {takes} on each side")
            self.steps.append(operator[0])
            kind = gives
        return kind

    def _operand(self, depth: int) -> str:
        if depth > _DEEPEST:
            raise FormulaError(f"is nested over {_DEEPEST} deep")
        if opening := self._take(*_CLOSING):
            kind = self._expression(0, depth + 1)
            if not self._take(_CLOSING[opening[0]]):
                raise self._unexpected(f"an operator or {_CLOSING[opening[0]]!r}")
            return kind
        negative = self._take("-")
        if (token := self._next) is None or not (token["region"] or token["number"]):
            raise self._unexpected("a number or a region such as (2;%condition%)")
        self._take()
        region = None if token["region"] in (None, "*") else int(token["region"])
        value = Reference(region, token["condition"]) if token["region"] else float(token["number"])
        self.steps += [0.0, value, "-"] if negative else [value]
        return "number"


def parse_formula(text: str) -> Formula:
    """``+ -`` bind tightest, then ``< > =``, then ``& |``, each from left to right. ``[ ]`` and ``( )`` group."""
    (parser := _Parser(text)).formula()
    formula = Formula(text.strip(), tuple(parser.steps))
    if not formula.references:
        raise FormulaError("names no region, such as (2;%condition%)")
    return formula
