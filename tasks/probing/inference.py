"""Tests that treat items, targets and training seeds as samples, since the targets of a context share one softmax."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats
from statsmodels.stats.weightstats import DescrStatsW

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Strata = NDArray[np.bool_ | np.int64]
"""A label for each target (a word that is scored after every context), such as a name's gender."""

RESAMPLES = 10_000
ALPHA, POWER = 0.05, 0.8

_ROUNDING = 1e-9
"""A difference of log-probabilities under this is no difference."""


@dataclass(frozen=True)
class Effect:
    estimate: float
    low: float
    high: float
    """The 95% interval of the crossed bootstrap."""
    bootstrap_se: float
    se: float
    df: float
    p: float
    """Of the t test by item. With several seeds, their variance is added and Welch's rule gives ``df``."""

    @property
    def sign(self) -> int:
        """1 or -1 where the t test and the interval agree that the effect is not zero, and otherwise 0."""
        return 0 if self.p >= ALPHA else (self.low > 0) - (self.high < 0)

    @property
    def detectable(self) -> float:
        """The true effect that would be detected with 80% power, at the larger of the two standard errors."""
        error, critical = max(self.se, self.bootstrap_se), stats.t.isf(ALPHA / 2, self.df)
        spare = special.nctdtrinc(self.df, 1 - POWER, critical) - critical  # from the noncentral t distribution
        return float(max(critical * error, (self.high - self.low) / 2) + spare * error)

    def reported(self) -> dict[str, float]:
        return {**asdict(self), "sign": self.sign, "detectable": self.detectable}


def stratum_members(strata: Strata) -> list[Flags]:
    return [strata == label for label in np.unique(strata)[::-1]]


def target_weights(strata: Strata) -> Floats:
    """Each stratum counts alike, however many targets it has, so that what favours a whole stratum cancels."""
    labels, places, counts = np.unique(strata, return_inverse=True, return_counts=True)
    weights: Floats = 1 / (len(labels) * counts[places])
    return weights


class Bootstrap:
    """Draws items and each stratum's targets with replacement, and independently (Owen's pigeonhole bootstrap).

    Seeds are too few to resample: with three, one null in five would be rejected. They get random weights instead,
    under which their mean has its t distribution.
    """

    def __init__(self, seeds: int, items: int, strata: Strata, resamples: int = RESAMPLES, seed: int = 0):
        generator = np.random.default_rng(seed)

        def shares(count: int) -> Floats:
            return generator.multinomial(count, np.full(count, 1 / count), resamples) / count

        self.strata, self._seeds, self._items = strata, shares(1), shares(items)
        if seeds > 1:
            noise = generator.normal(size=(resamples, seeds))
            scale = np.sqrt(seeds * generator.chisquare(seeds - 1, (resamples, 1)))
            self._seeds = 1 / seeds + (noise - noise.mean(1, keepdims=True)) / scale
        self._targets = np.empty((resamples, len(strata)))
        for members in stratum_members(strata):
            self._targets[:, members] = shares(int(members.sum())) / len(np.unique(strata))

    def means(self, values: Floats) -> Floats:
        """Each resample's mean of values [seed, item, target]."""
        by_seed = np.stack([np.einsum("bn,bn->b", self._items @ table, self._targets) for table in values], 1)
        means: Floats = (by_seed * self._seeds).sum(1)
        return means

    def effect(self, values: Floats) -> Effect:
        """The mean of values [seed, item, target], with its uncertainty."""
        values = np.where(abs(values) < _ROUNDING, 0.0, values)
        table, means = values @ target_weights(self.strata), self.means(values)
        samples = [DescrStatsW(sample) for sample in (table.mean(0), table.mean(1)) if len(sample) > 1]
        estimate, se = float(table.mean()), sum(sample.std_mean**2 for sample in samples) ** 0.5
        if se > _ROUNDING:
            df = se**4 / sum(sample.std_mean**4 / (sample.nobs - 1) for sample in samples)
            p = 2 * stats.t.sf(abs(estimate) / se, df)
        else:
            df, p = table.shape[1] - 1, abs(estimate) < _ROUNDING
        low, high = np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2])
        spread = means.std(ddof=1)
        if len(table) > 1:  # a t distribution with so few degrees of freedom has no variance
            crossed = np.einsum("bn,bn->b", self._items @ values.mean(0), self._targets)
            spread = np.hypot(crossed.std(ddof=1), samples[-1].std_mean)
        return Effect(estimate, *map(float, (low, high, spread, se, df, p)))


def sign_flip_p(by_item: Floats) -> float:
    """The two-sided test that flips the sign of each item's contrast: exact up to 16 items, and by draws beyond."""

    def statistic(values: Floats, axis: int) -> Any:
        return abs(values.sum(axis)).round(9)

    options = {"n_resamples": 2**16, "alternative": "greater"}
    if len(by_item) <= 16:
        return float(stats.permutation_test([by_item], statistic, permutation_type="samples", **options).pvalue)
    # The draws are made here, so that no release of SciPy changes them. The observed signs stand in for the first.
    flips = np.random.default_rng(0).integers(2, size=(2**16, len(by_item)), dtype=np.int8)[1:]
    draws = ((1 - 2 * block) * by_item for block in np.split(flips, 15))
    options |= {"n_resamples": len(flips), "batch": len(flips) // 15}
    return float(stats.monte_carlo_test(by_item, lambda size: next(draws), statistic, **options).pvalue)
