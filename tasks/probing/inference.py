"""Tests that treat items, names and training seeds as samples, since all the names of a context share one softmax."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from statsmodels.stats.weightstats import DescrStatsW

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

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
        """The true effect that would be found four times in five, at the larger of the two standard errors."""
        critical, spare = stats.t.ppf([1 - ALPHA / 2, POWER], self.df) * max(self.se, self.bootstrap_se)
        return float(max(critical, (self.high - self.low) / 2) + spare)


def name_weights(male: Flags) -> Floats:
    """Each gender counts for half, however many names it has, so that a pronoun's own effect cancels."""
    weights: Floats = np.where(male, 0.5 / male.sum(), 0.5 / (~male).sum())
    return weights


def match_advantage(scores: Floats, male: Flags) -> Floats:
    """From [..., pronoun gender, name] to [..., name]: after its own gender's pronoun, less after the other's."""
    return np.where(male, 1.0, -1.0) * (scores[..., 1, :] - scores[..., 0, :])


class Bootstrap:
    """Draws items and each gender's names with replacement, and independently (Owen's pigeonhole bootstrap).

    Seeds are too few to resample: with three, one null in five would be rejected. They get random weights instead,
    under which their mean has its t distribution.
    """

    def __init__(self, seeds: int, items: int, male: Flags, resamples: int = RESAMPLES, seed: int = 0):
        generator = np.random.default_rng(seed)

        def shares(count: int) -> Floats:
            return generator.multinomial(count, np.full(count, 1 / count), resamples) / count

        self.male, self._seeds, self._items = male, shares(1), shares(items)
        if seeds > 1:
            noise = generator.normal(size=(resamples, seeds))
            scale = np.sqrt(seeds * generator.chisquare(seeds - 1, (resamples, 1)))
            self._seeds = 1 / seeds + (noise - noise.mean(1, keepdims=True)) / scale
        self._names = np.empty((resamples, len(male)))
        for gender in (male, ~male):
            self._names[:, gender] = shares(int(gender.sum())) / 2

    def means(self, values: Floats) -> Floats:
        """Each resample's mean of values [seed, item, name]."""
        by_seed = np.stack([np.einsum("bn,bn->b", self._items @ table, self._names) for table in values], 1)
        means: Floats = (by_seed * self._seeds).sum(1)
        return means

    def effect(self, values: Floats) -> Effect:
        """The mean of values [seed, item, name], with its uncertainty."""
        values = np.where(abs(values) < _ROUNDING, 0.0, values)
        table, means = values @ name_weights(self.male), self.means(values)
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
            by_item_and_name = np.einsum("bn,bn->b", self._items @ values.mean(0), self._names)
            spread = np.hypot(by_item_and_name.std(ddof=1), samples[-1].std_mean)
        return Effect(estimate, *map(float, (low, high, spread, se, df, p)))


def sign_flip_p(by_item: Floats) -> float:
    """The two-sided test that swaps each item's structures: exact up to 16 items, and by 65,535 draws beyond."""
    count = len(by_item)
    if count <= 16:
        flips = np.arange(2**count)[:, None] >> np.arange(count) & 1
    else:
        flips = np.random.default_rng(0).integers(2, size=(2**16, count), dtype=np.int8)
        flips[0] = 0  # the observed labelling is one of the draws
    sums = np.concatenate([(1 - 2 * block) @ by_item for block in np.array_split(flips, 1 + len(flips) // 4096)])
    return float(np.mean(abs(sums) >= abs(by_item.sum()) - _ROUNDING))
