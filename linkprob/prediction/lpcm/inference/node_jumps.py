"""Moves of single nodes between groups. A trajectory seldom crosses the region of low prior density between them."""

import numpy as np
import torch
from torch import Tensor

from linkprob.prediction.lpcm.inference.density import Parameters, PosteriorDensity

CANDIDATE_COUNT = 16
MAX_NODE_COUNT = 16  # in one sweep


class NodeJumps:
    """Resamples positions one at a time by iterated importance resampling, with the prior as the proposal.

    Args:
        degrees: [node_count]. Nodes with few links are selected most often, since several groups may suit them.
    """

    def __init__(self, density: PosteriorDensity, degrees: np.ndarray, generator: torch.Generator) -> None:
        self._density = density
        self._generator = generator
        self._rng = np.random.default_rng(generator.initial_seed())  # a node's index is needed on the host
        weights = 1 / (1 + degrees) ** 2
        self._node_probabilities = weights / weights.sum()

    def _sample_prior(self, parameters: Parameters, nodes: list[int]) -> Tensor:
        """Return Tensor[chain_count, len(nodes), CANDIDATE_COUNT, dim]."""
        weights = self._density.compute_log_weights(parameters)[..., nodes].exp().mT
        groups = torch.multinomial(weights.flatten(0, 1), CANDIDATE_COUNT, replacement=True, generator=self._generator)
        groups = groups.view(len(weights), -1, 1)
        centers = parameters.centers.mT.take_along_dim(groups, 1)
        stds = (parameters.log_variances / 2).exp().take_along_dim(groups, 1)
        noise = torch.randn(centers.shape, generator=self._generator, dtype=centers.dtype, device=centers.device)
        return (centers + stds * noise).unflatten(1, (len(nodes), -1))

    def __call__(self, state: Tensor) -> Tensor:
        """Return a Tensor[chain_count, parameter_count] after one sweep."""
        state = state.clone()
        parameters = self._density.unflatten(state)
        positions = parameters.positions.mT  # a view of `state`
        node_count = positions.shape[1]
        nodes = self._rng.choice(node_count, min(node_count, MAX_NODE_COUNT), False, self._node_probabilities).tolist()
        likelihood = self._density.likelihood
        offsets = likelihood.compute_offsets(parameters.latent_values)
        for node, candidates in zip(nodes, self._sample_prior(parameters, nodes).unbind(1), strict=True):
            candidates[:, 0] = positions[:, node]
            log_likelihoods = likelihood.compute_node_log_likelihoods(offsets, node, torch.cdist(candidates, positions))
            selected = torch.multinomial(log_likelihoods.softmax(1), 1, generator=self._generator)
            positions[:, node] = candidates.take_along_dim(selected[..., None], 1)[:, 0]
        return state
