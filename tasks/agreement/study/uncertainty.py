"""Intervals and tests that count both sources of chance: which documents were sampled, and which seeds.

The variance of a mean over seeds and items is taken as the sum of its variance over documents (by a jackknife that
leaves out each in turn) and its variance over seeds, with Satterthwaite's degrees of freedom. That is Clark's (1973)
min F'. A bootstrap would be too narrow with three seeds, and have no width at all for a perfect score.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm, t
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

from treeprobe.graphs.forest import Indices

Values = NDArray[np.float64]

LEVEL = 0.95


@dataclass(frozen=True)
class Estimate:
    """What the data cannot give is None: an interval needs each class in at least two documents."""

    value: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """For a difference: two-sided, against none."""


@dataclass(frozen=True)
class _Spread:
    mean: float
    variance: float | None
    freedom: float
    size: float
    """How many items of equal weight would say as much, were they independent."""


def _spread(scores: Values, classes: Indices, documents: Indices) -> _Spread:
    """``scores`` is [seeds, items]. The statistic is the mean, over the classes, of each class's mean score."""
    classes, documents = (np.unique(labels, return_inverse=True)[1] for labels in (classes, documents))
    shape = classes.max() + 1, documents.max() + 1
    cells = classes * shape[1] + documents
    counts, sums = (np.bincount(cells, w, shape[0] * shape[1]).reshape(shape) for w in (None, scores.mean(0)))
    totals = counts.sum(1, keepdims=True)
    weights = 1 / (len(totals) * totals[classes, 0])
    by_seed, size = scores @ weights, float(1 / (weights**2).sum())
    if (counts == totals).any():
        return _Spread(float(by_seed.mean()), None, 0, size)

    left_out = ((sums.sum(1, keepdims=True) - sums) / (totals - counts)).mean(0)
    # A few large documents say less about the variance than as many equal ones.
    effective_documents = 1 / (np.bincount(documents, weights) ** 2).sum()
    parts = [((shape[1] - 1) * left_out.var(), max(1.0, effective_documents - 1))]
    if len(by_seed) > 1:
        parts.append((DescrStatsW(by_seed).std_mean ** 2, len(by_seed) - 1))
    variance = float(sum(part for part, _ in parts))
    if variance < 1e-20:
        return _Spread(float(by_seed.mean()), 0, parts[0][1], size)
    return _Spread(float(by_seed.mean()), variance, variance**2 / sum(part**2 / df for part, df in parts), size)


def accuracy(correct: Values, classes: Indices, documents: Indices) -> Estimate:
    """With Wilson's interval at the effective number of items (Korn and Graubard 1998), which stays within 0 and 1."""
    spread = _spread(correct, classes, documents)
    share = min(1.0, round(spread.mean, 12))
    if spread.variance is None:
        return Estimate(share)
    size = min(spread.size, share * (1 - share) / spread.variance) if spread.variance else spread.size
    size *= (norm.ppf((1 + LEVEL) / 2) / t.ppf((1 + LEVEL) / 2, spread.freedom)) ** 2
    low, high = proportion_confint(share * size, size, 1 - LEVEL, "wilson")
    return Estimate(share, max(0.0, min(share, float(low))), min(1.0, max(share, float(high))))


def difference(gains: Values, classes: Indices, documents: Indices) -> Estimate:
    """``gains`` is one model's scores less another's, on the same items and with the same seeds."""
    spread = _spread(gains, classes, documents)
    mean = round(spread.mean, 12)
    if spread.variance is None:
        return Estimate(mean)
    # Two models that agree on every item here could still differ on one in as many more.
    error = max(spread.variance**0.5, 1 / spread.size)
    margin = float(t.ppf((1 + LEVEL) / 2, spread.freedom)) * error
    p = float(2 * t.sf(abs(mean) / error, spread.freedom))
    return Estimate(mean, max(-1.0, mean - margin), min(1.0, mean + margin), p)
