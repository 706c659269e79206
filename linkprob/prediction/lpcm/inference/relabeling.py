"""Common labels for the groups of all draws, since the posterior is the same under any permutation of them."""

import numpy as np
import torch
from torch import Tensor
lazy from scipy.optimize import linear_sum_assignment

RELABELING_ROUND_COUNT = 3


def match_groups(memberships: Tensor, reference: Tensor) -> Tensor:
    """Return Tensor[draw_count, group_count] with each draw's own label for each common group (Stephens 2000).

    Args:
        memberships: Tensor[draw_count, group_count, node_count] of probabilities.
        reference: Tensor[group_count, node_count], the first estimate of the common memberships.
    """
    for _ in range(RELABELING_ROUND_COUNT):
        overlaps = (reference @ memberships.mT).cpu().numpy()
        labels = np.stack([linear_sum_assignment(overlap, maximize=True)[1] for overlap in overlaps])
        permutations = torch.as_tensor(labels, device=memberships.device)
        reference = memberships.take_along_dim(permutations[..., None], 1).mean(0)
    return permutations
