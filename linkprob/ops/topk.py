"""The k best columns of each row of float32 scores. The lower column wins a tie, so no result depends on the batch."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

LARGE_BLOCK_SIZE = 32
SMALL_BLOCK_SIZE = 8


class TopK(NamedTuple):
    """Each is Tensor[row_count, k], best first."""

    columns: Tensor
    scores: Tensor


def _compute_sort_keys(scores: Tensor) -> Tensor:
    """Return integers in the order of the float32 `scores`."""
    bits = (scores + 0.0).view(torch.int32)  # adding 0 turns -0 into 0
    return bits.bitwise_xor_((bits >> 31).bitwise_and_(0x7FFFFFFF)).long()


def _find_top_indices(scores: Tensor, k: int) -> Tensor:
    indices = torch.arange(scores.shape[1], device=scores.device)
    return _compute_sort_keys(scores).bitwise_left_shift_(31).sub_(indices).topk(k, 1).indices


def _select_topk(columns: Tensor, scores: Tensor, k: int) -> TopK:
    indices = _find_top_indices(scores, k)
    return TopK(columns.gather(1, indices), scores.gather(1, indices))


def find_topk(scores: Tensor, k: int) -> TopK:
    """Return the best min(k, column_count) columns of Tensor[row_count, column_count]."""
    row_count, column_count = scores.shape
    k = min(k, column_count)
    block_size = LARGE_BLOCK_SIZE if column_count > 2 * k * LARGE_BLOCK_SIZE else SMALL_BLOCK_SIZE
    if column_count <= 2 * k * block_size or not row_count:
        columns = _find_top_indices(scores, k)
        return TopK(columns, scores.gather(1, columns))

    # The k best lie in the k blocks with the best maxima, and a maximum costs far less than a sort.
    remainder_start = column_count // block_size * block_size
    block_maxima = scores[:, :remainder_start].unflatten(1, (-1, block_size)).amax(2)
    blocks = find_topk(block_maxima, k).columns.sort(1).values
    block_columns = blocks[..., None] * block_size + torch.arange(block_size, device=scores.device)
    remaining_columns = torch.arange(remainder_start, column_count, device=scores.device)
    columns = torch.cat([block_columns.flatten(1), remaining_columns.expand(row_count, -1)], 1)
    return _select_topk(columns, scores.gather(1, columns), k)


def find_sparse_topk(rows: Tensor, columns: Tensor, scores: Tensor, row_count: int, k: int) -> TopK:
    """`find_topk` for sparse entries, whose columns ascend within each row. Short rows are padded with -inf."""
    if not len(rows):
        return TopK(columns.new_zeros(row_count, k), scores.new_full((row_count, k), -torch.inf))
    keys = (rows << 32).add_(2**31 - 1).sub_(_compute_sort_keys(scores))
    order = keys.sort(stable=True).indices
    row_sizes = rows.bincount(minlength=row_count)[:, None]
    ranks = torch.arange(k, device=rows.device)
    is_padding = ranks >= row_sizes
    entries = order.take((row_sizes.cumsum(0) - row_sizes + ranks).masked_fill_(is_padding, 0))
    return TopK(
        columns.take(entries).masked_fill_(is_padding, 0), scores.take(entries).masked_fill_(is_padding, -torch.inf)
    )


def merge_topk(results: Sequence[TopK], k: int) -> TopK:
    """Return the best k of several results, of which the earlier wins ties."""
    if len(results) == 1:
        return results[0]
    columns, scores = (torch.cat(tensors, 1) for tensors in zip(*results, strict=True))
    return _select_topk(columns, scores, k)
