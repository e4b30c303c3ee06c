"""Accuracy, beside the figures that keep it honest on a lopsided set."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Classes = NDArray[np.bool_ | np.int64]
"""Each example's class, numbered from 0."""


class Scores(TypedDict):
    """A figure that the examples cannot give is None: balanced accuracy needs two classes."""

    items: int
    accuracy: float | None
    balanced_accuracy: float | None
    majority_baseline: float | None


def score(targets: Classes, predicted: Classes) -> Scores:
    correct, (classes, counts) = targets == predicted, np.unique(targets, return_counts=True)
    recalls = [correct[targets == each].mean() for each in classes]
    return {
        "items": len(targets),
        "accuracy": float(correct.mean()) if recalls else None,
        "balanced_accuracy": float(np.mean(recalls)) if len(recalls) > 1 else None,
        "majority_baseline": int(counts.max()) / len(targets) if recalls else None,
    }
