"""Tree-LSTMs that run from the root down, and are read at the mask.

A node's downward state depends only on the path above it. So that path is a chain, which rides the fast back ends.
"""

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.graphs.walks import paths_down, sisters
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import Encoder, EncoderConfig, lookup
from treeprobe.models.layers import BinaryTreeLSTM, ChildSumTreeLSTM


def _descend(layer: ChildSumTreeLSTM, forest: Forest, values: Tensor, rows: Indices, targets: Indices) -> Tensor:
    """The state at each target. A step's input is the node's value, its left sister's and its right sister's."""
    nodes, lengths = paths_down(forest, targets)
    distinct, steps = np.unique(nodes, return_inverse=True)
    sister, on_right = sisters(forest)[distinct], np.asarray(forest.slot)[distinct] == 1
    beside = np.where(sister < 0, -1, rows[sister])
    seen = np.stack([rows[distinct], np.where(on_right, beside, -1), np.where(on_right, -1, beside)], 1)
    chains = Forest.from_chains(lengths)
    states: Tensor = layer(chains, lookup(values, seen.ravel()).view(len(seen), -1), rows=steps, at=chains.roots)
    return states


class TopDownEncoder(Encoder):
    """An LSTM from the root down to the mask, reading the head word of each phrase and of its sister."""

    graphs = ("head",)

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.downwards = ChildSumTreeLSTM(3 * config.input_size, config.hidden_size, config.backend)

    def forward(self, batch: Batch) -> Tensor:
        forest = batch.forest("head")
        return _descend(self.downwards, forest, batch.vectors, batch.rows(forest), batch.focus_nodes(forest))

    def node_states(self, batch: Batch) -> Tensor:
        forest = batch.forest("head")
        return _descend(self.downwards, forest, batch.vectors, batch.rows(forest), np.arange(len(forest)))


class BidirectionalEncoder(Encoder):
    """Constituency upwards, then from the root down to the mask over those states."""

    graphs = ("constituency",)

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.upwards = BinaryTreeLSTM(config.input_size, config.hidden_size, config.backend)
        self.downwards = ChildSumTreeLSTM(3 * config.hidden_size, config.hidden_size, config.backend)

    def forward(self, batch: Batch) -> Tensor:
        forest = batch.forest("constituency")
        below = self.upwards(forest, batch.vectors, rows=batch.rows(forest))
        return _descend(self.downwards, forest, below, np.arange(len(forest)), batch.focus_nodes(forest))

    def node_states(self, batch: Batch) -> Tensor:
        """Each node's upward state, then its downward one."""
        forest = batch.forest("constituency")
        below, nodes = self.upwards(forest, batch.vectors, rows=batch.rows(forest)), np.arange(len(forest))
        return torch.cat([below, _descend(self.downwards, forest, below, nodes, nodes)], 1)
