"""The initial values of a fit that continues from an earlier one, on a network with other nodes and edges."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from linkprob.data.network import Network
from linkprob.ops.device import upcast_for_accumulation
from linkprob.prediction.lpcm.initialization import INITIAL_COEFFICIENT_STD, InitialValues, get_initial_values
from linkprob.prediction.lpcm.posterior import LatentValues, Posterior

PROPAGATION_ROUND_COUNT = 3  # a new node at most this many edges from an earlier one starts near it


def _extend_to_new_nodes(values: Tensor, previous_indices: Tensor, edges: Tensor) -> Tensor:
    """Reorder a Tensor[fit_count, row_count, previous_node_count]. A new node gets the mean of its neighbors."""
    is_known = previous_indices >= 0
    extended = torch.where(is_known, values[..., previous_indices], values.mean(2, keepdim=True))
    edges = torch.cat([edges, edges.flip(0)], 1)
    for _ in range(PROPAGATION_ROUND_COUNT):
        nodes, neighbors = edges[:, ~is_known[edges[0]] & is_known[edges[1]]]
        neighbor_counts = nodes.bincount(minlength=len(is_known))
        messages = upcast_for_accumulation(extended[..., neighbors])
        sums = messages.new_zeros(extended.shape).index_add_(2, nodes, messages)
        extended = torch.where(neighbor_counts > 0, (sums / neighbor_counts).to(values.dtype), extended)
        is_known = is_known | (neighbor_counts > 0)
    return extended


def extend_posterior(
    posterior: Posterior,
    previous_indices: Tensor,
    network: Network,
    previous_terms: Sequence[str],
    terms: Sequence[str],
) -> InitialValues:
    """Return the values from which each fit of `posterior` continues on `network`.

    Args:
        previous_indices: Tensor[node_count] with each node's index in `posterior`, or -1 for a new node.
        previous_terms: The covariate terms of `posterior`.
        terms: Those of the new fit. A new term starts at 0.
    """
    edges = network.edge_index.to(previous_indices.device)
    previous_rows = {term: row for row, term in enumerate(previous_terms, 1)}
    coefficient_rows = [0, *(previous_rows.get(term, -1) for term in terms)]

    def extend(values: LatentValues, new_coefficient: float) -> LatentValues:
        return LatentValues(
            coefficients=pad(values.coefficients, (0, 0, 0, 1), value=new_coefficient)[:, coefficient_rows],
            effects=_extend_to_new_nodes(values.effects, previous_indices, edges[:, :0]),  # neighbors tend to be hubs
            positions=_extend_to_new_nodes(values.positions, previous_indices, edges),
        )

    means, stds, _ = get_initial_values(posterior)
    return InitialValues(
        means=extend(means, 0),
        stds=extend(stds, INITIAL_COEFFICIENT_STD),
        memberships=_extend_to_new_nodes(posterior.mixture.memberships, previous_indices, edges),
    )
