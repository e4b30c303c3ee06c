"""How the tests behave on simulated experiments that are as noisy as a real one."""

from typing import Any

import numpy as np
from scipy import stats

from treeprobe.tasks.probing.inference import ALPHA, POWER, Bootstrap, Flags, Floats, name_weights

_RESAMPLES = 1000


def simulate(
    contrasts: Floats, male: Flags, regression_errors: dict[str, float], experiments: int, seed: int = 0
) -> dict[str, Any]:
    """Each test's rate of false alarms, and the smallest interaction that the verdict finds four times in five.

    The observed contrasts [item, name], less their mean, are a population in which the null is true. An experiment
    draws as many items from it again, and for ``new_items_and_names`` its names too. The regressions keep the
    standard errors that they had, which come from the spread of the rows and hardly depend on the draw.
    """
    generator, (items, names) = np.random.default_rng(seed), contrasts.shape
    population = contrasts - contrasts.mean(0) @ name_weights(male)
    bootstrap = Bootstrap(1, items, male, _RESAMPLES, seed + 1)
    found: dict[str, Any] = {"experiments": experiments}
    for null, new_names in (("new_items", False), ("new_items_and_names", True)):
        effects = []
        for _ in range(experiments):
            columns = np.arange(names)
            for gender in (male, ~male) if new_names else ():
                columns[gender] = generator.choice(columns[gender], gender.sum())
            effects.append(bootstrap.effect(population[generator.integers(items, size=items)][None, :, columns]))
        estimate, se, low, high, p = np.array([(e.estimate, e.se, e.low, e.high, e.p) for e in effects]).T
        rejected = {
            name: abs(estimate) > stats.norm.isf(ALPHA / 2) * error for name, error in regression_errors.items()
        }
        rejected |= {"by_item": p < ALPHA, "bootstrap": (low > 0) | (high < 0)}
        rejected["verdict"] = np.array([effect.sign != 0 for effect in effects])
        # A true effect would move the estimate and its interval, and nothing else.
        needed = np.maximum(stats.t.isf(ALPHA / 2, items - 1) * se - estimate, -low)
        found[null] = {
            "false_alarms": {test: float(flags.mean()) for test, flags in rejected.items()},
            "detectable": float(np.quantile(needed, POWER)),
        }
    return found
