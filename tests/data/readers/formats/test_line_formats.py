import networkx as nx
import numpy as np
import pytest
from reader_samples import get_graph_edges, to_pair_set

import linkprob as lp


def generate_numbered_graph(seed):
    return nx.relabel_nodes(nx.gnm_random_graph(12, 20, seed), str)


def test_gmt_members_follow_the_name_and_description(read_links):
    assert list(read_links("UP\t\tA\tB\t\nDOWN\tna\tB\tC\n", "a.gmt")) == [("A", "B"), ("B", "C")]


def test_sif_keeps_every_target_and_isolated_nodes(read_network):
    network = read_network("a pp b c\nd\n", "a.sif")
    assert (network.edges, network.nodes) == ([("a", "b"), ("a", "c")], ["a", "b", "c", "d"])


@pytest.mark.parametrize("name", ["a.adjlist", "a.txt"])
def test_adjacency_lists_read_back(name, tmp_path):
    for seed in range(5):
        graph = generate_numbered_graph(seed)
        nx.write_adjlist(graph, tmp_path / name)
        network = lp.read_network(tmp_path / name)
        assert (set(network.nodes), to_pair_set(network.edges)) == (set(graph), to_pair_set(graph.edges))


@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
def test_attribute_dicts_read_back(delimiter, tmp_path):
    for seed in range(5):
        graph = generate_numbered_graph(seed)
        for index, edge in enumerate(graph.edges):
            graph.edges[edge].update(kind="a, b", weight=np.float64(index + 0.5))
        nx.write_edgelist(graph, tmp_path / "a.txt", delimiter=delimiter)
        assert get_graph_edges(lp.read_network(tmp_path / "a.txt").to_networkx()) == get_graph_edges(graph)
