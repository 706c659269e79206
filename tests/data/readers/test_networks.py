"""Write networks in each layout, vary the file, and read it back."""

import networkx as nx
import numpy as np
import pytest
from reader_samples import NAMES, generate_graph, get_graph_edges, vary_table

import linkprob as lp


@pytest.mark.parametrize("layout", ["pairs", "weighted", "header", "matrix"])
def test_varied_files_give_the_clean_result(layout, read_network):
    for seed in range(40):
        graph = generate_graph(seed)
        weighted_edges = list(graph.edges(data="weight"))
        matrix_rows = [[name, *row] for name, row in zip(NAMES, nx.to_numpy_array(graph), strict=True)]
        rows = {
            "pairs": list(graph.edges),
            "weighted": weighted_edges,
            "header": [["weight", "from", "to"], *([weight, *ends] for *ends, weight in weighted_edges)],
            "matrix": [["", *NAMES], *matrix_rows],
        }[layout]
        network = read_network(vary_table(rows, layout == "header", np.random.default_rng(seed)))
        assert get_graph_edges(network.to_networkx()) == get_graph_edges(graph, layout != "pairs"), seed


def test_unnamed_columns_are_weights_and_times(read_network):
    network = read_network("# A graph\n# From To\n1 2 3 1700000000\n2 1 4 1600000000\n5 5 1 1700000000\n", "a.txt")
    assert (network.edges, network.weights.tolist(), network.times.tolist()) == ([("1", "2")], [7], [1.6e9])
    assert "1 self-loops" in str(network.notes)
    assert "data.directed=true" in str(network.notes)


def test_a_link_set_needs_a_setting_to_become_a_network(read_network, follow_remedy):
    assert follow_remedy(read_network, "a,b,c\nb,d\nd,e,f,g\n", "layout='links'").edge_count == 10


def test_min_weight_applies_to_a_co_occurrence_network(read_network):
    assert read_network("a,b,c\na,b\n", layout="links", min_weight=2).edges == [("a", "b")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "a,b\nc,\nd,e\n", "line 2"),
        ("a.csv", "a,b,1\nb,c,-1\n", "line 2.*negative"),
        ("a.gml", "graph [ node", "as GML"),
        ("a.xlsx", "a,b", "not an .xlsx"),
    ],
)
def test_invalid_files_are_named(name, text, message, read_network):
    with pytest.raises(lp.LinkprobError, match=f"{name}.*{message}"):
        read_network(text, name)
