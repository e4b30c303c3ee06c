"""Tree-LSTMs over one kind of graph, read at the root: the paper's three, and one with phrase labels."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn

from treeprobe.graphs.forest import Indices
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import EncoderConfig
from treeprobe.models.encoders.layouts import Layout, LayoutEncoder
from treeprobe.models.layers import BinaryTreeLSTM, ChildSumTreeLSTM


class _TreeEncoder(LayoutEncoder):
    layer_class: ClassVar[type[BinaryTreeLSTM | ChildSumTreeLSTM]]

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.layer = self.layer_class(config.input_size, config.hidden_size, config.backend)

    def layouts(self, batch: Batch) -> dict[str, Layout]:
        forest = batch.forest(self.graphs[0])
        return {"tree": Layout(forest, batch.rows(forest), forest.labels() if self.labelled else None)}

    def inputs(self, vectors: Tensor, tree: Layout) -> tuple[Tensor, Indices]:
        """A table, and each node's row of it."""
        return vectors, tree.rows

    def encode(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        tree = layouts["tree"]
        x, rows = self.inputs(vectors, tree)
        roots: Tensor = self.layer(tree.forest, x, rows=rows, at=tree.forest.roots)
        return roots

    def node_states(self, batch: Batch) -> Tensor:
        tree = self.layouts(batch)["tree"]
        x, rows = self.inputs(batch.vectors, tree)
        states: Tensor = self.layer(tree.forest, x, rows=rows)
        return states


class DependencyEncoder(_TreeEncoder):
    """A child-sum Tree-LSTM over the dependency tree."""

    graphs = ("dependency",)
    layer_class = ChildSumTreeLSTM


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

    def inputs(self, vectors: Tensor, tree: Layout) -> tuple[Tensor, Indices]:
        # A phrase's row is -1, and becomes that of its label.
        return torch.cat([vectors, self.labels]), tree.rows + (tree.rows < 0) * (1 + len(vectors) + tree.marks)
