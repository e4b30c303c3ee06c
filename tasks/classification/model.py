"""The classifier: word vectors, an encoder, and a head."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from treeprobe.graphs.corpus import Corpus
from treeprobe.graphs.forest import Indices
from treeprobe.models.batch import Batch, Batcher
from treeprobe.models.encoders import Encoder, EncoderConfig
from treeprobe.models.encoders.layouts import can_be_resident
from treeprobe.models.encoders.registry import find_stored_encoder
from treeprobe.models.words.embedding import Embedding
from treeprobe.tasks.classification.heads import Head, LogisticHead
from treeprobe.tasks.classification.scoring import choose_scorer
from treeprobe.tasks.classification.settings import Settings

WORD_INPUT = "embedding."
"""How the word input's keys begin in a classifier's state dict."""


class Classifier(nn.Module):
    """Gives each sentence's log-odds: with two classes, one number, for the second class."""

    def __init__(
        self,
        settings: Settings,
        embedding: Embedding,
        labels: Sequence[str] = ("",),
        backend: str | None = None,
        *,
        encoder: type[Encoder] | None = None,
        head: Callable[[int], Head] = LogisticHead,
    ):
        """``encoder`` is the class that the settings name. Only a registered one can be left out."""
        super().__init__()
        config = EncoderConfig(embedding.width, settings.hidden_size, backend, len(labels), settings.encoder_options)
        self.labels = list(labels)
        self.embedding = embedding
        self.encoder = (encoder or find_stored_encoder(settings.encoder))(config)
        self.readout = head(self.encoder.output_size)

    def forward(self, batch: Batch) -> Tensor:
        logits: Tensor = self.readout(self.encoder(batch))
        return logits.squeeze(1)

    def can_be_resident(self) -> bool:
        """Whether its training and scoring can be replayed on its device."""
        return can_be_resident(self.encoder, self, self.embedding.device)

    def batcher(self, corpus: Corpus) -> Batcher:
        return Batcher(corpus, self.embedding, self.labels)

    def log_odds(self, batcher: Batcher, chosen: Indices | None = None) -> NDArray[np.float64]:
        """Score the chosen sentences, or all, in evaluation mode."""
        return choose_scorer(self, batcher).log_odds(chosen)
