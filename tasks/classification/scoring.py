"""A classifier's answers for a corpus, when nothing is being learned."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treeprobe.graphs.forest import Indices
from treeprobe.models.batch import Batch, Batcher

if TYPE_CHECKING:
    from treeprobe.tasks.classification.model import Classifier

SCORING_WORDS = 8192
"""About how many words a batch holds."""


def scoring_batches(batcher: Batcher, chosen: Indices | None = None) -> Iterator[Batch]:
    """Large batches in order, each bounded in words so that long sentences cannot exhaust memory."""
    chosen = np.arange(len(batcher.corpus)) if chosen is None else chosen
    filled = np.cumsum(np.diff(batcher.corpus.offsets)[chosen]) // SCORING_WORDS
    return map(batcher, np.split(chosen, np.flatnonzero(np.diff(filled)) + 1))


class Scorer:
    """Scores eagerly. Another way overrides ``outputs``, and is chosen in ``choose_scorer``."""

    path = "eager"

    def __init__(self, model: "Classifier", batcher: Batcher):
        self.model, self.batcher = model, batcher

    @torch.no_grad()
    def log_odds(self, chosen: Indices | None = None) -> NDArray[np.float64]:
        """Score the chosen sentences, or all, in evaluation mode. Validation and prediction both come here."""
        was_training = self.model.training
        self.model.eval()
        logits = self.outputs(np.arange(len(self.batcher.corpus)) if chosen is None else chosen)
        self.model.train(was_training)
        return logits.cpu().numpy().astype(np.float64)

    def outputs(self, chosen: Indices, batch_size: int | None = None) -> Tensor:
        """The model's outputs, on its device, for a caller that has turned gradients off."""
        if batch_size is None:
            batches = scoring_batches(self.batcher, chosen)
        else:
            batches = (self.batcher(chosen[start : start + batch_size]) for start in range(0, len(chosen), batch_size))
        return torch.cat([self.model(batch) for batch in batches])


def choose_scorer(model: "Classifier", batcher: Batcher) -> Scorer:
    """The fastest scorer for this model, for as long as it stays on its device."""
    if model.can_be_resident():
        from treeprobe.tasks.classification.resident.scorer import ResidentScorer

        return ResidentScorer(model, batcher)
    return Scorer(model, batcher)
