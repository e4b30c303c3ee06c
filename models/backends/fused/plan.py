"""Numbering one thread's share of a forest frontier by frontier."""

from typing import NamedTuple

import numpy as np

from treeprobe.graphs.forest import Indices
from treeprobe.models.backends.fused.compiler import kernel


class Plan(NamedTuple):
    """The distinct states that a share needs. Leaves with the same input have one state between them."""

    state: Indices
    """For each node of the whole forest, its state, or -1 if it is another thread's."""
    frontiers: Indices
    """Frontier f is the states from ``frontiers[f]`` to ``frontiers[f + 1]``; the first is the leaves."""
    first_edge: Indices
    """State s has the edges from ``first_edge[s]`` to ``first_edge[s + 1]``."""
    child: Indices
    """Each edge's child. A binary cell always has two; a missing one is the zero state after the last."""
    edge_node: Indices
    """For each edge, the node of the forest that has its slot and relation."""
    source: Indices
    """Each state's place in ``inputs``, or its length for no input."""
    inputs: Indices
    """The distinct rows of x that are read."""
    inner_inputs: int
    """How many of ``inputs``, at the front, feed an inner node and so need a forget gate's product."""


@kernel
def make_plan(
    parent: Indices, slot: Indices, height: Indices, tree: Indices, rows: Indices, at: Indices, row_count: int,
    binary: bool, share: int, shares: int, downward: bool,
) -> Plan:  # fmt: skip
    """Plan one of ``shares`` runs of whole trees, each with about as many nodes as the others.

    For a ``downward`` sweep, ``height`` is each node's depth. The plan's leaves are then the roots, and a node's one
    child is its parent.

    The sweeps use raw addresses, so every index that reaches them is checked here.
    """
    nodes = len(parent)
    if not len(slot) == len(height) == len(tree) == len(rows) == nodes:
        raise ValueError("the forest's arrays differ in length")
    for node in at:
        if not 0 <= node < nodes:
            raise ValueError("a node to return is outside the forest")
    # One allocation compiles, and runs, faster than several.
    memory = np.zeros(11 * nodes + 2 * row_count + 8, np.int64)
    state, owner, frontiers = memory[:nodes], memory[nodes : 2 * nodes], memory[2 * nodes : 3 * nodes + 2]
    rest = memory[3 * nodes + 2 :]
    first_edge, source, inputs = rest[: nodes + 2], rest[nodes + 2 : 2 * nodes + 2], rest[2 * nodes + 2 :]
    rest = rest[3 * nodes + 2 :]
    child, cursor, rest = rest[: 2 * nodes], rest[2 * nodes : 3 * nodes + 2], rest[3 * nodes + 2 :]
    edge_node, rest = rest[: 2 * nodes], rest[2 * nodes :]
    place, leaf = rest[: row_count + 1], rest[row_count + 1 :]  # by row + 1, and counted from 1

    for node in range(nodes):
        above = parent[node]
        if not (0 <= tree[node] < nodes and 0 <= height[node] < nodes and above < nodes):
            raise ValueError("the forest has an index out of range; build it with Forest.from_parents")
        if downward:
            is_ordered = height[node] == (height[above] + 1 if above >= 0 else 0)
        else:
            is_ordered = above < 0 or height[above] > height[node]
        if not is_ordered or (above >= 0 and tree[above] != tree[node]):
            raise ValueError("the forest's heights or trees contradict its parents")
        if not -1 <= rows[node] < row_count:
            raise ValueError("a node's row is outside x")
        owner[tree[node]] += 1
    before = 0
    for number in range(nodes):
        size = owner[number]
        owner[number] = min((2 * before + size) * shares // (2 * nodes), shares - 1)
        before += size

    input_count = inner_inputs = levels = 0
    for leaves in (False, True):
        inner_inputs = input_count
        for node in range(nodes):
            if owner[tree[node]] == share and (height[node] == 0) == leaves:
                key = rows[node] + 1
                if key and not place[key]:
                    inputs[input_count] = rows[node]
                    input_count += 1
                    place[key] = input_count
                if not (leaves and leaf[key]):
                    frontiers[height[node] + 1] += 1
                    levels = max(levels, height[node] + 1)
                    if leaves:
                        leaf[key] = frontiers[1]
    for level in range(levels):
        frontiers[level + 1] += frontiers[level]
    states = frontiers[levels]

    for node in range(nodes):
        state[node] = -1
        if owner[tree[node]] == share:
            key, level = rows[node] + 1, height[node]
            state[node] = frontiers[level] + cursor[level] if level else leaf[key] - 1
            cursor[level] += 1
            source[state[node]] = place[key] - 1 if key else input_count

    for node in range(nodes):
        if state[node] >= 0 and parent[node] >= 0:
            first_edge[state[node if downward else parent[node]] + 1] += 1
    for number in range(states):
        degree = 2 if binary and number >= frontiers[1] else first_edge[number + 1]
        first_edge[number + 1] = first_edge[number] + degree
        cursor[number] = 0
    for edge in range(first_edge[states]):
        child[edge] = states
    for node in range(nodes):
        if state[node] >= 0 and parent[node] >= 0:
            below, above = (state[parent[node]], state[node]) if downward else (state[node], state[parent[node]])
            position = slot[node] if binary else cursor[above]
            if (binary and not 0 <= position < 2) or child[first_edge[above] + position] != states:
                raise ValueError("the forest is not binary")
            child[first_edge[above] + position] = below
            edge_node[first_edge[above] + position] = node
            cursor[above] += 1
    return Plan(
        state, frontiers[: levels + 1], first_edge[: states + 1], child[: first_edge[states]],
        edge_node[: first_edge[states]], source[:states], inputs[:input_count], inner_inputs,
    )  # fmt: skip
