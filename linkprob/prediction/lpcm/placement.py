"""The posterior of one new node's position, with everything else held fixed."""

from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.prediction.lpcm.mixture import Mixture
from linkprob.prediction.lpcm.posterior import EFFECT_ENDS, MAX_LOG_RATE, SOURCE, TARGET, Posterior
from linkprob.prediction.lpcm.predictive import compute_link_probabilities
from linkprob.prediction.lpcm.reciprocity import Dyads

DRAW_COUNT = 512
ROUND_COUNT = 4
MAX_CONTROL_COUNT = 4000
INITIAL_PROPOSAL_VARIANCE = 2.0
MAX_VARIANCE_REDUCTION = 8  # of the proposal, in one round
NODE_CHUNK_SIZE = 4096
EFFECT_ITERATION_COUNT = 6
MAX_EFFECT_STEP = 2.0


class Placement(NamedTuple):
    position: Tensor  # [dim]
    variance: float  # along each axis
    memberships: Tensor  # [group_count]
    probabilities: Tensor  # [node_count], of a link to each known node


def _compute_normal_log_density(points: Tensor, centers: Tensor, variance: Tensor) -> Tensor:
    """Return Tensor[point_count, center_count], up to a constant."""
    dim = points.shape[1]
    return -(torch.cdist(points, centers).square() / variance + dim * variance.log()) / 2


def _compute_group_log_joint(mixture: Mixture, points: Tensor) -> Tensor:
    """Return Tensor[point_count, group_count] with log p(point, group) under the first fit, up to a constant."""
    log_weights = (mixture.concentration * mixture.is_active)[0, :, 0].log()
    return log_weights + _compute_normal_log_density(points, mixture.centers[0], 1 / mixture.precision[0, :, 0])


def _get_source_effect_precision(posterior: Posterior) -> Tensor | None:
    """Return the prior precision of the effect that acts at the source of a pair, if there is one."""
    rows = [row for row, name in enumerate(posterior.effect_names) if SOURCE in EFFECT_ENDS[name]]
    return posterior.effects.prior_precision[0, rows[0], 0] if rows else None


def _integrate_effect(
    eta: Tensor, pair_weights: Tensor, link_count: int, prior_precision: Tensor, poisson: bool
) -> tuple[Tensor, Tensor]:
    """Find the new node's effect at each point by Newton's method, and integrate it out by Laplace's.

    Args:
        eta: Tensor[point_count, pair_count], without that effect.
        pair_weights: Tensor[pair_count], the number of pairs that each stands for.

    Returns:
        Tensor[point_count, 1] of modes, and Tensor[point_count] with their terms in the log-posterior of the points.
    """
    effects = torch.zeros_like(eta[:, 0])
    for _ in range(EFFECT_ITERATION_COUNT):
        shifted_eta = eta + effects[:, None]
        means = shifted_eta.clamp_(max=MAX_LOG_RATE).exp_() if poisson else shifted_eta.sigmoid_()
        precisions = (means if poisson else means * (1 - means)) @ pair_weights + prior_precision
        gradients = link_count - means @ pair_weights - prior_precision * effects
        effects += (gradients / precisions).clamp(-MAX_EFFECT_STEP, MAX_EFFECT_STEP)
    return effects[:, None], -(prior_precision * effects.square() + precisions.log()) / 2


@torch.no_grad()
def place_node(
    posterior: Posterior,
    is_linked: Tensor,
    is_possible: Tensor,
    generator: torch.Generator,
    *,
    has_reciprocity: bool = False,
    infer_effect: bool = True,
) -> Placement:
    """Infer a new node's position under the first fit, by adaptive importance sampling.

    The first proposal is centered on the node's neighbors, so that a node between two groups finds both.

    Args:
        is_linked: Tensor[node_count], which marks its neighbors.
        is_possible: Tensor[node_count], which marks the nodes that it could be linked to.
        has_reciprocity: Whether the last coefficient is reciprocity. The links to the new node are then summed out.
        infer_effect: Whether the new node has a degree effect of its own, if the others do.
    """
    device = generator.device
    positions = posterior.positions.mean[0].T
    total_variances = posterior.dim * posterior.positions.variance[0, 0]
    # The new node is the source of its links.
    offsets = posterior.sum_effects(posterior.effects.mean[0], TARGET) + posterior.coefficients.mean[0, 0, 0]
    reverse_offsets = posterior.sum_effects(posterior.effects.mean[0], SOURCE) + posterior.coefficients.mean[0, 0, 0]
    neighbors = is_linked.nonzero()[:, 0]
    non_neighbors = (is_possible & ~is_linked).nonzero()[:, 0]
    controls = non_neighbors[torch.randperm(len(non_neighbors), generator=generator, device=device)[:MAX_CONTROL_COUNT]]
    pair_weights = positions.new_ones(len(neighbors) + len(controls))
    pair_weights[len(neighbors) :] = len(non_neighbors) / max(len(controls), 1)
    effect_precision = _get_source_effect_precision(posterior) if infer_effect else None

    def compute_eta(points: Tensor, nodes: Tensor) -> Tensor:
        distances = (torch.cdist(points, positions[nodes]).square() + total_variances[nodes]).sqrt()
        eta = offsets[nodes] - distances
        if not has_reciprocity:
            return eta
        return Dyads(eta, reverse_offsets[nodes] - distances, posterior.coefficients.mean[0, -1]).compute_marginal_eta()

    def compute_log_posterior(points: Tensor) -> tuple[Tensor, Tensor]:
        """Return Tensor[point_count], and the new node's effect at each point as Tensor[point_count, 1]."""
        eta = compute_eta(points, torch.cat([neighbors, controls]))
        log_prior = _compute_group_log_joint(posterior.mixture, points).logsumexp(1)
        effects = torch.zeros_like(eta[:, :1])
        if effect_precision is not None:
            effects, effect_terms = _integrate_effect(
                eta, pair_weights, len(neighbors), effect_precision, posterior.poisson
            )
            log_prior += effect_terms
        eta += effects
        log_likelihood = eta[:, : len(neighbors)].sum(1) - posterior.compute_log_partition(eta) @ pair_weights
        return log_likelihood + log_prior, effects

    points = positions[neighbors if len(neighbors) else controls]
    weights = points.new_ones(len(points))
    proposal_variance = points.new_tensor(INITIAL_PROPOSAL_VARIANCE)
    for _ in range(ROUND_COUNT):
        centers = points[torch.multinomial(weights, DRAW_COUNT, replacement=True, generator=generator)]
        noise = torch.randn(centers.shape, generator=generator, dtype=centers.dtype, device=device)
        points = centers + proposal_variance.sqrt() * noise
        log_proposal = _compute_normal_log_density(points, centers, proposal_variance).logsumexp(1)
        log_posterior, effects = compute_log_posterior(points)
        weights = (log_posterior - log_proposal).softmax(0)
        position = weights @ points
        variance = (weights @ (points - position).square()).mean()
        proposal_variance = (variance / 2).maximum(proposal_variance / MAX_VARIANCE_REDUCTION)

    probabilities = [
        weights @ compute_link_probabilities(compute_eta(points, nodes) + effects, posterior.poisson)
        for nodes in torch.arange(len(positions), device=device).split(NODE_CHUNK_SIZE)
    ]
    memberships = weights @ _compute_group_log_joint(posterior.mixture, points).softmax(1)
    return Placement(position, float(variance), memberships, torch.cat(probabilities) * is_possible)
