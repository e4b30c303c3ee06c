"""Both parses at once, each read at the mask."""

from dataclasses import replace

import torch
from torch import Tensor

from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import Encoder, EncoderConfig
from treeprobe.models.encoders.dependents import RerootedEncoder
from treeprobe.models.encoders.downward import BidirectionalEncoder


class CombinedEncoder(Encoder):
    """Bidirectional and rerooted side by side, so that where one parse is wrong the other can make up for it."""

    graphs = ("constituency", "dependency")

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        plain = replace(config, options={})
        self.phrases, self.arcs = BidirectionalEncoder(plain), RerootedEncoder(plain)
        self.output_size = self.phrases.output_size + self.arcs.output_size

    def forward(self, batch: Batch) -> Tensor:
        return torch.cat([self.phrases(batch), self.arcs(batch)], 1)

    def node_states(self, batch: Batch) -> Tensor:
        return self.phrases.node_states(batch)
