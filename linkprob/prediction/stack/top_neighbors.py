"""Each node's likeliest neighbors in a large network: cheap signals nominate targets, and the model scores those."""

from collections.abc import Iterator
from typing import cast

import torch
from torch import Tensor

from linkprob.data.pairs import PairSpace
from linkprob.ops.topk import TopK, find_topk
from linkprob.prediction.allowed_pairs import AllowedPairs, build_target_matrix
from linkprob.prediction.lpcm.top_neighbors import compute_log_probability_bounds
from linkprob.prediction.stack.features import FeatureSet
from linkprob.prediction.stack.features.component import ComponentFeatures
from linkprob.prediction.stack.features.sketch import SketchFeatures
from linkprob.prediction.top_neighbors import (
    PairFunction,
    collect_entries,
    scan_pairs,
    score_entries,
    split_dense_blocks,
    validate_cost,
)
from linkprob.prediction.top_pairs import TopKPairs
from linkprob.prediction.walks import build_one_hot_columns

MIN_NOMINATION_COUNT = 120  # by each signal for each source
NOMINATIONS_PER_RESULT = 4
MAX_SCANNED_TARGETS_PER_NOMINATION = 4  # about the size of the union of all signals' nominations
WIDE_SEARCH_FACTOR = 5
PROTOTYPE_COUNT = 16
MAX_WALK_COST = 100_000_000_000  # source_count × edge_count


class NeighborSearch:
    """Finds the best `k` targets of sources. Filters apply before the nomination, so they never shorten a list.

    Args:
        features: The fitted model's.
        score_pairs: Its scores.
    """

    def __init__(self, features: FeatureSet, space: PairSpace, k: int, score_pairs: PairFunction) -> None:
        self._features = features
        self._space = space
        self._k = k
        self._score_pairs = score_pairs
        self._nomination_count = max(MIN_NOMINATION_COUNT, NOMINATIONS_PER_RESULT * k)
        extractors = features.extractors
        self._embeddings = [cast("SketchFeatures", extractors["sketch"]).sketches.flatten(1).float()]
        self._embeddings += [
            extractor.get_embeddings().float()  # type: ignore[operator]
            for extractor in extractors.values()
            if hasattr(extractor, "get_embeddings")
        ]

        # A node in a small component, or without an edge, takes its targets from where no walk leads.
        labels = cast("ComponentFeatures", extractors["component"]).labels
        self._needs_wide_search = labels.bincount()[labels] - features.graph.degrees <= NOMINATIONS_PER_RESULT * k

    def _compute_target_priors(self, sources: Tensor) -> Tensor:
        """Return Tensor[node_count] with each target's mean score from a few of the sources that need a wide search."""
        sources = sources[self._needs_wide_search[sources]]
        prototypes = sources[:: len(sources) // PROTOTYPE_COUNT + 1]
        nodes = torch.arange(self._space.node_count, device=sources.device)
        pairs = torch.stack(torch.meshgrid(prototypes, nodes, indexing="ij"))
        is_valid = self._space.is_valid(pairs)
        scores = pairs.new_full(is_valid.shape, torch.nan, dtype=torch.float32)
        scores[is_valid] = self._score_pairs(pairs[:, is_valid])
        mean_scores = scores.nanmean(0)
        return mean_scores.masked_fill_(mean_scores.isnan(), -torch.inf)

    def _iterate_signals(self, sources: Tensor, target_priors: Tensor) -> Iterator[Tensor]:
        """Yield Tensor[source_count, node_count], in which higher is more promising and -inf nominates nothing."""
        features = self._features
        graph = features.graph
        one_step = graph.normalized_adjacency.matmul(build_one_hot_columns(sources, graph.node_count))
        two_steps = graph.normalized_adjacency.matmul(one_step)
        three_steps = graph.normalized_adjacency.matmul(two_steps)
        four_steps = graph.normalized_adjacency.matmul(three_steps)
        # One step finds the reverse of a directed edge.
        for walks in (one_step + two_steps + three_steps, (three_steps + four_steps) * graph.degrees.sqrt()[:, None]):
            yield walks.masked_fill_(walks == 0, -torch.inf).T.contiguous()
        yield compute_log_probability_bounds(features.posterior, features.covariate_encoder, sources, self._space.side)
        yield graph.degrees.expand(len(sources), -1)
        if (needs_wide_search := self._needs_wide_search[sources]).any():
            yield target_priors.where(needs_wide_search[:, None], -torch.inf)
        for embeddings in self._embeddings:
            yield embeddings[sources] @ embeddings.T

    def _nominate_targets(self, block: AllowedPairs, target_priors: Tensor) -> Tensor:
        """Return bool Tensor[source_count, node_count]. A source with few allowed targets gets them all."""
        is_allowed = block.build_mask()
        counts = self._nomination_count * torch.where(self._needs_wide_search[block.sources], WIDE_SEARCH_FACTOR, 1)
        is_scanned = is_allowed.count_nonzero(1) <= MAX_SCANNED_TARGETS_PER_NOMINATION * counts
        is_nominated = is_allowed & is_scanned[:, None]
        if is_scanned.all():
            return is_nominated
        rows_by_count = {
            count: (~is_scanned & (counts == count)).nonzero()[:, 0] for count in counts[~is_scanned].unique().tolist()
        }
        for signal in self._iterate_signals(block.sources, target_priors):
            allowed_signal = signal.where(is_allowed, -torch.inf)
            for count, rows in rows_by_count.items():
                top = find_topk(allowed_signal.index_select(0, rows), count)
                is_nominated[rows[:, None], top.columns] |= top.scores > -torch.inf
        return is_nominated

    def iterate_top_neighbors(self, allowed: AllowedPairs) -> Iterator[TopK]:
        """Yield the best targets for consecutive chunks of the sources."""
        edge_count = len(self._features.graph.adjacency.columns) // 2
        if allowed.max_pair_count <= self._nomination_count * allowed.query_count:
            yield from scan_pairs(allowed, self._k, self._score_pairs)
            return
        validate_cost("source_count × edge_count", allowed.query_count * edge_count, MAX_WALK_COST)
        blocks = split_dense_blocks(allowed)
        target_priors = self._compute_target_priors(allowed.sources)
        for block in blocks:
            query_indices, targets = self._nominate_targets(block, target_priors).nonzero(as_tuple=True)
            yield score_entries(block, query_indices, targets, self._k, self._score_pairs)


def search_from_sources(
    features: FeatureSet, space: PairSpace, score_pairs: PairFunction, allowed: AllowedPairs, best: TopKPairs
) -> None:
    """Update `best` with the best targets of each source of `allowed`."""
    allowed = allowed.subtract(build_target_matrix(space, best.excluded_ids))
    chunks = NeighborSearch(features, space, best.k, score_pairs).iterate_top_neighbors(allowed)
    query_indices, targets, scores = collect_entries(chunks, allowed)
    pairs = torch.stack([allowed.sources[query_indices], targets])
    is_forward = pairs[0] < pairs[1]  # one update cannot hold both orders of a pair
    for is_selected in (is_forward, ~is_forward):
        best.update(pairs[:, is_selected], scores[is_selected])
