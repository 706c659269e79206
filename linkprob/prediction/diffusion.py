"""Scores that sum over all walks between two nodes, by solving a linear system for each source."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
lazy from scipy.sparse.linalg import eigsh

from linkprob.data.network import Network
from linkprob.errors import TooLargeError
from linkprob.ops.conjugate_gradients import solve_conjugate_gradients
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.topk import TopK
from linkprob.prediction.allowed_pairs import AllowedPairs
from linkprob.prediction.base import TopKPairs
from linkprob.prediction.evidence import PairEvidence
from linkprob.prediction.explanation import Reason
from linkprob.prediction.heuristics import Heuristic
from linkprob.prediction.top_neighbors import scan_rows
from linkprob.prediction.walks import (
    build_one_hot_columns,
    compute_symmetric_values,
    get_block_size,
    normalize_adjacency,
)
from linkprob.training.progress import ProgressCallback
from linkprob.validation import validate_positive

MAX_COST = 20_000_000_000  # source_count × (node_count + edge_count)
TOLERANCE = 1e-5  # of the residual norm, relative to the right-hand side's


class Diffusion(Heuristic):
    """A function of M + M² + ..., where `adjacency` holds the symmetric matrix M of spectral radius `damping`."""

    _min_gpu_size = 20_000

    def __init__(self, damping: float, seed: int, device: str | torch.device) -> None:
        super().__init__(seed, device)
        self.damping = validate_positive("damping", damping, below=1)

    def _convert_walk_sums(self, walk_sums: Tensor, pairs: Tensor) -> Tensor:
        """Return the scores of `pairs` from their entries of M + M² + ...."""
        return walk_sums

    def _validate_cost(self, source_count: int) -> None:
        cost = source_count * (self.space.node_count + len(self.edge_ids))
        if cost > MAX_COST:
            raise TooLargeError(
                f"source_count × (node_count + edge_count) = {cost:,} exceeds {type(self).__name__}'s limit of "
                f"{MAX_COST:,}. Query fewer nodes, or use stack."
            )

    def _compute_max_steps(self) -> int:
        """Return twice the steps in which conjugate gradients reach TOLERANCE in exact arithmetic."""
        root_condition_number = math.sqrt((1 + self.damping) / (1 - self.damping))
        return math.ceil(root_condition_number * math.log(2 * root_condition_number / TOLERANCE))

    def _compute_walk_sums(self, sources: Tensor) -> Tensor:
        """Return Tensor[node_count, source_count]: the sources' columns of (I − M)⁻¹ M."""
        solution = solve_conjugate_gradients(
            lambda columns: self.adjacency.matmul(columns).neg_().add_(columns),
            self.adjacency.matmul(build_one_hot_columns(sources, self.space.node_count)),
            compute_dot_products=partial(torch.linalg.vecdot, dim=0),
            max_steps=self._compute_max_steps(),
            tolerance=TOLERANCE,
        )
        return solution.clamp_(min=0)

    def forward(self, pairs: Tensor) -> Tensor:
        def compute_block(sources: Tensor, targets: Tensor, source_indices: Tensor) -> Tensor:
            return self._compute_walk_sums(sources)[targets, source_indices]

        self._validate_cost(min(len(nodes.unique()) for nodes in pairs))
        return self._convert_walk_sums(compute_symmetric_values(pairs, self.space.node_count, compute_block), pairs)

    def _score_all_targets(self, sources: Tensor) -> tuple[Tensor, Tensor]:
        """Return the pairs Tensor[2, source_count, node_count] from `sources` to every node, and their scores."""
        nodes = torch.arange(self.space.node_count, device=self.device)
        pairs = torch.stack(torch.meshgrid(sources, nodes, indexing="ij"))
        return pairs, self._convert_walk_sums(self._compute_walk_sums(sources).T, pairs)

    def _search_pairs(self, best: TopKPairs) -> None:
        is_source = min(best.get_node_masks(), key=torch.count_nonzero)  # scores are symmetric, so either end will do
        self._validate_cost(int(is_source.sum()))
        for sources in is_source.nonzero()[:, 0].split(get_block_size(self.space.node_count, self.device)):
            pairs, scores = self._score_all_targets(sources)
            is_first_visit = (pairs[0] < pairs[1]) | ~is_source
            self._update_both_directions(best, pairs[:, is_first_visit], scores[is_first_visit])

    def _iterate_top_neighbors(self, allowed: AllowedPairs, k: int) -> Iterator[TopK]:
        self._validate_cost(allowed.query_count)
        return scan_rows(allowed, k, lambda sources: self._score_all_targets(sources)[1])

    def _list_reasons(self, pairs: Tensor, scores: Tensor, evidence: list[PairEvidence]) -> list[list[Reason]]:
        def compute_block(sources: Tensor, targets: Tensor, source_indices: Tensor) -> Tensor:
            one_step = self.adjacency.matmul(build_one_hot_columns(sources, self.space.node_count))
            two_steps = self.adjacency.matmul(one_step)
            powers = [one_step, two_steps, self.adjacency.matmul(two_steps)]
            return torch.stack([columns[targets, source_indices] for columns in powers], 1)

        def list_terms(score: float, terms: list[float], pair: PairEvidence) -> list[Reason]:
            phrases = ["an edge joins them", pair.format_neighbors(), pair.format_paths()]
            reasons = [
                Reason(f"walks of length {length}", term, phrase)
                for length, (term, phrase) in enumerate(zip(terms, phrases, strict=True), 1)
                if term
            ]
            return [*reasons, Reason("longer walks", score - sum(terms), "")]

        short_walks = compute_symmetric_values(pairs, self.space.node_count, compute_block)
        terms = self._convert_walk_sums(short_walks.T, pairs).T
        return list(map(list_terms, scores.tolist(), terms.tolist(), evidence, strict=True))


class Katz(Diffusion, registry_name="katz"):
    """score(a, b) = Σ over l ≥ 1 of βˡ × the number of walks of length l (Katz 1953).

    Args:
        damping: β times the adjacency matrix's largest eigenvalue. Below 1, the sum converges on any network.
    """

    def __init__(self, damping: float = 0.5, seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__(damping, seed, device)

    def _fit(self, network: Network, progress: ProgressCallback) -> None:
        matrix = network.to_scipy(symmetric=True)
        largest_eigenvalue = 1.0  # of a single edge, which is too small for ARPACK
        if matrix.nnz > 2:
            initial_vector = np.linspace(1, 2, matrix.shape[0])  # fixed, for a reproducible result
            eigenvalues, _ = eigsh(matrix, 1, which="LA", v0=initial_vector, tol=1e-6)
            largest_eigenvalue = float(eigenvalues[0])
        beta = self.damping / largest_eigenvalue
        self.adjacency = CSRMatrix.from_scipy(matrix * beta, self.device)
        self.set_fit_metadata(beta=beta)


class PageRank(Diffusion, registry_name="pagerank"):
    """score(a, b) = π_a(b) + π_b(a), where π_a is the PageRank that restarts at a.

    Args:
        damping: The probability that a walk continues.
    """

    def __init__(self, damping: float = 0.85, seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__(damping, seed, device)

    def _fit(self, network: Network, progress: ProgressCallback) -> None:
        super()._fit(network, progress)
        self.adjacency.values = normalize_adjacency(self.adjacency).values * self.damping

    def _convert_walk_sums(self, walk_sums: Tensor, pairs: Tensor) -> Tensor:
        # The transition matrix is D^-½ M D^½, which scales the two directions' sums by reciprocal factors.
        source_scales, target_scales = self.degrees.clamp(min=1).sqrt()[pairs]
        ratios = (source_scales / target_scales).float()
        return (1 - self.damping) * walk_sums * (ratios + 1 / ratios)
