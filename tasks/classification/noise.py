"""What happens to the words of each training batch, so that a model cannot lean on any one of them."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from treeprobe.graphs.forest import Indices
from treeprobe.models.batch import Batch, Batcher
from treeprobe.models.words.embedding import UNKNOWN
from treeprobe.tasks.classification.settings import Settings


@dataclass(frozen=True)
class Swaps:
    """In each step, this share of the words that have a pool give way to a random word from it."""

    share: float
    pool_of_word: NDArray[np.int8]
    """For each word of the corpus, its pool's number, or -1."""
    pools: list[Indices]
    """Each pool's rows of the vocabulary."""


class Noise:
    """Swaps, then word dropout. What a step draws depends on its number alone, so a resumed run repeats it."""

    def __init__(self, settings: Settings, batcher: Batcher, swaps: Swaps | None = None):
        self.settings, self.batcher, self.swaps = settings, batcher, swaps
        self.unknown = batcher.embedding.vocabulary.rows([UNKNOWN])

    def __call__(self, batch: Batch, chosen: Indices, step: int) -> Batch:
        settings, swaps = self.settings, self.swaps
        if swaps:
            random = np.random.default_rng([settings.seed, 4, step])
            numbers = swaps.pool_of_word[self.batcher.corpus.places(chosen)]
            swapped = random.random(len(numbers)) < swaps.share
            words = [np.flatnonzero(swapped & (numbers == number)) for number in range(len(swaps.pools))]
            rows = [random.choice(pool, len(places)) for pool, places in zip(swaps.pools, words)]
            batch = self.replaced(batch, np.concatenate(words), np.concatenate(rows))
        if settings.word_dropout:
            dropped = np.random.default_rng([settings.seed, 3, step]).random(len(batch.tokens)) < settings.word_dropout
            dropped[batch.given_focus_words] = False
            batch = self.replaced(batch, np.flatnonzero(dropped), self.unknown)
        return batch

    def replaced(self, batch: Batch, words: Indices, rows: Indices) -> Batch:
        """The words get the vectors of these rows of the table: one each, or one for all."""
        tokens = batch.tokens.copy()
        tokens[words] = len(batch.vectors) + np.arange(len(rows))
        # Constants, since a step may name each row of a learned table only once.
        return replace(batch, vectors=torch.cat([batch.vectors, self.batcher.embedding(rows).detach()]), tokens=tokens)
