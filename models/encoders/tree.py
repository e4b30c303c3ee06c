"""Tree-LSTMs over one kind of graph, read at the root: the paper's three, and their variants."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import EncoderConfig, lookup
from treeprobe.models.encoders.layouts import Layout, LayoutEncoder
from treeprobe.models.encoders.other_cells import AttentiveTreeLSTM, TreeGRU
from treeprobe.models.encoders.stacks import STACK_OPTIONS, Stack
from treeprobe.models.layers import BinaryTreeLSTM, ChildSumTreeLSTM


class _TreeEncoder(LayoutEncoder):
    layer_class: ClassVar[type[BinaryTreeLSTM | ChildSumTreeLSTM | TreeGRU | AttentiveTreeLSTM]]
    stack_options = STACK_OPTIONS

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.layer = self.layer_class(config.input_size, config.hidden_size, config.backend)
        self.layer_stack = Stack(config, type(self.layer))

    def layouts(self, batch: Batch) -> dict[str, Layout]:
        return {"tree": self._layout(batch, batch.forest(self.graphs[0]))}

    def _layout(self, batch: Batch, forest: Forest) -> Layout:
        return Layout(forest, batch.rows(forest), forest.labels() if self.labelled else None)

    def _table(self, vectors: Tensor, tree: Layout) -> tuple[Tensor, Indices]:
        """A table, and each node's row of it."""
        return vectors, tree.rows

    def encode(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        tree = layouts["tree"]
        x, rows = self._table(vectors, tree)
        stack = self.layer_stack
        return stack.run(self.layer, tree.forest, stack.drop(x), rows, tree.forest.roots)

    def encode_nodes(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        x, rows = self._table(vectors, layouts["tree"])
        return self.layer_stack.run(self.layer, layouts["tree"].forest, self.layer_stack.drop(x), rows)

    @property
    def encodes_nodes(self) -> bool:
        return type(self).node_states is _TreeEncoder.node_states

    def forward(self, batch: Batch) -> Tensor:
        if type(self).inputs is _TreeEncoder.inputs:
            return self.encode(batch.vectors, self.layouts(batch))
        return lookup(_TreeEncoder.node_states(self, batch), batch.forest(self.graphs[0]).roots)

    def node_states(self, batch: Batch) -> Tensor:
        forest = batch.forest(self.graphs[0])
        x, rows = self.inputs(batch, forest)
        return self.layer_stack.run(self.layer, forest, self.layer_stack.drop(x), rows)

    def inputs(self, batch: Batch, forest: Forest) -> tuple[Tensor, Indices]:
        """``_table`` for a whole batch. A subclass may override this, and then runs eagerly."""
        return self._table(batch.vectors, self._layout(batch, forest))

    @property
    def is_in_halves(self) -> bool:
        return type(self).forward is _TreeEncoder.forward and type(self).inputs is _TreeEncoder.inputs


class DependencyEncoder(_TreeEncoder):
    """A child-sum Tree-LSTM over the dependency tree."""

    graphs = ("dependency",)
    layer_class = ChildSumTreeLSTM


class TreeGRUEncoder(_TreeEncoder):
    """A child-sum Tree-GRU over the dependency tree."""

    graphs = ("dependency",)
    layer_class = TreeGRU


class AttentiveEncoder(_TreeEncoder):
    """A child-sum Tree-LSTM over the dependency tree, in which each word attends to its dependents."""

    graphs = ("dependency",)
    layer_class = AttentiveTreeLSTM


class ConstituencyEncoder(_TreeEncoder):
    """A binary Tree-LSTM over the binarised constituency tree; only leaves have an input."""

    graphs = ("constituency",)
    layer_class = BinaryTreeLSTM


class HeadEncoder(_TreeEncoder):
    """A binary Tree-LSTM in which each phrase's input is its head word."""

    graphs = ("head",)
    layer_class = BinaryTreeLSTM


class LabelledEncoder(ConstituencyEncoder):
    """A binary Tree-LSTM in which each phrase's input is a learned vector for its label."""

    labelled = True

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.labels = nn.Parameter(torch.randn(config.label_count, config.input_size) / 4)
        self.labels.detach()[0] = 0  # no label, or one that training never saw

    def _table(self, vectors: Tensor, tree: Layout) -> tuple[Tensor, Indices]:
        # A phrase's row is -1, and becomes that of its label.
        return torch.cat([vectors, self.labels]), tree.rows + (tree.rows < 0) * (1 + len(vectors) + tree.marks)
