"""From a matrix of node features in any units to a few dense columns."""

import numpy as np
import torch
from torch import Tensor
lazy from scipy import sparse

from linkprob.ops.csr import CSRMatrix

MAX_SPARSE_DENSITY = 0.9  # of a column
SUBSPACE_ITERATION_COUNT = 3
MIN_VARIANCE_RATIO = 1e-6  # of a component to the first


def _compute_inverse_sqrt(values: np.ndarray) -> np.ndarray:
    return np.divide(1, np.sqrt(values), out=np.zeros_like(values), where=values > 0)


def _compute_tf_idf(block: sparse.csr_array) -> sparse.csr_array:
    """Return rows of unit length. Each column's nonzero values are first scaled to a mean square of 1."""
    row_count, column_count = block.shape
    entry_counts = np.bincount(block.indices, minlength=column_count)
    mean_squares = block.power(2).sum(0) / entry_counts
    block = block @ sparse.diags_array(np.log(row_count / entry_counts) * _compute_inverse_sqrt(mean_squares))
    return sparse.diags_array(_compute_inverse_sqrt(block.power(2).sum(1))) @ block


def _standardize_columns(block: sparse.csr_array) -> sparse.csr_array:
    """Return centered columns of equal variance, whose rows have a mean squared length of 1."""
    values = block.toarray()
    values -= values[:1]  # a constant column becomes exactly 0
    values -= values.mean(0)
    values *= _compute_inverse_sqrt(values.var(0) * values.shape[1])
    return sparse.csr_array(values)


def normalize_features(features: sparse.csr_array) -> sparse.csr_array:
    """Weight sparse columns, such as words, by TF-IDF, and standardize dense ones, such as embeddings.

    Args:
        features: [node_count, feature_count] of finite values.

    Returns:
        A float32 matrix with sorted rows, independent of each column's unit. Empty columns are dropped.
    """
    matrix = sparse.csr_array(features, dtype=np.float64, copy=True)
    matrix.eliminate_zeros()
    node_count, feature_count = matrix.shape
    densities = np.bincount(matrix.indices, minlength=feature_count) / node_count
    is_dense = densities > MAX_SPARSE_DENSITY
    is_sparse = ~is_dense & (densities > 0)
    # The blocks share a row's squared length as they share the entries, so a few stop words do not outweigh a text.
    dense_fraction = densities[is_dense].sum() / densities.sum() if matrix.nnz else 0.0
    blocks = [_standardize_columns(matrix[:, is_dense]) * dense_fraction**0.5]
    if is_sparse.any():
        blocks.append(_compute_tf_idf(matrix[:, is_sparse]) * (1 - dense_fraction) ** 0.5)
    return sparse.hstack(blocks, format="csr", dtype=np.float32).sorted_indices()


def compute_principal_components(matrix: sparse.csr_array, component_count: int, generator: torch.Generator) -> Tensor:
    """Run a randomized principal component analysis, which never forms the centered or the dense matrix.

    Args:
        matrix: [row_count, column_count].
        component_count: The maximum number of components. Those without variance are dropped.
        generator: The source of the initial subspace, which also gives the device.

    Returns:
        float32 Tensor[row_count, at most component_count] of centered scores, by descending variance.
    """
    device = generator.device
    width = min(component_count, *matrix.shape)
    if not matrix.nnz:
        return torch.zeros(matrix.shape[0], 0, dtype=torch.float32, device=device)
    rows = CSRMatrix.from_scipy(matrix, device)
    columns = CSRMatrix.from_scipy(matrix.T.tocsr(), device)

    def project(basis: Tensor) -> Tensor:
        scores = rows.matmul(basis.contiguous())
        return scores.sub_(scores.mean(0))

    basis = rows.values.new_empty(matrix.shape[1], width).normal_(generator=generator)
    for _ in range(SUBSPACE_ITERATION_COUNT):
        basis = torch.linalg.qr(columns.matmul(project(basis))).Q
    scores = project(basis)
    variances, rotation = torch.linalg.eigh((scores.T @ scores).double())
    has_variance = variances > MIN_VARIANCE_RATIO * variances[-1]
    return scores @ rotation[:, has_variance].flip(1).float()


def reduce_features(features: sparse.csr_array, component_count: int, generator: torch.Generator) -> Tensor:
    """Return the principal components Tensor[node_count, at most component_count] of `normalize_features`."""
    return compute_principal_components(normalize_features(features), component_count, generator)
