import numpy as np
import pytest
import torch
from scipy import sparse

from linkprob.ops.csr import CSRMatrix
from linkprob.prediction import neighbors

NODE_COUNT = 20


@pytest.fixture(autouse=True, params=[16, 1 << 20], ids=["many_chunks", "one_chunk"])
def set_chunk_size(request, monkeypatch):
    monkeypatch.setattr(neighbors, "get_chunk_size", lambda device: request.param)


def convert_to_csr(matrix):
    return CSRMatrix.from_scipy(sparse.csr_array(matrix), torch.device("cpu"))


@pytest.mark.parametrize(
    "limits",
    [{}, {"MAX_TABLE_CELL_COUNT": 7}, {"MAX_TABLE_ENTRIES_PER_LOOKUP": 0}],
    ids=["exact_table", "hashed_table", "binary_search"],
)
@pytest.mark.parametrize("is_one_matrix", [False, True])
def test_sums_match_the_dense_product(limits, is_one_matrix, monkeypatch):
    for name, value in limits.items():
        monkeypatch.setattr(neighbors, name, value)
    rng = np.random.default_rng(0)
    first, second = rng.random((2, NODE_COUNT, NODE_COUNT)) < 0.2
    values = rng.random(NODE_COUNT)
    pairs = torch.cartesian_prod(torch.arange(NODE_COUNT), torch.arange(NODE_COUNT)).T
    matrices = [convert_to_csr(first), convert_to_csr(second)]
    if is_one_matrix:
        second = first
        matrices[1] = matrices[0]
    sums = neighbors.sum_common_neighbors(*matrices, pairs, torch.tensor(values))
    np.testing.assert_allclose(sums.view(NODE_COUNT, -1), (first * values) @ second.T)


@pytest.mark.parametrize("seed", range(3))
def test_iteration_yields_each_pair_with_a_common_neighbor_once(seed):
    rng = np.random.default_rng(seed)
    matrix = np.triu(rng.random((NODE_COUNT, NODE_COUNT)) < 0.2, 1)
    matrix |= matrix.T
    values = rng.random(NODE_COUNT)
    actual = np.zeros((NODE_COUNT, NODE_COUNT))
    for pairs, sums in neighbors.iterate_common_neighbor_sums(convert_to_csr(matrix), torch.tensor(values)):
        np.add.at(actual, tuple(pairs.numpy()), sums.numpy())
    np.testing.assert_allclose(actual, np.triu((matrix * values) @ matrix, 1))
