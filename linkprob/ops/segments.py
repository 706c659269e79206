"""Operations on flat tensors that are divided into segments, and on sparse entries with sorted keys."""

import torch
from torch import Tensor

from linkprob.ops.device import upcast_for_accumulation


def compute_offsets(sizes: Tensor) -> Tensor:
    """Return [0, sizes[0], sizes[0] + sizes[1], ...]."""
    return torch.nn.functional.pad(sizes.cumsum(0), (1, 0))


def expand_ranges(starts: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    """Concatenate the ranges [start, start + size).

    Returns:
        For each element, the index of its range and its value.
    """
    range_indices = torch.repeat_interleave(sizes)
    shifts = starts - (sizes.cumsum(0) - sizes)
    values = torch.arange(len(range_indices), device=sizes.device)
    return range_indices, values.add_(shifts.index_select(0, range_indices))


def scatter_sum(indices: Tensor, values: Tensor, size: int) -> Tensor:
    """Return Tensor[size, ...] with the sum of the `values` at each index."""
    upcast_values = upcast_for_accumulation(values)
    sums = upcast_values.new_zeros(size, *values.shape[1:])
    return sums.index_add_(0, indices, upcast_values).to(values.dtype)


def scatter_add_entries(out: Tensor, rows: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    """Return the dense matrix `out` with `values` added at (row, column). `out` may be overwritten."""
    flat_indices = rows * out.shape[1] + columns
    sums = upcast_for_accumulation(out).view(-1)
    sums.scatter_add_(0, flat_indices, upcast_for_accumulation(values.to(out.dtype)))
    return sums.view(out.shape).to(out.dtype)


def coalesce_entries(keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distinct keys in ascending order, and the sum of each key's values."""
    sorted_keys, order = keys.sort(stable=True)
    distinct_keys, inverse = sorted_keys.unique_consecutive(return_inverse=True)
    return distinct_keys, scatter_sum(inverse, values.index_select(0, order), len(distinct_keys))


def search_sorted_keys(sorted_keys: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """Return each key's index in `sorted_keys`, and whether it is present. An absent key gets some index in range."""
    if not len(sorted_keys):
        return torch.zeros_like(keys), torch.zeros_like(keys, dtype=torch.bool)
    indices = torch.searchsorted(sorted_keys, keys.contiguous()).clamp_(max=len(sorted_keys) - 1)
    return indices, sorted_keys.take(indices) == keys


def lookup_values(sorted_keys: Tensor, values: Tensor, keys: Tensor) -> Tensor:
    """Return Tensor[*keys.shape, ...] with each key's row of `values`, or zeros for an absent key."""
    if not len(sorted_keys):
        return values.new_zeros(*keys.shape, *values.shape[1:])
    indices, is_present = search_sorted_keys(sorted_keys, keys)
    return values[indices] * is_present.view(*keys.shape, *[1] * (values.dim() - 1))


def compute_segment_ranks(segment_ids: Tensor, segment_count: int) -> Tensor:
    """Return 0, 1, 2, ... within each segment of the sorted `segment_ids`."""
    offsets = compute_offsets(segment_ids.bincount(minlength=segment_count))
    return torch.arange(len(segment_ids), device=segment_ids.device) - offsets.index_select(0, segment_ids)


def partition_by_cost(costs: Tensor, max_cost: int) -> list[tuple[int, int]]:
    """Return consecutive (start, stop) ranges of the items. Without its last item, each costs less than `max_cost`."""
    chunk_ids = (costs.cumsum(0) - costs) // max_cost
    _, chunk_sizes = chunk_ids.unique_consecutive(return_counts=True)
    stops = chunk_sizes.cumsum(0).tolist()
    return list(zip([0, *stops], stops, strict=False))
