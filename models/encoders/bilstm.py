"""The paper's sequential baseline."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import EncoderConfig, lookup
from treeprobe.models.encoders.layouts import Layout, LayoutEncoder
from treeprobe.models.encoders.stacks import STACK_OPTIONS, Stack
from treeprobe.models.layers import ChildSumTreeLSTM, roots_side_by_side


class BiLSTMEncoder(LayoutEncoder):
    """A bidirectional LSTM, read at the focus word.

    On a chain the child-sum cell is exactly an LSTM, so each direction is a Tree-LSTM over chains. The top layer's
    end at the focus, since nothing beyond it can reach the state there. Without a focus they cross the sentence, and
    give the two final states. Each upper layer reads both directions of the one below.
    """

    stack_options = STACK_OPTIONS

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.rightwards = ChildSumTreeLSTM(config.input_size, config.hidden_size, config.backend)
        self.leftwards = ChildSumTreeLSTM(config.input_size, config.hidden_size, config.backend)
        self.output_size = 2 * config.hidden_size
        self.rightwards_stack = Stack(config, ChildSumTreeLSTM, self.output_size)
        self.leftwards_stack = Stack(config, ChildSumTreeLSTM, self.output_size)
        self._depth = self.rightwards_stack.depth

    def layouts(self, batch: Batch) -> dict[str, Layout]:
        if self._depth == 1:
            rightwards, leftwards = chains_to_focus(batch)
            return {"rightwards": Layout(*rightwards), "leftwards": Layout(*leftwards)}
        chains = chains_to_focus(replace(batch, tokens=np.arange(len(batch.tokens))))
        tops = {name: Layout(*chain, source="words") for name, chain in zip(("rightwards", "leftwards"), chains)}
        return _whole_chains(batch) | tops

    def encode(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        drop = self.rightwards_stack.drop
        if self._depth == 1:
            x, top = drop(vectors), (self.rightwards, self.leftwards)
        else:
            x = self._word_states(vectors, layouts, self._depth - 1)
            top = self.rightwards_stack.layers[-1], self.leftwards_stack.layers[-1]  # type: ignore[assignment]
        ways = layouts["rightwards"], layouts["leftwards"]
        return drop(roots_side_by_side(top, x, [(way.forest, way.rows) for way in ways]))

    def _word_states(self, vectors: Tensor, layouts: Mapping[str, Layout], depth: int) -> Tensor:
        """Both directions' states at each word, after this many layers."""
        drop, chains, mirrored = self.rightwards_stack.drop, layouts["words"].forest, layouts["mirrored"].rows
        x, forth, back = drop(vectors), layouts["words"].rows, layouts["words backwards"].rows
        upper = zip(self.rightwards_stack.layers, self.leftwards_stack.layers)
        for rightwards, leftwards in [(self.rightwards, self.leftwards), *upper][:depth]:
            states = rightwards(chains, x, rows=forth), lookup(leftwards(chains, x, rows=back), mirrored)
            x, forth, back = drop(torch.cat(states, 1)), None, mirrored
        return x

    def node_states(self, batch: Batch) -> Tensor:
        return self._word_states(batch.vectors, _whole_chains(batch), self._depth)


def _whole_chains(batch: Batch) -> dict[str, Layout]:
    """A chain across each sentence, three times: reading its words, reading them backwards, and as its own mirror."""
    chains = Forest.from_chains(batch.lengths)
    mirrored = batch.offsets[chains.tree + 1] - 1 - chains.height
    return {
        "words": Layout(chains, batch.tokens),
        "words backwards": Layout(chains, batch.tokens[mirrored]),
        "mirrored": Layout(chains, mirrored, source="words"),
    }


def chains_to_focus(batch: Batch) -> list[tuple[Forest, Indices]]:
    """The chains from each sentence's start, and from its end, to its focus or other end; each with its nodes' rows."""
    from treeprobe.models.backends.fused.gathering import gather_chains  # loads Numba, which is slow

    directions = (gather_chains(batch.tokens, batch.offsets, batch.focus, backwards) for backwards in (False, True))
    return [(Forest(parent, None, height, tree), rows) for parent, height, tree, rows in directions]
