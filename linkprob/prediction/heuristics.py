"""Scores from degrees and common neighbors (Liben-Nowell and Kleinberg 2003; Zhou, Lü and Zhang 2009)."""

from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor

from linkprob.data.network import Network
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import coalesce_entries
from linkprob.ops.topk import TopK, find_sparse_topk
from linkprob.prediction.allowed_pairs import AllowedPairs
from linkprob.prediction.base import Predictor, TopKPairs
from linkprob.prediction.evidence import PairEvidence
from linkprob.prediction.explanation import Reason
from linkprob.prediction.neighbors import (
    count_two_step_walks,
    iterate_common_neighbor_sums,
    sum_common_neighbors,
    sum_two_step_walks,
)
from linkprob.prediction.top_neighbors import scan_pairs, scan_rows, validate_cost
from linkprob.training.progress import ProgressCallback

MAX_WALK_COUNT = 5_000_000_000  # of length 2, from all sources of a query
WALKS_PER_SCORED_PAIR = 16  # that take as long in a sparse product


class Heuristic(Predictor):
    """A symmetric score that ignores direction and weights, and takes unknown pairs as non-links."""

    gives_explanations = True

    def __init__(self, seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__(seed, device)
        self.adjacency = CSRMatrix()

    def _fit(self, network: Network, progress: ProgressCallback) -> None:
        self.adjacency = CSRMatrix.from_scipy(network.to_scipy(symmetric=True), self.device)

    @cached_property
    def degrees(self) -> Tensor:
        """float64 Tensor[node_count]."""
        return self.adjacency.offsets.diff().double()

    def _update_both_directions(self, best: TopKPairs, pairs: Tensor, scores: Tensor) -> None:
        best.update(pairs, scores)
        if self.space.directed:
            best.update(pairs.flip(0), scores)


class CommonNeighbors(Heuristic, registry_name="common_neighbors"):
    """score(a, b) = |N(a) ∩ N(b)|"""

    def _compute_neighbor_weights(self) -> Tensor:
        """Return Tensor[node_count] with each node's contribution as a common neighbor."""
        return torch.ones_like(self.degrees)

    def _convert_sums(self, sums: Tensor, pairs: Tensor) -> Tensor:
        """Return the scores of `pairs` from the sums of their common neighbors' weights."""
        return sums.float()

    def forward(self, pairs: Tensor) -> Tensor:
        sums = sum_common_neighbors(self.adjacency, self.adjacency, pairs, self._compute_neighbor_weights())
        return self._convert_sums(sums, pairs)

    def _search_pairs(self, best: TopKPairs) -> None:
        for pairs, sums in iterate_common_neighbor_sums(self.adjacency, self._compute_neighbor_weights()):
            self._update_both_directions(best, pairs, self._convert_sums(sums, pairs))

    def _iterate_top_neighbors(self, allowed: AllowedPairs, k: int) -> Iterator[TopK]:
        walk_counts = count_two_step_walks(self.adjacency)[allowed.sources]
        walk_count = int(walk_counts.sum())
        scan_cost = WALKS_PER_SCORED_PAIR * allowed.max_pair_count
        validate_cost("The number of walks of length 2", min(walk_count, scan_cost), MAX_WALK_COUNT)
        if scan_cost < walk_count:
            return scan_pairs(allowed, k, self.score_numbers)
        weights = self._compute_neighbor_weights()
        chunks = allowed.split(walk_counts + k, get_chunk_size(self.device) // 4)
        return (self._find_top_by_sparse_product(chunk, k, weights) for chunk in chunks)

    def _find_top_by_sparse_product(self, allowed: AllowedPairs, k: int, weights: Tensor) -> TopK:
        sources = allowed.sources
        node_count = allowed.node_count
        query_indices, targets, sums = sum_two_step_walks(self.adjacency, sources, weights, torch.zeros_like(sources))
        is_allowed = allowed.contains(query_indices, targets)
        # Each source's first targets fill its list with the score 0 if too few have a common neighbor.
        filler_queries, filler_targets = allowed.get_entries(min_count=k)
        keys = torch.cat(
            [(query_indices * node_count + targets)[is_allowed], filler_queries * node_count + filler_targets]
        )
        keys, sums = coalesce_entries(keys, torch.cat([sums[is_allowed], sums.new_zeros(len(filler_targets))]))
        query_indices = keys // node_count
        targets = keys % node_count
        scores = self._convert_sums(sums, torch.stack([sources[query_indices], targets]))
        return find_sparse_topk(query_indices, targets, scores, allowed.query_count, k)

    def _list_reasons(self, pairs: Tensor, scores: Tensor, evidence: list[PairEvidence]) -> list[list[Reason]]:
        weights = self._compute_neighbor_weights().cpu().numpy()

        def list_terms(score: float, pair: PairEvidence) -> list[Reason]:
            terms = score * weights[pair.neighbors] / weights[pair.neighbors].sum()
            return [
                Reason(f"via {pair.get_name(node)}", term, f"a common neighbor of degree {pair.graph.degrees[node]:,}")
                for node, term in zip(pair.neighbors, terms.tolist(), strict=True)
            ]

        return list(map(list_terms, scores.tolist(), evidence, strict=True))


class Jaccard(CommonNeighbors, registry_name="jaccard"):
    """score(a, b) = |N(a) ∩ N(b)| / |N(a) ∪ N(b)|"""

    def _convert_sums(self, sums: Tensor, pairs: Tensor) -> Tensor:
        union_sizes = self.degrees[pairs].sum(0) - sums
        return (sums / union_sizes.clamp(min=1)).float()


class AdamicAdar(CommonNeighbors, registry_name="adamic_adar"):
    """score(a, b) = Σ over common neighbors of 1 / log degree"""

    def _compute_neighbor_weights(self) -> Tensor:
        return 1 / self.degrees.clamp(min=2).log()


class ResourceAllocation(CommonNeighbors, registry_name="resource_allocation"):
    """score(a, b) = Σ over common neighbors of 1 / degree"""

    def _compute_neighbor_weights(self) -> Tensor:
        return 1 / self.degrees.clamp(min=1)


class PreferentialAttachment(Heuristic, registry_name="preferential_attachment"):
    """score(a, b) = |N(a)| × |N(b)|"""

    _max_scanned_pairs_per_node = 256  # a step of the search costs more

    def forward(self, pairs: Tensor) -> Tensor:
        return self.degrees[pairs].prod(0).float()

    def _search_pairs(self, best: TopKPairs) -> None:
        """Visit the sources from the highest degree down, until none has a target that can enter `best`."""
        nodes = self.degrees.argsort(descending=True, stable=True)
        sources, targets = (nodes[mask[nodes]] for mask in best.get_node_masks())
        target_degrees = self.degrees[targets]
        for source in sources:
            candidates = targets[self.degrees[source] * target_degrees > best.threshold]
            if not len(candidates):
                break
            pairs = torch.stack([source.expand_as(candidates), candidates])
            best.update(pairs, self(pairs))

    def _iterate_top_neighbors(self, allowed: AllowedPairs, k: int) -> Iterator[TopK]:
        return scan_rows(allowed, k, lambda sources: self.degrees[sources].float().outer(self.degrees.float()))

    def _list_reasons(self, pairs: Tensor, scores: Tensor, evidence: list[PairEvidence]) -> list[list[Reason]]:
        return [
            [Reason("degree product", score, pair.format_degrees())]
            for score, pair in zip(scores.tolist(), evidence, strict=True)
        ]
