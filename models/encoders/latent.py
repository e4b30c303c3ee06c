"""A tree that is learned from the task alone."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import Encoder, EncoderConfig, counted, lookup
from treeprobe.models.encoders.bilstm import BiLSTMEncoder
from treeprobe.models.encoders.focus import focus_or_mean
from treeprobe.models.encoders.padding import Padding

_BOUND = 4.0
"""Arc scores stay within this of zero, which keeps the inverse sound in float32."""


def arc_marginals(scores: Tensor, real: Tensor) -> Tensor:
    """[sentences, head, dependent]: each arc's probability among all trees (the matrix-tree theorem; Koo et al. 2007).

    A tree's score is the sum of its arcs'. The diagonal of ``scores`` scores each word as the one root.
    """
    itself = torch.eye(real.shape[1], device=real.device, dtype=torch.bool)
    weights = scores.exp() * (real[:, :, None] & real[:, None])
    arcs, roots = weights.masked_fill(itself, 0), weights.diagonal(dim1=1, dim2=2)
    laplacian = torch.diag_embed(arcs.sum(1) + ~real) - arcs
    inverse = torch.linalg.inv_ex(torch.cat([roots[:, None], laplacian[:, 1:]], 1)).inverse
    later = ~itself[0]  # the first row was replaced, so no arc's weight stands in it
    marginals: Tensor = arcs * ((inverse.diagonal(dim1=1, dim2=2) * later)[:, None] - inverse.mT * later[:, None])
    return marginals


class LatentTreeEncoder(Encoder):
    """Messages over a soft dependency tree that it induces itself (Liu and Lapata 2018), read at the mask.

    A BiLSTM scores the arcs and does nothing else, so the subject's number can reach the mask only through the tree.
    """

    defaults: ClassVar[Mapping[str, Any]] = {"rounds": 2}

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        size, half = config.hidden_size, -(-config.hidden_size // 2)
        self.context, self.roles = BiLSTMEncoder(replace(config, hidden_size=half)), nn.Linear(2 * half, 2 * half)
        self.words = nn.Linear(config.input_size, size)
        self.rounds = nn.ModuleList(nn.Linear(3 * size, size) for _ in range(counted(self, "rounds")))

    def node_states(self, batch: Batch) -> Tensor:
        padding, trees = Padding(batch), []
        for group, real in zip(padding.pad(self.roles(self.context.node_states(batch))), padding.real):
            heads, dependents = group.chunk(2, 2)
            trees.append(arc_marginals(_BOUND * (heads @ dependents.mT / _BOUND).tanh(), real))
        h = lookup(self.words(batch.vectors), batch.tokens).tanh()
        for layer in self.rounds:
            heard = [torch.cat([arcs @ group, arcs.mT @ group], 2) for arcs, group in zip(trees, padding.pad(h))]
            h = layer(torch.cat([h, padding.unpad(heard)], 1)).tanh()
        return h

    def forward(self, batch: Batch) -> Tensor:
        return focus_or_mean(batch, self.node_states(batch))
