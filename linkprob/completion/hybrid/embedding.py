"""Unit vectors for the rows of a matrix."""

import numpy as np
lazy from scipy import sparse
lazy from sklearn.utils.extmath import randomized_svd

POWER_ITERATION_COUNT = 3
MIN_NORM = 1e-6


def normalize_rows[Matrix: (np.ndarray, sparse.csr_array)](matrix: Matrix) -> Matrix:
    """Scale each row to length 1. A row of zeros stays zero."""
    norms = np.sqrt((matrix * matrix).sum(1))
    return sparse.diags_array(1 / norms.clip(min=MIN_NORM)) @ matrix


def embed_rows(matrix: np.ndarray | sparse.csr_array, dim: int) -> np.ndarray:
    """Return unit vectors [row_count, at most `dim`] from the leading singular vectors."""
    if matrix.shape[1] <= dim:
        return normalize_rows(sparse.csr_array(matrix).toarray())
    _, _, components = randomized_svd(matrix, dim, n_iter=POWER_ITERATION_COUNT, random_state=0)
    return normalize_rows(matrix @ components.T)


def embed_entities(incidence: sparse.csr_array, dim: int) -> np.ndarray:
    """Embed the columns of a 0/1 matrix, so that entities that occur in similar rows have a high cosine."""
    return embed_rows(normalize_rows(normalize_rows(incidence).T.tocsr()), dim)


def compute_z_score(differences: np.ndarray) -> float:
    """Return the mean of `differences` in standard errors, or 0 if there are none or all are 0."""
    scale = np.sqrt(np.square(differences).sum())
    return float(differences.sum() / scale) if scale else 0.0
