"""Candidates for the missing links of a network that is too large to scan."""

import torch
from torch import Tensor

from linkprob.data.pairs import PairSpace
from linkprob.ops.segments import search_sorted_keys
from linkprob.prediction.stack.graph import Graph
from linkprob.prediction.top_pairs import TopKPairs
from linkprob.prediction.walks import sample_walks

WALKS_PER_EDGE = 40
MIN_WALK_COUNT = 1_000_000
MAX_WALK_COUNT = 20_000_000


def compute_search_walk_count(edge_count: int) -> int:
    """Return the number of random walks of each length for `search_walks="auto"`."""
    return min(max(WALKS_PER_EDGE * edge_count, MIN_WALK_COUNT), MAX_WALK_COUNT)


def sample_shortlist(
    graph: Graph,
    space: PairSpace,
    excluded_ids: Tensor,
    walk_count: int,
    shortlist_size: int,
    generator: torch.Generator,
    best: TopKPairs | None = None,
) -> Tensor:
    """Return the sorted ids of the pairs that short random walks join most often.

    Args:
        excluded_ids: The sorted ids of the pairs to leave out.
        walk_count: The number of walks of each length.
        shortlist_size: The number of pairs from each length.
        best: A selection whose filter the pairs must meet.
    """
    if not len(graph.adjacency.columns):
        return excluded_ids.new_empty(0)
    step_counts = (1, 2, 3) if space.directed else (2, 3)  # one step finds the reverse of an edge
    # A walk is as likely as its reverse, so it can start at the end that the filter restricts more.
    is_start = None if best is None else min(best.get_node_masks(), key=torch.count_nonzero)
    shortlists = []
    for step_count in step_counts:
        pairs = sample_walks(graph.adjacency, walk_count, step_count, generator, is_start)
        if best is not None and best.allowed is not None:
            pairs = torch.cat([pairs, pairs.flip(0)], 1) if space.directed else pairs
            pairs = pairs[:, best.is_allowed(pairs)]
        sorted_ids = space.encode(pairs[:, space.is_valid(pairs)]).sort().values
        pair_ids, visit_counts = sorted_ids.unique_consecutive(return_counts=True)
        _, is_excluded = search_sorted_keys(excluded_ids, pair_ids)
        order = (-visit_counts[~is_excluded]).argsort(stable=True)
        shortlists.append(pair_ids[~is_excluded][order[:shortlist_size]])
    return torch.cat(shortlists).unique()
