import networkx as nx
import pytest
import torch

from linkprob.prediction.graph import Graph

pytestmark = pytest.mark.parametrize("seed", range(3))


def make_graphs(seed):
    """A graph with three edges dropped, and NetworkX's version of it."""
    reference = nx.gnp_random_graph(12, 0.25, seed)
    edges = list(reference.edges)
    reference.remove_edges_from([edges[0], edges[3], edges[4]])
    graph = Graph(torch.tensor(edges).T, 12).drop_edges(torch.tensor([0, 3])).drop_edges(torch.tensor([4]))
    return graph, reference


def test_edge_index_has_both_directions(seed):
    graph, reference = make_graphs(seed)
    assert sorted(map(tuple, graph.edge_index.T.tolist())) == sorted(reference.to_directed().edges)


def test_propagation_and_its_gradient_match_dense_algebra(seed):
    graph, reference = make_graphs(seed)
    adjacency = torch.tensor(nx.to_numpy_array(reference)).float()
    scales = (adjacency.sum(1) + 1).rsqrt().diag()
    features = torch.randn(12, 4, generator=torch.Generator().manual_seed(seed), requires_grad=True)
    outputs = [graph.propagate(features), scales @ adjacency @ scales @ features]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(output.sin().sum(), features) for output in outputs))
