"""Models whose scores differ from a default for only a few entities, so that a top-k list needs no dense row."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import torch
from torch import Tensor

from linkprob.completion.base import Completer
from linkprob.completion.queries import Queries
from linkprob.completion.tensor_base import SPARSE_ENTRY_COST, concatenate_topk
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import expand_ranges, partition_by_cost, scatter_add_entries
from linkprob.ops.topk import TopK, find_sparse_topk, find_topk

SORTING_SLOWDOWN = 4  # of the sparse search, for each unit of cost


class ScoreTerms(NamedTuple):
    """The scores of a batch of queries.

    Attributes:
        compute_defaults: Maps query indices and entities, which broadcast together, to their float32 default scores.
        rankings: float32 Tensor[ranking_count, entity_count]. Each query's defaults increase with one of these rows.
        ranking_index: Tensor[query_count], that row.
        query_index: Tensor[term_count].
        entities: Tensor[term_count].
        values: float32 Tensor[term_count].
        replaces_defaults: Whether each term is the whole score of a distinct cell. If not, terms add to the defaults.
    """

    compute_defaults: Callable[[Tensor, Tensor], Tensor]
    rankings: Tensor
    ranking_index: Tensor
    query_index: Tensor
    entities: Tensor
    values: Tensor
    replaces_defaults: bool = False

    @classmethod
    def from_bias(
        cls, bias: Tensor, query_constants: Tensor, query_index: Tensor, entities: Tensor, values: Tensor
    ) -> Self:
        """Construct scores that add the terms, each entity's `bias` and each query's constant."""
        return cls(
            compute_defaults=lambda query_index, entities: query_constants[query_index] + bias[entities],
            rankings=bias[None],
            ranking_index=torch.zeros_like(query_constants, dtype=torch.int64),
            query_index=query_index,
            entities=entities,
            values=values,
        )


def _list_default_candidates(terms: ScoreTerms, queries: Queries, k: int) -> tuple[Tensor, Tensor]:
    """Return (query index, entity) for cells that include each query's `k` best allowed ones without a term."""
    entity_filter = queries.entity_filter
    if entity_filter is not None and entity_filter.candidates is not None:
        return entity_filter.candidates.get_entries()
    rankings = terms.rankings
    widths = k + queries.sizes + terms.query_index.bincount(minlength=queries.query_count)
    if entity_filter is not None:
        rankings = rankings.masked_fill(~entity_filter.mask, -torch.inf)
        if entity_filter.excluded is not None:
            widths += entity_filter.excluded.sizes
    best_entities = find_topk(rankings, int(widths.max())).columns
    max_width = best_entities.shape[1]
    query_index, cells = expand_ranges(terms.ranking_index * max_width, widths.clamp(max=max_width))
    return query_index, best_entities.take(cells)


def _find_terms_topk(terms: ScoreTerms, queries: Queries, k: int) -> TopK:
    entity_count = terms.rankings.shape[1]
    query_index, entities = _list_default_candidates(terms, queries, k)
    term_keys = terms.query_index * entity_count + terms.entities
    given_keys = queries.query_index * entity_count + queries.members
    default_keys = query_index * entity_count + entities
    keys, inverse = torch.cat([term_keys, given_keys, default_keys]).unique(return_inverse=True)
    term_cells = inverse[: len(term_keys)]
    given_cells = inverse[len(term_keys) : len(term_keys) + len(given_keys)]

    query_index = keys // entity_count
    entities = keys - query_index * entity_count
    scores = _apply_terms(terms.compute_defaults(query_index, entities)[None], 0, term_cells, terms)[0]
    scores[given_cells] = -torch.inf
    if queries.entity_filter is not None:
        scores.masked_fill_(~queries.entity_filter.is_allowed(query_index, entities), -torch.inf)
    return find_sparse_topk(query_index, entities, scores, queries.query_count, k)


def _apply_terms(defaults: Tensor, rows: Tensor | int, columns: Tensor, terms: ScoreTerms) -> Tensor:
    """Return the matrix `defaults`, which may be overwritten, with the terms at (row, column)."""
    rows = torch.as_tensor(rows, device=columns.device)
    if terms.replaces_defaults:
        return defaults.index_put_((rows, columns), terms.values)
    return scatter_add_entries(defaults, rows, columns, terms.values)


class SparseTermCompleter(Completer):
    """A subclass implements `_compute_terms`, from which both `forward` and the top-k search follow."""

    reads_context = False

    @abstractmethod
    def _compute_terms(self, queries: Queries) -> ScoreTerms: ...

    @abstractmethod
    def _estimate_term_costs(self, queries: Queries) -> Tensor:
        """Return Tensor[query_count] with about how many values `_compute_terms` holds for each query."""

    def _estimate_costs(self, queries: Queries) -> Tensor:
        return 2 * self.entity_count + self._estimate_term_costs(queries)

    def forward(self, queries: Queries) -> Tensor:
        terms = self._compute_terms(queries)
        query_index = torch.arange(queries.query_count, device=self.device)[:, None]
        defaults = terms.compute_defaults(query_index, torch.arange(self.entity_count, device=self.device))
        defaults = defaults.expand(queries.query_count, -1).contiguous()
        return _apply_terms(defaults, terms.query_index, terms.entities, terms)

    def _find_topk(self, queries: Queries, k: int) -> TopK:
        """Each query takes its cheaper search, so that its answer does not depend on the batch."""
        if type(self).forward is not SparseTermCompleter.forward:
            return self._find_dense_topk(queries, k)
        costs = self._estimate_term_costs(queries) + SPARSE_ENTRY_COST * (k + queries.sizes)
        if queries.entity_filter is not None:
            for query_sets in (queries.entity_filter.candidates, queries.entity_filter.excluded):
                if query_sets is not None:
                    costs += SPARSE_ENTRY_COST * query_sets.sizes
        is_sparse = SORTING_SLOWDOWN * costs < self.entity_count
        top = TopK(costs.new_empty(len(costs), k), costs.new_empty(len(costs), k, dtype=torch.float32))
        if len(rows := is_sparse.nonzero()[:, 0]):
            chunks = queries.select(rows).split(partition_by_cost(costs[rows], get_chunk_size(self.device)))
            top.columns[rows], top.scores[rows] = concatenate_topk(
                _find_terms_topk(self._compute_terms(chunk), chunk, k) for chunk in chunks
            )
        if len(rows := (~is_sparse).nonzero()[:, 0]):
            top.columns[rows], top.scores[rows] = self._find_dense_topk(queries.select(rows), k)
        return top
