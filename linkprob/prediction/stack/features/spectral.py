"""Features from a low-rank approximation of the adjacency matrix."""

from functools import cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from linkprob.core.features import Features
from linkprob.data.network import Network
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.module import StateModule
from linkprob.prediction.stack.features.base import FitContext, PairBatch, PairFeatureExtractor

RANK_CHOICES = (0, 4, 8, 16, 32, 64, 128, 256)
MIN_AUTO_RANK = 32
ORTHONORMALIZATION_COUNT = 4
PRODUCTS_PER_ORTHONORMALIZATION = 4
ENTRY_SCALE = 0.02  # an approximated entry is linear below this and logarithmic above
EPSILON = 1e-8


def select_rank(network: Network) -> int:
    """Return the rank for `spectral_rank="auto"`. A node's edges determine about as many coordinates."""
    mean_degree = 2 * network.edge_count / len(network.vocabulary)
    return max(rank for rank in RANK_CHOICES if rank <= max(mean_degree, MIN_AUTO_RANK))


class LowRankMatrix(StateModule):
    """A symmetric matrix A as factors × diag(signs) × factorsᵀ, with the strongest components first.

    The components are eigenvectors of D^-½ A D^-½, where D is the row sums plus their mean. Without the mean, each
    leading eigenvector would mark one small connected component.
    """

    factors: Tensor  # [node_count, rank]
    signs: Tensor  # [rank]

    def __init__(self) -> None:
        super().__init__()
        self.declare("factors", "signs")

    @classmethod
    def from_tensors(cls, factors: Tensor, signs: Tensor) -> Self:
        matrix = cls()
        matrix.factors = factors
        matrix.signs = signs
        return matrix

    def fit(self, matrix: CSRMatrix, rank: int, generator: torch.Generator) -> Self:
        """Run subspace iteration. Components beyond the node count are 0."""
        row_sums = matrix.reduce_rows("sum")
        scales = (row_sums + row_sums.mean() + EPSILON).rsqrt()
        normalized = matrix.with_values(matrix.values * scales[matrix.get_entry_rows()] * scales[matrix.columns])
        basis = row_sums.new_empty(matrix.row_count, rank).normal_(generator=generator)
        for _ in range(ORTHONORMALIZATION_COUNT):
            for _ in range(PRODUCTS_PER_ORTHONORMALIZATION):
                basis = normalized.matmul(basis)
            basis = torch.linalg.qr(basis).Q.contiguous()
        eigenvalues, rotation = torch.linalg.eigh((basis.T @ normalized.matmul(basis)).double())
        order = eigenvalues.abs().argsort(descending=True, stable=True)
        factors = basis @ (rotation * eigenvalues.abs().sqrt())[:, order].float() / scales[:, None]
        padding = (0, rank - len(order))
        self.factors = pad(factors * (row_sums[:, None] > 0), padding)
        self.signs = pad(eigenvalues[order].sign().float(), padding)
        return self

    @cached_property
    def ranks(self) -> list[int]:
        """The ranks at which the approximation is truncated."""
        return [rank for rank in RANK_CHOICES if 0 < rank <= len(self.signs)]

    @cached_property
    def _truncation_masks(self) -> Tensor:
        """Tensor[rank, len(ranks)]."""
        indices = torch.arange(len(self.signs), device=self.signs.device)
        return torch.stack([indices < rank for rank in self.ranks], 1).float()

    @cached_property
    def _norms(self) -> Tensor:
        """Tensor[node_count, len(ranks)]."""
        return (self.factors.square() @ self._truncation_masks + EPSILON).sqrt()

    def forward(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the pairs' compressed entries and their signed cosines, each Tensor[len(ranks), pair_count]."""
        weights = self.signs[:, None] * self._truncation_masks
        chunks = pairs.split(get_chunk_size(pairs.device) // 8 // len(self.signs), 1)
        entries = torch.cat(
            [
                self.factors.index_select(0, sources).mul_(self.factors.index_select(0, targets)) @ weights
                for sources, targets in chunks
            ]
        )
        cosines = entries / (self._norms.index_select(0, pairs[0]) * self._norms.index_select(0, pairs[1]))
        return (entries / ENTRY_SCALE).asinh().T, cosines.T


class SpectralFeatures(PairFeatureExtractor):
    """A pair's entry in the approximations of rank 4, 8, 16, ..., and the cosine between its nodes' factors."""

    group = "spectral"

    def __init__(self) -> None:
        super().__init__()
        self.approximation = LowRankMatrix()

    @classmethod
    def is_applicable(cls, context: FitContext) -> bool:
        return context.spectral_rank > 0

    def fit(self, context: FitContext) -> None:
        self.approximation.fit(context.graph.adjacency, context.spectral_rank, context.generator)

    def forward(self, inputs: PairBatch) -> Features:
        features = {}
        for rank, entries, cosines in zip(self.approximation.ranks, *self.approximation(inputs.pairs), strict=True):
            features[f"spectral.entry_{rank}"] = entries
            features[f"spectral.cosine_{rank}"] = cosines
        return features
