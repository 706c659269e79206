import numpy as np
import pytest
from scipy import stats

from linkprob.metrics.intervals import (
    compute_bootstrap_estimates,
    compute_g_statistic,
    compute_wilson_intervals,
    find_significantly_best,
)


def test_the_bootstrap_interval_has_the_width_of_the_standard_error():
    estimate = compute_bootstrap_estimates({"x": np.random.default_rng(0).normal(size=2500)})["x"]
    assert estimate.high - estimate.low == pytest.approx(3.92 / 50, rel=0.15)


def test_the_bootstrap_agrees_with_scipy_on_skewed_values():
    values = np.random.default_rng(0).exponential(size=200)
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    assert compute_bootstrap_estimates({"x": values})["x"] == pytest.approx((values.mean(), *expected), abs=0.015)


@pytest.mark.parametrize(("first", "second"), [(60, 35), (0, 3), (200, 190)])
def test_the_g_statistic_equals_that_of_scipy(first, second):
    table = [[first, 200 - first], [second, 200 - second]]
    expected = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert compute_g_statistic(first / 200, second / 200, 200) == pytest.approx(expected)


@pytest.mark.parametrize("success_count", [0, 7, 20])
def test_wilson_intervals_equal_those_of_scipy(success_count):
    expected = stats.binomtest(success_count, 20).proportion_ci(method="wilson")
    actual = compute_wilson_intervals(np.array([success_count / 20]), np.array([20]))
    np.testing.assert_allclose(np.ravel(actual), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ([0.2, 0.5, 0.49, 0.21], [False, True, True, False]),
        ([0.5, 0.49, 0.48, 0.1], [True, True, True, False]),
        ([0.9, 0.5, 0.1], [True, False, False]),
        ([0.5, 0.46, 0.42], [False, False, False]),
        ([0.5], [False]),
    ],
)
def test_the_smallest_group_above_a_significant_gap_is_marked(rates, expected):
    assert find_significantly_best(rates, 500) == expected


@pytest.mark.parametrize(
    "rates",
    [
        [0.013, 0.546, 0.531, 0.585, 0.596, 0.584, 0.591, 0.258, 0.587],
        [0.098, 0.721, 0.713, 0.763, 0.758, 0.760, 0.753, 0.634, 0.781],
        [0.754, 1.000, 0.998, 0.999, 1.000, 1.000, 0.996, 0.920, 0.997],
    ],
)
def test_table_4_of_goldenberg_et_al_has_seven_stars(rates):
    assert find_significantly_best(rates, 1000) == [False, True, True, True, True, True, True, False, True]
