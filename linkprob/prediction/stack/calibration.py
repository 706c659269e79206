"""From the score of a recorded non-link to the probability that it is a missing link.

The ranker learns the likelihood ratio of hidden edges to recorded non-links. Hidden edges are distributed like the
missing links, and the recorded non-links include the missing links. The ratio times the prior is therefore
P(missing | recorded non-link) itself and not its odds: the score estimates the logarithm of that probability.

The estimate has two errors. Its noise can take it above 0. And the ranker is trained on folds, which are sparser than
the network that it then scores, so all scores are off by a shift. The expected number of missing links determines it.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.special import log_ndtr

from linkprob.data.pairs import PairSpace
from linkprob.prediction.stack.graph import Graph
from linkprob.prediction.stack.sampling import PAIRS_PER_ROUND, NonLinkSampler
from linkprob.prediction.stack.search import sample_shortlist

SAMPLE_SIZE = 60_000
SHORTLIST_SIZE = 15_000  # pairs from each length of walk
SHORTLIST_WALK_COUNT = 300_000
MEAN_SAMPLE_SIZE = 4000
MAX_SHIFT = 8.0
BISECTION_STEP_COUNT = 14


def compute_bounded_probabilities(log_probabilities: Tensor, noise_std: float) -> Tensor:
    """Return E[exp(u) | u ≤ 0] for u ~ Normal(log_probabilities, noise_std²), in the same shape and dtype.

    This is the posterior mean of a probability whose logarithm has a flat prior and is observed with normal noise. It
    is proportional to exp(log_probabilities) well below 0, and rises strictly toward 1 above.
    """
    means = log_probabilities.double()
    variance = noise_std**2
    log_truncation_factors = log_ndtr(-(means + variance) / noise_std) - log_ndtr(-means / noise_std)
    return (means + variance / 2 + log_truncation_factors).exp().to(log_probabilities.dtype)


def sample_weighted_non_links(
    graph: Graph, space: PairSpace, excluded_ids: Tensor, generator: torch.Generator, sample_fraction: float
) -> tuple[Tensor, Tensor]:
    """Return pairs Tensor[2, pair_count] and weights whose weighted sums estimate sums over all non-links.

    Up to SAMPLE_SIZE non-links, each occurs once with the weight 1. Above that, only a shortlist does, and the others
    are sampled. The shortlist lowers the variance where a few pairs without a common neighbor are likely links.
    `sample_fraction` scales all those sizes.
    """
    sample_size = int(sample_fraction * SAMPLE_SIZE)
    non_link_count = space.pair_count - len(excluded_ids)
    if non_link_count <= sample_size:
        ranks = torch.arange(non_link_count, device=excluded_ids.device)
        return space.select_pairs_excluding(excluded_ids, ranks), torch.ones_like(ranks, dtype=torch.float32)
    walk_count = int(sample_fraction * SHORTLIST_WALK_COUNT)
    shortlist_size = int(sample_fraction * SHORTLIST_SIZE)
    shortlist_ids = sample_shortlist(graph, space, excluded_ids, walk_count, shortlist_size, generator)
    sampler = NonLinkSampler(graph, space, sample_size // PAIRS_PER_ROUND)
    sampled_pairs = sampler.sample_pairs(torch.cat([excluded_ids, shortlist_ids]).sort().values, generator)
    shortlist_weights = torch.ones_like(shortlist_ids, dtype=torch.float32)
    weights = torch.cat([shortlist_weights, 1 / sampler.compute_expected_counts(sampled_pairs)])
    return torch.cat([space.decode(shortlist_ids), sampled_pairs], 1), weights


def _find_shift(is_too_low: Callable[[float], Tensor]) -> float:
    """Run bisection. If no shift within ±MAX_SHIFT is right, the nearer limit is returned."""
    lower_bound = -MAX_SHIFT
    upper_bound = MAX_SHIFT
    for _ in range(BISECTION_STEP_COUNT):
        shift = (lower_bound + upper_bound) / 2
        if is_too_low(shift):
            lower_bound = shift
        else:
            upper_bound = shift
    return (lower_bound + upper_bound) / 2


def solve_score_shift(scores: Tensor, weights: Tensor, expected_count: float, noise_std: float) -> float:
    """Return the shift of `scores` at which the weighted sum of their probabilities is `expected_count`."""
    return _find_shift(
        lambda shift: weights @ compute_bounded_probabilities(scores + shift, noise_std) < expected_count
    )


def solve_weighted_shift(log_odds: Tensor, weights: Tensor, expected_count: float) -> float:
    """Return the shift of `log_odds` at which the weighted sum of their probabilities is `expected_count`."""
    return _find_shift(lambda shift: weights @ (log_odds + shift).sigmoid() < expected_count)


def solve_mean_shift(log_odds: Tensor, expected_mean: float) -> float:
    """Return the shift of `log_odds` at which the mean of their probabilities is `expected_mean`."""
    return solve_weighted_shift(log_odds, torch.ones_like(log_odds), expected_mean * len(log_odds))


def sample_pairs(space: PairSpace, pair_ids: Tensor, seed: int) -> Tensor:
    """Return Tensor[2, at most MEAN_SAMPLE_SIZE], a uniform sample of `pair_ids`."""
    rows = np.random.default_rng(seed).choice(len(pair_ids), min(len(pair_ids), MEAN_SAMPLE_SIZE), replace=False)
    return space.decode(pair_ids[torch.as_tensor(rows, device=pair_ids.device)])
