"""The exact top k of weighted sums of sparse rows under a filter that leaves each query few entries to read."""

import torch
from torch import Tensor

from linkprob.completion.queries import Queries
from linkprob.completion.tensor_base import concatenate_topk
from linkprob.core.filters import QuerySets
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import coalesce_entries, expand_ranges, partition_by_cost, search_sorted_keys
from linkprob.ops.topk import TopK, find_sparse_topk


def _list_candidates(queries: Queries, entity_count: int) -> QuerySets:
    """Return each query's candidates, less those that the shared mask rules out."""
    entity_filter = queries.entity_filter
    mask = queries.sizes.new_ones(entity_count, dtype=torch.bool) if entity_filter is None else entity_filter.mask
    if entity_filter is None or entity_filter.candidates is None:
        columns = mask.nonzero()[:, 0]
        offsets = columns.new_tensor([0, len(columns)])
        rows = torch.zeros_like(queries.sizes)
    else:
        matrix, rows = entity_filter.candidates
        entry_indices = mask.index_select(0, matrix.columns).nonzero()[:, 0]
        columns = matrix.columns[entry_indices]
        offsets = torch.searchsorted(entry_indices, matrix.offsets)
    return QuerySets(
        CSRMatrix.from_tensors(offsets, columns.int(), torch.ones_like(columns, dtype=torch.float32)), rows
    )


def count_unpruned_entries(matrix: CSRMatrix, queries: Queries, candidates: QuerySets) -> Tensor:
    """Return Tensor[query_count]. A member costs its row or its query's candidates, whichever is shorter."""
    return queries.compute_sum(matrix.get_row_sizes(queries.members).minimum(candidates.sizes[queries.query_index]))


def _count_listed_candidates(queries: Queries, candidates: QuerySets, k: int) -> Tensor:
    """Return how many of each query's first candidates include `k` that it allows. They win the ties at 0."""
    counts = k + queries.sizes
    if queries.entity_filter is not None and queries.entity_filter.excluded is not None:
        counts += queries.entity_filter.excluded.sizes
    return counts.minimum(candidates.sizes)


def _find_chunk_topk(matrix: CSRMatrix, queries: Queries, weights: Tensor, candidates: QuerySets, k: int) -> TopK:
    entity_count = matrix.row_count
    member_candidates = candidates.select(queries.query_index)
    has_short_row = matrix.get_row_sizes(queries.members) <= member_candidates.sizes

    read_members = has_short_row.nonzero()[:, 0]
    indices, entities, values = matrix.gather_rows(queries.members[read_members])
    members = read_members[indices]
    selected = member_candidates.contains(members, entities).nonzero()[:, 0]
    terms = [(members[selected], entities[selected], values[selected])]

    searched_members = (~has_short_row).nonzero()[:, 0]
    searched_members = searched_members[queries.members[searched_members].argsort(stable=True)]  # keeps a row cached
    indices, entities = member_candidates.select(searched_members).get_entries()
    members = searched_members[indices]
    values = matrix.get_values(queries.members[members], entities)
    selected = values.nonzero()[:, 0]
    terms.append((members[selected], entities[selected], values[selected]))

    members, entities, values = map(torch.cat, zip(*terms, strict=True))
    first_entries = candidates.matrix.offsets[candidates.rows]
    zero_queries, entry_indices = expand_ranges(first_entries, _count_listed_candidates(queries, candidates, k))
    query_index = torch.cat([queries.query_index[members], zero_queries])
    keys, scores = coalesce_entries(
        query_index * entity_count + torch.cat([entities, candidates.matrix.columns[entry_indices]]),
        torch.cat([values * weights[members], weights.new_zeros(len(zero_queries))]),
    )
    excluded_queries, excluded_entities = queries.list_excluded_entries()
    excluded_indices, is_present = search_sorted_keys(keys, excluded_queries * entity_count + excluded_entities)
    scores[excluded_indices[is_present]] = -torch.inf
    return find_sparse_topk(keys // entity_count, keys % entity_count, scores, queries.query_count, k)


def find_unpruned_topk(matrix: CSRMatrix, queries: Queries, weights: Tensor, k: int) -> TopK:
    """`find_row_sum_topk` with any filter. It intersects each member's row with its query's candidates."""
    candidates = _list_candidates(queries, matrix.row_count)
    costs = count_unpruned_entries(matrix, queries, candidates) + _count_listed_candidates(queries, candidates, k)
    ranges = partition_by_cost(costs + 1, get_chunk_size(queries.device))
    offsets = queries.offsets.tolist()
    return concatenate_topk(
        _find_chunk_topk(
            matrix, chunk, weights[offsets[start] : offsets[stop]], candidates.select(slice(start, stop)), k
        )
        for chunk, (start, stop) in zip(queries.split(ranges), ranges, strict=True)
    )
