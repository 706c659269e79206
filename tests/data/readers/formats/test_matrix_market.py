import networkx as nx
import pytest
from reader_samples import generate_graph
from scipy.io import mmwrite

import linkprob as lp

GENERAL = "%%MatrixMarket matrix coordinate pattern general\n"


@pytest.mark.parametrize("directed", [False, True])
def test_matrices_read_back(directed, tmp_path):
    matrix = nx.to_scipy_sparse_array(generate_graph(0, directed))
    mmwrite(tmp_path / "graph.mtx", matrix)
    network = lp.read_network(tmp_path / "graph.mtx")
    assert network.directed == directed
    assert not (network.to_scipy(weighted=True) != matrix).nnz


def test_a_general_triangle_is_directed(read_network):
    network = read_network(f"{GENERAL}3 3 2\n2 1\n3 2\n", "a.mtx")
    assert (network.directed, network.edges) == (True, [("2", "1"), ("3", "2")])


def test_a_square_matrix_may_be_bipartite(read_network):
    network = read_network(f"{GENERAL}2 2 2\n1 1\n2 1\n", "a.mtx", bipartite=True)
    assert network.edges == [("row 1", "column 1"), ("row 2", "column 1")]
    assert network.side.tolist() == [False, False, True, True]
