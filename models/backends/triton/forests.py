"""From a forest on the host to one on the device."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.backends.fused.compiler import kernel
from treeprobe.models.device_forest import DeviceForest
from treeprobe.models.devices import send


@kernel
def _link(parent: Indices, height: Indices, slot: Indices, binary: bool) -> NDArray[np.int32]:
    """The sweeps use raw addresses and wait for one another, so all that they rely on is checked here."""
    nodes = len(parent)
    if not len(slot) == len(height) == nodes:
        raise ValueError("the forest's arrays differ in length")
    columns = np.full((4, nodes), -1, np.int32)
    for node in range(nodes - 1, -1, -1):
        above = parent[node]
        if not (0 <= height[node] < nodes and above < nodes):
            raise ValueError("the forest has an index out of range; build it with Forest.from_parents")
        columns[0, node], columns[3, node] = height[node], slot[node]
        if above >= 0:
            if height[above] <= height[node]:
                raise ValueError("the forest's heights or trees contradict its parents")
            other = columns[1, above]
            taken = other >= 0 and (slot[other] == slot[node] or columns[2, other] >= 0)
            if binary and (taken or not 0 <= slot[node] < 2):
                raise ValueError("the forest is not binary")
            columns[1, above], columns[2, node] = node, other
    return columns


def node_columns(forest: Forest, binary: bool) -> NDArray[np.int32]:
    """[4, nodes]: the first four fields of a ``DeviceForest``."""
    slot = np.full(len(forest), -1) if forest.slot is None else forest.slot
    return _link(forest.parent, forest.height, slot, binary)


def send_forest(
    device: torch.device, forest: Forest, binary: bool, *more: Indices
) -> tuple[DeviceForest, list[Tensor]]:
    """Copy a forest to a device, in one transfer with any other index arrays."""
    columns = node_columns(forest, binary)
    arrays = (*columns, *(array.astype(np.int32) for array in (forest.roots, *more)))
    height, first_child, next_sibling, slot, roots, *rest = send(device, *arrays)
    leaves, levels = len(forest) - int(np.count_nonzero(columns[0])), int(columns[0].max()) + 1
    chains = bool(columns[2].max() < 0)
    return DeviceForest(height, first_child, next_sibling, slot, roots, leaves, levels, chains, binary), rest
