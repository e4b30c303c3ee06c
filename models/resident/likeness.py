"""A small forest that stands in for a corpus, when a compiled cell asks whether it can take the edges' labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from treeprobe.graphs.forest import Forest, starts
from treeprobe.models.backends.programs.matrices import MOST_CHOICES

_LABELS = ("slot", "relation")


def likeness_of(forests: Sequence[Forest]) -> Forest:
    """A lone node, and a tree for each distinct edge and each distinct pair of sister edges, by slot and relation.

    Pairs matter to a cell that needs sisters in different places. It has ``MOST_CHOICES`` places at most, so sisters
    that are further apart than that need no pair.
    """
    names = [name for name in _LABELS if all(getattr(forest, name) is not None for forest in forests)]
    firsts = starts([len(forest) for forest in forests])
    parents = np.concatenate([each.parent + first * (each.parent >= 0) for each, first in zip(forests, firsts)])
    children = np.argsort(parents, kind="stable")[np.count_nonzero(parents < 0) :]
    labels = {name: np.concatenate([getattr(forest, name) for forest in forests])[children] for name in names}
    parents, keys = parents[children], np.zeros(len(children), np.int64)
    for values in labels.values():
        keys = keys * 2**32 + values
    _, singles, kinds = np.unique(keys, return_index=True, return_inverse=True)
    lags = range(1, MOST_CHOICES + 1)
    codes = [(kinds[:-lag] * len(singles) + kinds[lag:])[parents[:-lag] == parents[lag:]] for lag in lags]
    left, right = np.divmod(np.unique(np.concatenate(codes)), len(singles))

    edges, trees = np.concatenate([singles, singles[left], singles[right]]), len(singles) + len(left)
    above = np.concatenate([np.arange(trees), np.arange(len(singles), trees)])
    forest = Forest.from_parents(np.concatenate([np.full(trees + 1, -1), above]))
    found = {name: np.pad(values[edges], (trees + 1, 0)) for name, values in labels.items()}
    return replace(forest, slot=found.get("slot"), relation=found.get("relation"))
