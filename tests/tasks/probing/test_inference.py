from itertools import product

import numpy as np
import pytest
from scipy import stats

from treeprobe.tasks.probing.inference import Bootstrap, Effect, sign_flip_p, target_weights
from treeprobe.tasks.probing.simulation import simulate

MALE = np.arange(30) < 20


def crossed(generator, seeds, items):
    """Contrasts without an effect, in which seeds, items and names each have a share of the variance."""
    shapes = (1, items, 1), (1, 1, len(MALE)), (seeds, items, len(MALE))
    by_seed = generator.normal(0, 0.1 * (seeds > 1), (seeds, 1, 1))
    return by_seed + sum(generator.normal(0, spread, shape) for spread, shape in zip((0.2, 0.05, 0.3), shapes))


def test_the_by_item_tests_are_scipy_s():
    values = crossed(np.random.default_rng(0), 1, 9) + 0.1
    by_item = values[0] @ target_weights(MALE)
    assert Bootstrap(1, 9, MALE, 10).effect(values).p == pytest.approx(stats.ttest_1samp(by_item, 0).pvalue)


@pytest.mark.parametrize("count", [2, 9, 17, 32])
@pytest.mark.parametrize("tied", [False, True])
def test_the_sign_flip_test_counts_the_flips_that_give_as_large_a_sum(count, tied):
    by_item = np.random.default_rng(count).normal(0.3, 1, count).round(1 if tied else 12)
    if count <= 16:
        flips = np.array(list(product((0, 1), repeat=count)))
    else:
        flips = np.random.default_rng(0).integers(2, size=(2**16, count), dtype=np.int8)
        flips[0] = 0
    assert sign_flip_p(by_item) == np.mean(abs((1 - 2 * flips) @ by_item) >= abs(by_item.sum()) - 1e-9)


@pytest.mark.parametrize("strata", [[0], [0, 0, 0], [2, 0, 0, 1, 1, 1]])
def test_each_stratum_counts_alike(strata):
    strata = np.array(strata)
    effect = Bootstrap(1, 4, strata, 50).effect(np.broadcast_to(1.0 + strata**2, (1, 4, len(strata))))
    assert [effect.low, effect.estimate, effect.high] == pytest.approx([np.mean(1 + np.unique(strata) ** 2)] * 3)


def test_the_bootstrap_equals_drawing_seeds_items_and_names_one_by_one():
    generator = np.random.default_rng(0)
    values, plain = crossed(generator, 3, 8) + generator.normal(0, 0.4, len(MALE)), []
    for _ in range(3000):
        drawn = values[generator.integers(3, size=3)][:, generator.integers(8, size=8)]
        plain.append(np.mean([drawn[..., generator.choice(np.flatnonzero(g), g.sum())].mean() for g in (MALE, ~MALE)]))
    assert stats.ks_2samp(plain, Bootstrap(3, 8, MALE).means(values)).statistic < 0.035


@pytest.mark.parametrize("seeds", [1, 3])
def test_the_verdict_rejects_about_one_true_null_in_twenty(seeds):
    generator, bootstrap = np.random.default_rng(0), Bootstrap(seeds, 32, MALE, 300)
    assert 0.025 < np.mean([bootstrap.effect(crossed(generator, seeds, 32)).sign != 0 for _ in range(800)]) < 0.08


def test_the_detectable_effect_is_detected_with_80_percent_power():
    generator, bootstrap = np.random.default_rng(1), Bootstrap(1, 32, MALE, 300)
    observed = crossed(generator, 1, 32)
    found = simulate(observed[0] + 5, MALE, {"overconfident": 0.005}, 300, {"new_items": False})["new_items"]
    assert found["false_alarms"]["by_item"] < 0.09 < 0.5 < found["false_alarms"]["overconfident"]
    assert found["detectable"] == pytest.approx(bootstrap.effect(observed).detectable, rel=0.15)
    population = observed - (observed @ target_weights(MALE)).mean() + found["detectable"]
    hits = [bootstrap.effect(population[:, generator.integers(32, size=32)]).sign for _ in range(400)]
    assert np.mean(hits) == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize("items", [2, 3, 4, 32])
def test_the_detectable_effect_has_its_power_with_few_degrees_of_freedom(items):
    effect = Effect(0, -0.1, 0.1, 0.1, se=items**-0.5, df=items - 1, p=1).detectable
    experiments = np.random.default_rng(0).normal(effect, 1, (40_000, items))
    assert np.mean(stats.ttest_1samp(experiments, 0, axis=1).pvalue < 0.05) == pytest.approx(0.8, abs=0.006)


def test_intervals_keep_their_level_when_three_seeds_differ():
    generator, male = np.random.default_rng(0), np.arange(4) < 2
    bootstrap = Bootstrap(3, 8, male, resamples=1000)
    effects = [
        bootstrap.effect(generator.normal(0, 0.3, (3, 1, 1)) + generator.normal(0, 0.1, (3, 8, 4))) for _ in range(600)
    ]
    assert 0.02 < np.mean([effect.low > 0 or effect.high < 0 for effect in effects]) < 0.075
