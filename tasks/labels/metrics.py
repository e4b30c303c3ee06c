"""Scores for any number of classes."""

from typing import TypedDict

import numpy as np

from treeprobe.graphs.forest import Indices
from treeprobe.tasks.classification.metrics import Classes, Scores, score


class LabelScores(Scores):
    macro_f1: float | None
    """The mean F1 of the classes that occur among the labels or the predictions."""


class ClassScores(TypedDict):
    """A figure whose denominator is zero is None."""

    items: int
    precision: float | None
    recall: float | None
    f1: float | None


def confusion_matrix(targets: Classes, predicted: Classes, count: int) -> Indices:
    """A row for each true class, and a column for each predicted one."""
    return np.bincount(targets * count + predicted, minlength=count * count).reshape(count, count)


def class_scores(targets: Classes, predicted: Classes, count: int = 0) -> list[ClassScores]:
    count = max(count, int(targets.max(initial=0)) + 1, int(predicted.max(initial=0)) + 1)
    counts = (
        np.bincount(each, minlength=count).tolist() for each in (targets[targets == predicted], targets, predicted)
    )
    return [
        {
            "items": true,
            "precision": right / said if said else None,
            "recall": right / true if true else None,
            "f1": 2 * right / (true + said) if true + said else None,
        }
        for right, true, said in zip(*counts)
    ]


def label_scores(targets: Classes, predicted: Classes) -> LabelScores:
    f1 = [each["f1"] for each in class_scores(targets, predicted) if each["f1"] is not None]
    return {**score(targets, predicted), "macro_f1": float(np.mean(f1)) if f1 else None}
