"""Numbering a forest's nodes frontier by frontier, on the device and in fixed shapes."""

from dataclasses import dataclass

import torch
import triton
import triton.language as tl
from torch import Tensor

from treeprobe.models.device_forest import DeviceForest


@dataclass(frozen=True)
class Schedule:
    """A node's number here is its *state*. The leaves' states start at 0, and all the others' at ``leaves``."""

    leaves: int
    slots: int
    """As ``SLOTS`` in the kernels."""
    frontiers: Tensor
    """The number of frontiers, then each one's first state and the one after its last."""
    state: Tensor
    """Each node's state, or -1 for padding."""
    source: Tensor
    """Each state's row of the inputs, or -1."""
    links: Tensor
    """For each state, its child in each slot; without slots, its first child and its next sibling. -1 is none."""
    roots: Tensor


@triton.jit(do_not_specialize=["nodes", "leaves"], do_not_specialize_on_alignment=["height"])
def _number_states(
    height: tl.tensor, nodes: tl.int32, leaves: tl.int32, frontiers: tl.tensor, state: tl.tensor, BLOCK: tl.constexpr
) -> None:
    """Each program numbers one frontier, in the order of the nodes."""
    level, lower, highest, done = tl.program_id(0), 0, 0, 0
    while done < nodes:
        node = done + tl.arange(0, BLOCK)
        heights = tl.load(height + node, node < nodes, -1)
        lower += tl.sum(((heights > 0) & (heights < level)).to(tl.int32))
        highest = tl.maximum(highest, tl.max(heights))
        done += BLOCK
    tl.store(frontiers, highest + 1, level == 0)
    if level <= highest:
        free, done = tl.where(level == 0, 0, leaves + lower), 0
        tl.store(frontiers + 2 * level + 1, free)
        while done < nodes:
            node = done + tl.arange(0, BLOCK)
            own = tl.load(height + node, node < nodes, -1) == level
            tl.store(state + node, free + tl.cumsum(own.to(tl.int32), 0) - 1, own)
            free += tl.sum(own.to(tl.int32))
            done += BLOCK
        tl.store(frontiers + 2 * level + 2, free)


@triton.jit
def _at(values: tl.tensor, nodes: tl.tensor) -> tl.tensor:
    return tl.load(values + nodes, nodes >= 0, -1)


@triton.jit(
    do_not_specialize=["nodes", "trees"], do_not_specialize_on_alignment=["child", "sibling", "slot", "tops", "rows"]
)
def _link_states(
    child: tl.tensor, sibling: tl.tensor, slot: tl.tensor, tops: tl.tensor, rows: tl.tensor, state: tl.tensor,
    nodes: tl.int32, trees: tl.int32, source: tl.tensor, links: tl.tensor, roots: tl.tensor,
    BINARY: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    place = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    node = tl.where(place < nodes, place, -1)
    own, first = _at(state, node), _at(child, node)
    if BINARY:
        other, on_right = _at(sibling, first), _at(slot, first) == 1
        first, second = tl.where(on_right, other, first), tl.where(on_right, first, other)
    else:
        second = _at(sibling, node)
    tl.store(source + own, _at(rows, node), own >= 0)
    tl.store(links + 2 * own, _at(state, first), own >= 0)
    tl.store(links + 2 * own + 1, _at(state, second), own >= 0)
    tl.store(roots + place, _at(state, tl.load(tops + place, place < trees, -1)), place < trees)


@triton.jit(do_not_specialize=["nodes"], do_not_specialize_on_alignment=["child", "sibling", "slot", "relation"])
def _describe_edges(
    child: tl.tensor, sibling: tl.tensor, slot: tl.tensor, relation: tl.tensor, state: tl.tensor, nodes: tl.int32,
    edges: tl.tensor, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    place = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    node = tl.where(place < nodes, place, -1)
    own, below = _at(state, node), _at(child, node)
    while tl.max(below) >= 0:
        entries = edges + 3 * _at(state, below).to(tl.int64)
        tl.store(entries, own, below >= 0)
        tl.store(entries + 1, _at(slot, below), below >= 0)
        if relation is not None:
            tl.store(entries + 2, _at(relation, below), below >= 0)
        below = _at(sibling, below)


def describe_edges(forest: DeviceForest, schedule: Schedule) -> Tensor:
    """[states, 3]: each state's parent, and the slot and relation of the edge between them; or -1."""
    nodes = len(forest)
    edges = schedule.state.new_full((nodes, 3), -1)
    _describe_edges[(triton.cdiv(nodes, 128),)](
        forest.first_child, forest.next_sibling, forest.slot, forest.relation, schedule.state, nodes, edges, BLOCK=128
    )
    return edges


def states_at(schedule: Schedule, forest: DeviceForest, at: Tensor | None, distinct: bool) -> tuple[Tensor, bool]:
    """The states of the nodes ``at``, or of all; and whether they are ``distinct``, which some are known to be."""
    if at is None or at is forest.roots:
        return schedule.state if at is None else schedule.roots, True
    return schedule.state.index_select(0, at), distinct


def make_schedule(forest: DeviceForest, rows: Tensor, binary: bool) -> Schedule:
    nodes, trees = len(forest), len(forest.roots)
    sizes = [nodes, nodes, 2 * nodes, trees, 2 * forest.levels + 1]
    aligned = [-(-size // 4) * 4 for size in sizes]
    memory = torch.full((sum(aligned),), -1, dtype=torch.int32, device=rows.device)
    state, source, links, roots, frontiers = (part[:size] for part, size in zip(memory.split(aligned), sizes))
    _number_states[(forest.levels,)](forest.height, nodes, forest.leaves, frontiers, state, BLOCK=4096, num_warps=16)
    _link_states[(triton.cdiv(nodes, 256),)](
        forest.first_child, forest.next_sibling, forest.slot, forest.roots, rows, state, nodes, trees,
        source, links, roots, BINARY=binary, BLOCK=256,
    )  # fmt: skip
    return Schedule(forest.leaves, 2 if binary else 1 if forest.chains else 0, frontiers, state, source, links, roots)
