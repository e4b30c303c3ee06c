"""Tree-LSTMs that run from the root down, and are read at the mask.

A node's downward state depends only on the path above it. So that path is a chain, which rides the fast back ends.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.graphs.walks import paths_down, sisters
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import EncoderConfig, lookup
from treeprobe.models.encoders.layouts import Layout, LayoutEncoder
from treeprobe.models.layers import BinaryTreeLSTM, ChildSumTreeLSTM


def _seen(forest: Forest, rows: Indices, nodes: Indices) -> Indices:
    """[nodes, 3]: a step's input is the node's row, its left sister's and its right sister's."""
    sister, on_right = sisters(forest)[nodes], np.asarray(forest.slot)[nodes] == 1
    beside = np.where(sister < 0, -1, rows[sister])
    return np.stack([rows[nodes], np.where(on_right, beside, -1), np.where(on_right, -1, beside)], 1)


def _paths(forest: Forest, rows: Indices, targets: Indices, source: str | None = None) -> Layout:
    nodes, lengths = paths_down(forest, targets)
    return Layout(Forest.from_chains(lengths), _seen(forest, rows, nodes), source=source)


def _descend(layer: ChildSumTreeLSTM, values: Tensor, paths: Layout, steps: Indices | None = None) -> Tensor:
    """The state at the end of each path. ``steps`` names each step's row of the layout, where paths share rows."""
    x = lookup(values, paths.rows.ravel()).view(len(paths.rows), -1)
    states: Tensor = layer(paths.forest, x, rows=steps, at=paths.forest.roots)
    return states


def _descend_to_all(layer: ChildSumTreeLSTM, forest: Forest, values: Tensor, rows: Indices) -> Tensor:
    steps, lengths = paths_down(forest, nodes := np.arange(len(forest)))
    return _descend(layer, values, Layout(Forest.from_chains(lengths), _seen(forest, rows, nodes)), steps)


class TopDownEncoder(LayoutEncoder):
    """An LSTM from the root down to the mask, reading the head word of each phrase and of its sister."""

    graphs = ("head",)

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.downwards = ChildSumTreeLSTM(3 * config.input_size, config.hidden_size, config.backend)

    def layouts(self, batch: Batch) -> dict[str, Layout]:
        forest = batch.forest("head")
        return {"downwards": _paths(forest, batch.rows(forest), batch.focus_nodes(forest))}

    def encode(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        return _descend(self.downwards, vectors, layouts["downwards"])

    def node_states(self, batch: Batch) -> Tensor:
        forest = batch.forest("head")
        return _descend_to_all(self.downwards, forest, batch.vectors, batch.rows(forest))


class BidirectionalEncoder(LayoutEncoder):
    """Constituency upwards, then from the root down to the mask over those states."""

    graphs = ("constituency",)

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.upwards = BinaryTreeLSTM(config.input_size, config.hidden_size, config.backend)
        self.downwards = ChildSumTreeLSTM(3 * config.hidden_size, config.hidden_size, config.backend)

    def layouts(self, batch: Batch) -> dict[str, Layout]:
        forest = batch.forest("constituency")
        paths = _paths(forest, np.arange(len(forest)), batch.focus_nodes(forest), source="upwards")
        return {"upwards": Layout(forest, batch.rows(forest)), "downwards": paths}

    def encode(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        below = self.upwards(layouts["upwards"].forest, vectors, rows=layouts["upwards"].rows)
        return _descend(self.downwards, below, layouts["downwards"])

    def node_states(self, batch: Batch) -> Tensor:
        """Each node's upward state, then its downward one."""
        forest = batch.forest("constituency")
        below, nodes = self.upwards(forest, batch.vectors, rows=batch.rows(forest)), np.arange(len(forest))
        return torch.cat([below, _descend_to_all(self.downwards, forest, below, nodes)], 1)
