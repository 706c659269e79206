"""Merging the groups of a batch of mixtures. In each fit, either every group is active or only the first."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from linkprob.prediction.lpcm.geometry import compute_squared_center_distances
from linkprob.prediction.lpcm.mixture import Mixture

ITERATION_COUNT = 10  # of coordinate ascent after a merger
SIZE_EPSILON = 1e-6


def _compute_merged_memberships(mixture: Mixture) -> Tensor:
    """Return each fit's memberships after the merger that loses the least classification likelihood."""
    _, group_count, dim = mixture.centers.shape
    sizes = mixture.memberships.sum(2, keepdim=True) + SIZE_EPSILON
    variances = 1 / mixture.precision
    merged_sizes = sizes + sizes.mT
    within_variances = (sizes * variances + (sizes * variances).mT) / merged_sizes
    squared_distances = compute_squared_center_distances(mixture.centers.mT, mixture.centers)
    between_variances = sizes * sizes.mT / merged_sizes.square() * squared_distances / dim

    def compute_cost(sizes: Tensor, variances: Tensor) -> Tensor:
        return sizes * (dim / 2 * variances.log() - sizes.log())

    costs = compute_cost(sizes, variances)
    increases = compute_cost(merged_sizes, within_variances + between_variances) - costs - costs.mT
    first_groups, second_groups = torch.triu_indices(group_count, group_count, 1, device=sizes.device)
    best_pairs = increases[:, first_groups, second_groups].argmin(1, keepdim=True)
    groups = torch.arange(group_count, device=sizes.device)
    removed_groups = second_groups[best_pairs]
    new_groups = torch.where(
        groups == removed_groups, first_groups[best_pairs], groups - (groups > removed_groups).long()
    )
    return one_hot(new_groups, group_count - 1).mT.to(sizes.dtype) @ mixture.memberships


@torch.no_grad()
def merge_closest_groups(mixture: Mixture, mean: Tensor, variance: Tensor, generator: torch.Generator) -> None:
    """Merge two groups in each fit of `mixture`, and refit it to the positions with this `mean` and `variance`."""
    memberships = _compute_merged_memberships(mixture)
    group_counts = [min(count, memberships.shape[1]) for count in mixture.group_counts]
    mixture.reset_parameters(mean, variance, group_counts, generator, memberships)
    for _ in range(ITERATION_COUNT):
        mixture.update(mean, variance)
