"""The classifier: word vectors, an encoder, and a head."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from treeprobe.graphs.corpus import Corpus
from treeprobe.graphs.forest import Indices
from treeprobe.models.batch import Batch, Batcher
from treeprobe.models.encoders import Encoder, EncoderConfig
from treeprobe.models.encoders.registry import find_stored_encoder
from treeprobe.models.words.embedding import Embedding
from treeprobe.tasks.classification.heads import Head, LogisticHead
from treeprobe.tasks.classification.settings import Settings

WORD_INPUT = "embedding."
"""How the word input's keys begin in a classifier's state dict."""

_SCORING_WORDS = 8192
"""About how many words a batch holds when nothing is being learned."""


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

    def batcher(self, corpus: Corpus) -> Batcher:
        return Batcher(corpus, self.embedding, self.labels)

    @torch.no_grad()
    def log_odds(self, batcher: Batcher, chosen: Indices | None = None) -> NDArray[np.float64]:
        """Score the chosen sentences, or all, in evaluation mode. Validation and prediction both come here."""
        was_training = self.training
        self.eval()
        logits = torch.cat([self(batch) for batch in scoring_batches(batcher, chosen)])
        self.train(was_training)
        return logits.cpu().numpy().astype(np.float64)


def scoring_batches(batcher: Batcher, chosen: Indices | None = None) -> Iterator[Batch]:
    """Large batches in order, each bounded in words so that long sentences cannot exhaust memory."""
    chosen = np.arange(len(batcher.corpus)) if chosen is None else chosen
    filled = np.cumsum(np.diff(batcher.corpus.offsets)[chosen]) // _SCORING_WORDS
    return map(batcher, np.split(chosen, np.flatnonzero(np.diff(filled)) + 1))
