"""The paper's sequential baseline."""

from collections.abc import Mapping

import torch
from torch import Tensor

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import EncoderConfig
from treeprobe.models.encoders.layouts import Layout, LayoutEncoder
from treeprobe.models.layers import ChildSumTreeLSTM


class BiLSTMEncoder(LayoutEncoder):
    """A bidirectional LSTM, read at the focus word.

    On a chain the child-sum cell is exactly an LSTM, so each direction is a Tree-LSTM over chains.
    They end at the focus, since nothing beyond it can reach the state there.
    """

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.rightwards = ChildSumTreeLSTM(config.input_size, config.hidden_size, config.backend)
        self.leftwards = ChildSumTreeLSTM(config.input_size, config.hidden_size, config.backend)
        self.output_size = 2 * config.hidden_size

    def layouts(self, batch: Batch) -> dict[str, Layout]:
        rightwards, leftwards = chains_to_focus(batch)
        return {"rightwards": Layout(*rightwards), "leftwards": Layout(*leftwards)}

    def encode(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        directions = (self.rightwards, layouts["rightwards"]), (self.leftwards, layouts["leftwards"])
        return torch.cat(
            [layer(way.forest, vectors, rows=way.rows, at=way.forest.roots) for layer, way in directions], 1
        )

    def node_states(self, batch: Batch) -> Tensor:
        chains = Forest.from_chains(batch.lengths)
        mirrored = batch.offsets[chains.tree + 1] - 1 - chains.height
        rightwards = self.rightwards(chains, batch.vectors, rows=batch.tokens)
        return torch.cat(
            [rightwards, self.leftwards(chains, batch.vectors, rows=batch.tokens[mirrored], at=mirrored)], 1
        )


def chains_to_focus(batch: Batch) -> list[tuple[Forest, Indices]]:
    """The chains from each sentence's start, and from its end, to its focus; each with its nodes' rows."""
    from treeprobe.models.backends.fused.gathering import gather_chains  # loads Numba, which is slow

    directions = (gather_chains(batch.tokens, batch.offsets, batch.focus, backwards) for backwards in (False, True))
    return [(Forest(parent, None, height, tree), rows) for parent, height, tree, rows in directions]
