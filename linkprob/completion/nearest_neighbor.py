"""Nearest neighbor by Hamming distance: section 4.4 of Goldenberg, Kubica and Komarek (2003)."""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.completion.link_index import LinkIndex
from linkprob.completion.queries import Queries
from linkprob.completion.sparse_terms import ScoreTerms, SparseTermCompleter
from linkprob.completion.tensor_base import SPARSE_ENTRY_COST
from linkprob.data.linkset import LinkSet
from linkprob.ops.segments import coalesce_entries, scatter_add_entries
from linkprob.training.progress import ProgressCallback

VOTE_DECIMAL_COUNT = 9  # rounding removes the residue of a subtracted vote


class _SizeClasses(NamedTuple):
    sizes: Tensor  # [class_count], the distinct link sizes in ascending order
    link_classes: Tensor  # [link_count]
    link_counts: Tensor  # [class_count]


class NearestNeighbor(SparseTermCompleter, registry_name="nearest_neighbor"):
    """Each link L nearest to q by |L| + |q| − 2|L ∩ q| divides one vote among its members outside q.

    Subsets of q are excluded. A link that shares nothing with q can be nearest. Then all such links of that size are,
    and their votes are the same for every query, less those of the links that do overlap it.
    """

    def __init__(self, seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__(seed, device)
        self.index = LinkIndex()

    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        self.index.build_index(links, self.device)

    @cached_property
    def _size_classes(self) -> _SizeClasses:
        sizes = self.index.sizes.masked_fill(self.index.sizes == 0, torch.inf)  # an empty link is a subset of q
        return _SizeClasses(*sizes.unique(return_inverse=True, return_counts=True))

    def _estimate_term_costs(self, queries: Queries) -> Tensor:
        link_counts = queries.compute_sum(self.index.links.get_row_sizes(queries.members))
        return len(self._size_classes.sizes) + 2 * SPARSE_ENTRY_COST * link_counts

    def _find_disjoint_sizes(self, query_index: Tensor, link_index: Tensor, query_count: int) -> Tensor:
        """Return the smallest size of a link that does not overlap each query, or inf, from those that do."""
        classes = self._size_classes
        overlap_counts = query_index.new_zeros(query_count, len(classes.sizes))
        cells = (query_index, classes.link_classes[link_index])
        overlap_counts.index_put_(cells, query_index.new_ones(()), accumulate=True)
        return torch.where(overlap_counts < classes.link_counts, classes.sizes, torch.inf).amin(1)

    def _sum_votes_by_size(self, sizes: Tensor) -> Tensor:
        """Return float64 Tensor[len(sizes), entity_count] with the votes of all links of each size."""
        rows, link_index = (self.index.sizes == sizes[:, None]).nonzero().T
        entry_indices, entities, _ = self.index.members.gather_rows(link_index)
        votes = self.index.repeat_counts[link_index].double() / sizes[rows]
        zeros = votes.new_zeros(len(sizes), self.entity_count)
        return scatter_add_entries(zeros, rows[entry_indices], entities, votes[entry_indices])

    def _compute_terms(self, queries: Queries) -> ScoreTerms:
        query_index, link_index, overlaps = self.index.find_overlaps(queries)
        link_sizes = self.index.sizes[link_index]
        outside_counts = link_sizes - overlaps
        distances = (outside_counts - overlaps).masked_fill_(outside_counts == 0, torch.inf)  # less the constant |q|
        disjoint_sizes = self._find_disjoint_sizes(query_index, link_index, queries.query_count)
        min_distances = disjoint_sizes.scatter_reduce(0, query_index, distances, "amin")
        default_sizes = disjoint_sizes.masked_fill_(disjoint_sizes > min_distances, torch.inf)
        distinct_sizes, ranking_index = default_sizes.unique(return_inverse=True)
        default_votes = self._sum_votes_by_size(distinct_sizes)

        is_nearest = (distances == min_distances[query_index]) & (outside_counts > 0)
        is_in_default = link_sizes == default_sizes[query_index]
        fractions = torch.where(is_nearest, 1 / outside_counts.double(), 0) - is_in_default / link_sizes.double()
        voters = (is_nearest | is_in_default).nonzero()[:, 0]
        votes = (self.index.repeat_counts[link_index] * fractions)[voters]
        voter_indices, entities, _ = self.index.members.gather_rows(link_index[voters])
        keys, votes = coalesce_entries(
            query_index[voters][voter_indices] * self.entity_count + entities, votes[voter_indices]
        )
        query_index = keys // self.entity_count
        entities = keys % self.entity_count
        votes += default_votes[ranking_index[query_index], entities]
        rankings = default_votes.round(decimals=VOTE_DECIMAL_COUNT).float()
        return ScoreTerms(
            compute_defaults=lambda query_index, entities: rankings[ranking_index[query_index], entities],
            rankings=rankings,
            ranking_index=ranking_index,
            query_index=query_index,
            entities=entities,
            values=votes.round(decimals=VOTE_DECIMAL_COUNT).float(),
            replaces_defaults=True,
        )
