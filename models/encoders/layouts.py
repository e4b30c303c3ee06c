"""Encoders that keep their index work apart from their arithmetic, so that a GPU can train them without the host."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from treeprobe.models.backends.choice import TRITON, backend_for
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import Encoder
from treeprobe.models.layers import TreeLayer


@dataclass(frozen=True)
class Layout:
    """A tree for each sentence, with the trees end to end, and what each node reads.

    ``layouts`` gives a ``Forest`` and NumPy arrays. On a GPU, ``encode`` gets padded tensors in their place: it may
    pass them, and ``forest.roots``, to the two Tree-LSTM layers and to ``lookup``, and must not read their values.
    """

    forest: Any
    rows: Any
    """[nodes] or [nodes, any number]: rows of the word vectors, or -1 for zeros."""
    marks: Any = None
    """[nodes]: whole numbers that are passed on as they are, such as label ids."""
    source: str | None = None
    """The name of another layout, if ``rows`` are its nodes and not word vectors."""


class LayoutEncoder(Encoder):
    """An encoder in two halves. Define both, and leave ``forward`` as it is."""

    def layouts(self, batch: Batch) -> dict[str, Layout]:
        """The trees to run over, by name. Each may depend on its sentence's graphs, length and focus, and no more."""
        raise NotImplementedError

    def encode(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        """[sentences, output_size], by tensor operations that never wait for the device."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        return self.encode(batch.vectors, self.layouts(batch))


def can_be_resident(encoder: object, device: torch.device) -> bool:
    """Whether the encoder is nothing but its two halves, and its layers will run on the triton back end."""
    if not isinstance(encoder, LayoutEncoder) or type(encoder).forward is not LayoutEncoder.forward:
        return False
    layers = [module for module in encoder.modules() if isinstance(module, TreeLayer)]
    return (
        bool(layers)
        and all(getattr(layer, "has_stock_cell", False) for layer in layers)
        and all(backend_for(layer.backend, device) is TRITON for layer in layers)
        and all(weight.dtype == torch.float32 and weight.is_contiguous() for weight in encoder.parameters())
    )
