"""Both parses at once, each read at the mask."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, cast

import torch
from torch import Tensor, nn

from treeprobe.graphs.errors import InputError
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import Encoder, EncoderConfig
from treeprobe.models.encoders.bilstm import BiLSTMEncoder
from treeprobe.models.encoders.dependents import RerootedEncoder
from treeprobe.models.encoders.downward import BidirectionalEncoder


class CombinedEncoder(Encoder):
    """Bidirectional and rerooted side by side, so that where one parse is wrong the other can make up for it.

    ``sequence`` adds a BiLSTM. ``dropout`` silences each part for that share of the training sentences, so that every
    part must learn to answer alone.
    """

    graphs = ("constituency", "dependency")
    defaults: ClassVar[Mapping[str, Any]] = {"sequence": False, "dropout": 0.0}

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        plain = replace(config, options={})
        kinds = [BidirectionalEncoder, RerootedEncoder, *[BiLSTMEncoder] * self.option("sequence")]
        parts: list[Encoder] = [kind(plain) for kind in kinds]
        self.parts, self.output_size = nn.ModuleList(parts), sum(part.output_size for part in parts)
        if not 0 <= self.option("dropout") < 1:
            raise InputError(f"the option dropout must be at least 0 and under 1, not {self.option('dropout')}")

    def forward(self, batch: Batch) -> Tensor:
        kept = nn.functional.dropout(
            batch.vectors.new_ones(len(self.parts), len(batch), 1), self.option("dropout"), self.training
        )
        return torch.cat([part(batch) * share for part, share in zip(self.parts, kept)], 1)

    def node_states(self, batch: Batch) -> Tensor:
        return cast(Encoder, self.parts[0]).node_states(batch)
