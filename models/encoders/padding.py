"""For encoders that compare every word with every other: sentences of like length, padded together."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from treeprobe.models.batch import Batch
from treeprobe.models.devices import send


class Padding:
    """Groups a batch's sentences by length, so that one long sentence does not make all of them cost its square."""

    def __init__(self, batch: Batch):
        sizes = np.ceil(np.log2(np.maximum(batch.lengths, 32)) * 2)
        self._places, self.real = [], []
        """For each group, [sentences, longest]: which places hold words."""
        order, filled = np.empty(len(batch.tokens), np.int64), 0
        for size in np.unique(sizes):
            lengths, first = batch.lengths[sizes == size, None], batch.offsets[:-1][sizes == size, None]
            steps = np.arange(lengths.max())
            real, places = steps < lengths, first + np.minimum(steps, lengths - 1)
            order[places[real]] = filled + np.flatnonzero(real)
            filled += real.size
            flat, flags = send(batch.vectors.device, places.ravel(), real.ravel().astype(np.int64))
            self._places.append(flat)
            self.real.append(flags.view(real.shape).bool())
        (self._order,) = send(batch.vectors.device, order)

    def pad(self, words: Tensor) -> list[Tensor]:
        """From [words, width] to [sentences, longest, width] for each group."""
        return [words.index_select(0, flat).unflatten(0, real.shape) for flat, real in zip(self._places, self.real)]

    def unpad(self, groups: Sequence[Tensor]) -> Tensor:
        return torch.cat([group.flatten(0, 1) for group in groups]).index_select(0, self._order)
