"""The graph on which a neural model passes messages."""

from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from linkprob.ops.csr import CSRMatrix
from linkprob.ops.segments import compute_offsets


class _SymmetricMatmul(torch.autograd.Function):
    """A symmetric matrix is its own transpose, so the backward pass is the same fast product."""

    @staticmethod
    def forward(context: Any, matrix: CSRMatrix, dense: Tensor) -> Tensor:
        context.matrix = matrix
        return matrix.matmul(dense)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:  # type: ignore[override]
        return None, context.matrix.matmul(gradient.contiguous())


class Graph:
    """A set of edges. Messages pass both ways along each, whatever its direction.

    Args:
        edges: Tensor[2, edge_count] of node indices.
    """

    def __init__(self, edges: Tensor, node_count: int) -> None:
        self.node_count = node_count
        self._edges = edges
        self._parent: Graph | None = None
        self._dropped_indices = edges.new_empty(0)

    def drop_edges(self, edge_indices: Tensor) -> Self:
        """Return the graph without the edges at the distinct `edge_indices`. It costs nothing until it is used."""
        graph = type(self)(self._edges, self.node_count)
        graph._parent = self._parent or self
        graph._dropped_indices = torch.cat([self._dropped_indices, edge_indices])
        return graph

    @cached_property
    def _is_present(self) -> Tensor:
        return torch.ones_like(self._edges[0], dtype=torch.bool).index_fill_(0, self._dropped_indices, False)

    @cached_property
    def edges(self) -> Tensor:
        """Tensor[2, edge_count], with each edge once and in its own direction."""
        return self._edges[:, self._is_present]

    @cached_property
    def edge_index(self) -> Tensor:
        """Tensor[2, 2 × edge_count], with each edge in both directions, as PyTorch Geometric's layers take it."""
        return torch.cat([self.edges, self.edges.flip(0)], 1)

    @cached_property
    def _structure(self) -> tuple[CSRMatrix, Tensor]:
        """The adjacency matrix before any edge was dropped, and the entries Tensor[2, edge_count] of each edge."""
        if self._parent is not None:
            return self._parent._structure
        rows, columns = torch.cat([self._edges, self._edges.flip(0)], 1)
        order = (rows * self.node_count + columns).argsort(stable=True)
        offsets = compute_offsets(rows.bincount(minlength=self.node_count))
        matrix = CSRMatrix.from_tensors(offsets, columns[order].int(), torch.ones_like(order, dtype=torch.float32))
        return matrix, order.argsort().view(2, -1)

    @cached_property
    def _adjacency(self) -> CSRMatrix:
        matrix, edge_entries = self._structure
        return matrix.with_values(matrix.values.index_fill(0, edge_entries[:, self._dropped_indices].flatten(), 0))

    @cached_property
    def degrees(self) -> Tensor:
        """float32 Tensor[node_count]."""
        return self._adjacency.reduce_rows("sum")

    def sum_neighbors(self, features: Tensor) -> Tensor:
        """Return A X for node features X, a Tensor[node_count, dim]. It is differentiable in X."""
        return _SymmetricMatmul.apply(self._adjacency, features.float().contiguous()).to(features.dtype)

    def propagate(self, features: Tensor) -> Tensor:
        """Return D^-½ A D^-½ X, where D is the degree plus 1."""
        scales = (self.degrees[:, None] + 1).rsqrt()
        return scales * self.sum_neighbors(scales * features)
