"""Swaps and word dropout on the device."""

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.forest import starts
from treeprobe.tasks.classification.noise import Noise


class ResidentNoise:
    """``Noise`` in fixed shapes. It draws from the device's random numbers, which a checkpoint stores."""

    def __init__(self, noise: Noise):
        corpus, device = noise.batcher.corpus, noise.batcher.embedding.device
        self._dropout, self._unknown, self._swaps = noise.settings.word_dropout, int(noise.unknown[0]), noise.swaps
        self.columns = []
        """What it needs to know of each word: whether it may be dropped, and then its pool."""
        if self._dropout or self._swaps:
            self.columns.append(np.ones(len(corpus.tokens), np.int8))
            self.columns[0][(corpus.offsets[:-1] + corpus.focus)[corpus.focus >= 0]] = 0
        if self._swaps:
            self.columns.append(self._swaps.pool_of_word)
            self._pools = torch.from_numpy(np.concatenate(self._swaps.pools)).to(device, torch.int32)
            self._bounds = torch.from_numpy(starts(list(map(len, self._swaps.pools)))).to(device, torch.int32)

    def __call__(self, words: Tensor) -> Tensor | None:
        """For each of a batch's words, the row of the vocabulary that replaces it, or -1. None if there is no noise."""
        if not self.columns:
            return None
        dropping, swapping, choosing = torch.rand(3, words.shape[1], device=words.device)
        rows = torch.full_like(words[0], -1)
        if self._swaps:
            pool = words[2].clamp(min=0)
            first, stop = self._bounds.index_select(0, pool), self._bounds[1:].index_select(0, pool)
            drawn = self._pools.index_select(0, torch.minimum(first + (choosing * (stop - first)).int(), stop - 1))
            rows = drawn.where((words[2] >= 0) & (swapping < self._swaps.share), rows)
        return rows.masked_fill((words[1] > 0) & (dropping < self._dropout), self._unknown)
