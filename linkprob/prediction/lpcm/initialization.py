"""The initial values of a fit: those of another fit, or a refined spectral layout that is split into groups."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.ops.device import upcast_for_accumulation
from linkprob.prediction.lpcm.alignment import find_principal_axes
from linkprob.prediction.lpcm.geometry import compute_squared_distances, gather_nodes
from linkprob.prediction.lpcm.observations import Observations
from linkprob.prediction.lpcm.optimizer import LAYOUT_DISTANCE_EPSILON, ELBOOptimizer
from linkprob.prediction.lpcm.posterior import LatentValues, Posterior

SUBSPACE_ITERATION_COUNT = 30
ORTHONORMALIZATION_INTERVAL = 5
LAYOUT_STD = 2.0
MAX_LAYOUT_STANDARD_SCORE = 3
LAYOUT_LEARNING_RATE = 0.3
LAYOUT_PRIOR_VARIANCE = 25.0  # of the positions, until there are groups
INITIAL_POSITION_STD = 0.5
INITIAL_EFFECT_STD = 0.3
INITIAL_EFFECT_PRIOR_VARIANCE = 1.0
INITIAL_COEFFICIENT_STD = 0.1
COEFFICIENT_PRIOR_VARIANCE = 9.0
INTERCEPT_ITERATION_COUNT = 6


class InitialValues(NamedTuple):
    """The factors from which a batch of fits continues."""

    means: LatentValues
    stds: LatentValues
    memberships: Tensor | None  # [fit_count, group_count, node_count]; without them, k-means finds the groups


def _orthonormalize(rows: Tensor) -> Tensor:
    """Run Gram-Schmidt. Unlike QR it is batched on a GPU, and takes more rows than columns."""
    rows = rows.clone()
    for index in range(rows.shape[1]):
        unit_row = rows[:, index : index + 1]
        unit_row /= unit_row.norm(dim=2, keepdim=True) + 1e-20
        rows[:, index + 1 :] -= (rows[:, index + 1 :] @ unit_row.mT) * unit_row
    return rows


def _sum_over_neighbors(observations: Observations, values: Tensor) -> Tensor:
    """Multiply a Tensor[fit_count, row_count, node_count] by the symmetrized adjacency matrix."""
    sources, targets = observations.pairs[..., : observations.max_link_count].unbind(1)
    link_weights = observations.weights[:, None, : observations.max_link_count]
    sums = torch.zeros_like(upcast_for_accumulation(values))
    for nodes, neighbors in [(sources, targets), (targets, sources)]:
        messages = upcast_for_accumulation(gather_nodes(values, neighbors) * link_weights)
        sums.scatter_add_(2, nodes[:, None].expand_as(messages), messages)
    return sums.to(values.dtype)


def _compute_spectral_layout(
    observations: Observations, fit_count: int, dim: int, node_count: int, generator: torch.Generator
) -> Tensor:
    """Return Tensor[fit_count, dim, node_count] from the leading eigenvectors of the regularized random walk."""
    vectors = torch.randn(
        fit_count, dim + 1, node_count, generator=generator, dtype=torch.float32, device=generator.device
    )
    jitter = vectors[:, 1:] / 20
    degrees = _sum_over_neighbors(observations, torch.ones_like(vectors[:, :1]))
    # Without the added degree, each leading vector would mark one small component.
    scales = (degrees + degrees.mean(2, keepdim=True) / 4 + 1e-3).rsqrt()
    for iteration in range(1, SUBSPACE_ITERATION_COUNT + 1):
        vectors = vectors / 2 + scales * _sum_over_neighbors(observations, scales * vectors)
        if iteration % ORTHONORMALIZATION_INTERVAL == 0:
            vectors = _orthonormalize(vectors)

    layout = (scales * vectors)[:, 1:]  # the first eigenvector is nearly constant
    layout = layout - layout.mean(2, keepdim=True)
    standard_scores = layout / (layout.std(2, keepdim=True) + 1e-12)
    return LAYOUT_STD * standard_scores.clamp(-MAX_LAYOUT_STANDARD_SCORE, MAX_LAYOUT_STANDARD_SCORE) + jitter


@torch.no_grad()
def _initialize_intercept(posterior: Posterior, observations: Observations) -> None:
    """Set the intercept so that the expected number of links is near the observed one."""
    squared_distances = compute_squared_distances(posterior.positions.mean, observations.pairs)
    rates = (-(squared_distances + LAYOUT_DISTANCE_EPSILON).sqrt()).exp()
    expected_counts = (rates * observations.weights).sum(1)
    observed_counts = observations.outcomes.sum(1)
    posterior.coefficients.mean[:, 0, 0] = ((observed_counts + 0.5) / (expected_counts + 0.5)).log()


def _reset_factors(posterior: Posterior, positions: Tensor, term_count: int) -> None:
    fit_count, _, node_count = positions.shape
    posterior.positions.reset_parameters(
        positions, std=INITIAL_POSITION_STD, prior_variance=LAYOUT_PRIOR_VARIANCE, spherical=True
    )
    posterior.effects.reset_parameters(
        positions.new_zeros(fit_count, len(posterior.effect_names), node_count),
        std=INITIAL_EFFECT_STD,
        prior_variance=INITIAL_EFFECT_PRIOR_VARIANCE,
    )
    posterior.coefficients.reset_parameters(
        positions.new_zeros(fit_count, 1 + term_count, 1),
        std=INITIAL_COEFFICIENT_STD,
        prior_variance=COEFFICIENT_PRIOR_VARIANCE,
    )


def initialize_posterior(
    posterior: Posterior,
    observations: Observations,
    generator: torch.Generator,
    dim: int,
    group_counts: Sequence[int],
    layout_step_count: int,
) -> None:
    """Set every factor of `posterior`, with an independent fit for each of `group_counts`."""
    layout = _compute_spectral_layout(observations, len(group_counts), dim, observations.node_count, generator)
    _reset_factors(posterior, layout, observations.covariates.shape[1])
    _initialize_intercept(posterior, observations)

    optimizer = ELBOOptimizer(posterior, observations, "layout", LAYOUT_LEARNING_RATE, generator)
    for _ in range(layout_step_count):
        optimizer.step()
        # A term that follows the groups would absorb them before there is a mixture to explain them.
        if posterior.mixture.membership_prior.has_covariates:
            posterior.coefficients.mean.data[:, 1:] = 0

    posterior.mixture.reset_parameters(posterior.positions.mean, posterior.positions.variance, group_counts, generator)
    posterior.update_priors()


def get_initial_values(posterior: Posterior) -> InitialValues:
    """Return the values from which another fit continues that of `posterior`, with groups of its own."""
    factors = [posterior.coefficients, posterior.effects, posterior.positions]
    means = LatentValues(*(factor.mean.detach() for factor in factors))
    return InitialValues(means, LatentValues(*(factor.log_std.detach().exp() for factor in factors)), None)


def _match_link_count(posterior: Posterior, observations: Observations, generator: torch.Generator) -> None:
    """Shift the intercept until one draw of the posterior expects the observed total outcome."""
    eta = posterior.compute_eta(posterior.sample(generator), observations.pairs, observations.covariates)
    observed_totals = observations.outcomes.sum(1, keepdim=True)
    shifts = torch.zeros_like(eta[:, :1])
    for _ in range(INTERCEPT_ITERATION_COUNT):
        expected_outcomes = (eta + shifts).exp() if posterior.poisson else (eta + shifts).sigmoid()
        expected_totals = (expected_outcomes * observations.weights).sum(1, keepdim=True)
        shifts += ((observed_totals + 0.5) / (expected_totals + 0.5)).log()
    posterior.coefficients.mean[:, 0] += shifts


@torch.no_grad()
def initialize_from_values(
    posterior: Posterior,
    values: InitialValues,
    observations: Observations,
    generator: torch.Generator,
    dim: int,
    group_counts: Sequence[int],
) -> None:
    """Set every factor of `posterior` from `values`. A lower `dim` keeps the positions' principal components."""
    means = values.means
    if dim < means.positions.shape[1]:
        means = means._replace(positions=find_principal_axes(means.positions).apply(means.positions)[:, :dim])
    _reset_factors(posterior, torch.empty_like(means.positions), observations.covariates.shape[1])
    factors = [posterior.coefficients, posterior.effects, posterior.positions]
    for factor, mean, std in zip(factors, means, values.stds, strict=True):
        if factor.mean.numel():  # the effects may be dropped
            factor.mean.copy_(mean)
            factor.log_std.copy_(std.log())
    _match_link_count(posterior, observations, generator)
    positions = posterior.positions
    posterior.mixture.reset_parameters(positions.mean, positions.variance, group_counts, generator, values.memberships)
    posterior.update_priors()
