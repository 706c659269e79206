"""A sparse matrix of plain tensors. torch's own CSR tensors cannot be sliced, copied or saved."""

from functools import cached_property
from typing import Literal, Self

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag
lazy from scipy import sparse

from linkprob.ops.module import StateModule
from linkprob.ops.segments import compute_offsets, expand_ranges, lookup_values, scatter_add_entries

MAX_DENSE_CELLS_PER_LOOKUP = 16  # up to here, filling a dense table is faster than a binary search
MAX_BAG_SIZE = 1024  # a GPU sums a bag's entries sequentially, so longer rows are split


class CSRMatrix(StateModule):
    """Compressed sparse rows: row r has the entries offsets[r]:offsets[r + 1] of `columns` and `values`."""

    offsets: Tensor  # int64 [row_count + 1]
    columns: Tensor  # int32 [entry_count]
    values: Tensor  # float32 [entry_count]

    def __init__(self) -> None:
        super().__init__()
        self.declare("offsets", "columns", "values")

    @classmethod
    def from_tensors(cls, offsets: Tensor, columns: Tensor, values: Tensor) -> Self:
        matrix = cls()
        matrix.offsets = offsets
        matrix.columns = columns
        matrix.values = values
        return matrix

    @classmethod
    def from_scipy(cls, matrix: sparse.csr_array, device: torch.device) -> Self:
        return cls.from_tensors(
            offsets=torch.as_tensor(matrix.indptr, device=device).long(),
            columns=torch.as_tensor(matrix.indices, device=device).int(),
            values=torch.as_tensor(matrix.data, device=device).float(),
        )

    def to_scipy(self, column_count: int) -> sparse.csr_array:
        arrays = tuple(tensor.cpu().numpy() for tensor in (self.values, self.columns, self.offsets.int()))
        return sparse.csr_array(arrays, shape=(self.row_count, column_count))

    def with_values(self, values: Tensor) -> Self:
        """Return a matrix that shares this one's structure."""
        return self.from_tensors(self.offsets, self.columns, values)

    @property
    def row_count(self) -> int:
        return len(self.offsets) - 1

    def get_row_sizes(self, rows: Tensor) -> Tensor:
        return self.offsets[rows + 1] - self.offsets[rows]

    def get_entry_rows(self) -> Tensor:
        """Return the row of each entry."""
        return torch.repeat_interleave(self.offsets.diff())

    def get_entry_indices(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return every entry of `rows` as (index into `rows`, index into `columns` and `values`)."""
        return expand_ranges(self.offsets[rows], self.get_row_sizes(rows))

    def gather_rows(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return every entry of `rows` as (index into `rows`, column, value)."""
        row_indices, entry_indices = self.get_entry_indices(rows)
        columns = self.columns.index_select(0, entry_indices).long()
        return row_indices, columns, self.values.index_select(0, entry_indices)

    @cached_property
    def width(self) -> int:
        """The stride of `keys`. It exceeds every row index, and leaves one column empty."""
        max_column = int(self.columns.max()) if len(self.columns) else -1
        return max(len(self.offsets), max_column + 2)

    @cached_property
    def keys(self) -> Tensor:
        """row × width + column for each entry. They are sorted if each row's columns are."""
        fits_int32 = len(self.offsets) * self.width < 2**31
        offsets = self.offsets.int() if fits_int32 else self.offsets
        return torch.repeat_interleave(offsets.diff()).mul_(self.width).add_(self.columns)

    def compute_keys(self, rows: Tensor, columns: Tensor | int) -> Tensor:
        """Return the `keys` of (row, column). Columns past the last entry map to the empty column."""
        columns = torch.as_tensor(columns, device=rows.device).clamp(max=self.width - 1)
        return (rows * self.width + columns).to(self.keys.dtype)

    def get_values(self, rows: Tensor, columns: Tensor) -> Tensor:
        """Return the values at (row, column), or 0. Each row's columns must be sorted."""
        keys = self.compute_keys(rows, columns)
        cell_count = self.width**2
        if cell_count > MAX_DENSE_CELLS_PER_LOOKUP * keys.numel():
            return lookup_values(self.keys, self.values, keys)
        return self.values.new_zeros(cell_count).index_put_((self.keys,), self.values)[keys]

    @cached_property
    def _bags(self) -> tuple[Tensor, Tensor]:
        """The first entry of each bag, and the first bag of each row."""
        bag_counts = ((self.offsets.diff() + MAX_BAG_SIZE - 1) // MAX_BAG_SIZE).clamp(min=1)
        rows, bag_ranks = expand_ranges(torch.zeros_like(bag_counts), bag_counts)
        bag_offsets = self.offsets[rows] + bag_ranks * MAX_BAG_SIZE
        return bag_offsets.int(), compute_offsets(bag_counts)[:-1]

    def matmul(self, dense: Tensor) -> Tensor:
        """Return this matrix times the dense Tensor[column_count, width]."""
        bag_offsets, first_bags = self._bags
        bag_sums = embedding_bag(self.columns, dense, bag_offsets, mode="sum", per_sample_weights=self.values)
        if len(bag_offsets) == len(first_bags):
            return bag_sums
        bag_indices = torch.arange(len(bag_offsets), device=dense.device)
        return embedding_bag(bag_indices, bag_sums, first_bags, mode="sum")

    def reduce_rows(self, reduction: Literal["sum", "max"], values: Tensor | None = None) -> Tensor:
        """Reduce each row's `values`, by default the matrix's own, starting from 0."""
        values = self.values if values is None else values
        return torch.segment_reduce(values, reduction, offsets=self.offsets, initial=0, unsafe=True)

    def add_rows(self, out: Tensor, out_rows: Tensor, rows: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return the dense `out` with weights[i] × row rows[i] added to row out_rows[i]. `out` may be overwritten."""
        row_indices, columns, values = self.gather_rows(rows)
        if weights is not None:
            values = values * weights.index_select(0, row_indices)
        return scatter_add_entries(out, out_rows.index_select(0, row_indices), columns, values)
