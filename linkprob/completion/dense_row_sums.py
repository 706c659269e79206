"""Weighted sums of a symmetric sparse matrix's rows at chosen columns, through dense blocks of the matrix."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from linkprob.completion.queries import Queries
from linkprob.ops.csr import CSRMatrix

MAX_BLOCK_CELL_COUNT = 1 << 23  # dense at one time
MIN_BLOCK_WIDTH = 64
MAX_SHORT_QUERY_SIZE = 24  # on average
DENSE_SPEEDUP = 100  # of a dense cell over a sparse entry


def prefers_dense_sums(matrix: CSRMatrix, queries: Queries) -> bool:
    """Return whether the queries are long, and their rows full enough that dense sums of all columns are fastest."""
    member_count = len(queries.members)
    if member_count <= MAX_SHORT_QUERY_SIZE * queries.query_count:
        return False
    entry_count = int(matrix.get_row_sizes(queries.members).sum())
    return entry_count * DENSE_SPEEDUP > matrix.row_count * member_count


def _get_dense_block(matrix: CSRMatrix, row_slots: Tensor, slot_count: int, columns: Tensor) -> Tensor:
    """Return Tensor[slot_count, len(columns)], with row r of the matrix at row_slots[r]."""
    column_indices, entry_indices = matrix.get_entry_indices(columns)
    slots = row_slots.index_select(0, matrix.columns.index_select(0, entry_indices))
    block = matrix.values.new_zeros(slot_count, len(columns))
    cells = slots.mul_(len(columns)).add_(column_indices)
    block.view(-1).scatter_(0, cells, matrix.values.index_select(0, entry_indices))
    return block


def iterate_dense_sums(
    matrix: CSRMatrix, queries: Queries, weights: Tensor | None, columns: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield consecutive parts of `columns`, each with its sums as Tensor[query_count, len(part)]."""
    distinct_members, inverse = queries.members.unique(return_inverse=True)
    # The last slot takes the rows that no query reads.
    row_slots = inverse.new_full((matrix.row_count,), len(distinct_members))
    row_slots[distinct_members] = torch.arange(len(distinct_members), device=queries.device)
    width = max(MAX_BLOCK_CELL_COUNT // max(len(distinct_members), queries.query_count), MIN_BLOCK_WIDTH)
    for part in columns.split(width):
        block = _get_dense_block(matrix, row_slots, len(distinct_members) + 1, part)
        yield part, embedding_bag(inverse, block, queries.offsets[:-1], mode="sum", per_sample_weights=weights)


def sum_rows_at_members(matrix: CSRMatrix, queries: Queries) -> Tensor:
    """Return float64 Tensor[member_count]: for each member b of a query q, Σ over c in q of matrix[b, c]."""
    sorted_members, order = queries.members.sort()
    distinct_members, slots, use_counts = sorted_members.unique_consecutive(return_inverse=True, return_counts=True)
    offsets = [0, *use_counts.cumsum(0).tolist()]
    matrix = matrix.with_values(matrix.values.double())
    results = matrix.values.new_empty(len(order))
    start = 0
    for part, sums in iterate_dense_sums(matrix, queries, None, distinct_members):
        entries = slice(offsets[start], offsets[start + len(part)])
        results[order[entries]] = sums[queries.query_index[order[entries]], slots[entries] - start]
        start += len(part)
    return results
