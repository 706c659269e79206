import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

import linkprob as lp
from linkprob.serialization.fingerprint import compute_fingerprint


@pytest.mark.parametrize("directed", [False, True])
class TestConversions:
    @pytest.fixture
    def graph(self, directed):
        return nx.gnp_random_graph(15, 0.2, 0, directed)

    def test_networkx_round_trip(self, graph):
        assert nx.utils.graphs_equal(lp.Network.from_networkx(graph).to_networkx(), graph)

    def test_scipy_round_trip(self, graph):
        network = lp.Network.from_networkx(graph)
        np.testing.assert_array_equal(network.to_scipy().toarray(), nx.to_numpy_array(graph))
        assert lp.Network.from_scipy(network.to_scipy()).edges == network.edges

    def test_pandas_round_trip(self, graph, directed):
        network = lp.Network.from_networkx(graph)
        restored = lp.Network.from_pandas(network.to_pandas(), nodes=network.nodes, directed=directed)
        assert restored.edges == network.edges


def test_notes_say_what_was_cleaned():
    network = lp.Network([(1, 2), (2, 1), (3, 3), (1, 3)], unknown=[(3, 1)])
    assert network.edges == [(1, 2)]
    assert network.unknown == [(1, 3)]
    assert len(network.notes) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": [("a", "b", "c")]}, "pairs"),
        ({"edges": [("a", "b"), ("b", "c")], "bipartite": True}, "both a source and a target"),
        ({"edges": [("a", "b")], "weights": [-1]}, "negative weight"),
    ],
)
def test_invalid_input_is_refused(arguments, message):
    with pytest.raises(lp.LinkprobError, match=message):
        lp.Network(**arguments)


@pytest.mark.parametrize("directed", [False, True])
def test_an_edge_index_keeps_its_indices_and_weights(directed):
    generator = torch.Generator().manual_seed(0)
    matrix = torch.randint(3, (9, 9), generator=generator).float().fill_diagonal_(0)
    matrix = matrix if directed else matrix + matrix.T
    matrix[[0, 4, 8]] = matrix[:, [0, 4, 8]] = 0
    edge_index = matrix.nonzero().T
    weights = matrix[matrix > 0].requires_grad_()
    network = lp.Network.from_edge_index(edge_index.flip(1), 9, weights=weights.flip(0))
    assert network.nodes == list(range(9))
    assert network.directed == directed
    actual_index, actual_weights = network.to_edge_index(return_weights=True)
    assert torch.equal(actual_index, edge_index)
    assert torch.equal(actual_weights, weights)


def test_an_undirected_edge_may_be_listed_in_one_direction_or_repeated():
    network = lp.Network.from_edge_index(torch.tensor([[2, 2, 1, 1], [0, 0, 2, 1]]), directed=False)
    assert network.to_edge_index().tolist() == [[0, 1, 2, 2], [2, 2, 0, 1]]
    assert network.weights is None


def test_an_edge_index_may_be_empty():
    assert lp.Network.from_edge_index(torch.empty(2, 0, dtype=torch.long), 3).to_edge_index().shape == (2, 0)


@pytest.mark.parametrize(
    ("edge_index", "options", "message"),
    [
        ([[0, 1], [1, 2], [2, 0]], {}, r"shape \[2, edge_count\]"),
        ([[0.0], [1.0]], {}, "integer dtype"),
        ([[-1], [1]], {}, "at least 0"),
        ([[0], [3]], {"node_count": 3}, "node_count must be an integer of at least 4"),
        ([[0], [1]], {"weights": [float("nan")]}, "no finite value"),
    ],
)
def test_an_invalid_edge_index_is_refused(edge_index, options, message):
    with pytest.raises(lp.LinkprobError, match=message):
        lp.Network.from_edge_index(torch.tensor(edge_index), **options)


def test_networkx_gets_the_covariates():
    covariates = pd.DataFrame({"age": [30, None, 50]}, index=list("abc"))
    pair_covariates = pd.DataFrame({"source": ["b", "a"], "target": ["a", "c"], "distance": [2.5, 9]})
    network = lp.Network([("a", "b"), ("b", "c")], times=[1, 2], covariates=covariates, pair_covariates=pair_covariates)
    graph = network.to_networkx()
    assert dict(graph.nodes(data=True)) == {"a": {"age": 30}, "b": {}, "c": {"age": 50}}
    assert [data for *_, data in graph.edges(data=True)] == [{"distance": 2.5, "time": 1}, {"distance": 0, "time": 2}]


def test_an_earlier_network_equals_one_built_from_the_earlier_events():
    rng = np.random.default_rng(0)
    edges = rng.integers(8, size=(60, 2))
    times = rng.integers(20, size=60)
    weights = rng.integers(3, size=60)
    network = lp.Network(edges, range(8), times=times, weights=weights)
    is_retained = (times < 9) & (np.sort(edges) != network.edges[0]).any(1)
    expected = lp.Network(edges[is_retained], range(8), times=times[is_retained], weights=weights[is_retained])
    actual = network.drop_edges(np.array([0])).select_before(9)
    assert compute_fingerprint(actual, actual.times) == compute_fingerprint(expected, expected.times)
