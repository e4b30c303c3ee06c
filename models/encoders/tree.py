"""Tree-LSTMs over one kind of graph, read at the root: the paper's three, and one with phrase labels."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import Encoder, EncoderConfig
from treeprobe.models.layers import BinaryTreeLSTM, ChildSumTreeLSTM


class _TreeEncoder(Encoder):
    layer_class: ClassVar[type[BinaryTreeLSTM | ChildSumTreeLSTM]]

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.layer = self.layer_class(config.input_size, config.hidden_size, config.backend)

    def inputs(self, batch: Batch, forest: Forest) -> tuple[Tensor, Indices]:
        """A table, and each node's row of it."""
        return batch.vectors, batch.rows(forest)

    def forward(self, batch: Batch) -> Tensor:
        forest = batch.forest(self.graphs[0])
        x, rows = self.inputs(batch, forest)
        roots: Tensor = self.layer(forest, x, rows=rows, at=forest.roots)
        return roots

    def node_states(self, batch: Batch) -> Tensor:
        forest = batch.forest(self.graphs[0])
        x, rows = self.inputs(batch, forest)
        states: Tensor = self.layer(forest, x, rows=rows)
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

    def inputs(self, batch: Batch, forest: Forest) -> tuple[Tensor, Indices]:
        rows = batch.rows(forest)
        return torch.cat([batch.vectors, self.labels]), np.where(rows < 0, len(batch.vectors) + forest.labels(), rows)
