"""The labeled pairs on which an SVM trains."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkprob.data.network import Network

MIN_LINK_FRACTION = 0.2  # of a sample, if the network has that many links
PAIRS_PER_SELF_LINK = 10  # at least


class PairSample(NamedTuple):
    """Observed pairs in random order."""

    pairs: Tensor  # [2, pair_count], on the CPU
    labels: np.ndarray  # [pair_count], True for a link
    log_odds_bias: float  # by how much the sample overstates the log-odds of a link


def sample_training_pairs(network: Network, max_pair_count: int, rng: np.random.Generator) -> PairSample:
    """Return all observed pairs, or `max_pair_count` of them with links oversampled."""
    max_link_count = max(int(MIN_LINK_FRACTION * max_pair_count), max_pair_count - network.non_link_count)
    link_count = min(network.edge_count, max_link_count)
    non_links = network.space.sample_pairs_excluding(network.get_excluded_ids(), max_pair_count - link_count, rng)
    edge_rows = torch.from_numpy(rng.permutation(network.edge_count)[:link_count])
    pairs = torch.cat([network.edge_index[:, edge_rows], non_links], 1)
    if network.space.is_symmetric:  # queries use both orders
        is_flipped = torch.from_numpy(rng.random(pairs.shape[1]) < 0.5)
        pairs = torch.where(is_flipped, pairs.flip(0), pairs)
    order = rng.permutation(pairs.shape[1])
    link_rate = (link_count + 0.5) / (network.edge_count + 0.5)
    non_link_rate = (non_links.shape[1] + 0.5) / (network.non_link_count + 0.5)
    return PairSample(pairs[:, torch.from_numpy(order)], order < link_count, float(np.log(link_rate / non_link_rate)))


def add_self_links(sample: PairSample, node_count: int, rng: np.random.Generator) -> PairSample:
    """Add nodes paired with themselves as links, as the paper does."""
    nodes = torch.from_numpy(rng.permutation(node_count)[: len(sample.labels) // PAIRS_PER_SELF_LINK])
    pairs = torch.cat([sample.pairs, nodes.expand(2, -1)], 1)
    labels = np.concatenate([sample.labels, np.ones(len(nodes), dtype=bool)])
    order = rng.permutation(len(labels))
    return PairSample(pairs[:, torch.from_numpy(order)], labels[order], sample.log_odds_bias)
