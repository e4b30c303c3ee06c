"""How the tests behave on simulated experiments that are as noisy as a real one."""

from typing import TypedDict

import numpy as np
from scipy import stats

from treeprobe.graphs.errors import InputError
from treeprobe.tasks.probing.inference import ALPHA, POWER, Bootstrap, Floats, Strata, stratum_members, target_weights

_RESAMPLES = 1000


class Rates(TypedDict):
    false_alarms: dict[str, float]
    """By test."""
    detectable: float


def require_one_seed(seeds: int) -> None:
    if seeds > 1:
        raise InputError("the simulation draws no training seeds; leave out --simulate, or analyse the seeds apart")


def simulate(
    contrasts: Floats, strata: Strata, fixed_errors: dict[str, float], experiments: int, nulls: dict[str, bool]
) -> dict[str, Rates]:
    """Each test's rate of false alarms, and the smallest effect that the verdict detects with 80% power.

    The observed contrasts [item, target], less their mean, are a population in which there is no effect. An experiment
    draws as many items from it again; each of the ``nulls`` says whether it draws its targets too. Regressions keep
    their ``fixed_errors``, which come from the spread of the rows and hardly depend on the draw.
    """
    generator, (items, targets) = np.random.default_rng(0), contrasts.shape
    population = contrasts - contrasts.mean(0) @ target_weights(strata)
    bootstrap, found = Bootstrap(1, items, strata, _RESAMPLES, seed=1), {}
    for null, new_targets in nulls.items():
        effects = []
        for _ in range(experiments):
            columns = np.arange(targets)
            for members in stratum_members(strata) if new_targets else ():
                columns[members] = generator.choice(columns[members], members.sum())
            effects.append(bootstrap.effect(population[generator.integers(items, size=items)][None, :, columns]))
        estimate, se, low, high, p = np.array([(e.estimate, e.se, e.low, e.high, e.p) for e in effects]).T
        rejected = {name: abs(estimate) > stats.norm.isf(ALPHA / 2) * error for name, error in fixed_errors.items()}
        rejected |= {"by_item": p < ALPHA, "bootstrap": (low > 0) | (high < 0)}
        rejected["verdict"] = np.array([effect.sign != 0 for effect in effects])
        # A true effect would move the estimate and its interval, and nothing else.
        needed = np.maximum(stats.t.isf(ALPHA / 2, items - 1) * se - estimate, -low)
        alarms = {test: float(flags.mean()) for test, flags in rejected.items()}
        found[null] = Rates(false_alarms=alarms, detectable=float(np.quantile(needed, POWER)))
    return found
