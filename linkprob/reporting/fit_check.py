"""The result of `goodness_of_fit` in words."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from linkprob.evaluation.goodness_of_fit import Statistic
from linkprob.metrics.intervals import INTERVAL_QUANTILES


def _compute_mean(frequencies: np.ndarray) -> np.ndarray:
    return frequencies @ np.arange(frequencies.shape[-1])


def _compute_std(frequencies: np.ndarray) -> np.ndarray:
    deviations = np.arange(frequencies.shape[-1]) - _compute_mean(frequencies)[..., None]
    return np.sqrt((frequencies * deviations**2).sum(-1))


def _compute_connected_percentage(frequencies: np.ndarray) -> np.ndarray:
    return 100 * frequencies[..., 1:].sum(-1)


def _compute_connected_mean(frequencies: np.ndarray) -> np.ndarray:
    return _compute_mean(frequencies) / np.maximum(frequencies[..., 1:].sum(-1), np.finfo(float).tiny)


class _Summary(NamedTuple):
    """One number of a distribution, and what it means if the simulations lie below or above the observed value."""

    name: str
    statistic: str
    compute: Callable[[np.ndarray], np.ndarray]  # over the last axis, of relative frequencies
    if_below: str
    if_above: str


_SUMMARIES = (
    _Summary("Mean degree", "degree", _compute_mean, "too few edges", "too many edges"),
    _Summary("Standard deviation of degree", "degree", _compute_std, "too even degrees", "too uneven degrees"),
    _Summary("Shared partners per edge", "shared partners", _compute_mean, "too few triangles", "too many triangles"),
    _Summary("Mean path length", "path length", _compute_connected_mean, "too short paths", "too long paths"),
    _Summary(
        "Connected pairs, %",
        "path length",
        _compute_connected_percentage,
        "too few connected pairs",
        "too many connected pairs",
    ),
)


def describe_goodness_of_fit(statistics: Mapping[str, Statistic]) -> list[str]:
    """Return a verdict, and a sentence for each summary with its observed value and its simulated range."""
    lines = []
    mismatches = []
    for summary in _SUMMARIES:
        statistic = statistics[summary.statistic]
        observed = float(summary.compute(statistic.observed))
        low, high = np.quantile(summary.compute(statistic.simulated), INTERVAL_QUANTILES)
        # Compared as printed, so that the verdict never contradicts the numbers.
        observed, low, high = (float(f"{value:.3g}") for value in (observed, low, high))
        verdict = "reproduced"
        if not low <= observed <= high:
            mismatches.append(summary.if_below if observed > high else summary.if_above)
            verdict = f"the model gives {mismatches[-1]}"
        lines.append(f"{summary.name}: {observed:g} observed, {low:g} to {high:g} simulated; {verdict}.")
    simulation_count = len(statistics["degree"].simulated)
    introduction = f"{simulation_count} networks were drawn from the fitted model. Each range holds 95% of them."
    if not mismatches:
        return [f"The model reproduces the network's degrees, triangles and paths. {introduction}", *lines]
    return [f"Compared with the network, the model gives {', '.join(mismatches)}. {introduction}", *lines]
