"""The latent-space mapping of Brew and Salter-Townshend: 4 dim + 5 features for each pair."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from linkprob.prediction.lpcm.geometry import gather_nodes
from linkprob.prediction.lpcm.posterior import SOURCE, TARGET, Posterior


def list_feature_names(dim: int) -> list[str]:
    """Return the names of the columns of `compute_latent_features`."""
    coordinate_names = [f"z_{end}{axis}" for end in "ab" for axis in range(1, dim + 1)]
    input_names = [*coordinate_names, "variance_a", "variance_b"]
    return ["P", *input_names, *(f"dP/d{name}" for name in input_names)]


def _compute_link_score(inputs: Tensor, offset: Tensor, offset_variance: Tensor) -> Tensor:
    """Return equation 3, P = ξ̃ − D − log(1 + exp(ξ̃ − D + ψ̃²/2)), for `inputs` [..., (z̃_a, z̃_b, σ̃_a², σ̃_b²)].

    It is the paper's objective for a linked pair, whatever this pair's own label is.
    """
    source, target = inputs[..., :-2].chunk(2, -1)
    dim = source.shape[-1]
    distance = ((source - target).square().sum(-1) + dim * inputs[..., -2:].sum(-1)).sqrt()
    return offset - distance - softplus(offset - distance + offset_variance / 2)


def compute_latent_features(posterior: Posterior, pairs: Tensor, covariates: Tensor) -> Tensor:
    """Map pairs under the first fit of `posterior`.

    Args:
        pairs: Tensor[2, pair_count] of node indices.
        covariates: Tensor[term_count, pair_count].

    Returns:
        Tensor[pair_count, 4 dim + 5], in the order of `list_feature_names`.
    """
    with torch.no_grad():
        moments = [posterior.positions.mean, posterior.positions.variance]
        columns = [gather_nodes(values[:1], pairs[None, end])[0] for values in moments for end in (SOURCE, TARGET)]
        inputs = torch.cat(columns).T
        offset, offset_variance = posterior.compute_offset_moments(pairs[None], covariates[None])
    with torch.enable_grad():
        scores = _compute_link_score(inputs.requires_grad_(), offset[0], offset_variance[0])
        (derivatives,) = torch.autograd.grad(scores.sum(), inputs)
    return torch.cat([scores[:, None], inputs, derivatives], 1).detach()
