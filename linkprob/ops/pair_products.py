"""Dot products of selected pairs of rows, without a Tensor[pair_count, dim] in either pass."""

from typing import Any

import torch
from torch import Tensor

from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import compute_offsets


def _multiply_sparse(rows: Tensor, columns: Tensor, values: Tensor, dense: Tensor, row_count: int) -> Tensor:
    """Return S `dense`, where the sparse S has `values` at (rows, columns)."""
    order = rows.argsort(stable=True)
    offsets = compute_offsets(rows.bincount(minlength=row_count))
    return CSRMatrix.from_tensors(offsets, columns[order].int(), values[order]).matmul(dense)


class _PairProducts(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor, pairs: Tensor) -> Tensor:
        context.save_for_backward(left, right, pairs)
        chunks = pairs.split(max(get_chunk_size(pairs.device) // 8 // left.shape[1], 1), 1)
        products = (left.index_select(0, chunk[0]).mul_(right.index_select(0, chunk[1])) for chunk in chunks)
        return torch.cat([product.sum(1) for product in products])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:  # type: ignore[override]
        left, right, (left_rows, right_rows) = context.saved_tensors
        gradient = gradient.to(left.dtype)
        left_gradient = _multiply_sparse(left_rows, right_rows, gradient, right, len(left))
        right_gradient = _multiply_sparse(right_rows, left_rows, gradient, left, len(right))
        return left_gradient, right_gradient, None


def compute_pair_products(left: Tensor, right: Tensor, pairs: Tensor) -> Tensor:
    """Return `(left[pairs[0]] * right[pairs[1]]).sum(1)`. On large batches it is several times faster.

    Args:
        left: Tensor[left_count, dim].
        right: Tensor[right_count, dim].
        pairs: Tensor[2, pair_count] of row indices.
    """
    return _PairProducts.apply(left.contiguous(), right.to(left.dtype).contiguous(), pairs)
