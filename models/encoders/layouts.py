"""Encoders that keep their index work apart from their arithmetic, so that a GPU can train them without the host."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from treeprobe.models import internals
from treeprobe.models.backends.choice import TRITON, backend_for
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import Encoder
from treeprobe.models.layers import TreeLayer


class Layout(NamedTuple):
    """A tree for each sentence, with the trees end to end, and what each node reads.

    ``layouts`` gives a ``Forest`` and NumPy arrays. On a GPU, ``encode`` gets padded tensors in their place: it may
    pass them, and ``forest.roots``, to any ``TreeLayer`` and to ``lookup``, and must not read their values.
    """

    forest: Any
    rows: Any
    """[nodes] or [nodes, any number]: rows of the word vectors, or -1 for zeros."""
    marks: Any = None
    """[nodes]: whole numbers that are passed on as they are, such as label ids. Padding has 0."""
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

    def encode_nodes(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        """``node_states`` in the manner of ``encode``, with any padding last. Only learning from phrases calls it."""
        raise NotImplementedError

    @property
    def encodes_nodes(self) -> bool:
        """Whether ``encode_nodes`` gives what ``node_states`` does."""
        return False

    def forward(self, batch: Batch) -> Tensor:
        return self.encode(batch.vectors, self.layouts(batch))

    @property
    def is_in_halves(self) -> bool:
        """Whether ``forward`` does nothing but call the two."""
        return type(self).forward is LayoutEncoder.forward


def can_be_resident(encoder: object, whole: nn.Module, device: torch.device) -> bool:
    """Whether the encoder is nothing but its two halves, and its layers will run on the triton back end.

    No part of the ``whole`` model may have a hook, which a replay would not call. Whether a cell can be compiled is
    known only once it is given its input.
    """
    if not isinstance(encoder, LayoutEncoder) or not encoder.is_in_halves:
        return False
    layers = [module for module in encoder.modules() if isinstance(module, TreeLayer)]
    return (
        bool(layers)
        and all(backend_for(layer.backend, device) is TRITON for layer in layers)
        and all(weight.dtype == torch.float32 and weight.is_contiguous() for weight in whole.parameters())
        and not any(map(internals.has_call_hooks, whole.modules()))
        and not any(map(internals.has_hooks, whole.parameters()))
    )
