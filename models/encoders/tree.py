"""The paper's three tree encoders, each a Tree-LSTM over one kind of graph, read at the root."""

from typing import ClassVar

from torch import Tensor

from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import Encoder, EncoderConfig
from treeprobe.models.layers import BinaryTreeLSTM, ChildSumTreeLSTM


class _TreeEncoder(Encoder):
    layer_class: ClassVar[type[BinaryTreeLSTM | ChildSumTreeLSTM]]

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.layer = self.layer_class(config.input_size, config.hidden_size, config.backend)

    def forward(self, batch: Batch) -> Tensor:
        forest = batch.forest(self.graphs[0])
        roots: Tensor = self.layer(forest, batch.vectors, rows=batch.rows(forest), at=forest.roots)
        return roots

    def node_states(self, batch: Batch) -> Tensor:
        forest = batch.forest(self.graphs[0])
        states: Tensor = self.layer(forest, batch.vectors, rows=batch.rows(forest))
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
