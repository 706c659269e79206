"""The probability that a recorded non-link is a missing link, estimated from the training data alone.

If a fraction m of the true links is missing at random, each edge stands for m / (1 − m) missing links. A missing link
has the score that an edge would have, had the fit seen it as a non-link: its counterfactual score. Among the non-links
with a given score, the fraction that are missing links is therefore m / (1 − m) times the number of edges with that
counterfactual score, over the number of those non-links. This holds even where the model's own odds are wrong.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
lazy from scipy.optimize import isotonic_regression
lazy from scipy.special import gammaincc

BIN_WIDTH = 0.05  # in log-odds
SMOOTHING_KERNEL = np.array([1, 4, 6, 4, 1]) / 16  # has a standard deviation of one bin
PRIOR_EDGE_COUNT = 0.5  # Jeffreys's prior, which keeps every probability above 0
MIN_SAMPLE_RANK = 16  # the highest scores of a uniform sample give too noisy an estimate of their ranks
MAX_STANDARD_SCORE = 10  # of a Poisson mean above its limit; keeps the tail probabilities from underflowing
EPSILON = 1e-12


class NonLinkSample(NamedTuple):
    """The `top_count` best non-links and then a uniform sample of the others, in descending order of score."""

    pairs: Tensor  # [2, sample_size]
    scores: np.ndarray  # [sample_size]
    top_count: int
    non_link_count: int  # in the network

    @property
    def weights(self) -> np.ndarray:
        """The number of non-links that each pair represents."""
        weights = np.ones(len(self.scores))
        weights[self.top_count :] = (self.non_link_count - self.top_count) / max(len(weights) - self.top_count, 1)
        return weights


class CalibrationCurve(NamedTuple):
    """A non-decreasing, piecewise linear map from scores to probabilities."""

    scores: np.ndarray
    probabilities: np.ndarray

    def evaluate(self, scores: Tensor) -> Tensor:
        probabilities = np.interp(scores.cpu().numpy(), self.scores, self.probabilities)
        return torch.as_tensor(probabilities, dtype=scores.dtype, device=scores.device)


def _count_non_links(sample: NonLinkSample, bin_edges: np.ndarray) -> np.ndarray:
    """Estimate the number of non-links in each bin, by interpolating the logarithm of the rank.

    In a large network, many bins lie between the lowest of the top scores and the highest sampled one.
    """
    weights = sample.weights
    ranks = weights.cumsum() - weights / 2
    is_reliable = np.ones(len(ranks), dtype=bool)
    is_reliable[sample.top_count : sample.top_count + MIN_SAMPLE_RANK] = False
    log_counts_above = np.interp(
        -bin_edges,
        -sample.scores[is_reliable],
        np.log(ranks[is_reliable]),
        left=-np.inf,
        right=np.log(sample.non_link_count),
    )
    return -np.diff(np.exp(log_counts_above))


def _compute_truncated_fractions(ratios: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return E[M | M ≤ n] / n for n non-links, of which M ~ Poisson(ratio × n) are missing links.

    That is the ratio where it is small or the non-links are many. It stays below 1, since a few non-links among many
    edges do not show certainty.
    """
    means = np.minimum(ratios * counts, counts + MAX_STANDARD_SCORE * np.sqrt(counts))
    return means / counts * gammaincc(counts, means) / gammaincc(counts + 1, means)


def fit_missing_link_curve(
    sample: NonLinkSample, counterfactual_scores: np.ndarray, missing_share: float, ratio_noise: float = 0.0
) -> CalibrationCurve:
    """Estimate the fraction of the non-links at each score that are missing links, by isotonic regression.

    Args:
        sample: Holds at least one non-link.
        counterfactual_scores: [edge_count], the score that each edge would have as a non-link.
        ratio_noise: The relative error of the estimate that no number of pairs reduces. It lowers probabilities near 1.
    """
    all_scores = np.concatenate([sample.scores, counterfactual_scores])
    margin = len(SMOOTHING_KERNEL)
    bin_edges = BIN_WIDTH * np.arange(all_scores.min() // BIN_WIDTH - margin, all_scores.max() // BIN_WIDTH + margin)
    scores = bin_edges[:-1] + BIN_WIDTH / 2
    non_link_counts = np.convolve(_count_non_links(sample, bin_edges), SMOOTHING_KERNEL, "same")
    edge_counts = np.convolve(np.histogram(counterfactual_scores, bin_edges)[0], SMOOTHING_KERNEL, "same")
    expected_edges = non_link_counts * np.exp(scores)
    edge_counts += PRIOR_EDGE_COUNT * expected_edges / expected_edges.sum()

    is_occupied = non_link_counts + edge_counts > 0
    pair_counts = (non_link_counts + edge_counts)[is_occupied]
    edge_fractions = isotonic_regression(edge_counts[is_occupied] / pair_counts, weights=pair_counts).x
    edges_per_non_link = edge_fractions / np.maximum(1 - edge_fractions, EPSILON)
    ratios = edges_per_non_link * missing_share / (1 - missing_share)
    counts_above = non_link_counts[::-1].cumsum()[::-1][is_occupied]
    effective_counts = counts_above / (1 + ratio_noise**2 * counts_above)  # a count n has the relative variance 1 / n
    probabilities = _compute_truncated_fractions(ratios, np.maximum(effective_counts, 1))
    return CalibrationCurve(scores[is_occupied], np.maximum.accumulate(probabilities))


def fit_isotonic_curve(scores: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> CalibrationCurve:
    """Regress `probabilities` on another model's `scores` of the same pairs."""
    distinct_scores, inverse = np.unique(scores, return_inverse=True)
    total_weights = np.bincount(inverse, weights)
    mean_probabilities = np.bincount(inverse, weights * probabilities) / total_weights
    return CalibrationCurve(distinct_scores, isotonic_regression(mean_probabilities, weights=total_weights).x)
