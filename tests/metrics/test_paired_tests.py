import numpy as np
import pytest
from scipy import stats

from linkprob.metrics.classification import compute_auc_placements
from linkprob.metrics.paired_tests import adjust_p_values, compute_paired_p_value


@pytest.mark.parametrize("query_count", [2, 10, 500])
def test_one_sample_gives_the_paired_t_test(query_count):
    first, second = np.random.default_rng(query_count).random((2, query_count))
    assert compute_paired_p_value([first - second]) == pytest.approx(stats.ttest_rel(first, second).pvalue)


@pytest.mark.parametrize("seed", range(3))
def test_placements_give_delongs_test(seed):
    rng = np.random.default_rng(seed)
    labels = rng.random(80) < 0.3
    scores = rng.integers(6, size=(2, 80)) + labels * np.array([[1], [2]])
    kernels = (np.sign(scores[:, labels, None] - scores[:, None, ~labels]) + 1) / 2  # [model, link, non-link]
    covariance = np.cov(kernels.mean(2)) / labels.sum() + np.cov(kernels.mean(1)) / (~labels).sum()
    contrast = np.array([1, -1])
    statistic = (contrast @ kernels.mean((1, 2))) ** 2 / (contrast @ covariance @ contrast)
    first, second = (compute_auc_placements(labels, row) for row in scores)
    differences = [first[0] - second[0], first[1] - second[1]]
    assert compute_paired_p_value(differences) == pytest.approx(stats.chi2.sf(statistic, 1))


@pytest.mark.parametrize(("differences", "expected"), [([0.0] * 9, 1), ([0.5], 1), ([0.5] * 3, 0.25)])
def test_differences_without_variance_get_the_sign_test(differences, expected):
    assert compute_paired_p_value([np.array(differences)]) == expected


def test_holms_correction_is_monotonic_and_at_most_one():
    assert adjust_p_values([0.04, 0.01, 0.011, 0.6, 0.7]) == pytest.approx([0.12, 0.05, 0.05, 1, 1])
