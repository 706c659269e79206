"""Sums over the columns that two rows of a sparse matrix share."""

from collections.abc import Callable

import torch
from torch import Tensor

from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import partition_by_cost, scatter_sum, search_sorted_keys


def sum_shared_columns(matrix: CSRMatrix, pairs: Tensor, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Sum a symmetric function of two rows' entries over their shared columns. Each pair scans its shorter row.

    Args:
        matrix: Its rows are sorted.
        pairs: A non-empty Tensor[2, pair_count] of row indices.
        combine: Maps the entry indices in the one row and in the other, each Tensor[count], to Tensor[count, ...].

    Returns:
        Tensor[pair_count, ...].
    """
    row_sizes = matrix.get_row_sizes(pairs)
    scanned_rows, searched_rows = torch.where(row_sizes[0] > row_sizes[1], pairs.flip(0), pairs)
    sums = []
    for start, stop in partition_by_cost(row_sizes.amin(0) + 1, get_chunk_size(pairs.device) // 4):
        pair_indices, entry_indices = matrix.get_entry_indices(scanned_rows[start:stop])
        rows = searched_rows[start:stop].index_select(0, pair_indices)
        keys = matrix.compute_keys(rows, matrix.columns.index_select(0, entry_indices))
        other_entry_indices, is_shared = search_sorted_keys(matrix.keys, keys)
        values = combine(entry_indices[is_shared], other_entry_indices[is_shared])
        sums.append(scatter_sum(pair_indices[is_shared], values, stop - start))
    return torch.cat(sums)
