"""The gamma prior on an itemset's ratio of true to expected count."""

from typing import NamedTuple

import numpy as np
lazy from scipy import optimize, special

from linkprob.data.linkset import LinkSet

LOG_ALPHA_BOUNDS = (np.log(0.02), np.log(1000))  # a lower α underflows exp ψ(α)
LOG_BETA_BOUNDS = (np.log(1e-6), np.log(1000))
MIN_EXPECTED_COUNT = 1e-12


class GammaPrior(NamedTuple):
    alpha: float = 1.0
    beta: float = 1.0


def sample_itemsets(links: LinkSet, size: int, itemset_count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw itemsets in proportion to the number of links that contain them.

    Returns:
        Entity indices [itemset_count, size], or no row if no link has `size` members.
    """
    subset_counts = special.comb(links.sizes, size)
    if not subset_counts.any():
        return np.empty((0, size), dtype=np.int64)
    sample = links.select(rng.choice(len(links), itemset_count, p=subset_counts / subset_counts.sum()))
    shuffled_members = sample.members[np.argsort(sample.get_link_indices() + rng.random(len(sample.members)))]
    return shuffled_members[sample.offsets[:-1, None] + np.arange(size)]


def fit_prior(observed_counts: np.ndarray, expected_counts: np.ndarray, weights: np.ndarray) -> GammaPrior:
    """Maximize the weighted marginal likelihood: a negative binomial, truncated since no observed count is 0."""
    if not len(observed_counts):
        return GammaPrior()
    expected_counts = np.maximum(expected_counts, MIN_EXPECTED_COUNT)

    def compute_loss(log_parameters: np.ndarray) -> float:
        alpha, beta = np.exp(log_parameters)
        log_zero_probabilities = -alpha * np.log1p(expected_counts / beta)
        log_probabilities = special.gammaln(alpha + observed_counts) - special.gammaln(alpha) + log_zero_probabilities
        log_probabilities -= observed_counts * np.log1p(beta / expected_counts)
        return -float(np.average(log_probabilities - np.log(-np.expm1(log_zero_probabilities)), weights=weights))

    solution = optimize.minimize(compute_loss, np.zeros(2), bounds=[LOG_ALPHA_BOUNDS, LOG_BETA_BOUNDS])
    return GammaPrior(*np.exp(solution.x).tolist())
