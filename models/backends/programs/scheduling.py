"""From the definitions of a cell's buffers to a program's ordered steps."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from treeprobe.models.backends.programs.derivatives import backward_steps
from treeprobe.models.backends.programs.steps import (
    STAGES,
    Limit,
    Loop,
    Outer,
    Product,
    Program,
    Stages,
    Step,
    Write,
    all_steps,
    overlap,
    reads,
    stage_of,
    targets,
)
from treeprobe.models.backends.programs.values import Buffer, Place, Value, number, read

Definitions = Mapping[Buffer, Sequence[Step]]
"""The steps that fill each buffer, with a buffer before those that are computed from it in the same stage."""


def _needed(definitions: Definitions, h: Buffer) -> set[Buffer]:
    found, waiting = {h}, [h]
    while waiting:
        new = {value.memory for step in definitions.get(waiting.pop(), ()) for value in reads(step)} - found
        found |= new
        waiting += new
    return found


def _forward(steps: Iterable[Step]) -> list[Step]:
    """One stage's steps, each as early as it can be, with the loops that then coincide merged."""
    ready: dict[Buffer, int] = defaultdict(int)
    rounds: dict[int, list[Step]] = defaultdict(list)
    for step in steps:
        turn = max((ready[value.memory] for value in reads(step)), default=0)
        rounds[turn].append(step)
        for target in targets(step):
            if stage_of(target.memory.place) == stage_of(step.rows):  # a node's fields are read in later frontiers
                ready[target.memory] = max(ready[target.memory], turn + 1)
    ordered: list[Step] = []
    for _, together in sorted(rounds.items()):
        ordered += [step for step in together if not isinstance(step, Loop)]
        loops = sorted((step for step in together if isinstance(step, Loop)), key=lambda loop: loop.rows)
        for rows, alike in groupby(loops, lambda loop: loop.rows):
            ordered.append(Loop(rows, tuple(write for loop in alike for write in loop.writes)))
    return ordered


def _pruned(steps: Iterable[Step], gradients: set[Buffer]) -> list[Step]:
    """Without the backward steps and writes that would pass on a gradient which nothing has written."""
    written: set[Buffer] = set()
    kept: list[Step] = []

    def is_live(step: Step) -> bool:
        sources = [value.memory for value in reads(step) if value.memory in gradients]
        return any(source in written or source.place not in _OWN for source in sources)

    for step in steps:
        if isinstance(step, Loop):
            step = Loop(step.rows, tuple(write for write in step.writes if is_live(Loop(step.rows, (write,)))))
        if is_live(step):
            kept.append(step)
            written.update(target.memory for target in targets(step))
    return kept


_OWN = (Place.LEAF, Place.INNER, Place.EDGE)
"""The places of the buffers that only their own stage reads."""


def _initialised(steps: Iterable[Step], blank: set[Buffer]) -> list[Step]:
    """Make each first addition to a ``blank`` buffer set it where that is safe, and else fill the buffer beforehand."""
    unset: dict[Buffer, NDArray[np.bool_]] = {buffer: np.ones(buffer.width, bool) for buffer in blank}
    done: list[Step] = []

    def may_set(target: Value, rows: Place) -> bool:
        columns = unset.get(target.memory)
        if columns is None or target.memory.place != rows or not columns[target.columns].all():
            return False
        columns[target.columns] = False
        return True

    def fill(value: Value, start: float = 0.0) -> None:
        if (columns := unset.get(value.memory)) is not None:
            ends = np.flatnonzero(np.diff(columns[value.columns], prepend=False, append=False)) + value.offset
            for first, last in ends.reshape(-1, 2).tolist():
                write = Write(read(value.memory, first, last - first), number(start), last - first)
                done.append(Loop(value.memory.place, (write,)))
            columns[value.columns] = False

    for step in steps:
        for value in reads(step):
            fill(value)
        if isinstance(step, Loop):
            writes = []
            for write in step.writes:
                is_alone = sum(overlap(write.target, other.target) for other in step.writes) == 1
                if write.mode != "max" and is_alone and may_set(write.target, step.rows):
                    write = write._replace(mode="set")
                elif write.mode != "set":
                    fill(write.target, -math.inf if write.mode == "max" else 0.0)
                writes.append(write)
            step = Loop(step.rows, tuple(writes))
        elif isinstance(step, Product):
            step = step._replace(add=not may_set(step.target, step.rows))
            fill(step.target)
        done.append(step)
    return done


def schedule(definitions: Definitions, x: Buffer, h: Buffer, limits: Iterable[Limit], downward: bool) -> Program:
    needed = _needed(definitions, h)
    steps = [step for buffer, own in definitions.items() if buffer in needed for step in own]
    plain: Stages = {stage: _forward(step for step in steps if stage_of(step.rows) == stage) for stage in STAGES}
    used = [value.memory for step in all_steps(plain) for value in reads(step)]
    used += [step.block.weight for step in all_steps(plain) if isinstance(step, Product)]
    weights = tuple(sorted({buffer for buffer in used if buffer.place == Place.WEIGHT}, key=lambda each: each.name))

    gradient = cache(lambda buffer: Buffer(buffer.place, buffer.width))
    gradients = {
        buffer: gradient(buffer) for buffer in (*weights, x, *(each for each in definitions if each in needed))
    }
    forward: Stages = {}
    backward: Stages = {}
    for stage, ordered in plain.items():
        own = {target.memory for step in ordered for target in targets(step) if stage_of(target.memory.place) == stage}
        forward[stage] = _initialised(ordered, own)
        undone = _pruned(
            (each for step in ordered[::-1] for each in backward_steps(step, gradient)), {*gradients.values()}
        )
        undone.sort(key=lambda step: isinstance(step, Outer))
        backward[stage] = _initialised(undone, {gradients[buffer] for buffer in own if buffer.place in _OWN})
    return Program(x, h, weights, gradients, forward, backward, tuple(limits), downward)
