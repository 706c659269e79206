"""The posterior covariance of the membership prior's coefficients, by a Laplace approximation."""

import torch
from torch import Tensor

from linkprob.ops.device import get_chunk_size
from linkprob.prediction.lpcm.membership import PRIOR_COEFFICIENT_VARIANCE
from linkprob.prediction.lpcm.mixture import Mixture


def _compute_logit_information(probabilities: Tensor, features: Tensor) -> Tensor:
    """Return the Fisher information of a multinomial logit, whose `probabilities` are [group_count, node_count]."""
    weighted_features = probabilities[:, None] * features
    rows = weighted_features.flatten(0, 1)
    return torch.block_diag(*(weighted_features @ features.T)) - rows @ rows.T


def compute_covariance_factor(mixture: Mixture) -> Tensor:
    """Return Tensor[count, group_count, term_count] whose rows' outer products sum to the first fit's covariance."""
    prior = mixture.membership_prior
    groups = mixture.is_active[0, :, 0]
    weights = prior.compute_log_weights(mixture.is_active)[0, groups].double().exp()
    memberships = mixture.memberships[0, groups].double()
    features = prior.design.features.double()
    count = len(weights) * len(features)
    information = features.new_zeros(count, count)
    for nodes in torch.arange(features.shape[1], device=groups.device).split(get_chunk_size(groups.device) // count):
        # Louis (1982): the information if the groups were observed, less what is lost because they are not.
        information += _compute_logit_information(weights[:, nodes], features[:, nodes])
        information -= _compute_logit_information(memberships[:, nodes], features[:, nodes])
    eigenvalues, eigenvectors = torch.linalg.eigh(information)
    precisions = eigenvalues.clamp(min=0) + 1 / PRIOR_COEFFICIENT_VARIANCE
    return (eigenvectors * precisions.rsqrt()).T.unflatten(1, (len(weights), -1))
