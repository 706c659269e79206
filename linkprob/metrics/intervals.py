"""Confidence intervals, and significance tests between models.

The bootstrap and the G-test are written out, and tested against SciPy's, because scipy.stats is slow to import and
its bootstrap takes several times as long.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

RESAMPLE_COUNT = 1000
INTERVAL_QUANTILES = (0.025, 0.975)
CRITICAL_Z = 1.96
CRITICAL_G = 3.841  # χ² with one degree of freedom, at α = 0.05


class Estimate(NamedTuple):
    """A metric with its 95% interval."""

    value: float
    low: float
    high: float


def compute_bootstrap_estimates(query_metrics: Mapping[str, np.ndarray]) -> dict[str, Estimate]:
    """Return the mean of each metric's array [query_count], with a percentile interval from resampling the queries."""
    values = np.stack(list(query_metrics.values()), 1)
    query_count = len(values)
    rng = np.random.default_rng(0)
    resampled_means = []
    for _ in range(RESAMPLE_COUNT):
        draw_counts = np.bincount(rng.integers(query_count, size=query_count), minlength=query_count)
        resampled_means.append(draw_counts @ values / query_count)
    estimates = np.vstack([values.mean(0), np.quantile(resampled_means, INTERVAL_QUANTILES, axis=0)]).T.tolist()
    return {name: Estimate(*estimate) for name, estimate in zip(query_metrics, estimates, strict=True)}


def compute_normal_estimate(value: float, samples: Sequence[np.ndarray], maximum: float = 1.0) -> Estimate:
    """Return `value` with a normal interval within [0, `maximum`].

    Args:
        value: A metric whose variance is that of the sum of the means of `samples`.
        samples: Independent samples.
        maximum: The metric's highest possible value.
    """
    value = float(value)
    variance = sum(float(sample.var()) / max(len(sample) - 1, 1) for sample in samples)
    margin = CRITICAL_Z * math.sqrt(variance)
    return Estimate(value, max(value - margin, 0.0), min(value + margin, maximum))


def compute_wilson_intervals(rates: np.ndarray, trial_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper ends of the 95% Wilson interval of each binomial rate."""
    weights = CRITICAL_Z**2 / trial_counts
    centers = (rates + weights / 2) / (1 + weights)
    margins = np.sqrt(weights * rates * (1 - rates) + weights**2 / 4) / (1 + weights)
    return centers - margins, centers + margins


def _compute_binary_entropy(rate: float) -> float:
    return -sum(probability * math.log(probability) for probability in (rate, 1 - rate) if probability > 0)


def compute_g_statistic(first_rate: float, second_rate: float, trial_count: int) -> float:
    """Return the likelihood-ratio statistic for two binomial rates that each have `trial_count` trials."""
    pooled_entropy = _compute_binary_entropy((first_rate + second_rate) / 2)
    separate_entropies = _compute_binary_entropy(first_rate) + _compute_binary_entropy(second_rate)
    return 2 * trial_count * (2 * pooled_entropy - separate_entropies)


def find_significantly_best(rates: Sequence[float], trial_count: int) -> list[bool]:
    """Mark the smallest group of highest `rates` that each exceed all the others by a G-test at α = 0.05.

    As in Goldenberg et al. (2003), the group may be a majority. Nothing is marked if there is no such group.
    """
    for rate, next_rate in pairwise(sorted(rates, reverse=True)):
        if compute_g_statistic(rate, next_rate, trial_count) > CRITICAL_G:
            return [other_rate >= rate for other_rate in rates]
    return [False] * len(rates)
