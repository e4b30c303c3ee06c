"""Both parses at once, each read at the mask."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, cast

import torch
from torch import Tensor, nn

from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import EncoderConfig, checked_rate
from treeprobe.models.encoders.bilstm import BiLSTMEncoder
from treeprobe.models.encoders.dependents import RerootedEncoder
from treeprobe.models.encoders.downward import BidirectionalEncoder
from treeprobe.models.encoders.layouts import Layout, LayoutEncoder
from treeprobe.models.encoders.stacks import stack_option


class CombinedEncoder(LayoutEncoder):
    """Bidirectional and rerooted side by side, so that where one parse is wrong the other can make up for it.

    ``sequence`` adds a BiLSTM. ``dropout`` silences each part for that share of the training sentences, so that every
    part must learn to answer alone. ``layers`` goes to every part, and so does ``unit_dropout``, as its ``dropout``.
    """

    graphs = ("constituency", "dependency")
    defaults: ClassVar[Mapping[str, Any]] = {"sequence": False, "dropout": 0.0}
    stack_options: ClassVar[Mapping[str, Any]] = {"layers": 1, "unit_dropout": 0.0}

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        rate = checked_rate("unit_dropout", stack_option(config, "unit_dropout", 0.0))
        plain = replace(config, options={"layers": stack_option(config, "layers", 1), "dropout": rate})
        parts: list[LayoutEncoder] = [BidirectionalEncoder(plain), RerootedEncoder(plain)]
        if self.option("sequence"):
            parts.append(BiLSTMEncoder(plain))
        self.parts, self.output_size = nn.ModuleList(parts), sum(part.output_size for part in parts)
        checked_rate("dropout", self.option("dropout"))

    @property
    def _parts(self) -> list[LayoutEncoder]:
        return cast(list[LayoutEncoder], list(self.parts))

    def layouts(self, batch: Batch) -> dict[str, Layout]:
        return {name: layout for part in self._parts for name, layout in part.layouts(batch).items()}

    def encode(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        parts = [part.encode(vectors, layouts) for part in self._parts]
        kept = nn.functional.dropout(
            vectors.new_ones(len(parts), len(parts[0]), 1), self.option("dropout"), self.training
        )
        return torch.cat([part * share for part, share in zip(parts, kept)], 1)

    def node_states(self, batch: Batch) -> Tensor:
        return self._parts[0].node_states(batch)
