"""The word input that a run's settings ask for: learned vectors, a file's, or a transformer's."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from treeprobe.graphs.corpus import Corpus
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.progress import Reporter
from treeprobe.models.words.contextual import ContextualEmbedding, sentences_of
from treeprobe.models.words.contextual_cache import ContextualCache
from treeprobe.models.words.embedding import Embedding
from treeprobe.models.words.vectors import read_vectors
from treeprobe.tasks.classification.settings import Settings


def open_contextual(settings: Settings, device: torch.device) -> ContextualEmbedding | None:
    """The transformer's layer that the settings name, if any. No sentence is read yet."""
    if settings.contextual is None:
        return None
    cache = ContextualCache(settings.contextual, settings.contextual_dtype, device)
    return ContextualEmbedding(cache, settings.layer).to(device)


def new_word_input(
    settings: Settings, corpus: Corpus, vectors: StrPath | None, contextual: ContextualEmbedding | None
) -> Embedding:
    """The word input of a model that is to be trained on this corpus."""
    if contextual is not None:
        if settings.rescale_vectors:
            contextual.standardise(corpus)
        return contextual
    if vectors is None:
        return Embedding.from_scratch(dict(zip(corpus.types, corpus.counts().tolist())), backoff=settings.backoff)
    table = read_vectors(vectors, keep_blanks=not settings.backoff)
    if table.duplicates:
        warnings.warn(f"{vectors}: {table.duplicates:,} rows repeat an earlier word and were skipped", stacklevel=4)
    return Embedding.pretrained(
        table, backoff=settings.backoff, rescale=settings.rescale_vectors, ending_weight=settings.ending_weight
    )


def stored_word_input(names: Mapping[str, Any], state: Mapping[str, Tensor]) -> Embedding:
    return (ContextualEmbedding if "contextual" in names else Embedding).restored(names, state)


def cache_layers(
    settings: Settings,
    corpora: Iterable[Corpus],
    layers: Iterable[int | None],
    device: torch.device | str = "cpu",
    report: Reporter | None = None,
) -> int:
    """Cache several layers of the settings' transformer in one pass. Returns how many sentences it had to read."""
    if settings.contextual is None:
        return 0
    cache = ContextualCache(settings.contextual, settings.contextual_dtype, device)
    return cache.fill((words for corpus in corpora for words in sentences_of(corpus)), layers, report)
