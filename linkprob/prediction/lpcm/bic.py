"""The BIC of each group count. Lower is better.

`bic` is that of Handcock, Raftery and Tantrum (2007). It takes the positions as data, so it compares group counts
within one dimension only. `marginal_bic` integrates the positions out, and compares dimensions.

All group counts are compared on the same positions. With a fit for each, the differences between their local optima
would exceed those between the group counts.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.prediction.lpcm.fit import FitResult
from linkprob.prediction.lpcm.kmeans import cluster_points
from linkprob.prediction.lpcm.membership import MembershipDesign
from linkprob.prediction.lpcm.merging import merge_closest_groups
from linkprob.prediction.lpcm.mixture import Mixture, compute_position_entropy

LIKELIHOOD_DRAW_COUNT = 10
MAX_SAMPLED_NODE_COUNT = 2000
COVARIATE_ITERATION_COUNT = 10
MIN_MIXTURE_COUNT = 12  # for each group count, over all fits
EXTRA_GROUP_COUNT = 4  # in the first mixture, so that the largest candidate also comes from mergers
# A position's posterior variance within its own group, over that in a pilot with one group.
GROUPED_VARIANCE_RATIO = 0.5


class Candidate(NamedTuple):
    dim: int
    clusters: int
    bic: float
    marginal_bic: float


@torch.no_grad()
def _compute_network_terms(result: FitResult, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Return the penalized log-likelihood at the means, and its expectation plus the positions' entropy."""
    posterior = result.posterior
    observations = result.observations
    plug_in = torch.zeros_like(result.elbo)
    expected = torch.zeros_like(result.elbo)
    for _ in range(LIKELIHOOD_DRAW_COUNT):
        observations.load_next_controls()
        plug_in += posterior.compute_plug_in_log_likelihood(observations) / LIKELIHOOD_DRAW_COUNT
        expected += posterior.compute_sampled_log_likelihood(observations, generator) / LIKELIHOOD_DRAW_COUNT
    coefficient_count = posterior.coefficients.mean.shape[1]
    penalty = posterior.effects.compute_kl() + coefficient_count * math.log(max(observations.max_link_count, 1)) / 2
    entropy = compute_position_entropy(posterior.positions.variance, posterior.dim)
    return plug_in - penalty, expected + entropy - penalty


@torch.no_grad()
def _compute_mixture_term(mixture: Mixture, mean: Tensor, variance: Tensor | float) -> Tensor:
    """Return Tensor[fit_count] with the penalized log-density of the positions."""
    _, dim, node_count = mean.shape
    group_counts = mixture.is_active.sum((1, 2), dtype=mean.dtype)
    parameter_counts = group_counts * (dim + 1) + (group_counts - 1) * mixture.membership_prior.design.rank
    return mixture.compute_log_density(mean, variance) - parameter_counts * math.log(node_count) / 2


def _iterate_mixtures(
    mean: Tensor, variance: Tensor, group_counts: Sequence[int], generator: torch.Generator
) -> Iterator[tuple[int, Mixture]]:
    """Yield a batch of mixtures for each group count, in descending order. Each starts from a merger in the last."""
    max_group_count = max(group_counts) + EXTRA_GROUP_COUNT
    mixture = Mixture()
    mixture.reset_parameters(mean, variance, [max_group_count] * len(mean), generator)
    for group_count in range(max_group_count - 1, min(group_counts) - 1, -1):
        merge_closest_groups(mixture, mean, variance, generator)
        if group_count in group_counts:
            yield group_count, mixture


def _fit_covariate_mixture(
    is_active: Tensor, design: MembershipDesign, mean: Tensor, variance: Tensor, generator: torch.Generator
) -> Mixture:
    """Fit a mixture with a membership prior. k-means starts it, halfway to the positions that `design` predicts."""
    fit_count, group_count, _ = is_active.shape
    features = design.features
    predicted = mean @ features.T @ (design.inverse_curvature / 2) @ features  # ridge regression
    memberships = cluster_points(mean.lerp(predicted, 0.5), is_active, generator)
    mixture = Mixture(design)
    mixture.reset_parameters(mean, variance, [group_count] * fit_count, generator, memberships)
    for _ in range(COVARIATE_ITERATION_COUNT):
        mixture.update(mean, variance)
    return mixture


@torch.no_grad()
def evaluate_group_counts(
    pilot: FitResult, group_counts: Sequence[int], generator: torch.Generator, design: MembershipDesign | None = None
) -> list[Candidate]:
    """Fit mixtures to a sample of the positions of each fit in `pilot`, and average their BICs over those fits.

    Args:
        design: The membership prior's features. A group count takes the better BIC with and without them: if groups
            that follow a covariate were missed, a term on that covariate would absorb them.
    """
    positions = pilot.posterior.positions
    fit_count, dim, node_count = positions.mean.shape
    restart_count = math.ceil(MIN_MIXTURE_COUNT / fit_count)
    nodes = torch.randperm(node_count, generator=generator, device=generator.device)[:MAX_SAMPLED_NODE_COUNT]
    mean = positions.mean[..., nodes].repeat(restart_count, 1, 1)
    variance = positions.variance[..., nodes].repeat(restart_count, 1, 1)
    plug_in_terms, marginal_terms = _compute_network_terms(pilot, generator)

    def compute_bic(network_terms: Tensor, mixtures: Sequence[Mixture], variance: Tensor | float) -> float:
        mixture_terms = torch.cat([_compute_mixture_term(mixture, mean, variance) for mixture in mixtures])
        best_terms = mixture_terms.view(-1, fit_count).amax(0)
        return float(-2 * (network_terms + node_count / len(nodes) * best_terms).mean())

    candidates = []
    sampled_design = design.select_nodes(nodes) if design is not None and design.term_count else None
    # A pilot with groups has drawn its means toward them, so their density alone would favor too many groups.
    has_groups = pilot.posterior.mixture.group_count > 1
    grouped_variance = variance if has_groups else GROUPED_VARIANCE_RATIO * variance
    for group_count, mixture in _iterate_mixtures(mean, grouped_variance, group_counts, generator):
        mixtures = [mixture]
        if sampled_design is not None and group_count > 1:
            is_active = mixture.is_active
            mixtures.append(_fit_covariate_mixture(is_active, sampled_design, mean, grouped_variance, generator))
        bic = compute_bic(plug_in_terms, mixtures, variance if has_groups else 0)
        marginal_bic = compute_bic(marginal_terms, mixtures, variance)
        candidates.append(Candidate(dim, group_count, bic, marginal_bic))
    return candidates[::-1]
