"""Accuracy, beside the figures that keep it honest on a lopsided set."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.forest import Indices

Flags = NDArray[np.bool_]

ATTRACTOR_GROUPS = {"0": "0", "1": "1", "2": "2", "3": "3", "4": "4+", "any": "any"}
"""Each group's key in results, and its name in tables."""


def attractor_groups(attractors: Indices) -> dict[str, Flags]:
    """Which items have 0, 1, 2, 3, 4 or more, and any attractors. An unknown count is in no group."""
    groups = {str(count): attractors == count for count in range(4)}
    return {**groups, "4": attractors >= 4, "any": attractors >= 1}


def score(plural: Flags, predicted: Flags) -> dict[str, Any]:
    """A figure that the items cannot give is None: balanced accuracy needs both classes."""
    count, plurals, correct = len(plural), int(plural.sum()), plural == predicted
    balanced = (correct[plural].mean() + correct[~plural].mean()) / 2 if 0 < plurals < count else None
    return {
        "items": count,
        "accuracy": float(correct.mean()) if count else None,
        "balanced_accuracy": None if balanced is None else float(balanced),
        "majority_baseline": max(plurals, count - plurals) / count if count else None,
    }


def summarise(plural: Flags, predicted: Flags, attractors: Indices) -> dict[str, Any]:
    """The scores of all the items, and under "by_attractors" those of each group."""
    groups = {name: score(plural[chosen], predicted[chosen]) for name, chosen in attractor_groups(attractors).items()}
    return {**score(plural, predicted), "by_attractors": groups}
