"""k-means for a batch of fits with different group counts, on any device."""

import torch
from torch import Tensor

from linkprob.prediction.lpcm.geometry import compute_squared_center_distances, gather_nodes

RESTART_COUNT = 8
ITERATION_COUNT = 10
MIN_SAMPLE_SIZE = 2000
SAMPLE_SIZE_PER_GROUP = 20
EPSILON = 1e-12


def _assign_groups(points: Tensor, centers: Tensor, is_active: Tensor) -> tuple[Tensor, Tensor]:
    """Return one-hot memberships [fit_count, group_count, point_count], and each fit's inertia."""
    squared_distances = compute_squared_center_distances(points, centers).masked_fill(~is_active, torch.inf)
    min_squared_distances, nearest_groups = squared_distances.min(1, keepdim=True)
    memberships = torch.zeros_like(squared_distances).scatter_(1, nearest_groups, 1.0)
    return memberships, min_squared_distances.sum((1, 2))


def _sample_initial_centers(points: Tensor, group_count: int, generator: torch.Generator) -> Tensor:
    """Return Tensor[fit_count, group_count, dim], by k-means++."""
    centers = []
    min_squared_distances = torch.full_like(points[:, 0], 1 / EPSILON)
    for _ in range(group_count):
        # Squaring the usual weights makes it rarer for two centers to start in one group.
        indices = torch.multinomial(min_squared_distances.square() + EPSILON, 1, generator=generator)
        center = gather_nodes(points, indices).mT
        centers.append(center)
        min_squared_distances = min_squared_distances.minimum(compute_squared_center_distances(points, center)[:, 0])
    return torch.cat(centers, 1)


def cluster_points(points: Tensor, is_active: Tensor, generator: torch.Generator) -> Tensor:
    """Run k-means several times on a sample of the points, and assign all of them by the best run.

    Args:
        points: Tensor[fit_count, dim, point_count].
        is_active: Tensor[fit_count, group_count, 1], which marks the groups that each fit has.

    Returns:
        One-hot memberships, Tensor[fit_count, group_count, point_count].
    """
    fit_count, group_count, _ = is_active.shape
    if group_count == 1:
        return torch.ones_like(points[:, :1])
    sample_size = max(MIN_SAMPLE_SIZE, SAMPLE_SIZE_PER_GROUP * group_count)
    sample_indices = torch.randperm(points.shape[2], generator=generator, device=points.device)[:sample_size]
    sample = points[..., sample_indices].repeat_interleave(RESTART_COUNT, 0)
    is_active_in_restart = is_active.repeat_interleave(RESTART_COUNT, 0)

    centers = _sample_initial_centers(sample, group_count, generator)
    for _ in range(ITERATION_COUNT):
        memberships, inertias = _assign_groups(sample, centers, is_active_in_restart)
        group_sizes = memberships.sum(2, keepdim=True)
        centers = torch.where(group_sizes > 0, memberships @ sample.mT / group_sizes.clamp(min=1), centers)

    first_restarts = RESTART_COUNT * torch.arange(fit_count, device=points.device)
    best_restarts = first_restarts + inertias.view(fit_count, RESTART_COUNT).argmin(1)
    memberships, _ = _assign_groups(points, centers[best_restarts], is_active)
    return memberships
