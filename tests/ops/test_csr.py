import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from linkprob.ops import csr
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import resolve_device

DEVICE = resolve_device("auto")
pytestmark = pytest.mark.parametrize("seed", range(5))


def make_matrices(seed):
    """A dense matrix with empty and full rows, and its CSRMatrix. With seed 0 it has no entry."""
    rng = np.random.default_rng(seed)
    densities = rng.choice([0, 0.3, 1], size=(7, 1)) if seed else 0
    dense = (rng.random((7, 12)) * (rng.random((7, 12)) < densities)).astype(np.float32)
    return dense, CSRMatrix.from_scipy(csr_array(dense), DEVICE)


@pytest.mark.parametrize("max_bag_size", [1, 3, 4, 100])
def test_matmul_matches_numpy_for_any_bag_size(seed, max_bag_size, monkeypatch):
    monkeypatch.setattr(csr, "MAX_BAG_SIZE", max_bag_size)
    dense, matrix = make_matrices(seed)
    other = np.random.default_rng(seed).random((12, 5), np.float32)
    np.testing.assert_allclose(matrix.matmul(torch.tensor(other, device=DEVICE)).cpu(), dense @ other, rtol=1e-5)


@pytest.mark.parametrize("max_dense_cells", [0, 1000], ids=["search", "dense_table"])
def test_get_values_matches_indexing(seed, max_dense_cells, monkeypatch):
    monkeypatch.setattr(csr, "MAX_DENSE_CELLS_PER_LOOKUP", max_dense_cells)
    dense, matrix = make_matrices(seed)
    rows, columns = torch.tensor(np.indices(dense.shape), device=DEVICE)
    np.testing.assert_array_equal(matrix.get_values(rows, columns).cpu(), dense)


@pytest.mark.parametrize("reduction", ["sum", "max"])
def test_reduce_rows_matches_numpy(seed, reduction):
    dense, matrix = make_matrices(seed)
    np.testing.assert_allclose(matrix.reduce_rows(reduction).cpu(), getattr(dense, reduction)(1), rtol=1e-5)


def test_add_rows_matches_numpy(seed):
    dense, matrix = make_matrices(seed)
    rng = np.random.default_rng(seed)
    out_rows = rng.integers(3, size=10)
    rows = rng.integers(7, size=10)
    weights = rng.random(10, np.float32)
    expected = np.ones((3, 12))
    np.add.at(expected, out_rows, weights[:, None] * dense[rows])
    tensors = [torch.tensor(array, device=DEVICE) for array in (out_rows, rows, weights)]
    np.testing.assert_allclose(matrix.add_rows(torch.ones(3, 12, device=DEVICE), *tensors).cpu(), expected, rtol=1e-5)
