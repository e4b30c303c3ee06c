"""A forest as the GPU kernels take it."""

from dataclasses import dataclass

from torch import Tensor

from treeprobe.graphs.forest import Forest


@dataclass(frozen=True, eq=False)
class DeviceForest:
    """Trees as int32 tensors with an entry for each node, in which -1 is none. Nodes of height -1 are padding."""

    height: Tensor
    first_child: Tensor
    next_sibling: Tensor
    slot: Tensor
    roots: Tensor
    """An entry for each tree."""
    leaves: int
    """At most this many nodes are leaves, and at most all the rest are not."""
    levels: int
    """No tree has more frontiers."""
    chains: bool
    """Whether it is certain that no node has two children."""
    binary: bool
    """Whether it is certain that each node has at most a left child and a right one."""
    likeness: Forest
    """A forest on the host with the same labels on its edges, and on its pairs of sister edges. A compiled cell that
    can take those can take this forest's."""
    relation: Tensor | None = None

    def __len__(self) -> int:
        """The number of nodes, with the padding."""
        return self.height.shape[0]
