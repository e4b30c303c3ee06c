"""The paper's sequential baseline."""

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import Encoder, EncoderConfig
from treeprobe.models.layers import ChildSumTreeLSTM


class BiLSTMEncoder(Encoder):
    """A bidirectional LSTM, read at the focus word.

    On a chain the child-sum cell is exactly an LSTM, so each direction is a Tree-LSTM over chains.
    They end at the focus, since nothing beyond it can reach the state there.
    """

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.rightwards = ChildSumTreeLSTM(config.input_size, config.hidden_size, config.backend)
        self.leftwards = ChildSumTreeLSTM(config.input_size, config.hidden_size, config.backend)
        self.output_size = 2 * config.hidden_size

    def forward(self, batch: Batch) -> Tensor:
        before, after = Forest.from_chains(batch.focus + 1), Forest.from_chains(batch.lengths - batch.focus)
        return self._read(batch, before, after, before.roots, after.roots)

    def node_states(self, batch: Batch) -> Tensor:
        chains = Forest.from_chains(batch.lengths)
        mirrored = batch.offsets[chains.tree + 1] - 1 - chains.height
        return self._read(batch, chains, chains, np.arange(len(chains)), mirrored)

    def _read(self, batch: Batch, before: Forest, after: Forest, left: Indices, right: Indices) -> Tensor:
        from_start = batch.tokens[batch.offsets[before.tree] + before.height]
        from_end = batch.tokens[batch.offsets[after.tree + 1] - 1 - after.height]
        states = [
            self.rightwards(before, batch.vectors, rows=from_start, at=left),
            self.leftwards(after, batch.vectors, rows=from_end, at=right),
        ]
        return torch.cat(states, dim=1)
