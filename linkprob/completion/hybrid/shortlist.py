"""Retrieval of each query's candidates. A query's shortlist does not depend on the other queries of its batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.completion.ease import sum_weight_rows
from linkprob.completion.hybrid.context.column_index import ColumnIndex, Matches
from linkprob.completion.hybrid.sources import Sources
from linkprob.completion.hybrid.sparse_scores import (
    SparseScores,
    SparseVotes,
    find_given_keys,
    search_keys,
    sum_weighted_rows,
)
from linkprob.completion.hybrid.votes import compute_neighbor_votes, compute_superset_votes
from linkprob.completion.hybrid.walks import compute_walks
from linkprob.completion.queries import Queries
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import partition_by_cost
from linkprob.ops.topk import TopK, find_topk

HISTORY_RANKING_COUNT = 2  # a history counts as this many rankings in the fusion


class AttributeMatches(NamedTuple):
    votes: SparseVotes  # of the given members, for similar entities
    walk: SparseScores  # one step from those entities


@dataclass(frozen=True, eq=False)
class Shortlist:
    """The input of every feature extractor: the candidates, and the values that several extractors share.

    Attributes:
        given_queries: The queries as they were given.
        queries: The same without their members that are in no link.
        candidates: Entity indices Tensor[query_count, width].
        is_valid: bool Tensor[query_count, width]. The other slots are padding, whose features are ignored.
        two_step_walk: The distribution of a random walk from the query after two steps.
        neighbor_votes: The votes of similar links.
        ease_scores: Tensor[query_count, ease_entity_count], for the most frequent entities.
        context_matches: What each context column retrieved.
        attribute_matches: None unless attributes are in use.
    """

    sources: Sources
    given_queries: Queries
    queries: Queries
    candidates: Tensor
    is_valid: Tensor
    two_step_walk: SparseScores
    neighbor_votes: SparseVotes
    ease_scores: Tensor
    context_matches: dict[ColumnIndex, Matches]
    attribute_matches: AttributeMatches | None

    @cached_property
    def keys(self) -> Tensor:
        """The candidates as keys of sparse scores, Tensor[query_count, width]."""
        return _compute_keys(self.candidates, self.sources.entity_count)

    @cached_property
    def member_candidates(self) -> Tensor:
        """Tensor[member_count, width], the candidates of each member's query."""
        return self.candidates[self.queries.query_index]

    @cached_property
    def cgraph_weights(self) -> Tensor:
        """Tensor[member_count, 1], cGraph's weight of each member's row."""
        return self.sources.cgraph.compute_member_weights(self.queries)[:, None]

    @cached_property
    def superset_votes(self) -> dict[str, Tensor]:
        """The votes of the links that contain the whole query, each Tensor[query_count, width]."""
        return compute_superset_votes(self.sources, self.queries).lookup(self.keys)

    @cached_property
    def _pair_entries(self) -> tuple[Tensor, Tensor]:
        pairs = self.sources.cgraph.pairs
        keys = pairs.compute_keys(self.queries.members[:, None], self.member_candidates)
        return search_keys(pairs.keys, keys, pairs.width**2)

    def find_given(self, entities: Tensor) -> Tensor:
        """Return whether each of `entities`, a Tensor[query_count, width], is a given member of its query."""
        entity_count = self.sources.entity_count
        return find_given_keys(self.given_queries, _compute_keys(entities, entity_count), entity_count)

    def get_pair_values(self, values: Tensor) -> Tensor:
        """Look up each (member, candidate) pair.

        Args:
            values: Tensor[entry_count], in the order of the entries of `compute_cooccurrence`.

        Returns:
            Tensor[member_count, width], with 0 for a pair that never co-occurred.
        """
        entry_indices, is_present = self._pair_entries
        if not len(values):
            return values.new_zeros(is_present.shape)
        return values.index_select(0, entry_indices.flatten()).view(is_present.shape) * is_present


def _compute_keys(entities: Tensor, entity_count: int) -> Tensor:
    return torch.arange(len(entities), device=entities.device)[:, None] * entity_count + entities


def _rank_by_popularity(sources: Sources, queries: Queries, width: int) -> TopK:
    """List enough entities to fill the shortlist even if all given members are among them."""
    lengths = width + queries.sizes
    top = find_topk(sources.counts[None], int(lengths.max()))
    is_listed = torch.arange(top.columns.shape[1], device=queries.device) < lengths[:, None]
    return TopK(top.columns.expand_as(is_listed), top.scores * is_listed)


def _fuse_rankings(sources: Sources, queries: Queries, rankings: Sequence[TopK], width: int) -> TopK:
    """Reciprocal rank fusion of the entities with positive scores. An entity that is no candidate scores 0."""
    entity_count = sources.entity_count
    reciprocal_ranks = []
    for ranking in rankings:
        ranks = torch.arange(ranking.scores.shape[1], dtype=torch.float32, device=queries.device)
        reciprocal_ranks.append((ranking.scores > 0) / (sources.settings.fusion_offset + ranks))
    entities = torch.cat([ranking.columns for ranking in rankings], 1)
    keys, scores = SparseScores.from_entries(
        _compute_keys(entities, entity_count).flatten(),
        torch.cat(reciprocal_ranks, 1).flatten(),
        queries.query_count * entity_count,
    )
    is_unlinked = sources.counts.index_select(0, keys % entity_count) == 0
    is_excluded = find_given_keys(queries, keys, entity_count) | is_unlinked
    return SparseScores(keys, scores.masked_fill_(is_excluded, 0)).find_topk(queries.query_count, entity_count, width)


def _match_attributes(sources: Sources, queries: Queries) -> AttributeMatches:
    votes = sources.attributes.compute_votes(queries, sources.counts > 0)
    top = votes.get_scores("similarity_2").find_topk(
        queries.query_count, sources.entity_count, sources.settings.walk_width
    )
    start_probabilities = torch.nn.functional.normalize(top.scores.clamp(min=0), p=1, dim=1)
    walk = sum_weighted_rows(sources.transitions, TopK(top.columns, start_probabilities), sources.entity_count)
    return AttributeMatches(votes, walk)


def build_shortlist(sources: Sources, given_queries: Queries) -> Shortlist:
    """Retrieve min(shortlist_size, entity_count) slots of candidates for each of at least one query."""
    width = min(sources.settings.shortlist_size, sources.entity_count)
    queries = given_queries.select_members(sources.counts[given_queries.members] > 0)
    one_step_walk, two_step_walk = compute_walks(sources, queries, step_count=2)
    neighbor_votes = compute_neighbor_votes(sources, queries)
    ease_queries = queries.select_members(queries.members < len(sources.ease_weights))
    ease_scores = sum_weight_rows(sources.ease_weights, ease_queries)

    sparse_scores = [one_step_walk, two_step_walk, neighbor_votes.get_scores("divided_coverage")]
    attribute_matches = _match_attributes(sources, given_queries) if sources.has_attributes else None
    if attribute_matches is not None:
        sparse_scores += [attribute_matches.votes.get_scores("similarity_2"), attribute_matches.walk]
    rankings = [scores.find_topk(queries.query_count, sources.entity_count, width) for scores in sparse_scores]
    rankings.append(find_topk(ease_scores, width))
    rankings.append(_rank_by_popularity(sources, queries, width))
    context_matches = {index: index.retrieve(queries, width) for index in sources.context.indexes}
    for index, matches in context_matches.items():
        rankings += [matches.nominations] * (HISTORY_RANKING_COUNT if index.column.kind == "history" else 1)
    top = _fuse_rankings(sources, queries, rankings, width)
    return Shortlist(
        sources=sources,
        given_queries=given_queries,
        queries=queries,
        candidates=top.columns,
        is_valid=top.scores > 0,
        two_step_walk=two_step_walk,
        neighbor_votes=neighbor_votes,
        ease_scores=ease_scores,
        context_matches=context_matches,
        attribute_matches=attribute_matches,
    )


def estimate_feature_costs(sources: Sources, queries: Queries) -> Tensor:
    """Return Tensor[query_count] with about how many values the features of each query take."""
    context_costs = 4 * sources.context.count_values(queries)
    return 4 * sources.settings.shortlist_size * (queries.sizes + context_costs + 16)


def split_queries(sources: Sources, queries: Queries) -> Iterator[Queries]:
    """Yield consecutive chunks for which `build_shortlist` needs bounded memory."""
    rarest = queries.select_rarest(1)
    read_counts = sources.index.links.get_row_sizes(rarest.members).clamp(max=sources.settings.max_links_read)
    superset_costs = (queries.sizes + 8) * rarest.compute_sum(read_counts)
    costs = estimate_feature_costs(sources, queries) + superset_costs + queries.sizes.square()
    return queries.split(partition_by_cost(costs, 2 * get_chunk_size(queries.device)))
