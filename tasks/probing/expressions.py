"""Linear contrasts over conditions, parsed from text and never run as code."""

import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treeprobe.graphs.errors import InputError, quote, unknown_name
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.text.spelling import Texts, as_texts, composed
from treeprobe.tasks.probing.inference import Floats

_OPERATORS = {**{mark: mark for mark in "+-*/()"}, "\u2212": "-", "\u2013": "-", "\u00d7": "*"}
_DEEPEST = 50

Sum = dict[str | None, float]
"""The weight of each condition, and under None a plain number."""


@dataclass(frozen=True)
class Contrast:
    name: str
    expression: str
    weights: Mapping[str, float]
    """By condition."""

    def apply(self, scores: Floats, conditions: Sequence[str]) -> Floats:
        """From scores [seed, item, condition, target] to the contrast's values [seed, item, target]."""
        terms = [weight * scores[:, :, conditions.index(name)] for name, weight in self.weights.items()]
        values: Floats = np.sum(terms, 0)
        return values


class _Token(NamedTuple):
    kind: str
    """An operator or a bracket itself, or else "condition", "number" or "end"."""
    text: str
    place: int


class _FormulaError(Exception):
    """Its arguments are the cause, and the place in the expression."""


def _tokens(expression: str, conditions: Sequence[str]) -> Iterator[_Token]:
    """The conditions' own names are sought first, so a name may hold a hyphen or a space, or be a number."""
    names = "|".join(re.escape(name) for name in sorted(conditions, key=len, reverse=True))
    pattern = (
        rf"(?P<mark>[`'\"])(?P<quoted>.+?)(?P=mark)|(?P<known>{names})(?![\w.])"
        r"|(?P<number>[0-9]+\.?[0-9]*|\.[0-9]+)(?![\w.])|(?P<word>[\w.]+)|\S"
    )
    for match in re.finditer(pattern, expression):
        text, place = match["quoted"] or match[0], match.start()
        parts = [part.strip() for part in re.split("[-+]", text)]
        if match["known"] and len(parts) > 1 and set(parts) <= set(conditions):
            cause = f"{quote(text)} is one condition, and also arithmetic on others"
            raise _FormulaError(f"{cause}; put quotes round each condition's name", place)
        if match["number"]:
            yield _Token("number", text, place)
        elif text in conditions:
            yield _Token("condition", text, place)
        elif match["quoted"] or match["word"]:
            raise _FormulaError(unknown_name("condition", text, conditions), place)
        elif text in _OPERATORS:
            yield _Token(_OPERATORS[text], text, place)
        else:
            raise _FormulaError(f"{quote(text)} is no operator; use + - * / and round brackets", place)
    yield _Token("end", "", len(expression))


def _scaled(terms: Sum, factor: float) -> Sum:
    return {name: factor * weight for name, weight in terms.items()}


class _Parser:
    def __init__(self, tokens: Iterator[_Token]):
        self._tokens, self._next = tokens, next(tokens)

    def _take(self) -> _Token:
        token, self._next = self._next, next(self._tokens, self._next)
        return token

    def _unexpected(self, token: _Token, wanted: str) -> _FormulaError:
        found = "the expression ends" if token.kind == "end" else f"found {quote(token.text)}"
        return _FormulaError(f"{found} where {wanted} should be; correct it", token.place)

    def sum(self, closing: str, depth: int = 0) -> Sum:
        total = self._product(depth)
        while self._next.kind in ("+", "-"):
            for name, weight in self._product(depth).items():  # the sign is read as part of the product
                total[name] = total.get(name, 0.0) + weight
        if (token := self._take()).kind != closing:
            raise self._unexpected(token, "an operator" if closing == "end" else "an operator or a closing bracket")
        return total

    def _product(self, depth: int) -> Sum:
        left = self._factor(depth)
        while self._next.kind in ("*", "/"):
            operator, right = self._take(), self._factor(depth)
            if operator.kind == "*" and set(left) == {None}:
                left, right = right, left
            if set(right) != {None}:
                cause = "a condition can be multiplied or divided only by a number, such as 2.0"
                raise _FormulaError(f"{cause}; write an interaction as (a - b) - (c - d)", operator.place)
            if operator.kind == "/" and not right[None]:
                raise _FormulaError("it divides by zero; correct it", operator.place)
            left = _scaled(left, right[None] if operator.kind == "*" else 1 / right[None])
        return left

    def _factor(self, depth: int) -> Sum:
        token = self._take()
        if depth > _DEEPEST:
            raise _FormulaError(f"it is nested over {_DEEPEST} deep; simplify it", token.place)
        if token.kind in ("+", "-"):
            return _scaled(self._factor(depth + 1), -1 if token.kind == "-" else 1)
        if token.kind == "(":
            return self.sum(")", depth + 1)
        if token.kind == "condition":
            return {token.text: 1.0}
        if token.kind == "number":
            return {None: float(token.text)}
        raise self._unexpected(token, "a condition or a number")


def parse_contrast(text: str, conditions: Sequence[str], path: StrPath | None = None) -> Contrast:
    """Read ``NAME=EXPRESSION``. A message names ``path``, the file that the conditions come from."""
    name, _, expression = (" ".join(part.split()) for part in composed(text).partition("="))
    if not name or not expression:
        raise InputError(f"the contrast {quote(text)} is not NAME=EXPRESSION; write one such as effect=a-b", path)
    try:
        terms = _Parser(_tokens(expression, conditions)).sum("end")
    except _FormulaError as error:
        cause, place = error.args
        where = f"contrast {quote(name)}, at character {place + 1} of {quote(expression)}"
        raise InputError(f"{where}: {cause}", path) from None
    weights = {condition: weight for condition, weight in terms.items() if condition is not None and weight}
    if not all(map(math.isfinite, terms.values())):
        raise InputError(f"contrast {quote(name)} has a number that is too large; correct it", path)
    if terms.get(None):
        raise InputError(f"contrast {quote(name)} adds a plain number; use numbers only to scale conditions", path)
    if not weights:
        raise InputError(f"contrast {quote(name)} is always zero, as its conditions cancel; check its signs", path)
    if abs(total := sum(weights.values())) > 1e-9:
        cause = f"the weights of contrast {quote(name)} sum to {total:g}, so it is not a difference between conditions"
        warnings.warn(f"{cause}; check its signs and brackets", stacklevel=2)
    return Contrast(name, expression, weights)


def parse_contrasts(texts: Texts, conditions: Sequence[str], path: StrPath | None = None) -> list[Contrast]:
    contrasts = [parse_contrast(text, conditions, path) for text in as_texts(texts)]
    if not contrasts or len({contrast.name for contrast in contrasts}) < len(contrasts):
        raise InputError("give at least one contrast, and each a name of its own")
    return contrasts
