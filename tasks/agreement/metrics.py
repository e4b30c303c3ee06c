"""Scores broken down by the number of attractors."""

from treeprobe.graphs.forest import Indices
from treeprobe.tasks.classification.metrics import Flags, Scores, score

ATTRACTOR_GROUPS = {"0": "0", "1": "1", "2": "2", "3": "3", "4": "4+", "any": "any"}
"""Each group's key in results, and its name in tables."""


def attractor_groups(attractors: Indices) -> dict[str, Flags]:
    """Which items have 0, 1, 2, 3, 4 or more, and any attractors. An unknown count is in no group."""
    groups = {str(count): attractors == count for count in range(4)}
    return {**groups, "4": attractors >= 4, "any": attractors >= 1}


class AttractorScores(Scores):
    by_attractors: dict[str, Scores]


def summarise(plural: Flags, predicted: Flags, attractors: Indices) -> AttractorScores:
    groups = {name: score(plural[chosen], predicted[chosen]) for name, chosen in attractor_groups(attractors).items()}
    return {**score(plural, predicted), "by_attractors": groups}
