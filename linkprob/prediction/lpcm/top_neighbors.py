"""Each node's likeliest neighbors, exactly: a cheap upper bound on every pair spares most of the quadrature."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from linkprob.ops.device import get_chunk_size
from linkprob.ops.topk import TopK, find_topk
from linkprob.prediction.allowed_pairs import AllowedPairs
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.posterior import SOURCE, TARGET, Posterior
from linkprob.prediction.lpcm.predictive import MIN_PROBABILITY, compute_link_probabilities
from linkprob.prediction.lpcm.search import BOUND_TOLERANCE
from linkprob.prediction.top_neighbors import PairFunction, score_entries, split_dense_blocks


def compute_log_probability_bounds(
    posterior: Posterior, covariate_encoder: CovariateEncoder, sources: Tensor, side: Tensor | None
) -> Tensor:
    """Return Tensor[source_count, node_count] with an upper bound on the log-probability of each link.

    A link's probability is concave in exp η, so it is at most that at E exp η. With the variance v along each axis, the
    distance is a Lipschitz function of normal noise. Therefore log E exp(−distance) ≤ −E distance + v / 2, and
    E distance ≥ √(‖z̃_a − z̃_b‖² + (dim − 1) v).

    Args:
        side: That of the model's `PairSpace`. A source on the second side is the second end of its pairs.
    """
    is_reversed = torch.zeros_like(sources, dtype=torch.bool) if side is None else side[sources]
    nodes = torch.arange(posterior.positions.mean.shape[2], device=sources.device)
    coefficients = posterior.coefficients
    if covariate_encoder.term_count:
        pairs = torch.stack(torch.meshgrid(sources, nodes, indexing="ij"))
        covariates = covariate_encoder(torch.where(is_reversed[:, None], pairs.flip(0), pairs))
    effects = posterior.effects.mean + posterior.effects.variance / 2
    mean_bounds = effects.new_zeros(len(sources), len(nodes))
    for fit in range(posterior.fit_count):
        positions = posterior.positions.mean[fit].T.contiguous()
        node_variances = posterior.positions.variance[fit, 0]
        variances = node_variances[sources, None] + node_variances
        distances = torch.cdist(positions[sources], positions, compute_mode="donot_use_mm_for_euclid_dist")
        distances = distances.square_().add_(variances, alpha=posterior.dim - 1).sqrt_()
        bounds = variances.mul_(0.5).sub_(distances).clamp_(max=0)

        end_effects = torch.stack([posterior.sum_effects(effects[fit], end) for end in (SOURCE, TARGET)])
        source_ends = is_reversed.long()
        means = coefficients.mean[fit, :, 0]
        half_variances = coefficients.variance[fit, :, 0] / 2
        bounds += end_effects[1 - source_ends]
        bounds += (end_effects[source_ends, sources] + means[0] + half_variances[0])[:, None]
        if covariate_encoder.term_count:
            bounds += torch.tensordot(means[1:], covariates, 1)
            bounds += torch.tensordot(half_variances[1:], covariates.square(), 1)
        mean_bounds.add_(compute_link_probabilities(bounds, posterior.poisson), alpha=1 / posterior.fit_count)
    return mean_bounds.add_(MIN_PROBABILITY).log_().add_(BOUND_TOLERANCE)


def search_neighbors(
    allowed: AllowedPairs,
    k: int,
    posterior: Posterior,
    covariate_encoder: CovariateEncoder,
    side: Tensor | None,
    score_pairs: PairFunction,
) -> Iterator[TopK]:
    """Yield the best `k` targets for consecutive chunks of the sources.

    Args:
        side: That of the model's `PairSpace`.
        score_pairs: Gives the log-odds under `posterior`.
    """
    block_size = get_chunk_size(allowed.sources.device) // 4 // allowed.node_count + 1
    for block in split_dense_blocks(allowed, block_size):
        bounds = compute_log_probability_bounds(posterior, covariate_encoder, block.sources, side)
        bounds = bounds.where(block.build_mask(), -torch.inf)

        # Any k allowed targets give a lower bound on the k-th best score.
        top = find_topk(bounds, k)
        rows, ranks = (top.scores > -torch.inf).nonzero(as_tuple=True)
        min_scores = score_entries(block, rows, top.columns[rows, ranks], k, score_pairs).scores[:, -1:]
        rows, targets = (bounds > logsigmoid(min_scores)).nonzero(as_tuple=True)
        yield score_entries(block, rows, targets, k, score_pairs)
