"""Scoring as a CUDA graph whose only input is the sentences' numbers."""

from typing import cast

import torch
from torch import Tensor

from treeprobe.graphs.forest import Indices
from treeprobe.models.backends.triton.rows import gather
from treeprobe.models.batch import Batcher
from treeprobe.models.comparison import require_close
from treeprobe.models.encoders.layouts import LayoutEncoder
from treeprobe.models.layers import using_backend
from treeprobe.models.resident.corpus import Capacity, ResidentCorpus
from treeprobe.models.resident.replay import Replays, give_up
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.scoring import SCORING_WORDS, Scorer


class ResidentScorer(Scorer):
    """If it fails its check against the ``torch`` back end, or its recording, it goes on eagerly."""

    path = "resident"

    def __init__(self, model: Classifier, batcher: Batcher):
        super().__init__(model, batcher)
        self._corpus: ResidentCorpus | None = None
        self._replays, self._checked = Replays(model), False

    def outputs(self, chosen: Indices, batch_size: int | None = None) -> Tensor:
        if self.path == "resident" and len(chosen):
            corpus = self.batcher.corpus
            try:
                return self._replayed(chosen, batch_size or max(1, SCORING_WORDS * len(corpus) // len(corpus.tokens)))
            except Exception as error:  # whatever went wrong, the eager path either works or gives its own error
                give_up("scoring", error)
                self.path = "eager"
        return super().outputs(chosen, batch_size)

    def _replayed(self, chosen: Indices, batch_size: int) -> Tensor:
        self._corpus = self._corpus or ResidentCorpus(cast(LayoutEncoder, self.model.encoder), self.batcher)
        if not self._checked:
            with using_backend(self.model, "torch"):
                expected = self.model(self.batcher(chosen[:batch_size]))
        parts = [self._replays(self._outputs, *batch).clone() for batch in self._corpus.batches(chosen, batch_size)]
        if not self._checked:
            require_close("scores", parts[:1], [expected])
            self._checked = True
        return torch.cat(parts)

    def _outputs(self, chosen: Tensor, capacity: Capacity) -> Tensor:
        batch, (table,) = cast(ResidentCorpus, self._corpus).batch(chosen, capacity), self.model.embedding.parameters()
        encoded = cast(LayoutEncoder, self.model.encoder).encode(gather(table, batch.words[0]), batch.layouts)
        outputs: Tensor = self.model.readout(encoded)
        return outputs.squeeze(1)
