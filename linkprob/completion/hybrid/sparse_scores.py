"""Sparse values by query and column, under the sorted keys query × column_count + column."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor

from linkprob.completion.queries import Queries
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.segments import compute_offsets, partition_by_cost, scatter_sum, search_sorted_keys
from linkprob.ops.topk import TopK, find_sparse_topk, find_topk

# Up to these numbers of cells for each key, a dense table is faster than a sort, a binary search and a sparse top k.
MAX_CELLS_PER_SORTED_KEY = 6
MAX_CELLS_PER_SEARCHED_KEY = 64
MAX_CELLS_PER_RANKED_KEY = 4
ROW_CHUNK_SIZE = 4_000_000  # entries


def search_keys(distinct_keys: Tensor, keys: Tensor, key_count: int) -> tuple[Tensor, Tensor]:
    """`search_sorted_keys` for keys below `key_count`."""
    if key_count > MAX_CELLS_PER_SEARCHED_KEY * keys.numel():
        return search_sorted_keys(distinct_keys, keys)
    table = keys.new_full((key_count,), -1, dtype=torch.int32)
    table.scatter_(0, distinct_keys.long(), torch.arange(len(distinct_keys), dtype=torch.int32, device=keys.device))
    indices = table.index_select(0, keys.flatten()).view(keys.shape)
    return indices.clamp(min=0).long(), indices >= 0


def find_distinct_keys(keys: Tensor, key_count: int) -> tuple[Tensor, Tensor]:
    """Return the distinct `keys` in ascending order, and the index of each key among them."""
    if key_count <= MAX_CELLS_PER_SORTED_KEY * len(keys):
        is_present = keys.new_zeros(key_count, dtype=torch.bool).scatter_(0, keys, True)
        ranks = is_present.cumsum(0, dtype=torch.int32)
        return is_present.nonzero()[:, 0], ranks.index_select(0, keys).sub_(1).long()
    sorted_keys, order = (keys.int() if key_count < 2**31 else keys).sort()  # a radix sort, so narrow keys are faster
    distinct_keys, inverse = sorted_keys.unique_consecutive(return_inverse=True)
    return distinct_keys.long(), torch.empty_like(inverse).scatter_(0, order, inverse)


class SparseScores(NamedTuple):
    keys: Tensor  # [entry_count]
    values: Tensor  # [entry_count]

    @classmethod
    def from_entries(cls, keys: Tensor, values: Tensor, key_count: int) -> Self:
        """Sum `values` over equal `keys`."""
        distinct_keys, inverse = find_distinct_keys(keys, key_count)
        return cls(distinct_keys, scatter_sum(inverse, values, len(distinct_keys)))

    def pad_rows(self, query_count: int, column_count: int, min_width: int) -> tuple[Tensor, Tensor]:
        """Return the columns and the values as Tensor[query_count, width], padded with 0 and -inf."""
        rows = self.keys // column_count
        row_sizes = rows.bincount(minlength=query_count)
        shape = (query_count, max(int(row_sizes.max()), min_width))
        shifts = torch.arange(query_count, device=rows.device) * shape[1] - compute_offsets(row_sizes)[:-1]
        cells = torch.arange(len(rows), device=rows.device).add_(shifts.index_select(0, rows))
        columns = rows.new_zeros(shape)
        columns.view(-1).scatter_(0, cells, self.keys - rows * column_count)
        values = self.values.new_full(shape, -torch.inf)
        values.view(-1).scatter_(0, cells, self.values)
        return columns, values

    def find_topk(self, query_count: int, column_count: int, k: int) -> TopK:
        """Return each query's best `k` columns. Short rows are padded with -inf."""
        row_starts = torch.arange(query_count + 1, device=self.keys.device) * column_count
        width = max(int(torch.searchsorted(self.keys, row_starts).diff().max()), k)
        if query_count * width > MAX_CELLS_PER_RANKED_KEY * len(self.keys):
            return find_sparse_topk(self.keys // column_count, self.keys % column_count, self.values, query_count, k)
        columns, values = self.pad_rows(query_count, column_count, k)
        top = find_topk(values, k)
        return TopK(columns.gather(1, top.columns), top.scores)


class SparseVotes(NamedTuple):
    """Several named scores under the same keys."""

    keys: Tensor  # [entry_count]
    values: Tensor  # [len(names), entry_count]
    names: list[str]
    key_count: int

    @classmethod
    def from_voters(cls, keys: Tensor, voter_indices: Tensor, votes: Mapping[str, Tensor], key_count: int) -> Self:
        """Sum over equal `keys`, where entry i gets the votes of the voter voter_indices[i]."""
        distinct_keys, inverse = find_distinct_keys(keys, key_count)
        sums = [
            scatter_sum(inverse, values.index_select(0, voter_indices), len(distinct_keys)) for values in votes.values()
        ]
        return cls(distinct_keys, torch.stack(sums), list(votes), key_count)

    def get_scores(self, name: str) -> SparseScores:
        return SparseScores(self.keys, self.values[self.names.index(name)])

    def lookup(self, keys: Tensor) -> dict[str, Tensor]:
        """Return each score at `keys`, or 0."""
        indices, is_present = search_keys(self.keys, keys, self.key_count)
        indices = torch.where(is_present, indices, len(self.keys)).flatten()
        padded_values = torch.nn.functional.pad(self.values, (0, 1))
        return {
            name: values.index_select(0, indices).view(keys.shape)
            for name, values in zip(self.names, padded_values, strict=True)
        }


def sum_weighted_rows(matrix: CSRMatrix, top: TopK, column_count: int) -> SparseScores:
    """For each query, sum the rows `top.columns` of `matrix`, weighted by the positive `top.scores`."""
    query_index, ranks = (top.scores > 0).nonzero().T
    return sum_rows(
        matrix,
        query_index,
        top.columns[query_index, ranks],
        top.scores[query_index, ranks],
        (len(top.scores), column_count),
    )


def sum_rows(
    matrix: CSRMatrix, query_index: Tensor, rows: Tensor, weights: Tensor, shape: tuple[int, int]
) -> SparseScores:
    """Add weights[i] × row rows[i] of `matrix` to the query query_index[i]. `shape` is (query_count, column_count)."""
    query_count, column_count = shape
    row_indices, columns, values = matrix.gather_rows(rows)
    keys = (query_index * column_count).index_select(0, row_indices).add_(columns)
    return SparseScores.from_entries(keys, weights.index_select(0, row_indices) * values, query_count * column_count)


def find_given_keys(queries: Queries, keys: Tensor, entity_count: int) -> Tensor:
    """Return whether the entity of each key is a member of its query."""
    given_keys = (queries.query_index * entity_count + queries.members).sort().values
    _, is_given = search_keys(given_keys, keys, queries.query_count * entity_count)
    return is_given


def truncate_rows(matrix: CSRMatrix, max_row_size: int) -> CSRMatrix:
    """Keep each row's largest entries, as fractions of the whole row's sum."""
    row_sums = matrix.reduce_rows("sum")
    row_sizes = []
    columns = []
    values = []
    for start, stop in partition_by_cost(matrix.offsets.diff() + max_row_size, ROW_CHUNK_SIZE):
        rows = torch.arange(start, stop, device=row_sums.device)
        top = find_sparse_topk(*matrix.gather_rows(rows), len(rows), max_row_size)
        is_entry = top.scores > 0
        row_sizes.append(is_entry.sum(1))
        columns.append(top.columns[is_entry].int())
        values.append((top.scores / row_sums[rows, None])[is_entry])
    return CSRMatrix.from_tensors(compute_offsets(torch.cat(row_sizes)), torch.cat(columns), torch.cat(values))
