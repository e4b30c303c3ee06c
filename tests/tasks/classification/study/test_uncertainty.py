import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score
from statsmodels.regression.linear_model import OLS

from treeprobe.tasks.classification.study import uncertainty
from treeprobe.tasks.classification.study.uncertainty import accuracy, difference
from treeprobe.tasks.labels.metrics import label_scores


def test_a_difference_matches_a_plain_jackknife_with_a_margin_for_each_source():
    random = np.random.default_rng(0)
    gains, classes, documents = random.integers(-1, 2, (3, 90)), random.integers(0, 2, 90), random.integers(0, 9, 90)

    def balanced(scores, kept):
        return np.mean([scores[..., kept & (classes == each)].mean() for each in (0, 1)])

    left_out = [balanced(gains, documents != each) for each in range(9)]
    by_seed = [balanced(row, documents >= 0) for row in gains]
    shares = [sum(0.5 / (classes == each).sum() for each in classes[documents == d]) for d in range(9)]
    parts = np.array([8 / 9 * np.sum((left_out - np.mean(left_out)) ** 2), np.var(by_seed, ddof=1) / 3])
    margin = np.sum(parts * stats.t.ppf(0.975, [1 / np.sum(np.square(shares)) - 1, 2]) ** 2) ** 0.5
    expected = np.mean(by_seed) - margin, np.mean(by_seed) + margin
    found = difference(gains.astype(float), classes, documents)
    assert (found.low, found.high) == pytest.approx(expected)


def test_with_one_seed_and_equal_documents_it_is_the_cluster_robust_t_test():
    gains, documents = np.random.default_rng(1).integers(-1, 2, 200).astype(float), np.arange(200) // 10
    fit = OLS(gains, np.ones(200)).fit(cov_type="cluster", cov_kwds={"groups": documents}, use_t=True)
    found = difference(gains[None], np.zeros(200, int), documents)
    assert (found.low, found.high, found.p) == pytest.approx((*fit.conf_int()[0], fit.pvalues[0]))


@pytest.mark.parametrize(("by_document", "by_seed"), [(0.8, 0), (0, 0.3), (0.6, 0.2)])
def test_intervals_cover_and_tests_keep_their_level_when_documents_and_seeds_differ(by_document, by_seed):
    random = np.random.default_rng(2)
    documents = np.repeat(np.arange(30), random.geometric(1 / 30, 30))
    classes, truth = np.zeros(len(documents), int), stats.norm.cdf(1.3 / np.hypot(1, np.hypot(by_document, by_seed)))

    def model():
        skill = 1.3 + random.normal(0, by_document, 30)[documents] + random.normal(0, by_seed, (3, 1))
        return (random.normal(size=(3, len(documents))) < skill).astype(float)

    intervals = [accuracy(model(), classes, documents) for _ in range(400)]
    assert np.mean([each.low <= truth <= each.high for each in intervals]) > 0.92
    assert np.mean([difference(model() - model(), classes, documents).p < 0.05 for _ in range(400)]) < 0.065


def test_a_perfect_score_is_still_uncertain_and_one_document_gives_no_interval():
    perfect = accuracy(np.ones((3, 400)), np.zeros(400, int), np.arange(400))
    assert (perfect.value, perfect.low, perfect.high) == (1, pytest.approx(0.9904, abs=1e-4), 1)
    lone_singular = accuracy(np.array([[1.0, 1, 1, 0]]), np.array([1, 1, 1, 0]), np.arange(4))
    assert (lone_singular.value, lone_singular.low) == (0.5, None)
    same = difference(np.zeros((3, 50)), np.zeros(50, int), np.arange(50))
    assert (same.p, same.high) == (1, pytest.approx(0.04, abs=0.001))


def test_macro_f1s_credit_has_its_value_as_the_mean_and_the_jackknifes_spread():
    draw = np.random.default_rng(0)
    targets = draw.choice([0, 2, 5], 300, p=[0.7, 0.2, 0.1])
    predicted = np.where(draw.random(300) < 0.6, targets, draw.choice([0, 1, 2, 5], 300))
    credit = uncertainty.f1_credit(targets, predicted)
    assert credit.mean() == pytest.approx(f1_score(targets, predicted, average="macro"))
    left_out = [label_scores(np.delete(targets, n), np.delete(predicted, n))["macro_f1"] for n in range(300)]
    assert credit.std() / 300**0.5 == pytest.approx((299 * np.var(left_out)) ** 0.5, rel=0.03)
