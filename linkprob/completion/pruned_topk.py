"""The exact top k of weighted sums of sparse rows, without a dense row for each query.

The most frequent allowed entities, the head, are scored densely. Their k-th best score is a threshold that the
others, the tail, must exceed. So small entries are skipped, and looked up only for entities near the threshold.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
lazy from scipy import sparse

from linkprob.completion.dense_row_sums import iterate_dense_sums, prefers_dense_sums
from linkprob.completion.queries import Queries
from linkprob.completion.tensor_base import concatenate_topk
from linkprob.completion.unpruned_topk import count_unpruned_entries, find_unpruned_topk
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import partition_by_cost, scatter_sum, search_sorted_keys
from linkprob.ops.topk import TopK, find_sparse_topk, find_topk, merge_topk

WIDE_HEAD_SIZE = 512  # used when a query has more entries than this on average
FILTERED_HEAD_FACTOR = 4  # excluding the most frequent entities lowers the thresholds, and so lengthens the tail
MIN_TAIL_SIZE = 512
PRUNING_COST = 10  # in dense cells, for each entry of the matrix
MIN_GROUP_ENTRY_COUNT = 20_000  # of unpruned work, to repay a search of its own
ERROR_BUDGET_FRACTION = 0.7  # of the threshold, which the skipped entries may sum to
BOUND_TOLERANCE = 1.0001  # covers float32 rounding


class _MemberBounds(NamedTuple):
    """Each is Tensor[member_count]."""

    weights: Tensor
    max_skipped_values: Tensor  # the entries of the member's row up to this value are skipped at first
    has_large_entries: Tensor  # whether any entry of that row is read

    def select(self, entries: slice) -> _MemberBounds:
        return _MemberBounds(*(tensor[entries] for tensor in self))


def _choose_head_size(matrix: CSRMatrix, queries: Queries, k: int, allowed_count: int) -> int:
    is_pruning_slower = allowed_count * len(queries.members) < PRUNING_COST * len(matrix.values)
    # A long query's error budget is divided among so many members that no entry can be skipped.
    if is_pruning_slower or prefers_dense_sums(matrix, queries):
        return allowed_count
    head_size = k + int(queries.sizes.max())
    if int(matrix.get_row_sizes(queries.members).sum()) > WIDE_HEAD_SIZE * queries.query_count:
        head_size = max(head_size, WIDE_HEAD_SIZE * (1 if queries.entity_filter is None else FILTERED_HEAD_FACTOR))
    return head_size if allowed_count > head_size + MIN_TAIL_SIZE else allowed_count


def _find_head_topk(matrix: CSRMatrix, queries: Queries, weights: Tensor, k: int, head: Tensor) -> TopK:
    excluded_queries, excluded_entities = queries.list_excluded_entries()
    excluded_entities, order = excluded_entities.sort()
    excluded_queries = excluded_queries[order]
    block_tops = []
    for columns, scores in iterate_dense_sums(matrix, queries, weights, head):
        entries = slice(*torch.searchsorted(excluded_entities, torch.stack([columns[0], columns[-1] + 1])).tolist())
        slots, is_in_block = search_sorted_keys(columns, excluded_entities[entries])
        scores[excluded_queries[entries][is_in_block], slots[is_in_block]] = -torch.inf
        top = find_topk(scores, k)
        block_tops.append(TopK(columns.take(top.columns), top.scores))
    return merge_topk(block_tops, k)


def _select_large_entries(matrix: CSRMatrix, row_cutoffs: Tensor, is_tail: Tensor) -> CSRMatrix:
    """Keep the tail's entries that exceed their row's cutoff."""
    entry_rows = torch.repeat_interleave(matrix.offsets.diff().int())
    is_large = matrix.values > row_cutoffs.index_select(0, entry_rows)
    entry_indices = is_large.logical_and_(is_tail.index_select(0, matrix.columns)).nonzero()[:, 0]
    return CSRMatrix.from_tensors(
        offsets=torch.searchsorted(entry_indices, matrix.offsets),
        columns=matrix.columns.index_select(0, entry_indices),
        values=matrix.values.index_select(0, entry_indices),
    )


def _prune_matrix(
    matrix: CSRMatrix, queries: Queries, weights: Tensor, thresholds: Tensor, is_tail: Tensor
) -> tuple[CSRMatrix, _MemberBounds]:
    """Return the entries that some query must read, and each member's bound on the others."""
    members = queries.members
    # Rows with large entries get more of the budget, or nearly all of their entries would be read.
    priorities = (weights * matrix.reduce_rows("sum")[members]).sqrt()
    budget_per_priority = ERROR_BUDGET_FRACTION * thresholds / queries.compute_sum(priorities)
    error_budgets = (budget_per_priority[queries.query_index] * priorities / weights).nan_to_num(nan=0, posinf=0)

    row_cutoffs = weights.new_full((matrix.row_count,), torch.inf).scatter_reduce_(0, members, error_budgets, "amin")
    if len(matrix.values):
        row_cutoffs.masked_fill_(row_cutoffs < matrix.values.amin(), 0)  # such a cutoff skips nothing
    large_entries = _select_large_entries(matrix, row_cutoffs, is_tail)
    max_values = large_entries.reduce_rows("max")[members]
    cutoffs = row_cutoffs[members]
    has_large_entries = max_values > error_budgets
    max_skipped_values = torch.where(has_large_entries, cutoffs, max_values.maximum(cutoffs))
    return large_entries, _MemberBounds(weights, max_skipped_values, has_large_entries)


def _sum_large_entries(
    large_entries: sparse.csr_array, queries: Queries, bounds: _MemberBounds, min_scores: Tensor
) -> list[Tensor]:
    """Return (query index, entity, lower bound on the score) above each query's `min_scores`, ordered by entity.

    SciPy's product is several times faster than sorting the entries, and torch's own leaks memory.
    """

    def build_matrix(rows: Tensor, columns: Tensor, values: Tensor) -> sparse.csr_array:
        cells = (rows.int().cpu().numpy(), columns.int().cpu().numpy())
        return sparse.csr_array((values.cpu().numpy(), cells), shape=(queries.query_count, large_entries.shape[1]))

    read_members = bounds.has_large_entries.nonzero()[:, 0]
    sums = build_matrix(queries.query_index[read_members], queries.members[read_members], bounds.weights[read_members])
    sums = sums @ large_entries
    sums.data *= sums.data > min_scores.cpu().numpy().repeat(np.diff(sums.indptr))
    sums.eliminate_zeros()
    excluded_queries, excluded_entities = queries.list_excluded_entries()
    sums += build_matrix(excluded_queries, excluded_entities, min_scores.new_full(excluded_queries.shape, -torch.inf))
    sums.data = sums.data.clip(min=0)
    sums.eliminate_zeros()
    entries = sums.tocsc().tocoo()
    arrays = (entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data)
    return [torch.as_tensor(array, device=queries.device) for array in arrays]


def _sum_skipped_entries(
    matrix: CSRMatrix, queries: Queries, bounds: _MemberBounds, query_index: Tensor, entities: Tensor
) -> Tensor:
    """Return what the skipped entries add to the score of each (query, entity)."""
    has_skipped_entries = bounds.max_skipped_values > 0
    score_indices, member_indices = queries.select_members(has_skipped_entries).get_entry_indices(query_index)
    member_indices = has_skipped_entries.nonzero()[:, 0].index_select(0, member_indices)
    values = matrix.get_values(entities.index_select(0, score_indices), queries.members.index_select(0, member_indices))
    was_skipped = values <= bounds.max_skipped_values.index_select(0, member_indices)
    terms = values * was_skipped * bounds.weights.index_select(0, member_indices)
    return scatter_sum(score_indices, terms, len(entities))


def _find_tail_topk(
    matrix: CSRMatrix,
    large_entries: sparse.csr_array,
    queries: Queries,
    bounds: _MemberBounds,
    thresholds: Tensor,
    k: int,
) -> TopK:
    error_bounds = BOUND_TOLERANCE * queries.compute_sum(bounds.weights * bounds.max_skipped_values)
    query_index, entities, scores = _sum_large_entries(large_entries, queries, bounds, thresholds - error_bounds)
    top = find_sparse_topk(query_index, entities, scores, queries.query_count, k)

    # That list is final for a query that skipped nothing. For the others, its last score raises the threshold.
    is_final = error_bounds == 0
    min_scores = (top.scores[:, -1] - error_bounds).masked_fill_(is_final, torch.inf)
    selected = (scores >= min_scores.index_select(0, query_index)).nonzero()[:, 0]
    query_index = query_index.index_select(0, selected)
    entities = entities.index_select(0, selected)
    scores = scores.index_select(0, selected) + _sum_skipped_entries(matrix, queries, bounds, query_index, entities)
    exact_top = find_sparse_topk(query_index, entities, scores, queries.query_count, k)
    return TopK(*(torch.where(is_final[:, None], *tensors) for tensors in zip(top, exact_top, strict=True)))


def find_row_sum_topk(matrix: CSRMatrix, queries: Queries, weights: Tensor, k: int) -> TopK:
    """Return the best `k` columns of each query's weighted sum of rows, apart from its own members.

    Args:
        matrix: Symmetric [entity_count, entity_count], without negative entries.
        queries: Their filter, if any, has no candidates for each query.
        weights: Tensor[member_count], the non-negative weight of each member's row.
    """
    is_tail = torch.ones(matrix.row_count, dtype=torch.bool, device=queries.device)
    if queries.entity_filter is not None:
        is_tail &= queries.entity_filter.mask
    allowed = is_tail.nonzero()[:, 0]
    if len(allowed) < k:
        return find_unpruned_topk(matrix, queries, weights, k)
    head = allowed[: _choose_head_size(matrix, queries, k, len(allowed))]
    head_top = _find_head_topk(matrix, queries, weights, k, head)
    if len(head) == len(allowed):
        return head_top

    # A query that excludes most of the head has no threshold. It skips the tail here, and is answered apart.
    lacks_threshold = head_top.scores[:, -1].isneginf()
    thresholds = head_top.scores[:, -1].masked_fill(lacks_threshold, torch.finfo(torch.float32).max)
    large_entries, bounds = _prune_matrix(matrix, queries, weights, thresholds, is_tail.index_fill_(0, head, False))
    entry_counts = queries.compute_sum(large_entries.get_row_sizes(queries.members) * bounds.has_large_entries)
    query_ranges = partition_by_cost(entry_counts + 1, get_chunk_size(queries.device))
    offsets = queries.offsets.tolist()
    large_entries = large_entries.to_scipy(matrix.row_count)
    tail_tops = []
    for chunk, (start, stop) in zip(queries.split(query_ranges), query_ranges, strict=True):
        chunk_bounds = bounds.select(slice(offsets[start], offsets[stop]))
        tail_tops.append(_find_tail_topk(matrix, large_entries, chunk, chunk_bounds, thresholds[start:stop], k))
    top = merge_topk([head_top, concatenate_topk(tail_tops)], k)
    rows = lacks_threshold.nonzero()[:, 0]
    if len(rows):
        row_weights = weights[lacks_threshold[queries.query_index]]
        top.columns[rows], top.scores[rows] = find_unpruned_topk(matrix, queries.select(rows), row_weights, k)
    return top


def find_filtered_topk(matrix: CSRMatrix, queries: Queries, weights: Tensor, k: int) -> TopK:
    """`find_row_sum_topk` with any filter. Queries that share their candidates are searched together."""
    entity_filter = queries.entity_filter
    if entity_filter is None or entity_filter.candidates is None:
        return find_row_sum_topk(matrix, queries, weights, k)
    candidates = entity_filter.candidates
    costs = count_unpruned_entries(matrix, queries, candidates)
    is_searched_together = scatter_sum(candidates.rows, costs, candidates.matrix.row_count) > MIN_GROUP_ENTRY_COUNT
    groups = candidates.rows.masked_fill(~is_searched_together[candidates.rows], -1)
    top = TopK(queries.members.new_empty(queries.query_count, k), weights.new_empty(queries.query_count, k))
    for group in groups.unique().tolist():
        rows = (groups == group).nonzero()[:, 0]
        group_queries = queries.select(rows)
        find = find_unpruned_topk
        if group >= 0:
            _, entities = candidates.select(rows[:1]).get_entries()
            mask = torch.zeros_like(entity_filter.mask).index_copy_(0, entities, entity_filter.mask[entities])
            shared_filter = replace(entity_filter.select(rows), mask=mask, candidates=None)
            group_queries = replace(group_queries, entity_filter=shared_filter)
            find = find_row_sum_topk
        top.columns[rows], top.scores[rows] = find(
            matrix, group_queries, weights[queries.get_entry_indices(rows)[1]], k
        )
    return top
