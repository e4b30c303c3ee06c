import numpy as np
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from treeprobe.tasks.agreement.metrics import summarise


def test_scores_equal_scikit_learns():
    random = np.random.default_rng(0)
    plural, predicted, attractors = random.random(500) < 0.8, random.random(500) < 0.6, random.integers(-1, 7, 500)
    result = summarise(plural, predicted, attractors)
    groups = {"0": [0], "1": [1], "2": [2], "3": [3], "4": [4, 5, 6], "any": range(1, 7)}
    for scores, counts in [(result, range(-1, 7)), *((result["by_attractors"][key], groups[key]) for key in groups)]:
        chosen = np.isin(attractors, counts)
        assert scores["items"] == chosen.sum()
        assert scores["accuracy"] == pytest.approx(accuracy_score(plural[chosen], predicted[chosen]))
        assert scores["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(plural[chosen], predicted[chosen]))
        assert scores["majority_baseline"] == pytest.approx(plural[chosen].mean())


def test_a_figure_that_the_items_cannot_give_is_none():
    result = summarise(np.array([True]), np.array([True]), np.array([0]))
    assert (result["accuracy"], result["balanced_accuracy"], result["by_attractors"]["3"]["accuracy"]) == (
        1,
        None,
        None,
    )
