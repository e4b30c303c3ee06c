"""Intervals and tests that count both sources of chance: which documents were sampled, and which seeds.

A mean over seeds and items has a variance over documents (by a jackknife that leaves out each in turn) and one over
seeds. Each gives a t margin with its own degrees of freedom, and the margins add in squares (Banerjee 1961). With three
seeds, Satterthwaite's pooled degrees of freedom cover only about 90% of the time, and a bootstrap is narrower still.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

from treeprobe.graphs.forest import Indices
from treeprobe.tasks.classification.metrics import Classes

Values = NDArray[np.float64]

LEVEL = 0.95
_LEAST_P = 1e-16


@dataclass(frozen=True)
class Estimate:
    """What the data cannot give is None: an interval needs each class in at least two documents."""

    value: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """For a difference: two-sided, against none."""
    note: str = ""
    by_seed: tuple[float, ...] = field(default=(), compare=False)
    """For a score: each seed's own."""


@dataclass(frozen=True)
class _Spread:
    mean: float
    parts: list[tuple[float, float]]
    """Each source's standard error and degrees of freedom. Empty if the documents are too few."""
    size: float
    """How many items of equal weight would say as much, were they independent."""
    by_seed: tuple[float, ...]

    def margin(self, risk: float = 1 - LEVEL) -> float:
        return math.hypot(*(error * stdtrit(freedom, risk / 2) for error, freedom in self.parts))


def _spread(scores: Values, classes: Indices, documents: Indices) -> _Spread:
    """``scores`` is [seeds, items]. The statistic is the mean, over the classes, of each class's mean score."""
    classes, documents = (np.unique(labels, return_inverse=True)[1] for labels in (classes, documents))
    shape = classes.max() + 1, documents.max() + 1
    pairs = classes * shape[1] + documents
    counts, sums = (np.bincount(pairs, w, shape[0] * shape[1]).reshape(shape) for w in (None, scores.mean(0)))
    totals = counts.sum(1, keepdims=True)
    weights = 1 / (len(totals) * totals[classes, 0])
    by_seed, size = scores @ weights, float(1 / (weights**2).sum())
    if (counts == totals).any():
        return _Spread(float(by_seed.mean()), [], size, tuple(by_seed.tolist()))

    left_out = ((sums.sum(1, keepdims=True) - sums) / (totals - counts)).mean(0)
    # A few large documents say less about the variance than as many equal ones.
    effective_documents = 1 / (np.bincount(documents, weights) ** 2).sum()
    parts = [(math.sqrt((shape[1] - 1) * left_out.var()), max(1.0, effective_documents - 1))]
    if len(by_seed) > 1:
        parts.append((float(DescrStatsW(by_seed).std_mean), len(by_seed) - 1))
    return _Spread(float(by_seed.mean()), parts, size, tuple(by_seed.tolist()))


def f1_credit(targets: Classes, predicted: Classes) -> Values:
    """Macro-F1 plus each item's influence on it. These have macro-F1 as their mean, and to first order its variance."""
    true, said = np.unique(np.stack([targets, predicted]), return_inverse=True)[1].reshape(2, -1)
    right, mentions = true == said, np.bincount(np.concatenate([true, said])) / len(true)
    f1 = 2 * np.bincount(true, right, len(mentions)) / len(true) / mentions
    influence = (2 * right - f1[true]) / mentions[true] - f1[said] / mentions[said]
    credit: Values = f1.mean() + influence / len(f1)
    return credit


def accuracy(correct: Values, classes: Indices, documents: Indices) -> Estimate:
    """With Wilson's interval at the effective number of items (Korn and Graubard 1998), which stays within 0 and 1."""
    spread = _spread(correct, classes, documents)
    share, z = min(1.0, abs(round(spread.mean, 12))), ndtri((1 - LEVEL) / 2)
    if not spread.parts:
        return Estimate(share, by_seed=spread.by_seed)
    size = spread.size * (z / stdtrit(spread.parts[0][1], (1 - LEVEL) / 2)) ** 2
    if 0 < share < 1 and spread.margin():
        size = min(size, share * (1 - share) * (z / spread.margin()) ** 2)
    low, high = proportion_confint(share * size, size, 1 - LEVEL, "wilson")
    return Estimate(share, max(0.0, min(share, float(low))), min(1.0, max(share, float(high))), by_seed=spread.by_seed)


def difference(gains: Values, classes: Indices, documents: Indices) -> Estimate:
    """``gains`` is one model's scores less another's, on the same items and with the same seeds."""
    spread = _spread(gains, classes, documents)
    mean = round(spread.mean, 12)
    if not spread.parts:
        return Estimate(mean)
    # Two models that agree on every item here could still differ on one in as many more.
    (error, freedom), *over_seeds = spread.parts
    spread = replace(spread, parts=[(max(error, 1 / spread.size), freedom), *over_seeds])

    def excess(log_risk: float) -> float:
        return spread.margin(math.exp(log_risk)) - abs(mean)

    # The risk at which the interval would just reach zero.
    least = math.log(_LEAST_P)
    p = 1.0 if excess(0) >= 0 else _LEAST_P if excess(least) <= 0 else math.exp(brentq(excess, least, 0, xtol=1e-9))
    return Estimate(mean, max(-1.0, mean - spread.margin()), min(1.0, mean + spread.margin()), p)
