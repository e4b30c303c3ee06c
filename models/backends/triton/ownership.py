"""Rewriting a program so that all that a node writes is its own, and no two GPU programs add to one number.

Every buffer but a weight has a row for each state. That of an ``EDGE`` buffer is for the edge between the state and its
parent. A node owns its rows and, in an upward sweep, those of its edges and the gradients of what its children sent.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from treeprobe.models.backends.programs.steps import (
    Loop,
    Outer,
    Product,
    Program,
    Stages,
    Step,
    Write,
    all_steps,
)
from treeprobe.models.backends.programs.values import ONE, ZERO, Buffer, Place, Value, read

_ALIGNMENT = 16
"""In floats. Aligned columns are loaded several at a time."""


@dataclass(frozen=True)
class Plan:
    """A program's steps as the GPU takes them. All buffers start as zeros, and ``EDGE`` steps go over the children."""

    program: Program
    before: list[Product]
    """The products that torch computes before the forward sweep."""
    forward: Stages
    backward: Stages
    after: list[Product]
    """Those that it computes after the backward sweep."""
    outers: list[Outer]
    terms: dict[Value, Buffer]
    """For each part of a weight's gradient that a loop adds to, the buffer of each row's term. That of a lookup has
    one more column, with the index plus 1."""
    columns: dict[Buffer, tuple[int, int]]
    """The buffers lie side by side in two matrices, of values (0) and gradients (1). This gives each one's matrix and
    first column."""
    widths: tuple[int, int]


def _without_thin_product(step: Step) -> Step:
    """A product with a single row or column of weights is cheaper as a loop."""
    if not isinstance(step, Product):
        return step
    block, width = step.block, step.block.depth * step.block.columns
    if (block.depth, block.across) != (1, 1) and (block.columns, block.down) != (1, 1):
        return step
    terms = step.operand * read(block.weight, block.offset, width)
    return Loop(step.rows, (Write(step.target, terms, width, "add" if step.add else "set"),))


def _leading_products(steps: Iterable[Step]) -> list[Product]:
    found = []
    for step in steps:
        if not isinstance(step, Product):
            break
        found.append(step)
    return found


def _side_by_side(buffers: Iterable[Buffer], gradients: set[Buffer]) -> tuple[dict[Buffer, tuple[int, int]], list[int]]:
    columns, widths = {}, [0, 0]
    for buffer in buffers:
        if buffer.place != Place.WEIGHT:
            matrix = int(buffer in gradients)
            columns[buffer] = matrix, widths[matrix]
            widths[matrix] += -(-buffer.width // _ALIGNMENT) * _ALIGNMENT
    return columns, widths


def make_plan(program: Program) -> Plan:
    terms: dict[Value, Buffer] = {}
    for_parent: dict[Buffer, Buffer] = {}

    def owned(write: Write) -> list[Write]:
        target, buffer = write.target, write.target.memory
        if write.value is ZERO and write.mode == "set":
            return []
        if target.op == "lookup":
            own = terms.setdefault(target, Buffer(Place.EDGE, target.width + 1))
            index = Write(read(own, target.width, 1), target.args[0] + ONE, 1)
            return [write._replace(target=read(own, 0, target.width)), index]
        if buffer.place == Place.WEIGHT:
            return [write._replace(target=read(terms.setdefault(target, Buffer(Place.INPUT, target.width))))]
        if program.downward and target.sent:  # sisters share a sender, which will fetch their terms
            own = for_parent.setdefault(buffer, Buffer(Place.EDGE, buffer.width))
            return [write._replace(target=read(own, target.offset, target.width))]
        return [write]

    def rewritten(steps: Iterable[Step]) -> list[Step]:
        found: list[Step] = []
        for step in map(_without_thin_product, steps):
            if program.downward and step.rows == Place.EDGE:  # a node's only edge
                step = step._replace(rows=Place.INNER)
            if isinstance(step, Product):
                found.append(step)
            elif isinstance(step, Loop) and (writes := tuple(each for write in step.writes for each in owned(write))):
                found.append(Loop(step.rows, writes))
        return found

    forward = {stage: rewritten(steps) for stage, steps in program.forward.items()}
    backward = {stage: rewritten(steps) for stage, steps in program.backward.items()}
    if for_parent:
        fetches = (Write(read(buffer), read(own), buffer.width, "add") for buffer, own in for_parent.items())
        backward[Place.STATE].insert(0, Loop(Place.EDGE, tuple(fetches)))

    before, after = _leading_products(forward[Place.INPUT]), _leading_products(backward[Place.INPUT][::-1])[::-1]
    del forward[Place.INPUT][: len(before)]
    del backward[Place.INPUT][len(backward[Place.INPUT]) - len(after) :]
    outers = [step for step in all_steps(program.backward) if isinstance(step, Outer)]
    added = [*terms.values(), *for_parent.values()]
    columns, widths = _side_by_side([*program.buffers, *added], {*program.gradients.values(), *added})
    return Plan(program, before, forward, backward, after, outers, terms, columns, (widths[0], widths[1]))
