import numpy as np
import pytest
from sklearn.calibration import calibration_curve

import linkprob as lp
from linkprob.metrics.calibration import (
    compute_calibration_curve,
    compute_calibration_error,
    compute_ranked_calibration_curve,
)


@pytest.mark.parametrize("seed", range(3))
def test_the_curve_equals_that_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    probabilities = np.r_[0, 1, rng.random(300) / 2]
    labels = rng.random(302) < probabilities
    curve = compute_calibration_curve(probabilities, labels)
    expected = calibration_curve(labels, probabilities, n_bins=10, strategy="uniform")
    np.testing.assert_allclose([curve.positive_rates, curve.mean_probabilities], expected)


def test_the_error_weights_each_bin_by_its_size():
    error = compute_calibration_error(np.array([0.25, 0.25, 0.25, 0.9]), np.array([0, 0, 0, 1]))
    assert error == pytest.approx((3 * 0.25 + 0.1) / 4)


@pytest.mark.parametrize(("size", "expected"), [(5, [5]), (59, [59]), (140, [20, 40, 80]), (150, [20, 40, 90])])
def test_ranked_bins_double_in_size(size, expected):
    curve = compute_ranked_calibration_curve(np.linspace(1, 0, size), np.arange(size) < 5)
    assert curve.sample_counts.tolist() == expected
    assert curve.positive_rates[0] == 5 / expected[0]


@pytest.mark.parametrize("function", [compute_calibration_error, compute_ranked_calibration_curve])
def test_nan_is_refused(function):
    with pytest.raises(lp.LinkprobError, match="NaN"):
        function(np.array([np.nan]), np.array([True]))
