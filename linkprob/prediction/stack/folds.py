"""Training examples for `stack`: pairs hidden in the way that the data hides them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkprob.data.network import Network
from linkprob.ops.segments import search_sorted_keys
from linkprob.prediction.stack.graph import Graph
from linkprob.prediction.stack.sampling import NonLinkSampler

HIDDEN_FRACTION = 0.1
MIN_UNKNOWN_FRACTION = 0.01  # of all pairs; from here on, folds mark pairs as unknown
MAX_COPIED_UNKNOWN_FRACTION = 0.15  # of all pairs
MAX_POSITIVE_COUNT = 20_000  # in one fold
NEGATIVES_PER_UNKNOWN_POSITIVE = 12
MIN_COLD_START_FRACTION = 0.15  # of the hidden edges


class Fold(NamedTuple):
    """A network with some pairs hidden, and the examples that are described on it.

    Attributes:
        pairs: Tensor[2, example_count], in canonical order.
        labels: Boolean Tensor[example_count], True for a hidden edge.
        offsets: Tensor[example_count]. Added to a log-likelihood ratio, it gives the log-odds among the examples.
    """

    network: Network
    pairs: Tensor
    labels: Tensor
    offsets: Tensor


def sample_examples(fold_network: Network, positives: Tensor, network: Network, generator: torch.Generator) -> Fold:
    """Return the fold of the Tensor[2, positive_count] `positives` and of a sample of the non-links of `network`."""
    device = generator.device
    positive_count = positives.shape[1]
    sampler = NonLinkSampler(Graph.from_network(fold_network, device), network.space.to(device), max(positive_count, 2))
    negatives = sampler.sample_pairs(network.get_excluded_ids().to(device), generator)
    pairs = torch.cat([positives.to(device), negatives], 1)
    return Fold(
        network=fold_network,
        pairs=pairs,
        labels=torch.arange(pairs.shape[1], device=device) < positive_count,
        offsets=(positive_count / max(network.non_link_count, 1) / sampler.compute_expected_counts(pairs)).log(),
    )


def needs_cold_start(network: Network) -> bool:
    """Return whether some node has features and no edge."""
    return network.features is not None and bool((network.degrees() == 0).any())


def _add_cold_start_rows(network: Network, edge_rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add all edges of random nodes to `edge_rows`, until MIN_COLD_START_FRACTION of them have an end without edges."""
    edges = network.edge_index.numpy()
    degrees = network.drop_edges(edge_rows).degrees().numpy()
    cold_count = (degrees[edges[:, edge_rows]] == 0).any(0).sum()
    nodes = rng.permutation(len(degrees))
    earlier_edge_counts = degrees[nodes].cumsum() - degrees[nodes]
    cold_nodes = nodes[cold_count + earlier_edge_counts < MIN_COLD_START_FRACTION * len(edge_rows)]
    return rng.permutation(np.union1d(edge_rows, np.flatnonzero(np.isin(edges, cold_nodes).any(0))))


def _build_edge_fold(
    network: Network, edge_rows: np.ndarray, rng: np.random.Generator, generator: torch.Generator
) -> Fold:
    """Record the edges at `edge_rows` as non-links."""
    if needs_cold_start(network):
        edge_rows = _add_cold_start_rows(network, edge_rows, rng)
    positives = network.edge_index[:, torch.from_numpy(edge_rows[:MAX_POSITIVE_COUNT])]
    return sample_examples(network.drop_edges(edge_rows), positives, network, generator)


def _sample_hidden_ids(network: Network, rng: np.random.Generator) -> Tensor:
    """Copy the pattern of unknown pairs to permuted nodes, and add uniform pairs up to HIDDEN_FRACTION."""
    space = network.space
    unknown_ids = network.unknown_ids
    permutation = torch.from_numpy(rng.permutation(space.node_count))
    copy_probability = MAX_COPIED_UNKNOWN_FRACTION * space.pair_count / len(unknown_ids)
    is_copied = torch.from_numpy(rng.random(len(unknown_ids)) < copy_probability)
    copied_pairs = permutation[space.decode(unknown_ids[is_copied])]
    uniform_count = max(int(HIDDEN_FRACTION * space.pair_count) - copied_pairs.shape[1], 0)
    uniform_pairs = space.sample_pairs_excluding(unknown_ids, uniform_count, rng)
    hidden_ids = space.encode(torch.cat([copied_pairs[:, space.is_valid(copied_pairs)], uniform_pairs], 1)).unique()
    _, is_unknown = search_sorted_keys(unknown_ids, hidden_ids)
    return hidden_ids[~is_unknown]


def _build_unknown_fold(network: Network, rng: np.random.Generator, device: torch.device) -> Fold:
    """Mark some observed pairs as unknown."""
    hidden_ids = _sample_hidden_ids(network, rng)
    edge_rows, is_edge = search_sorted_keys(network.edge_ids, hidden_ids)
    positive_ids = rng.permutation(hidden_ids[is_edge].numpy())[:MAX_POSITIVE_COUNT]
    max_negative_count = NEGATIVES_PER_UNKNOWN_POSITIVE * max(len(positive_ids), 1)
    negative_ids = rng.permutation(hidden_ids[~is_edge].numpy())[:max_negative_count]
    pairs = network.space.decode(torch.from_numpy(np.concatenate([positive_ids, negative_ids]))).to(device)
    labels = torch.arange(pairs.shape[1], device=device) < len(positive_ids)
    log_odds = np.log(max(len(positive_ids), 0.5) / max(len(negative_ids), 0.5))
    return Fold(
        network=network.drop_edges(edge_rows[is_edge].numpy(), network.space.decode(hidden_ids)),
        pairs=pairs,
        labels=labels,
        offsets=torch.full_like(labels, log_odds, dtype=torch.float32),
    )


def has_many_unknown_pairs(network: Network) -> bool:
    return len(network.unknown_ids) >= MIN_UNKNOWN_FRACTION * network.space.pair_count


def build_folds(network: Network, fold_count: int, rng: np.random.Generator, generator: torch.Generator) -> list[Fold]:
    """Return up to `fold_count` folds on the generator's device. Each has at least one hidden edge."""
    if not network.edge_count:
        return []
    if has_many_unknown_pairs(network):
        folds = [_build_unknown_fold(network, rng, generator.device) for _ in range(fold_count)]
        return [fold for fold in folds if fold.labels.any()]
    folds_per_partition = min(round(1 / HIDDEN_FRACTION), network.edge_count)
    hidden_rows: list[np.ndarray] = []
    while len(hidden_rows) < fold_count:
        hidden_rows += np.array_split(rng.permutation(network.edge_count), folds_per_partition)
    return [_build_edge_fold(network, edge_rows, rng, generator) for edge_rows in hidden_rows[:fold_count]]
