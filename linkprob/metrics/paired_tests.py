"""Whether two models differ on the same test data."""

import math
from collections.abc import Sequence

import numpy as np
lazy from scipy.special import stdtr

SIGNIFICANCE_LEVEL = 0.05


def compute_paired_p_value(differences: Sequence[np.ndarray]) -> float:
    """Return the two-sided p-value of the hypothesis that two models have the same expected metric.

    Args:
        differences: The first model's values minus the second's. One array [query_count] gives the paired t-test.
            The two arrays of `compute_auc_placements` give DeLong's test.
    """
    sample_size = min(map(len, differences))
    mean = float(differences[0].mean())
    if sample_size < 2 or not mean:
        return 1.0
    if not any(np.ptp(sample) for sample in differences):
        return 2.0 ** (1 - sample_size)  # the sign test, since the variance is 0
    standard_error = math.sqrt(sum(sample.var(ddof=1) / len(sample) for sample in differences))
    degrees_of_freedom = sample_size - 1 if len(differences) == 1 else math.inf
    return float(2 * stdtr(degrees_of_freedom, -abs(mean) / standard_error))


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Apply Holm's correction for multiple tests."""
    order = np.argsort(p_values)
    scaled_values = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted_values = np.empty(len(order))
    adjusted_values[order] = np.maximum.accumulate(scaled_values).clip(max=1)
    return adjusted_values.tolist()
