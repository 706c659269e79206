"""Importance sampling of non-links."""

from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.data.pairs import PairSpace
from linkprob.ops.segments import search_sorted_keys
from linkprob.prediction.neighbors import sum_common_neighbors
from linkprob.prediction.stack.graph import Graph
from linkprob.prediction.walks import sample_walks

UNIFORM_PAIRS_PER_ROUND = 3
TWO_STEP_PAIRS_PER_ROUND = 2
PAIRS_PER_ROUND = UNIFORM_PAIRS_PER_ROUND + TWO_STEP_PAIRS_PER_ROUND + 1


class NonLinkSampler(NamedTuple):
    """Uniform pairs are nearly all easy to classify, so half of the sample is hard negatives.

    A round draws three uniform pairs, two pairs that a two-step walk joins, and one pair of nodes in proportion to
    their degrees. In a directed network, every second round adds an edge in either direction.
    """

    graph: Graph
    space: PairSpace  # on the graph's device
    round_count: int

    def sample_pairs(self, excluded_ids: Tensor, generator: torch.Generator) -> Tensor:
        """Return canonical pairs Tensor[2, pair_count], drawn with replacement, without the sorted `excluded_ids`."""
        adjacency = self.graph.adjacency
        uniform_count = UNIFORM_PAIRS_PER_ROUND * self.round_count
        pair_ids = torch.randint(self.space.pair_count, (uniform_count,), generator=generator, device=generator.device)
        samples = [self.space.decode(pair_ids)]
        if len(adjacency.columns):
            nodes_by_degree, _ = sample_walks(adjacency, 2 * self.round_count, 1, generator)
            samples.append(nodes_by_degree.view(2, -1))
            samples.append(sample_walks(adjacency, TWO_STEP_PAIRS_PER_ROUND * self.round_count, 2, generator))
            if self.space.directed:
                samples.append(sample_walks(adjacency, self.round_count // 2, 1, generator))
        pairs = torch.cat(samples, 1)
        pairs = self.space.canonicalize(pairs[:, self.space.is_valid(pairs)])
        _, is_excluded = search_sorted_keys(excluded_ids, self.space.encode(pairs))
        return pairs[:, ~is_excluded]

    def compute_expected_counts(self, pairs: Tensor) -> Tensor:
        """Return Tensor[pair_count] with the mean number of times that `sample_pairs` draws each non-link."""
        adjacency = self.graph.adjacency
        degrees = self.graph.degrees
        entry_count = max(len(adjacency.columns), 1)
        two_step_rates = sum_common_neighbors(adjacency, adjacency, pairs, 1 / degrees)
        hard_rates = degrees[pairs].prod(0) / entry_count + TWO_STEP_PAIRS_PER_ROUND * two_step_rates
        if self.space.directed:
            hard_rates += adjacency.get_values(*pairs) / 2
        else:
            hard_rates *= 2  # either order is the same pair
        return self.round_count * (UNIFORM_PAIRS_PER_ROUND / self.space.pair_count + hard_rates / entry_count)
