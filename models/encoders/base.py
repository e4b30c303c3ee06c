"""The contract that every encoder keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from torch import Tensor, nn

from treeprobe.models.batch import Batch


@dataclass(frozen=True)
class EncoderConfig:
    """All that an encoder is built from."""

    input_size: int
    hidden_size: int = 100
    backend: str | None = None
    label_count: int = 1
    """Node and edge label ids are below this. Id 0 is no label, or one unseen in training."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The encoder's own settings, as JSON values."""


class Encoder(nn.Module):
    """Turns a batch into one vector a sentence.

    A sentence's vector must not depend on the other sentences of its batch.
    """

    graphs: ClassVar[tuple[str, ...]] = ()
    """The kinds of graph that its batches must hold."""

    labelled: ClassVar[bool] = False
    """Whether those graphs should carry phrase labels and relation names."""

    def __init__(self, config: EncoderConfig):
        super().__init__()
        self.config = config
        self.output_size = config.hidden_size

    def forward(self, batch: Batch) -> Tensor:
        """[sentences, output_size]."""
        raise NotImplementedError

    def node_states(self, batch: Batch) -> Tensor:
        """[nodes, width]: a state for each node of the first of ``graphs``, or each word if there is none."""
        raise NotImplementedError
