"""A frozen transformer as the word input: a word's vector depends on its whole sentence."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.corpus import Corpus
from treeprobe.graphs.forest import Indices
from treeprobe.models.words.contextual_cache import ContextualCache
from treeprobe.models.words.embedding import MASK, UNKNOWN, Embedding, Vocabulary
from treeprobe.models.words.shards import sentence_key

_LENGTH = 5.0
"""The root mean square length of a standardised vector, which is that of a rescaled table's."""
_SAMPLE = 2000
"""About how many sentences the means and deviations are taken from."""


def sentences_of(corpus: Corpus) -> list[list[str]]:
    words, bounds = np.array(corpus.types, object)[corpus.tokens].tolist(), corpus.offsets.tolist()
    return [words[start:stop] for start, stop in pairwise(bounds)]


class _OpenVocabulary(Vocabulary):
    """A transformer can spell any word, so only one that its source had already replaced is unknown."""

    def unknown_share(self, corpus: Corpus) -> float:
        counts = dict(zip(corpus.types, corpus.counts().tolist()))
        return float(counts.get(UNKNOWN, 0) / max(1, len(corpus.tokens) - counts.get(MASK, 0)))


class ContextualEmbedding(Embedding):
    """One layer of a transformer. Its table holds only the zeros that word dropout puts in a word's place.

    The transformer is no part of the module, so a run stores its name and revision but not its weights.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, cache: ContextualCache, layer: int | None = None):
        vocabulary, width = _OpenVocabulary([]), cache.shape.width
        super().__init__(vocabulary, torch.zeros(len(vocabulary), width))
        self.cache, self.layer = cache, cache.layer_number(layer)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    @property
    def can_mask(self) -> bool:
        return self.cache.shape.has_mask

    def names(self) -> dict[str, Any]:
        cache = self.cache
        model = {"name": cache.name, "revision": cache.revision, "layer": self.layer, "dtype": cache.dtype}
        return {**super().names(), "contextual": model}

    @classmethod
    def restored(cls, names: Mapping[str, Any], state: Mapping[str, Tensor]) -> "ContextualEmbedding":
        """The embedding that a run stored, with the same revision of its transformer."""
        model = names["contextual"]
        embedding = cls(ContextualCache(model["name"], model["dtype"], revision=model["revision"]), model["layer"])
        embedding.load_state_dict(state)
        return embedding

    def _cached(self, corpus: Corpus) -> Callable[[Indices], Tensor]:
        sentences = sentences_of(corpus)
        self.cache.device = self.device
        self.cache.fill(sentences, [self.layer])
        shards, keys = self.cache.shards(self.layer), list(map(sentence_key, sentences))
        none = torch.empty(0, self.width, dtype=torch.bfloat16)
        return lambda chosen: torch.cat([none, *(shards[keys[number]] for number in chosen.tolist())])

    def standardise(self, corpus: Corpus) -> None:
        """From now on, centre each dimension and give all the same spread, as measured on this corpus.

        A few dimensions of a transformer's states are far larger than the rest, by a factor that varies with the layer.
        """
        sample = self._cached(corpus)(np.arange(0, len(corpus), max(1, len(corpus) // _SAMPLE))).float()
        deviation, mean = torch.std_mean(sample, 0, correction=0)
        self.mean.copy_(mean)
        self.scale.copy_(_LENGTH / self.width**0.5 / deviation.where(deviation > 1e-6, 1))

    def in_context(self, corpus: Corpus) -> Callable[[Indices], Tensor]:
        cached = self._cached(corpus)
        return lambda chosen: cached(chosen).to(self.device).float().sub_(self.mean).mul_(self.scale)
