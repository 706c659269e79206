"""The pairs that enter the likelihood: all links, and all non-links or a weighted sample of them (the controls)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from linkprob.data.network import Network
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.reciprocity import ReversePairs

MIN_CONTROLS_PER_STEP = 4000  # a network with fewer non-links is fitted exactly
# The controls are drawn once into a pool, which the steps cycle through.
MIN_POOL_STEP_COUNT = 20
MIN_POOL_SIZE = 1_000_000


def get_max_controls_per_step(network: Network, min_count: int | None = None) -> int:
    return max(network.edge_count + 2 * len(network.vocabulary), min_count or MIN_CONTROLS_PER_STEP)


def count_pairs_per_step(network: Network) -> int:
    """Return the number of pairs in one step of one fit, which measures its cost."""
    return max(network.edge_count + min(get_max_controls_per_step(network), network.non_link_count), 1)


def _count_pool_steps(non_link_count: int, controls_per_step: int, min_pool_size: int) -> int:
    covering_step_count = max(math.ceil(non_link_count / controls_per_step), 1)
    return min(covering_step_count, max(MIN_POOL_STEP_COUNT, min_pool_size // controls_per_step))


def _sample_controls(network: Network, control_count: int, step_count: int, generator: torch.Generator) -> Tensor:
    """Return Tensor[step_count, 2, control_count]. Each step takes one non-link from each of equal strata."""
    device = generator.device
    non_link_count = network.non_link_count
    excluded_ids = network.get_excluded_ids().to(device)
    space = network.space.to(device)
    strata = torch.arange(control_count, device=device)
    if control_count == non_link_count:
        return space.select_pairs_excluding(excluded_ids, strata).int().expand(step_count, -1, -1)

    # The steps cross each stratum at even intervals from a random phase, so the pool covers it evenly.
    phases = torch.rand(control_count, generator=generator, device=device, dtype=torch.float64)
    controls = []
    for step in range(step_count):
        ranks = (strata + (phases + step / step_count) % 1) * (non_link_count / control_count)
        controls.append(space.select_pairs_excluding(excluded_ids, ranks.long().clamp_(max=non_link_count - 1)).int())
    return torch.stack(controls)


def stack_padded(tensors: Sequence[Tensor]) -> Tensor:
    """Stack tensors whose last dimensions differ, padded with zeros."""
    if len(tensors) == 1:
        return tensors[0][None]  # avoids a copy of a large network's pool
    return pad_sequence([tensor.movedim(-1, 0) for tensor in tensors], batch_first=True).movedim(1, -1)


class Observations:
    """Case-control samples of a batch of networks over the same nodes.

    Args:
        poisson: Whether a link's outcome is its edge weight rather than 1.
        max_control_count: The non-links in one step. By default, it is linear in the edges.
        min_pool_size: Replaces MIN_POOL_SIZE, the number of controls that are drawn for all steps together.

    Attributes:
        node_count: The number of nodes in each network.
        pairs: Tensor[network_count, 2, pair_count]. The first `max_link_count` columns are links or padding.
        covariates: Tensor[network_count, term_count, pair_count].
        outcomes: Tensor[network_count, pair_count].
        weights: Tensor[network_count, pair_count], which makes a step's sum unbiased. Padding has weight 0.
        reverse: The reverse of each of `pairs`, if the model has reciprocity.
    """

    def __init__(
        self,
        networks: Sequence[Network],
        covariate_encoder: CovariateEncoder,
        generator: torch.Generator,
        *,
        poisson: bool = False,
        max_control_count: int | None = None,
        min_pool_size: int | None = None,
    ) -> None:
        device = generator.device
        max_control_count = max_control_count or get_max_controls_per_step(networks[0])
        non_link_count = max(network.non_link_count for network in networks)
        step_count = _count_pool_steps(non_link_count, max_control_count, min_pool_size or MIN_POOL_SIZE)
        links = []
        outcomes = []
        pools = []
        weights = []
        for network in networks:
            links.append(network.space.to(device).decode(network.edge_ids.to(device)))
            if poisson:
                outcomes.append(torch.tensor(network.weights, dtype=torch.float32, device=device))
            else:
                outcomes.append(torch.ones(network.edge_count, dtype=torch.float32, device=device))
            control_count = min(max_control_count, network.non_link_count)
            pools.append(_sample_controls(network, control_count, step_count, generator))
            control_weight = network.non_link_count / max(control_count, 1)
            weights.append(torch.full((control_count,), control_weight, dtype=torch.float32, device=device))

        self.networks = networks
        self.covariate_encoder = covariate_encoder
        self._pool = stack_padded(pools)
        self.pool_step = 0
        self.node_count = len(networks[0].vocabulary)
        link_outcomes = stack_padded(outcomes)
        control_weights = stack_padded(weights)
        self.max_link_count = link_outcomes.shape[1]
        self.pairs = torch.cat([stack_padded(links), self._pool[:, 0]], 2).contiguous()
        self.covariates = covariate_encoder.encode_batch(self.pairs).contiguous()
        self.outcomes = torch.cat([link_outcomes, torch.zeros_like(control_weights)], 1)
        self.weights = torch.cat([link_outcomes.sign(), control_weights], 1)
        self.reverse: ReversePairs | None = None
        if covariate_encoder.has_reciprocity:
            self.reverse = ReversePairs(networks, covariate_encoder, self.pairs)

    def load_next_controls(self) -> None:
        """Replace the controls in place, since a CUDA graph reads fixed tensors."""
        step_count = self._pool.shape[1]
        if step_count == 1:
            return
        self.pool_step = (self.pool_step + 1) % step_count
        controls = self.pairs[..., self.max_link_count :]
        controls.copy_(self._pool[:, self.pool_step])
        if self.covariate_encoder.term_count:
            self.covariates[..., self.max_link_count :] = self.covariate_encoder.encode_batch(controls)
        if self.reverse is not None:
            self.reverse.update(self.pairs)
