"""From a forest on the host to one on the device."""

import numpy as np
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


def send_call(
    x: Tensor, forest: Forest, rows: Indices, at: Indices, binary: bool, with_relations: bool = False
) -> tuple[DeviceForest, Tensor, Tensor, bool]:
    """Check a forest, ``rows`` and ``at``, and copy them to x's device at once. The flag says if ``at`` is distinct."""
    if rows.min() < -1 or rows.max() >= x.shape[0] or at.min(initial=0) < 0 or at.max(initial=0) >= len(forest):
        raise ValueError("a row is outside x, or a node to return is outside the forest")
    columns = node_columns(forest, binary)
    relations = [forest.relation] if with_relations and forest.relation is not None else []
    if any(len(relation) != len(forest) for relation in relations):
        raise ValueError("the forest's arrays differ in length")
    arrays = (*columns, *(array.astype(np.int32) for array in (forest.roots, rows, at, *relations)))
    height, first_child, next_sibling, slot, roots, sent_rows, sent_at, *relation = send(x.device, *arrays)
    leaves, levels = len(forest) - int(np.count_nonzero(columns[0])), int(columns[0].max()) + 1
    chains = bool(columns[2].max() < 0)
    facts = leaves, levels, chains, binary, forest
    sent = DeviceForest(height, first_child, next_sibling, slot, roots, *facts, *relation)
    return sent, sent_rows, roots if at is forest.roots else sent_at, bool((np.diff(at) > 0).all())
