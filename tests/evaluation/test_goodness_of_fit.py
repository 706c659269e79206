import networkx as nx
import numpy as np
import pytest

import linkprob as lp


@pytest.fixture(scope="module")
def model(network):
    return lp.create("lpcm", dim=2, degree_effects=False, clusters=2, starts=1, max_steps=50).fit(network)


def compute_frequencies(network):
    graph = network.to_networkx()
    lengths = dict(nx.shortest_path_length(graph))
    samples = {
        "degree": [degree for _, degree in graph.degree],
        "shared partners": [len(nx.common_neighbors(graph, *edge)) for edge in graph.edges],
        "path length": [lengths[source].get(target, 0) for source in graph for target in graph if source != target],
    }
    return {name: np.bincount(values) / len(values) for name, values in samples.items()}


def test_statistics_equal_those_of_networkx(model, network):
    statistics = lp.goodness_of_fit(model, network, simulations=2)
    for name, expected in compute_frequencies(network).items():
        np.testing.assert_allclose(np.trim_zeros(statistics[name].observed, "b"), expected)
    for name, expected in compute_frequencies(model.simulate(1)).items():
        np.testing.assert_allclose(np.trim_zeros(statistics[name].simulated[1], "b"), expected)


def test_unknown_pairs_are_left_out_of_the_simulations(model, network):
    unobserved_network = lp.Network([], network.nodes, unknown=model.simulate(0).edges)
    assert lp.goodness_of_fit(model, unobserved_network, simulations=1)["degree"].simulated.tolist() == [[1]]


def test_a_model_without_a_latent_space_is_refused(network):
    with pytest.raises(lp.LinkprobError, match="must have a latent space"):
        lp.goodness_of_fit(lp.create("jaccard").fit(network), network)


def test_another_network_is_refused(model):
    with pytest.raises(lp.LinkprobError, match="nodes that the model was fitted on"):
        lp.goodness_of_fit(model, lp.Network([("a", "b")]))
