"""EASE (Steck 2019): a ridge regression of each entity on all the others, in closed form."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag
lazy from scipy import sparse

from linkprob.completion.base import Completer
from linkprob.completion.queries import Queries
from linkprob.completion.tuning import tune_hyperparameter
from linkprob.data.linkset import LinkSet
from linkprob.errors import TooLargeError
from linkprob.ops.csr import CSRMatrix
from linkprob.training.progress import ProgressCallback
from linkprob.validation import Auto, validate_positive, validate_unless_auto

MAX_ENTITY_COUNT = 20_000
MAX_TRIAL_ENTITY_COUNT = 8000  # the most frequent entities choose the penalty, since a trial's cost is cubic
PENALTY_GRID = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0)
RELATIVE_PENALTY = 1e-5
MAX_WOODBURY_CANCELLATION = 100  # its subtraction loses a factor of about count / penalty in precision


def _invert_gram_matrix(matrix: sparse.csr_array, diagonal: np.ndarray, device: torch.device) -> Tensor:
    """Return (matrixᵀ matrix + diag(diagonal))⁻¹."""
    gram = torch.as_tensor((matrix.T @ matrix).toarray(order="C"), device=device)
    gram.diagonal().add_(torch.as_tensor(diagonal, device=device))
    cholesky_factor = torch.linalg.cholesky(gram)
    del gram  # at most two such matrices are in memory at a time
    return torch.cholesky_inverse(cholesky_factor).mT.contiguous()


def _invert_by_woodbury(incidence: sparse.csr_array, penalties: np.ndarray, device: torch.device) -> Tensor:
    """`_invert_gram_matrix` as D⁻¹ − D⁻¹Xᵀ(I + X D⁻¹ Xᵀ)⁻¹ X D⁻¹, which is cubic in the links instead."""
    link_ones = np.ones(incidence.shape[0], np.float32)
    inner_inverse = _invert_gram_matrix(sparse.csr_array(incidence.T / np.sqrt(penalties)[:, None]), link_ones, device)
    outer_factor = CSRMatrix.from_scipy(sparse.csr_array(incidence.T / penalties[:, None]), device)
    inverse = outer_factor.matmul(outer_factor.matmul(inner_inverse).T.contiguous()).neg_()
    inverse.diagonal().add_(torch.as_tensor(1 / penalties, device=device))
    return inverse


def compute_ease_weights(incidence: sparse.csr_array, penalty: float, device: torch.device) -> Tensor:
    """Return B = I − P / diag(P), where P = (XᵀX + penalty × I)⁻¹ for the incidence matrix X."""
    link_count, entity_count = incidence.shape
    counts = incidence.sum(0)
    # float32 loses a penalty far below the counts, and entities that always co-occur would make the matrix singular.
    penalties = (penalty + RELATIVE_PENALTY * counts).astype(np.float32)
    if 0 < link_count < entity_count and counts.max() < MAX_WOODBURY_CANCELLATION * penalty:
        inverse = _invert_by_woodbury(incidence, penalties, device)
    else:
        inverse = _invert_gram_matrix(incidence, penalties, device)
    return inverse.div_(-inverse.diagonal()).fill_diagonal_(0)


def sum_weight_rows(weights: Tensor, queries: Queries) -> Tensor:
    """Return Tensor[query_count, column_count] with the sum of each query's rows of `weights`."""
    return embedding_bag(queries.members, weights, queries.offsets[:-1], mode="sum")


class Ease(Completer, registry_name="ease"):
    """score(a) = Σ over b in q of B_ba.

    Args:
        penalty: The ridge penalty λ, or "auto" to choose by validation.
    """

    _min_gpu_size = 20_000
    reads_context = False

    weights: Tensor  # [entity_count, entity_count]

    def __init__(self, penalty: float | Auto = "auto", seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__(seed, device)
        self.penalty = validate_unless_auto(validate_positive, "penalty", penalty)
        self.declare("weights")

    def _choose_penalty(self, links: LinkSet, progress: ProgressCallback) -> float:
        if self.penalty != "auto":
            return self.penalty
        if self.entity_count > MAX_TRIAL_ENTITY_COUNT:
            links = LinkSet.from_scipy(links.to_scipy()[:, :MAX_TRIAL_ENTITY_COUNT])
        return tune_hyperparameter(self, links, "penalty", PENALTY_GRID, progress)

    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        if self.entity_count > MAX_ENTITY_COUNT:
            raise TooLargeError(
                f"ease stores a dense matrix over the entities, and entity_count={self.entity_count:,} exceeds the "
                f"limit of {MAX_ENTITY_COUNT:,}. Use cgraph or hybrid."
            )
        penalty = self._choose_penalty(links, progress)
        self.weights = compute_ease_weights(links.to_scipy(), penalty, self.device)
        self.set_fit_metadata(penalty=penalty)

    def _estimate_costs(self, queries: Queries) -> Tensor:
        return torch.full_like(queries.sizes, self.entity_count)

    def forward(self, queries: Queries) -> Tensor:
        return sum_weight_rows(self.weights, queries)
