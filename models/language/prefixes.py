"""Token sequences merged into a tree, so that a prefix which several of them share is read once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Tokens = tuple[int, ...]
Nodes = NDArray[np.int64]


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of the longest prefix that two sequences share."""
    differences = (place for place, (one, other) in enumerate(zip(first, second)) if one != other)
    return next(differences, min(len(first), len(second)))


@dataclass(frozen=True)
class Pack:
    """A part of the tree that a model reads at once. Each node has a row, which comes after its parent's."""

    tokens: Nodes
    depths: Nodes
    parents: Nodes
    """The row of each row's parent, or -1."""
    asked: Nodes
    """The rows after which the next token's probabilities are needed."""

    @property
    def branches(self) -> bool:
        return bool(self.depths[-1] + 1 < len(self.depths))

    def ancestry(self) -> NDArray[np.bool_]:
        """[rows, rows]: whether the column's node is the row's own, or one of its ancestors."""
        visible = np.eye(len(self.tokens), dtype=np.bool_)
        for row, parent in enumerate(self.parents):
            if parent >= 0:
                visible[row] |= visible[parent]
        return visible


class PrefixTree:
    """A node for each distinct prefix, numbered depth first."""

    def __init__(self, sequences: Sequence[Tokens]):
        tokens: list[int] = []
        parents: list[int] = []
        depths: list[int] = []
        paths: dict[Tokens, Nodes] = {}
        previous: Tokens = ()
        path: list[int] = []
        for sequence in sorted(set(sequences)):
            del path[shared_length(previous, sequence) :]
            for token in sequence[len(path) :]:
                parents.append(path[-1] if path else -1)
                depths.append(len(path))
                path.append(len(tokens))
                tokens.append(token)
            paths[sequence], previous = np.array(path, np.int64), sequence
        self.tokens, self.parents, self.depths = (np.array(column, np.int64) for column in (tokens, parents, depths))
        self.paths = [paths[sequence] for sequence in sequences]
        """The nodes of each sequence."""

    def _ancestors(self, node: int) -> list[int]:
        above = []
        while (node := self.parents[node]) >= 0:
            above.append(node)
        return above[::-1]

    def packs(self, asked: NDArray[np.bool_], size: int, most: float) -> Iterator[tuple[Nodes, Pack]]:
        """Packs of about ``size`` new nodes, each after the nodes that it asks. Each ``asked`` node is asked once.

        A pack that branches has at most ``most`` rows. Each pack repeats the ancestors of its first new node, so
        the tree is cut where those are fewest.
        """
        needed = asked.copy()
        needed[self.parents[self.parents >= 0]] = True
        order = np.flatnonzero(needed)
        # A chain is a run of nodes, each the child of the one before. None is cut.
        chains = np.append(np.flatnonzero(np.diff(self.depths[order], prepend=np.inf) != 1), len(order))
        depths, first = np.append(self.depths[order[chains[:-1]]], -1), 0
        while first < len(chains) - 1:
            room = int(min(size + depths[first], most - depths[first]))
            last = max(first + 1, int(np.searchsorted(chains, chains[first] + room, "right")) - 1)
            last -= int(depths[(first + last) // 2 + 1 : last + 1][::-1].argmin())
            new = order[chains[first] : chains[last]]
            nodes = np.concatenate([np.array(self._ancestors(new[0]), np.int64), new])
            parents = np.where(self.parents[nodes] < 0, -1, np.searchsorted(nodes, self.parents[nodes]))
            if len(rows := len(nodes) - len(new) + np.flatnonzero(asked[new])):
                yield nodes[rows], Pack(self.tokens[nodes], self.depths[nodes], parents, rows)
            first = last
