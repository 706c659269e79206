"""The score that each edge would have, had the fit seen it as a non-link."""

from functools import partial

from torch import Tensor

from linkprob.prediction.lpcm.posterior import SOURCE, TARGET, Posterior
from linkprob.prediction.lpcm.predictive import (
    MIN_PROBABILITY,
    PairMoments,
    average_log_odds,
    compute_link_probabilities,
    compute_predictive_log_odds,
)

DIMENSION_EXPONENT = 0.45  # empirical: it calibrates fits in 4 and 8 dimensions on dropped edges
RATIO_NOISE = 0.25  # empirical: that exponent suits no network exactly


def _compute_laplace_variances(posterior: Posterior, edges: Tensor, moments: PairMoments) -> Tensor:
    """Return each edge's displacement variance with the Fisher information, which the paper's objective omits."""
    squared_smoothed_distances = moments.squared_distance + posterior.dim * moments.displacement_variance
    squared_slopes = moments.squared_distance / squared_smoothed_distances / posterior.dim  # along one axis
    eta = moments.offset - squared_smoothed_distances.sqrt()
    probabilities = compute_link_probabilities(eta, posterior.poisson).clamp(min=MIN_PROBABILITY)
    # The sum over all pairs is estimated by a sum over the edges, each divided by its probability.
    information = eta.exp() / probabilities if posterior.poisson else 1 - probabilities
    precisions = 1 / posterior.positions.variance[:, 0].double()
    for nodes in edges:
        precisions.index_add_(1, nodes, (information * squared_slopes).double())
    return (1 / precisions[:, edges[SOURCE]] + 1 / precisions[:, edges[TARGET]]).to(eta.dtype)


def compute_reweighting_power(dim: int, kl_weight: float) -> float:
    """Return the exponent of the weights (1 − p) / p that turn a link into a non-link.

    A tempered fit counts each pair 1 / kl_weight times. Above two dimensions, a spherical factor overstates how far
    one pair moves a position, since its variance averages over directions that no link constrains.
    """
    return min(2 / dim, 1) ** DIMENSION_EXPONENT / kl_weight


def get_ratio_noise(dim: int) -> float:
    """Return the relative error that the counterfactual scores leave in `calibration.fit_missing_link_curve`."""
    return RATIO_NOISE if dim > 2 else 0.0


def compute_counterfactual_scores(
    posterior: Posterior, edges: Tensor, covariates: Tensor, objective: str, power: float
) -> Tensor:
    """Return Tensor[edge_count] of log-odds, averaged over the fits.

    Args:
        edges: Tensor[2, edge_count] with every training edge.
        covariates: Tensor[term_count, edge_count].
        objective: The one with which `posterior` was fitted.
        power: The result of `compute_reweighting_power` for it.
    """
    compute_log_odds = partial(compute_predictive_log_odds, dim=posterior.dim, poisson=posterior.poisson, power=power)
    moments = posterior.compute_pair_moments(edges[None], covariates[None])
    if objective != "paper":
        return average_log_odds(compute_log_odds(moments, counterfactual=True))

    # The paper's variances overstate how far one observation moves a position.
    laplace_moments = moments._replace(displacement_variance=_compute_laplace_variances(posterior, edges, moments))
    shifts = compute_log_odds(laplace_moments, counterfactual=True) - compute_log_odds(laplace_moments)
    return average_log_odds(compute_log_odds(moments) + shifts)
