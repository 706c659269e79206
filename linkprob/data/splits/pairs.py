"""Holding out pairs of a network."""

import numpy as np
import torch
from torch import Tensor

from linkprob.data.cutoffs import Cutoff, parse_cutoff
from linkprob.data.network import Network
from linkprob.data.pairs import PairSpace
from linkprob.data.splits.base import PairSplit, build_too_little_data_error, compute_test_count, get_latest_mask
from linkprob.errors import TooLargeError, format_setting
from linkprob.validation import validate_integer

MAX_HIDDEN_PAIRS = 20_000_000
MAX_DRAW_COUNT = 20


def hold_out_pairs(network: Network, edge_rows: np.ndarray, non_links: Tensor, mark_unknown: bool) -> PairSplit:
    """Remove some edges, and test them against some non-links.

    Args:
        network: The whole network.
        edge_rows: Indices into its `edge_ids`.
        non_links: Tensor[2, non_link_count] of node indices.
        mark_unknown: Whether the training network records the test pairs as unknown, rather than as non-links.
    """
    edges = network.space.decode(network.edge_ids[torch.from_numpy(edge_rows)])
    pairs = torch.cat([edges, non_links], 1)
    labels = torch.arange(pairs.shape[1], device="cpu") < len(edge_rows)
    train = network.drop_edges(edge_rows, pairs if mark_unknown else None)
    train.prediction_target = "missing"
    return PairSplit(train, pairs, labels, natural=mark_unknown, notes=[])


def _hold_out_against_random_non_links(
    network: Network, edge_rows: np.ndarray, non_link_count: int, rng: np.random.Generator, *, mark_unknown: bool
) -> PairSplit:
    if not len(edge_rows) or not min(non_link_count, network.non_link_count):
        raise build_too_little_data_error("split", f"{network.edge_count} edges and {network.non_link_count} non-links")
    non_links = network.space.sample_pairs_excluding(network.get_excluded_ids(), non_link_count, rng)
    return hold_out_pairs(network, edge_rows, non_links, mark_unknown)


def _hold_out_random_pairs(
    network: Network, edge_count: int, non_link_count: int, seed: int, *, mark_unknown: bool
) -> PairSplit:
    """Draw again while the split is not testable, which in a tiny network can be mere chance."""
    rng = np.random.default_rng(seed)
    for _ in range(MAX_DRAW_COUNT):
        edge_rows = rng.permutation(network.edge_count)[:edge_count]
        split = _hold_out_against_random_non_links(network, edge_rows, non_link_count, rng, mark_unknown=mark_unknown)
        if split.is_testable():
            break
    return split


def split_hidden_pairs(network: Network, fraction: float = 0.1, seed: int = 0) -> list[PairSplit]:
    """Mark `fraction` of the links and of the non-links as unknown."""
    non_link_count = compute_test_count(fraction, network.non_link_count)
    if non_link_count > MAX_HIDDEN_PAIRS:
        raise TooLargeError(
            f"Hiding {non_link_count:,} pairs exceeds the limit of {MAX_HIDDEN_PAIRS:,}. "
            f"Lower {format_setting('protocol.fraction')}, or use {format_setting('protocol', 'removed_edges')}."
        )
    edge_count = compute_test_count(fraction, network.edge_count)
    return [_hold_out_random_pairs(network, edge_count, non_link_count, seed, mark_unknown=True)]


def split_removed_edges(network: Network, fraction: float = 0.1, seed: int = 0) -> list[PairSplit]:
    """Record `fraction` of the edges as non-links, and test them against as many true non-links."""
    edge_count = compute_test_count(fraction, network.edge_count)
    split = _hold_out_random_pairs(network, edge_count, edge_count, seed, mark_unknown=False)
    return [split._replace(removed_fraction=fraction)]


def split_edges_chronologically(
    network: Network, fraction: float | None = None, seed: int = 0, cutoff: Cutoff | None = None
) -> list[PairSplit]:
    """Remove the edges from `cutoff` on, or else the latest `fraction` (0.1), and test as many true non-links too.

    An edge's time is that of its first event. Later events of the training edges are removed too.
    """
    edge_rows = np.flatnonzero(get_latest_mask(network.times, fraction, cutoff, default_fraction=0.1))
    rng = np.random.default_rng(seed)
    split = _hold_out_against_random_non_links(network, edge_rows, len(edge_rows), rng, mark_unknown=False)
    first_test_time = np.asarray(network.times)[edge_rows].min()
    train = network.select_before(first_test_time if cutoff is None else parse_cutoff(cutoff))
    train.prediction_target = "future"
    return [split._replace(train=train)]


def find_edge_rows(network: Network, pair_ids: Tensor) -> np.ndarray:
    """Return the indices into `network.edge_ids` of the edges that are among `pair_ids`."""
    return torch.isin(network.edge_ids, pair_ids).nonzero()[:, 0].numpy()


def split_hidden_pair_runs(network: Network, runs: int, pairs: int, seed: int = 0) -> list[PairSplit]:
    """The protocol of Brew and Salter-Townshend: each of `runs` splits hides `pairs` pairs, in both directions."""
    run_count = validate_integer("runs", runs)
    pair_count = validate_integer("pairs", pairs)
    rng = np.random.default_rng(seed)
    undirected_space = PairSpace(len(network.vocabulary), directed=False, side=network.side)
    unknown_ids = undirected_space.encode(network.space.decode(network.unknown_ids)).unique()
    splits = []
    for _ in range(run_count):
        hidden_pairs = undirected_space.sample_pairs_excluding(unknown_ids, pair_count, rng)
        if network.directed:
            hidden_pairs = torch.cat([hidden_pairs, hidden_pairs.flip(0)], 1)
        pair_ids = network.space.encode(hidden_pairs)
        non_links = hidden_pairs[:, ~torch.isin(pair_ids, network.edge_ids)]
        splits.append(hold_out_pairs(network, find_edge_rows(network, pair_ids), non_links, mark_unknown=True))
    return splits
