"""Sums over the common neighbors of pairs of nodes."""

from collections.abc import Iterator

import torch
from torch import Tensor

from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size, upcast_for_accumulation
from linkprob.ops.segments import coalesce_entries, expand_ranges, partition_by_cost, search_sorted_keys

TABLE_CELLS_PER_LOOKUP = 32
MAX_TABLE_CELL_COUNT = 1 << 30  # cells have int32 indices
MAX_TABLE_ENTRIES_PER_LOOKUP = 2  # beyond it, binary searches cost less than filling a table
HASH_MULTIPLIER = 2654435761  # Knuth's multiplicative hash


def _gather_columns(matrix: CSRMatrix, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return every entry of `rows` as (index into `rows`, column), in int32, which halves the memory traffic."""
    starts = matrix.offsets.index_select(0, rows).int()
    sizes = matrix.offsets.index_select(0, rows + 1).int() - starts
    row_indices = torch.repeat_interleave(sizes)
    shifts = starts - (sizes.cumsum(0, dtype=torch.int32) - sizes)
    entry_indices = torch.arange(len(row_indices), dtype=torch.int32, device=rows.device)
    return row_indices, matrix.columns.index_select(0, entry_indices.add_(shifts.index_select(0, row_indices)))


def _find_entries(matrix: CSRMatrix, rows: Tensor, row_indices: Tensor, columns: Tensor, column_count: int) -> Tensor:
    """Return the indices i at which (rows[row_indices[i]], columns[i]) is an entry of `matrix`. `rows` is sorted.

    A lookup in a table of flags is several times faster than a binary search. If the distinct rows do not fit in the
    table side by side, they overlap at hashed offsets, and a binary search confirms the few matches.
    """
    distinct_rows, inverse = rows.unique_consecutive(return_inverse=True)
    if matrix.get_row_sizes(distinct_rows).sum() > MAX_TABLE_ENTRIES_PER_LOOKUP * len(columns):
        matches = torch.arange(len(columns), device=rows.device)
    else:
        cell_count = min(TABLE_CELLS_PER_LOOKUP * len(columns) + 1, MAX_TABLE_CELL_COUNT)
        is_exact = len(distinct_rows) * column_count <= cell_count
        stride = column_count if is_exact else HASH_MULTIPLIER
        row_offsets = (torch.arange(len(distinct_rows), device=rows.device) * stride % cell_count).int()
        table = rows.new_zeros(int(row_offsets.max()) + column_count, dtype=torch.bool)
        entry_rows, entry_columns = _gather_columns(matrix, distinct_rows)
        table.index_fill_(0, row_offsets.index_select(0, entry_rows).add_(entry_columns).long(), True)
        cells = row_offsets.index_select(0, inverse).index_select(0, row_indices).add_(columns)
        matches = table.index_select(0, cells).nonzero()[:, 0]
        if is_exact:
            return matches
    match_rows = rows.index_select(0, row_indices.index_select(0, matches))
    _, is_entry = search_sorted_keys(matrix.keys, matrix.compute_keys(match_rows, columns.index_select(0, matches)))
    return matches[is_entry]


def _intersect_rows(
    scanned: CSRMatrix, searched: CSRMatrix, pairs: Tensor, pair_indices: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield chunks of (pair index, node) for the nodes in both scanned[source] and searched[target]."""
    sources, targets = pairs
    searched_rows, order = targets.index_select(0, pair_indices).int().sort()  # a row's lookups then share the cache
    pair_indices = pair_indices.index_select(0, order)
    scanned_rows = sources.index_select(0, pair_indices)
    for start, stop in partition_by_cost(scanned.get_row_sizes(scanned_rows), get_chunk_size(pairs.device) // 4):
        chunk_indices, nodes = _gather_columns(scanned, scanned_rows[start:stop])
        matches = _find_entries(searched, searched_rows[start:stop].long(), chunk_indices, nodes, searched.row_count)
        chunk_indices = chunk_indices.index_select(0, matches)
        yield pair_indices[start:stop].index_select(0, chunk_indices), nodes.index_select(0, matches)


def _iterate_common_neighbors(first: CSRMatrix, second: CSRMatrix, pairs: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield chunks of (pair index, common neighbor). Each pair scans its shorter row and searches the longer."""
    is_second_shorter = first.get_row_sizes(pairs[0]) > second.get_row_sizes(pairs[1])
    if first is second:
        pair_indices = torch.arange(pairs.shape[1], device=pairs.device)
        yield from _intersect_rows(first, first, torch.where(is_second_shorter, pairs.flip(0), pairs), pair_indices)
        return
    yield from _intersect_rows(first, second, pairs, (~is_second_shorter).nonzero()[:, 0])
    yield from _intersect_rows(second, first, pairs.flip(0), is_second_shorter.nonzero()[:, 0])


def sum_common_neighbors(first: CSRMatrix, second: CSRMatrix, pairs: Tensor, values: Tensor) -> Tensor:
    """Sum `values` over the nodes in both the source's row of `first` and the target's row of `second`.

    Args:
        first: A square adjacency matrix with sorted rows, like `second`.
        pairs: Tensor[2, pair_count] of node indices.
        values: Tensor[node_count, ...].

    Returns:
        Tensor[pair_count, ...].
    """
    upcast_values = upcast_for_accumulation(values)
    sums = upcast_values.new_zeros(pairs.shape[1], *values.shape[1:])
    for pair_indices, nodes in _iterate_common_neighbors(first, second, pairs):
        sums.index_add_(0, pair_indices, upcast_values.index_select(0, nodes))
    return sums.to(values.dtype)


def count_two_step_walks(adjacency: CSRMatrix) -> Tensor:
    """Return Tensor[node_count] with the number of walks of length 2 from each node."""
    degrees = adjacency.offsets.diff()
    return adjacency.reduce_rows("sum", degrees[adjacency.columns].double()).long()


def sum_two_step_walks(
    adjacency: CSRMatrix, sources: Tensor, values: Tensor, min_targets: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Compute the sources' rows of the sparse product A diag(values) A.

    Args:
        adjacency: A symmetric matrix with sorted rows.
        sources: Tensor[source_count] of node indices.
        values: Tensor[node_count].
        min_targets: Tensor[source_count], the first column of each row.

    Returns:
        The entries as sorted (index into `sources`, target, sum).
    """
    node_count = adjacency.row_count
    source_indices, neighbors, _ = adjacency.gather_rows(sources)
    first_entries = torch.searchsorted(adjacency.keys, adjacency.compute_keys(neighbors, min_targets[source_indices]))
    step_indices, entry_indices = expand_ranges(first_entries, adjacency.offsets[neighbors + 1] - first_entries)
    targets = adjacency.columns.index_select(0, entry_indices)
    keys = (source_indices * node_count).index_select(0, step_indices).add_(targets)
    keys, sums = coalesce_entries(keys, values[neighbors].index_select(0, step_indices))
    return keys // node_count, keys % node_count, sums


def iterate_common_neighbor_sums(adjacency: CSRMatrix, values: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield `sum_common_neighbors` for every pair that has a common neighbor.

    Args:
        adjacency: A symmetric matrix with sorted rows.
        values: Tensor[node_count].

    Yields:
        Chunks of (Tensor[2, pair_count], Tensor[pair_count]). Each pair occurs once, with its lower index first.
    """
    for start, stop in partition_by_cost(count_two_step_walks(adjacency) + 1, get_chunk_size(values.device)):
        sources = torch.arange(start, stop, device=values.device)
        source_indices, targets, sums = sum_two_step_walks(adjacency, sources, values, min_targets=sources + 1)
        yield torch.stack([source_indices + start, targets]), sums
