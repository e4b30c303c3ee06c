"""The baseline that any labelled sentences have: which words occur."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

BAG_OF_WORDS = "bag of words"

_STRENGTHS = (1.0, 0.03, 0.1, 0.3, 3.0, 10.0)

Bags = tuple[Sequence[Sequence[str]], Sequence[Any]]
"""Each sentence's words, and each one's class."""


def bag_of_words(train: Bags, valid: Bags, test: Iterable[Sequence[str]]) -> NDArray[np.float64]:
    """Logistic regression, with the penalty that gives the least validation loss.

    With two classes it gives the second's log-odds, and with more a score for each, in their sorted order.
    """
    counter = CountVectorizer(analyzer=list, binary=True)
    counts = counter.fit_transform(train[0])
    with threadpool_limits(1):
        strengths = _STRENGTHS if valid[0] else _STRENGTHS[:1]
        models = [LogisticRegression(C=strength, max_iter=1000).fit(counts, train[1]) for strength in strengths]
    if valid[0]:
        held_out = counter.transform(valid[0])
        models.sort(key=lambda model: log_loss(valid[1], model.predict_proba(held_out), labels=model.classes_))
    return np.asarray(models[0].decision_function(counter.transform(test)), np.float64)
