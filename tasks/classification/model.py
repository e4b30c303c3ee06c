"""The classifier: word vectors, an encoder, and a head."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from treeprobe.graphs.corpus import NO_FOCUS, Corpus
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Indices
from treeprobe.models.batch import Batch, Batcher
from treeprobe.models.encoders import Encoder, EncoderConfig
from treeprobe.models.encoders.focus import depends_on_focus
from treeprobe.models.encoders.layouts import can_be_resident
from treeprobe.models.encoders.registry import find_stored_encoder, is_built_in
from treeprobe.models.encoders.stacks import OwnOptions
from treeprobe.models.words.contextual import ContextualEmbedding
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
        kind = encoder or find_stored_encoder(settings.encoder)
        options = settings.encoder_options if is_built_in(kind) else OwnOptions(settings.encoder_options)
        config = EncoderConfig(embedding.width, settings.hidden_size, backend, len(labels), options)
        self.labels = list(labels)
        self.embedding = embedding
        self.encoder = kind(config)
        self.readout = head(self.encoder.output_size)

    def forward(self, batch: Batch) -> Tensor:
        logits: Tensor = self.readout(self.encoder(batch))
        return logits.squeeze(1)

    def can_be_resident(self) -> bool:
        """Whether its training and scoring can be replayed on its device."""
        if isinstance(self.embedding, ContextualEmbedding):  # a replay looks its vectors up in the table
            return False
        return can_be_resident(self.encoder, self, self.embedding.device)

    def batcher(self, corpus: Corpus) -> Batcher:
        batcher = Batcher(corpus, self.embedding, self.labels)
        self._require_needed_focus(batcher)
        return batcher

    def _require_needed_focus(self, batcher: Batcher) -> None:
        """A user's encoder that takes a focus of -1 for a position would read the wrong word, and never say so."""
        kind, lacking = type(self.encoder), np.flatnonzero(batcher.corpus.focus == NO_FOCUS)
        if not len(lacking) or is_built_in(kind) or kind.focus_optional:
            return
        if depends_on_focus(self.encoder, batcher(lacking[:: -(-len(lacking) // 8)])):
            cause = f"{kind.__name__} reads at the focus word, but {len(lacking):,} sentences have none"
            raise InputError(f"{cause}; give each one, or handle a focus of -1 and set focus_optional = True")

    def log_odds(self, batcher: Batcher, chosen: Indices | None = None) -> NDArray[np.float64]:
        """Score the chosen sentences, or all, in evaluation mode."""
        return choose_scorer(self, batcher).log_odds(chosen)
