"""Goodness of fit (Hunter, Goodreau and Handcock 2008): a network's statistics beside those of simulated ones."""

from typing import NamedTuple

import numpy as np
import torch
lazy from scipy.sparse.csgraph import shortest_path

from linkprob.core.latent_space import LatentSpaceModel, require_latent_space
from linkprob.data.network import Network
from linkprob.data.splits import find_edge_rows
from linkprob.errors import LinkprobError
from linkprob.ops.csr import CSRMatrix
from linkprob.prediction.neighbors import sum_common_neighbors
from linkprob.validation import validate_integer

MAX_PATH_SOURCES = 200


class Statistic(NamedTuple):
    """The relative frequencies of the values 0, 1, 2, ...

    Attributes:
        observed: [value_count].
        simulated: [simulation_count, value_count].
    """

    observed: np.ndarray
    simulated: np.ndarray

    def __repr__(self) -> str:
        return f"Statistic({len(self.observed):,} values, {len(self.simulated):,} simulations)"


def _compute_statistic_values(network: Network) -> dict[str, np.ndarray]:
    """Direction is ignored. A path length of 0 stands for no path."""
    matrix = network.to_scipy(symmetric=True)
    node_count = matrix.shape[0]
    adjacency = CSRMatrix.from_scipy(matrix, torch.device("cpu"))
    unit_weights = torch.ones(node_count, dtype=torch.float32, device="cpu")
    shared_partner_counts = sum_common_neighbors(adjacency, adjacency, network.edge_index, unit_weights)
    sources = np.random.default_rng(0).permutation(node_count)[:MAX_PATH_SOURCES]
    # csgraph takes only 32-bit indices.
    matrix.indices = matrix.indices.astype(np.int32)
    matrix.indptr = matrix.indptr.astype(np.int32)
    path_lengths = shortest_path(matrix, "D", unweighted=True, indices=sources)
    return {
        "degree": np.diff(matrix.indptr),
        "shared partners": shared_partner_counts.long().numpy(),
        "path length": np.nan_to_num(path_lengths[path_lengths > 0], posinf=0).astype(int),
    }


def _compute_frequencies(samples: list[np.ndarray]) -> np.ndarray:
    """Return [sample_count, value_count] with the relative frequency of each value in each sample."""
    value_count = max(sample.max(initial=0) for sample in samples) + 1
    return np.stack([np.bincount(sample, minlength=value_count) / max(len(sample), 1) for sample in samples])


def goodness_of_fit(model: LatentSpaceModel, network: Network, simulations: int = 50) -> dict[str, Statistic]:
    """Compare `network` with networks drawn from `model`.

    Args:
        model: A fitted LPCM.
        network: Its training data. Pairs that are unknown there are left out of the simulations too.
        simulations: The number of networks to draw.

    Returns:
        The distributions of "degree", "shared partners" and "path length".
    """
    require_latent_space(model)
    if model.nodes != network.nodes:
        raise LinkprobError("network must have the nodes that the model was fitted on, in the same order.")
    samples = [_compute_statistic_values(network)]
    for seed in range(validate_integer("simulations", simulations)):
        simulated_network = model.simulate(seed)
        unknown_rows = find_edge_rows(simulated_network, network.unknown_ids)
        samples.append(_compute_statistic_values(simulated_network.drop_edges(unknown_rows)))
    statistics = {}
    for name in samples[0]:
        frequencies = _compute_frequencies([sample[name] for sample in samples])
        statistics[name] = Statistic(observed=frequencies[0], simulated=frequencies[1:])
    return statistics
