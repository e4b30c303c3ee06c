"""The backward steps of a forward step, by reverse-mode differentiation.

Element-wise values are computed again rather than stored, since that costs less than the memory traffic would.
"""

import math
from collections import defaultdict
from collections.abc import Callable

from treeprobe.models.backends.programs.steps import Loop, Outer, Product, Step, Write
from treeprobe.models.backends.programs.values import ONE, ZERO, Buffer, Value, ancestry, apply, moved, number

_RULES: dict[str, Callable[..., tuple[Value, ...]]] = {
    "add": lambda g, y, a, b: (g, g),
    "sub": lambda g, y, a, b: (g, ZERO - g),
    "mul": lambda g, y, a, b: (g * b, g * a),
    "div": lambda g, y, a, b: (g / b, ZERO - g / b * y),
    "where": lambda g, y, test, a, b: (ZERO, apply("where", test, g, ZERO), apply("where", test, ZERO, g)),
    "through": lambda g, y, a, b: (ZERO, g),
    "sqrt": lambda g, y, a: (g / (y + y),),
    "exp": lambda g, y, a: (g * y,),
    "log": lambda g, y, a: (g / a,),
    "log1p": lambda g, y, a: (g / (ONE + a),),
    "tanh": lambda g, y, a: (g * (ONE - y * y),),
    "sigmoid": lambda g, y, a: (g * y * (ONE - y),),
    "erf": lambda g, y, a: (g * number(2 / math.sqrt(math.pi)) * apply("exp", ZERO - a * a),),
}
"""From the gradient g of a result y, the gradients of its arguments. Comparisons and labels have none."""


def _loop_backward(loop: Loop, gradient: Callable[[Buffer], Buffer]) -> Loop:
    # Each width is differentiated apart. The gradient of a repeated value of width 1 then stays as wide as its
    # loop all the way down to the read, where one write sums it.
    by_width: dict[int, dict[Value, Value]] = defaultdict(lambda: defaultdict(lambda: ZERO))
    for target, value, width, mode in loop.writes:
        if mode != "max":  # a maximum is used only through a value that carries its gradient
            by_width[width][value] += moved(target, gradient(target.memory))
    writes = []
    for width, found in by_width.items():
        for value in reversed(list(ancestry(list(found)))):
            if found[value] is ZERO:
                continue
            if value.buffer:
                writes.append(Write(moved(value, gradient(value.buffer)), found[value], width, "add"))
            elif rule := _RULES.get(value.op):
                for arg, part in zip(value.args, rule(found[value], value, *value.args), strict=True):
                    found[arg] += part
    return Loop(loop.rows, tuple(writes))


def backward_steps(step: Step, gradient: Callable[[Buffer], Buffer]) -> list[Step]:
    """``gradient`` gives the buffer of a buffer's gradient. Every write adds."""
    if isinstance(step, Loop):
        return [_loop_backward(step, gradient)]
    assert isinstance(step, Product)
    target, operand = (moved(value, gradient(value.memory)) for value in (step.target, step.operand))
    return [
        Product(step.rows, operand, target, step.block.transposed()),
        Outer(step.rows, step.operand, target, step.block._replace(weight=gradient(step.block.weight))),
    ]
