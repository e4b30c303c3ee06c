"""What happens to the words of each training batch, so that a model cannot lean on any one of them."""

import re
import warnings
from dataclasses import replace

import numpy as np
import torch

from treeprobe.graphs.forest import Indices
from treeprobe.models.batch import Batch
from treeprobe.models.words.embedding import UNKNOWN, Embedding, Vocabulary
from treeprobe.tasks.agreement.dataset import Dataset
from treeprobe.tasks.agreement.settings import Settings

_REGULAR_SHARE = 0.75


def _plural(noun: str) -> str:
    return re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"


def swappable_nouns(dataset: Dataset, vocabulary: Vocabulary) -> list[Indices]:
    """The rows of the singular nouns and of the plural ones, each once, so that a rare noun is drawn as often as any.

    They are the items' nouns and, in a language whose plurals end in -s, the vocabulary's pairs such as fern and ferns.
    A few thousand items hold too few nouns to teach where the number lies in a vector.
    """
    corpus = dataset.corpus
    rows = vocabulary.rows(corpus.types)
    others, *nouns = (np.unique(corpus.tokens[dataset.nouns == number]) for number in (-1, 0, 1))
    singular, plural = rows[nouns[0]], rows[nouns[1]]
    if sum(corpus.types[noun].endswith("s") for noun in nouns[1]) > _REGULAR_SHARE * len(plural):
        never_nouns = np.setdiff1d(rows[others], np.concatenate([singular, plural]))
        known = set(vocabulary.words)
        stems = [
            word for word in vocabulary.words if re.fullmatch(r"[a-z]{2,}[a-rt-z]", word) and _plural(word) in known
        ]
        pairs = np.stack([vocabulary.rows(stems), vocabulary.rows(map(_plural, stems))])
        pairs = pairs[:, ~np.isin(pairs, never_nouns).any(0)]
        singular, plural = np.append(singular, pairs[0]), np.append(plural, pairs[1])
    # A row that stands for both numbers, such as that of "species", would hide the answer.
    return [np.setdiff1d(singular, plural), np.setdiff1d(plural, singular)]


class Noise:
    """Noun swaps, then word dropout. What a step draws depends on its number alone, so a resumed run repeats it."""

    def __init__(self, settings: Settings, dataset: Dataset, embedding: Embedding):
        self._settings, self._dataset, self._embedding = settings, dataset, embedding
        self._unknown = embedding.vocabulary.rows([UNKNOWN])
        self._nouns = swappable_nouns(dataset, embedding.vocabulary) if settings.noun_swaps else []
        if not all(map(len, self._nouns)):
            warnings.warn("no noun can be swapped; that needs items that mark nouns of both numbers", stacklevel=2)
            self._nouns = []

    def __call__(self, batch: Batch, chosen: Indices, step: int) -> Batch:
        settings = self._settings
        if self._nouns:
            random = np.random.default_rng([settings.seed, 4, step])
            numbers = self._dataset.nouns[self._dataset.corpus.places(chosen)]
            swapped = random.random(len(numbers)) < settings.noun_swaps
            words = [np.flatnonzero(swapped & (numbers == number)) for number in (0, 1)]
            rows = [random.choice(pool, len(places)) for pool, places in zip(self._nouns, words)]
            batch = self._replaced(batch, np.concatenate(words), np.concatenate(rows))
        if settings.word_dropout:
            dropped = np.random.default_rng([settings.seed, 3, step]).random(len(batch.tokens)) < settings.word_dropout
            dropped[batch.focus_words] = False
            batch = self._replaced(batch, np.flatnonzero(dropped), self._unknown)
        return batch

    def _replaced(self, batch: Batch, words: Indices, rows: Indices) -> Batch:
        """The words get the vectors of these rows of the table: one each, or one for all."""
        tokens = batch.tokens.copy()
        tokens[words] = len(batch.vectors) + np.arange(len(rows))
        # Constants, since a step may name each row of a learned table only once.
        return replace(batch, vectors=torch.cat([batch.vectors, self._embedding(rows).detach()]), tokens=tokens)
