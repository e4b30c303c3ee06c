"""A program: the loops and matrix products that compute a cell, forwards and backwards.

A sweep runs four *stages*, each a list of steps and each named after the place of its rows. ``INPUT`` runs once.
Then, frontier by frontier, ``LEAF`` or ``INNER`` fires the nodes, and ``STATE`` computes the part of their messages
that depends on the sender alone. The backward sweep runs the backward stages in the opposite order. It expects the
gradients of ``WEIGHT``, ``INPUT`` and ``STATE`` buffers to start as zeros, with the output's gradient added to h's.
Every other buffer is set before it is read or added to.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from treeprobe.models.backends.programs.values import Buffer, Place, Value, ancestry

STAGES = (Place.INPUT, Place.LEAF, Place.INNER, Place.STATE)


class Write(NamedTuple):
    """Put ``width`` columns of a value into a read or a lookup.

    A target of width 1 gets their sum, or with "max" their largest. Several rows may add to one target row: a node's
    edges to the node, the nodes with one input to that input, every row to a weight's gradient, and so on.
    """

    target: Value
    value: Value
    width: int
    mode: Literal["set", "add", "max"] = "set"


class Loop(NamedTuple):
    """Writes for each row. None of them reads what another writes, and a "set" overlaps no other."""

    rows: Place
    writes: tuple[Write, ...]


class Block(NamedTuple):
    """A matrix inside a weight. Entry (k, j) is at ``offset + k * down + j * across``, and one of those two is 1."""

    weight: Buffer
    offset: int
    down: int
    across: int
    depth: int
    columns: int

    def transposed(self) -> "Block":
        return Block(self.weight, self.offset, self.across, self.down, self.columns, self.depth)


class Product(NamedTuple):
    """``target = operand @ block``, or ``+=``. Both are reads of buffers whose place is ``rows``."""

    rows: Place
    target: Value
    operand: Value
    block: Block
    add: bool = True


class Outer(NamedTuple):
    """``block += left.T @ right``, a weight's gradient. No step reads it, so it may wait until the sweep's end."""

    rows: Place
    left: Value
    right: Value
    block: Block


Step: TypeAlias = Loop | Product | Outer
Stages: TypeAlias = dict[Place, list[Step]]


def stage_of(rows: Place) -> Place:
    return Place.INNER if rows == Place.EDGE else rows


def reads(step: Step) -> list[Value]:
    """The reads and lookups whose contents a step needs."""
    if isinstance(step, Loop):
        return [value for value in ancestry(write.value for write in step.writes) if value.buffer]
    return [step.operand] if isinstance(step, Product) else [step.left, step.right]


def targets(step: Step) -> list[Value]:
    if isinstance(step, Loop):
        return [write.target for write in step.writes]
    return [step.target] if isinstance(step, Product) else []


def overlap(first: Value, second: Value) -> bool:
    ends = first.offset + first.width, second.offset + second.width
    return first.buffer is second.buffer and max(first.offset, second.offset) < min(ends)


def all_steps(*sweeps: Stages) -> Iterator[Step]:
    return (step for stages in sweeps for steps in stages.values() for step in steps)


class Limit(NamedTuple):
    """An index, computed from an edge's labels, that must lie from 0 to below ``bound``."""

    position: Value
    bound: int
    distinct: bool = False
    """Whether the edges into one node must also differ in it."""


@dataclass(frozen=True, eq=False)
class Program:
    x: Buffer
    h: Buffer
    weights: tuple[Buffer, ...]
    gradients: dict[Buffer, Buffer]
    """The buffer for each buffer's gradient. x, h and all the weights have one."""
    forward: Stages
    backward: Stages
    limits: tuple[Limit, ...]
    downward: bool

    @cached_property
    def buffers(self) -> dict[Buffer, int]:
        """Every buffer, numbered: the weights, their gradients, x, h, their gradients, and then the rest."""
        found = [*self.weights, *map(self.gradients.__getitem__, self.weights)]
        found += [self.x, self.h, self.gradients[self.x], self.gradients[self.h]]
        for step in all_steps(self.forward, self.backward):
            found += [value.memory for value in (*reads(step), *targets(step))]
        return {buffer: number for number, buffer in enumerate(dict.fromkeys(found))}

    @cached_property
    def listing(self) -> str:
        """All that decides the generated code, as text."""
        names: dict[Value, str] = {}
        lines = ["downward" if self.downward else "upward"]
        lines += [f"m{number}: {each.place.name} {each.width} {each.name}" for each, number in self.buffers.items()]

        def name(value: Value) -> str:
            for each in ancestry([] if value in names else [value]):
                if each not in names:
                    names[each] = f"v{len(names)}"
                    parts = [each.op, *(names[arg] for arg in each.args)]
                    if each.buffer:
                        parts.append(f"m{self.buffers[each.buffer]}[{each.offset}:{each.offset + each.width}]")
                    details = {"sent": each.sent, "stride": each.stride, "count": each.count, "number": each.number}
                    parts += [f"{key}={detail!r}" for key, detail in details.items() if detail]
                    lines.append(f"    {names[each]} = {' '.join(parts)}")
            return names[value]

        for title, stages in (("forward", self.forward), ("backward", self.backward)):
            for stage, steps in stages.items():
                lines.append(f"{title} {stage.name}")
                for step in steps:
                    lines.append(f"  {type(step).__name__} over {step.rows.name}")
                    if isinstance(step, Loop):
                        for target, value, width, mode in step.writes:
                            lines.append(f"    {mode} {name(target)} {name(value)} width={width}")
                    else:
                        block = f"m{self.buffers[step.block.weight]}{step.block[1:]}"
                        mode = "set" if isinstance(step, Product) and not step.add else "add"
                        lines.append(f"    {mode} {name(step[1])} {name(step[2])} {block}")
        for position, bound, distinct in self.limits:
            lines.append(f"limit {name(position)} < {bound} distinct={distinct}")
        return "\n".join(lines)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.listing.encode()).hexdigest()
