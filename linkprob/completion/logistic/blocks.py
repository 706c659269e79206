"""Two layouts of a `RegressionBlock`: every link for each target, or only the links that affect its weights."""

import warnings
from collections.abc import Iterator
from typing import Literal

import torch
from torch import Tensor

from linkprob.completion.logistic.solver import RegressionBlock
from linkprob.completion.logistic.training_data import TrainingData
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import compute_offsets, expand_ranges, partition_by_cost, scatter_sum

INTERCEPT_PENALTY = 1e-6  # keeps the intercept finite for an entity that is in every link
DENSE_BLOCK_ALIGNMENT = 16  # targets; a multiple of the vector width


class DenseBlock:
    """Weights are [entity_count + 1, target_count], with the intercepts last. Logits are [link_count, target_count]."""

    def __init__(self, data: TrainingData, targets: Tensor, penalty: float) -> None:
        self._data = data
        self.intercept_indices = -1
        target_indices, features, pair_counts = data.pairs.gather_rows(targets)
        self._pair_cells = (features, target_indices)
        zeros = pair_counts.new_zeros(data.entity_count + 1, len(targets))

        self.positive_counts = zeros.index_put(self._pair_cells, pair_counts)
        self.positive_counts[-1] = data.counts[targets]
        self._is_free = zeros.index_put(self._pair_cells, pair_counts.new_ones(()))
        self._is_free[-1] = 1
        self.penalties = torch.full_like(zeros[:, :1], penalty)
        self.penalties[-1] = INTERCEPT_PENALTY
        self.initial_weights = zeros
        self.initial_weights[-1] = data.compute_initial_intercepts(targets)

    def compute_logits(self, weights: Tensor) -> Tensor:
        return self._data.members.matmul(weights)

    def multiply_transposed(self, values: Tensor) -> Tensor:
        return self._data.links.matmul(values).mul_(self._is_free)

    def sum_logits(self, values: Tensor) -> Tensor:
        return self._data.repeat_counts @ values

    def reduce_weights(self, values: Tensor, reduction: Literal["sum", "max"] = "sum") -> Tensor:
        return values.sum(0) if reduction == "sum" else values.amax(0)

    def broadcast_to_weights(self, values: Tensor) -> Tensor:
        return values

    def broadcast_to_logits(self, values: Tensor) -> Tensor:
        return values

    def unpack_weights(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        return weights[self._pair_cells], weights[-1]


def _create_csr(row_sizes: Tensor, columns: Tensor, values: Tensor, column_count: int) -> Tensor:
    """Return a torch CSR tensor, whose product with a vector is faster than `CSRMatrix.matmul`."""
    offsets = compute_offsets(row_sizes).int()
    shape = (len(row_sizes), column_count)
    with warnings.catch_warnings(action="ignore"):  # torch warns that CSR support is in beta
        return torch.sparse_csr_tensor(
            offsets, columns.int(), values, shape, check_invariants=False, device=values.device
        )


class SparseBlock:
    """Weights and logits are flat, one target after another. Each target's last weight is its intercept.

    A target has a logit for each link that contains one of its features, and a last one that all other links share.
    """

    def __init__(self, data: TrainingData, targets: Tensor, penalty: float) -> None:
        weight_counts = data.pairs.get_row_sizes(targets) + 1
        self._weight_offsets = compute_offsets(weight_counts)
        self._weight_targets, pair_entries = expand_ranges(data.pairs.offsets[targets], weight_counts)
        self.intercept_indices = self._weight_offsets[1:] - 1
        self._is_pair = torch.ones_like(pair_entries, dtype=torch.bool).index_fill_(0, self.intercept_indices, False)
        self._pair_indices = self._is_pair.nonzero()[:, 0]
        pair_entries = pair_entries[self._pair_indices]

        self.initial_weights = torch.zeros_like(self._weight_targets, dtype=torch.float32)
        self.initial_weights[self.intercept_indices] = data.compute_initial_intercepts(targets)
        self.positive_counts = data.counts[targets][self._weight_targets]
        self.positive_counts[self._pair_indices] = data.pairs.values[pair_entries]
        self.penalties = torch.full_like(self.initial_weights, penalty)
        self.penalties.index_fill_(0, self.intercept_indices, INTERCEPT_PENALTY)
        self._build_design_matrix(data, data.pairs.columns[pair_entries].long(), len(targets))

    def _build_design_matrix(self, data: TrainingData, features: Tensor, target_count: int) -> None:
        """Lay out the logits and both products. `features` has the entity of each weight that is not an intercept."""
        feature_indices, link_indices, entry_repeat_counts = data.links.gather_rows(features)
        entry_weights = self._pair_indices.index_select(0, feature_indices)
        # A logit's key is target × key_stride + link, and the shared logit takes the index after the last link.
        key_stride = data.distinct_link_count + 1
        entry_keys = (self._weight_targets * key_stride).index_select(0, entry_weights) + link_indices
        shared_keys = torch.arange(1, target_count + 1, device=features.device) * key_stride - 1
        sorted_keys, order = torch.cat([entry_keys, shared_keys]).sort()
        logit_keys, logit_indices, logit_sizes = sorted_keys.unique_consecutive(return_inverse=True, return_counts=True)

        logit_targets = logit_keys // key_stride
        self._logit_targets = logit_targets.int()
        self._logit_offsets = compute_offsets(logit_targets.bincount())
        padded_repeat_counts = torch.nn.functional.pad(data.repeat_counts, (0, 1))
        self._repeat_counts = padded_repeat_counts[logit_keys - logit_targets * key_stride]
        covered_link_counts = scatter_sum(logit_targets, self._repeat_counts, target_count)
        self._repeat_counts[self._logit_offsets[1:] - 1] = data.link_count - covered_link_counts

        # The shared logit's one entry is the intercept, which `compute_logits` masks and adds separately.
        sorted_weights = torch.cat([entry_weights, self.intercept_indices]).index_select(0, order)
        ones = torch.ones_like(sorted_weights, dtype=torch.float32)
        self._matrix = _create_csr(logit_sizes, sorted_weights, ones, len(self._weight_targets))
        entry_logits = torch.empty_like(logit_indices).scatter_(0, order, logit_indices)[: len(entry_weights)]
        weight_sizes = torch.zeros_like(self._weight_targets)
        weight_sizes[self._pair_indices] = data.links.get_row_sizes(features)
        self._transposed_matrix = _create_csr(weight_sizes, entry_logits, entry_repeat_counts, len(logit_keys))

    def compute_logits(self, weights: Tensor) -> Tensor:
        intercepts = self.broadcast_to_logits(weights[self.intercept_indices])
        return (self._matrix @ (weights * self._is_pair)).add_(intercepts)

    def multiply_transposed(self, values: Tensor) -> Tensor:
        return (self._transposed_matrix @ values).index_put_((self.intercept_indices,), self.sum_logits(values))

    def sum_logits(self, values: Tensor) -> Tensor:
        return torch.segment_reduce(values * self._repeat_counts, "sum", offsets=self._logit_offsets, unsafe=True)

    def reduce_weights(self, values: Tensor, reduction: Literal["sum", "max"] = "sum") -> Tensor:
        return torch.segment_reduce(values, reduction, offsets=self._weight_offsets, unsafe=True)

    def broadcast_to_weights(self, values: Tensor) -> Tensor:
        return values.index_select(0, self._weight_targets)

    def broadcast_to_logits(self, values: Tensor) -> Tensor:
        return values.index_select(0, self._logit_targets)

    def unpack_weights(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        return weights[self._pair_indices], weights[self.intercept_indices]


def iterate_blocks(data: TrainingData, targets: Tensor, penalty: float) -> Iterator[tuple[Tensor, RegressionBlock]]:
    """Yield (some of `targets`, their block), with each target in its cheaper layout."""
    chunk_size = get_chunk_size(targets.device)
    is_dense = data.sparse_costs[targets] > data.dense_cost
    dense_targets = targets[is_dense]
    max_width = chunk_size // (data.distinct_link_count + data.entity_count)
    width = max(max_width // DENSE_BLOCK_ALIGNMENT, 1) * DENSE_BLOCK_ALIGNMENT
    for start in range(0, len(dense_targets), width):
        block_targets = dense_targets[start : start + width]
        yield block_targets, DenseBlock(data, block_targets, penalty)
    sparse_targets = targets[~is_dense]
    for start, stop in partition_by_cost(data.sparse_costs[sparse_targets], chunk_size // 2):
        block_targets = sparse_targets[start:stop]
        yield block_targets, SparseBlock(data, block_targets, penalty)
