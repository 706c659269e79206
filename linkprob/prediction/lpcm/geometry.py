"""Lookups and distances for a batch of fits, whose values are Tensor[fit_count, row_count, node_count]."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from linkprob.ops.device import upcast_for_accumulation


def gather_nodes(values: Tensor, nodes: Tensor) -> Tensor:
    """Return Tensor[fit_count, row_count, count] with the columns at `nodes`, a Tensor[fit_count or 1, count]."""
    indices = nodes[:, None].expand(*values.shape[:2], -1)
    return upcast_for_accumulation(values).gather(2, indices).to(values.dtype)  # the gradient is a scattered sum


def compute_squared_distances(positions: Tensor, pairs: Tensor) -> Tensor:
    """Return Tensor[fit_count, pair_count] for `pairs`, a Tensor[fit_count or 1, 2, pair_count]."""
    displacements = gather_nodes(positions, pairs[:, 0]) - gather_nodes(positions, pairs[:, 1])
    return (displacements * displacements).sum(1)


class _Distances(torch.autograd.Function):
    """Works in place on one tensor of displacements. Autograd would allocate eight, which slows large fits."""

    @staticmethod
    def forward(context: Any, positions: Tensor, pairs: Tensor, epsilon: float) -> Tensor:
        displacements = gather_nodes(positions, pairs[:, 0]).sub_(gather_nodes(positions, pairs[:, 1]))
        distances = torch.full_like(displacements[:, 0], epsilon)
        for axis_displacements in displacements.unbind(1):
            distances.addcmul_(axis_displacements, axis_displacements)
        distances.sqrt_()
        context.save_for_backward(displacements.div_(distances[:, None]), pairs)
        context.positions_shape = positions.shape
        return distances

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradients: Tensor) -> tuple[Tensor, None, None]:
        directions, pairs = context.saved_tensors
        pair_gradients = upcast_for_accumulation(directions * gradients[:, None])
        sums = pair_gradients.new_zeros(context.positions_shape)
        sums.scatter_add_(2, pairs[:, 1, None].expand_as(pair_gradients), pair_gradients).neg_()
        sums.scatter_add_(2, pairs[:, 0, None].expand_as(pair_gradients), pair_gradients)
        return sums.to(gradients.dtype), None, None


def compute_distances(positions: Tensor, pairs: Tensor, epsilon: float) -> Tensor:
    """Return the square root of `compute_squared_distances` plus `epsilon`. It has first derivatives only."""
    return _Distances.apply(positions, pairs, epsilon)


def compute_squared_center_distances(positions: Tensor, centers: Tensor) -> Tensor:
    """Return Tensor[fit_count, group_count, node_count] for `centers`, a Tensor[fit_count, group_count, dim]."""
    squared_norms = positions.square().sum(1, keepdim=True) + centers.square().sum(2, keepdim=True)
    return squared_norms.baddbmm_(centers, positions, alpha=-2).clamp_(min=0)
