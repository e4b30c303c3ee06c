"""The nouns that can stand in for one another in training, since they have the same number."""

import re
import warnings

import numpy as np

from treeprobe.graphs.forest import Indices
from treeprobe.models.words.embedding import Vocabulary
from treeprobe.tasks.agreement.dataset import Dataset
from treeprobe.tasks.classification.noise import Swaps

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


def noun_swaps(dataset: Dataset, vocabulary: Vocabulary, share: float) -> Swaps | None:
    pools = swappable_nouns(dataset, vocabulary)
    if not all(map(len, pools)):
        warnings.warn("no noun can be swapped; that needs items that mark nouns of both numbers", stacklevel=2)
        return None
    return Swaps(share, dataset.nouns, pools)
