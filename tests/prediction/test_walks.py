import networkx as nx
import numpy as np
import pytest
import torch

from linkprob.ops.csr import CSRMatrix
from linkprob.prediction import walks

GRAPH = nx.lollipop_graph(4, 3)
ADJACENCY = CSRMatrix.from_scipy(nx.to_scipy_sparse_array(GRAPH), torch.device("cpu"))


def test_normalized_adjacency_matches_the_laplacian():
    expected = np.eye(len(GRAPH)) - nx.normalized_laplacian_matrix(GRAPH).toarray()
    np.testing.assert_allclose(walks.normalize_adjacency(ADJACENCY).matmul(torch.eye(len(GRAPH))), expected, atol=1e-6)


def test_symmetric_values_keep_the_order_of_pairs_across_blocks(monkeypatch):
    monkeypatch.setattr(walks, "get_chunk_size", lambda device: 1)
    pairs = torch.randint(300, (2, 1000), generator=torch.Generator().manual_seed(0))
    values = walks.compute_symmetric_values(pairs, 300, lambda sources, targets, indices: sources[indices] * targets)
    assert torch.equal(values, pairs.prod(0))


def test_pairs_that_share_a_node_need_one_source():
    pairs = torch.tensor([[0, 1, 5, 5], [5, 5, 8, 9]])
    sources = walks.compute_symmetric_values(pairs, 10, lambda sources, targets, indices: sources[indices])
    assert sources.tolist() == [5, 5, 5, 5]


@pytest.mark.parametrize("step_count", [1, 2, 3])
def test_random_walks_follow_the_transition_matrix(step_count):
    matrix = nx.to_numpy_array(GRAPH)
    expected = matrix / matrix.sum() @ np.linalg.matrix_power(matrix / matrix.sum(1, keepdims=True), step_count - 1)
    sources, targets = walks.sample_walks(ADJACENCY, 50_000, step_count, torch.Generator().manual_seed(0))
    counts = (sources * len(GRAPH) + targets).bincount(minlength=matrix.size)
    np.testing.assert_allclose(counts / 50_000, expected.ravel(), atol=0.005)
