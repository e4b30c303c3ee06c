"""Dealing a forest's trees out to GPU programs, on the host."""

from dataclasses import dataclass

import numpy as np

from treeprobe.graphs.forest import Forest, Indices, starts

TILE = 16
"""The most nodes that a program fires at once: the smallest matrix that Triton multiplies."""


@dataclass(frozen=True)
class Schedule:
    """Nodes renumbered as states, the leaves first, and cut into tiles of one program and one frontier."""

    order: Indices
    """Each state's node."""
    state: Indices
    """Each node's state."""
    leaves: int
    first_edge: Indices
    child: Indices
    """State s has the children from ``first_edge[s]`` to ``first_edge[s + 1]``. Binary: two, or -1 if missing."""
    first_tile: Indices
    """Program p fires the tiles from ``first_tile[p]`` to ``first_tile[p + 1]``, in that order."""
    tile_start: Indices
    tile_stop: Indices


def make_schedule(forest: Forest, binary: bool, programs: int) -> Schedule:
    """Give each program whole trees, so that no program ever waits for another."""
    count, sizes = len(forest), np.bincount(forest.tree)
    owner = (starts(sizes)[:-1] * programs // count)[forest.tree]
    levels = int(forest.height.max()) + 1
    group = owner * levels + forest.height
    order = np.argsort(group + (forest.height > 0) * (programs * levels), kind="stable")
    state = np.empty(count, np.int64)
    state[order] = np.arange(count)
    leaves = count - int(np.count_nonzero(forest.height))

    group = group[order]
    group_start = np.flatnonzero(np.diff(group, prepend=-1))
    place = np.arange(count) - group_start.repeat(np.diff(group_start, append=count))
    tile_start = np.flatnonzero(place % TILE == 0)
    tile_stop = np.append(tile_start[1:], count)
    firing = np.argsort(group[tile_start], kind="stable")
    tiles_each = np.bincount(group[tile_start] // levels)

    children, parents = forest.edges()
    if binary:
        first_edge = 2 * np.maximum(np.arange(count + 1) - leaves, 0)
        child = np.full(first_edge[-1], -1)
        if forest.slot is not None:
            child[first_edge[state[parents]] + forest.slot[children]] = state[children]
    else:
        first_edge = starts(np.bincount(state[parents], minlength=count))
        child = state[children][np.argsort(state[parents], kind="stable")]
    first_tile = starts(tiles_each[tiles_each > 0])
    return Schedule(order, state, leaves, first_edge, child, first_tile, tile_start[firing], tile_stop[firing])
