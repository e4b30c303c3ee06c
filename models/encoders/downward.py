"""Tree-LSTMs that run from the root down, and are read at the mask.

A node's downward state depends only on the path above it. So the mask's state needs that path alone, as a chain,
and only the states of all the nodes need a downward sweep.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Forest, Indices
from treeprobe.graphs.walks import paths_down, sisters, word_nodes
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import EncoderConfig, lookup
from treeprobe.models.encoders.focus import focus_or_mean, focus_or_root
from treeprobe.models.encoders.layouts import Layout, LayoutEncoder
from treeprobe.models.encoders.stacks import STACK_OPTIONS, Stack
from treeprobe.models.layers import BinaryTreeLSTM, ChildSumTreeLSTM


def _seen(forest: Forest, rows: Indices, nodes: Indices) -> Indices:
    """[nodes, 3]: a step's input is the node's row, its left sister's and its right sister's."""
    sister, on_right = sisters(forest)[nodes], np.asarray(forest.slot)[nodes] == 1
    beside = np.where(sister < 0, -1, rows[sister])
    return np.stack([rows[nodes], np.where(on_right, beside, -1), np.where(on_right, -1, beside)], 1)


def _paths(forest: Forest, rows: Indices, targets: Indices, source: str | None = None) -> Layout:
    nodes, lengths = paths_down(forest, targets)
    return Layout(Forest.from_chains(lengths), _seen(forest, rows, nodes), source=source)


def _descend(layer: ChildSumTreeLSTM, stack: Stack, values: Tensor, paths: Layout) -> Tensor:
    """The state at the end of each path."""
    x = lookup(values, paths.rows.ravel()).view(len(paths.rows), -1)
    return stack.run(layer, paths.forest, x, at=paths.forest.roots)


def _descend_to_all(layer: ChildSumTreeLSTM, stack: Stack, forest: Forest, values: Tensor, rows: Indices) -> Tensor:
    x = lookup(values, _seen(forest, rows, np.arange(len(forest))).ravel()).view(len(forest), -1)
    return stack.run(layer, forest, x, downward=True)


class TopDownEncoder(LayoutEncoder):
    """An LSTM from the root down to the mask, reading the head word of each phrase and of its sister.

    Without a mask it goes down to every word, and gives the mean of their states.
    """

    graphs = ("head",)
    stack_options = STACK_OPTIONS

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.downwards = ChildSumTreeLSTM(3 * config.input_size, config.hidden_size, config.backend)
        self.downwards_stack = Stack(config, ChildSumTreeLSTM)

    def layouts(self, batch: Batch) -> dict[str, Layout]:
        if not batch.has_focus.all():
            raise InputError("top-down takes a mean over the words of a sentence that has no focus word")
        forest = batch.forest("head")
        return {"downwards": _paths(forest, batch.rows(forest), batch.focus_nodes(forest))}

    def encode(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        stack = self.downwards_stack
        return _descend(self.downwards, stack, stack.drop(vectors), layouts["downwards"])

    def forward(self, batch: Batch) -> Tensor:
        if batch.has_focus.all():
            return super().forward(batch)
        return focus_or_mean(batch, self.node_states(batch), word_nodes(batch.forest("head"), batch.offsets))

    @property
    def is_in_halves(self) -> bool:
        return type(self).forward is TopDownEncoder.forward

    def node_states(self, batch: Batch) -> Tensor:
        forest, stack = batch.forest("head"), self.downwards_stack
        return _descend_to_all(self.downwards, stack, forest, stack.drop(batch.vectors), batch.rows(forest))


class BidirectionalEncoder(LayoutEncoder):
    """Constituency upwards, then from the root down to the mask over those states.

    Without a mask it is read at the root.
    """

    graphs = ("constituency",)
    stack_options = STACK_OPTIONS

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.upwards = BinaryTreeLSTM(config.input_size, config.hidden_size, config.backend)
        self.downwards = ChildSumTreeLSTM(3 * config.hidden_size, config.hidden_size, config.backend)
        self.upwards_stack, self.downwards_stack = Stack(config, BinaryTreeLSTM), Stack(config, ChildSumTreeLSTM)

    def layouts(self, batch: Batch) -> dict[str, Layout]:
        forest = batch.forest("constituency")
        paths = _paths(forest, np.arange(len(forest)), focus_or_root(batch, forest), source="upwards")
        return {"upwards": Layout(forest, batch.rows(forest)), "downwards": paths}

    def _ascend(self, vectors: Tensor, tree: Layout) -> Tensor:
        stack = self.upwards_stack
        return stack.run(self.upwards, tree.forest, stack.drop(vectors), tree.rows)

    def encode(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        below = self._ascend(vectors, layouts["upwards"])
        return _descend(self.downwards, self.downwards_stack, below, layouts["downwards"])

    def node_states(self, batch: Batch) -> Tensor:
        """Each node's upward state, then its downward one."""
        forest = batch.forest("constituency")
        below, nodes = self._ascend(batch.vectors, Layout(forest, batch.rows(forest))), np.arange(len(forest))
        return torch.cat([below, _descend_to_all(self.downwards, self.downwards_stack, forest, below, nodes)], 1)
