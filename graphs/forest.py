"""A batch of trees as flat index arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.trees import Tree

Indices = NDArray[np.int64]


class GraphError(InputError):
    """A graph that a layer cannot run over."""


def starts(sizes: ArrayLike) -> Indices:
    """Where each of several runs begins when they are laid end to end, then their total length."""
    lengths = np.asarray(sizes)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees with edges from child to parent, as int64 NumPy arrays with an entry for each node.

    A forest stays on the host, so that scheduling it never waits for a GPU. It keeps the node
    numbering of the graph that it came from; each back end renumbers frontier by frontier for
    itself. Build one with a ``from_`` method or ``from_dgl``, which check it, and do not modify it.
    """

    parent: Indices
    """-1 for a root."""
    slot: Indices | None
    """The node's place among its siblings, from 0 at the left."""
    height: Indices
    """The frontier in which the node fires: 0 for a leaf, else one more than its highest child."""
    tree: Indices
    """Which tree the node is in. Trees are numbered in the order of their roots."""
    word: Indices | None = None
    """The position, within its sentence, of the word that is the node's input, or -1."""
    label: Indices | None = None
    """The id of the node's label; 0 means none or unknown."""
    relation: Indices | None = None
    """The id of the label of the edge to the parent; 0 means none or unknown."""

    def __len__(self) -> int:
        """The number of nodes."""
        return len(self.parent)

    @cached_property
    def roots(self) -> Indices:
        return (self.parent < 0).nonzero()[0]

    @cached_property
    def depth(self) -> Indices:
        """The frontier in which each node fires in a downward sweep: 0 for a root, else one more than its parent's."""
        depth, above = np.append(self.parent >= 0, False).astype(np.int64), np.append(self.parent, -1)
        for _ in range(int(self.height.max(initial=0)).bit_length()):  # each round doubles the distance to ``above``
            depth, above = depth + depth[above], above[above]
        return depth[:-1]

    def edges(self) -> tuple[Indices, Indices]:
        """Each edge's child and parent."""
        children = (self.parent >= 0).nonzero()[0]
        return children, self.parent[children]

    def labels(self) -> Indices:
        """``label``, or zeros if there is none."""
        return np.zeros(len(self), np.int64) if self.label is None else self.label

    def relations(self) -> Indices:
        """The number of each node's relation to its parent, or zeros where the forest has no relations."""
        return np.zeros(len(self), np.int64) if self.relation is None else self.relation

    def check_binary(self) -> None:
        """Refuse a forest unless each node has at most a left child and a right one."""
        children, parents = self.edges()
        if not len(children):
            return
        if (counts := np.bincount(parents)).max() > 2:
            raise GraphError(
                f"the graph is not binary: node {counts.argmax()} has {counts.max()} children; "
                "binarise it, or use ChildSumTreeLSTM"
            )
        if self.slot is None:
            advice = "give 0 for a left child and 1 for a right one, in PyG as Data(edge_index=..., slot=...)"
            raise GraphError(f'the graph has no edata["slot"]; {advice}')
        slots = self.slot[children]
        if len(wrong := children[(slots < 0) | (slots > 1)]):
            raise GraphError(
                f"node {wrong[0]} has slot {self.slot[wrong[0]]}; in a binary tree it is 0 (left) or 1 (right)"
            )
        if (counts := np.bincount(2 * parents + slots)).max() > 1:
            node, slot = divmod(int(counts.argmax()), 2)
            raise GraphError(f"both children of node {node} have slot {slot}; one needs 0 and the other 1")

    @classmethod
    def from_parents(cls, parents: ArrayLike, slots: ArrayLike | None = None) -> "Forest":
        """From each node's parent (-1 for a root), in any node order."""
        parent = np.array(parents, np.int64)
        slot = None if slots is None else np.array(slots, np.int64)
        if parent.ndim != 1 or (slot is not None and slot.shape != parent.shape):
            raise GraphError("expected one parent, and one slot if any, for each node")
        if len(wrong := ((parent < -1) | (parent >= len(parent))).nonzero()[0]):
            raise GraphError(f"node {wrong[0]} has parent {parent[wrong[0]]}, but there are {len(parent)} nodes")

        waiting = np.bincount(parent + 1, minlength=len(parent) + 1)[1:]
        height = np.full(len(parent), -1, np.int64)
        frontiers: list[Indices] = []
        frontier = (waiting == 0).nonzero()[0]
        while len(frontier):
            height[frontier] = len(frontiers)
            frontiers.append(frontier[parent[frontier] >= 0])
            above, arrivals = np.unique(parent[frontiers[-1]], return_counts=True)
            waiting[above] -= arrivals
            frontier = above[waiting[above] == 0]
        if len(stuck := (height < 0).nonzero()[0]):
            raise GraphError(f"the graph is not a forest: node {stuck[0]} lies on a cycle")

        tree = np.cumsum(parent < 0, dtype=np.int64) - 1
        for frontier in reversed(frontiers):
            tree[frontier] = tree[parent[frontier]]
        return cls(parent, slot, height, tree)

    @classmethod
    def from_trees(cls, trees: Sequence[Tree]) -> "Forest":
        """From sentences' graphs, one after another."""
        sizes = np.array([len(tree.parents) for tree in trees], np.int64)
        parent, slot, height, word = (
            np.fromiter(chain.from_iterable(getattr(tree, name) for tree in trees), np.int64)
            for name in ("parents", "slots", "heights", "words")
        )
        owner = np.repeat(np.arange(len(trees)), sizes)
        return cls(np.where(parent < 0, -1, parent + starts(sizes)[owner]), slot, height, owner, word)

    @classmethod
    def from_chains(cls, lengths: ArrayLike) -> "Forest":
        """Chains of the given positive lengths, in which each node is the child of the next."""
        sizes = np.asarray(lengths, np.int64)
        if sizes.min(initial=1) < 1:
            raise GraphError("a chain needs at least one node")
        offsets = starts(sizes)
        tree = np.arange(len(sizes)).repeat(sizes)
        parent = np.arange(1, len(tree) + 1)
        height = parent - 1 - offsets[tree]
        parent[offsets[1:] - 1] = -1
        return cls(parent, np.zeros(len(tree), np.int64), height, tree)
