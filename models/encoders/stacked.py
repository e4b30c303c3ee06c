"""Constituency Tree-LSTMs whose leaves are another network's states."""

from typing import ClassVar

import numpy as np
from torch import Tensor

from treeprobe.graphs.walks import word_nodes
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import Encoder, EncoderConfig
from treeprobe.models.encoders.bilstm import BiLSTMEncoder
from treeprobe.models.encoders.stacks import STACK_OPTIONS, Stack
from treeprobe.models.layers import BinaryTreeLSTM, ChildSumTreeLSTM


class _StackedEncoder(Encoder):
    graphs: ClassVar[tuple[str, ...]] = ("constituency",)
    stack_options = STACK_OPTIONS

    def __init__(self, config: EncoderConfig, word_size: int):
        super().__init__(config)
        self.layer = BinaryTreeLSTM(word_size, config.hidden_size, config.backend)
        self.layer_stack = Stack(config, BinaryTreeLSTM)

    def word_states(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def _states(self, batch: Batch, roots: bool) -> Tensor:
        forest = batch.forest("constituency")
        rows = np.full(len(forest), -1)
        rows[word_nodes(forest, batch.offsets)] = np.arange(len(batch.tokens))
        return self.layer_stack.run(self.layer, forest, self.word_states(batch), rows, forest.roots if roots else None)

    def forward(self, batch: Batch) -> Tensor:
        return self._states(batch, roots=True)

    def node_states(self, batch: Batch) -> Tensor:
        return self._states(batch, roots=False)


class BiLSTMTreeEncoder(_StackedEncoder):
    """A BiLSTM over the words, feeding the leaves of the constituency tree."""

    def __init__(self, config: EncoderConfig):
        super().__init__(config, 2 * config.hidden_size)
        self.words = BiLSTMEncoder(config)

    def word_states(self, batch: Batch) -> Tensor:
        return self.words.node_states(batch)


class JointEncoder(_StackedEncoder):
    """One upward pass over the joint graph, in which a word feeds both its head and its phrase.

    That graph has no cycle, and no phrase feeds a word. So the words fire first, and then the phrases.
    """

    graphs = ("constituency", "dependency")

    def __init__(self, config: EncoderConfig):
        super().__init__(config, config.hidden_size)
        self.words = ChildSumTreeLSTM(config.input_size, config.hidden_size, config.backend)
        self.words_stack = Stack(config, ChildSumTreeLSTM)

    def word_states(self, batch: Batch) -> Tensor:
        forest, stack = batch.forest("dependency"), self.words_stack
        words = word_nodes(forest, batch.offsets)
        return stack.run(self.words, forest, stack.drop(batch.vectors), batch.rows(forest), words)
