import networkx as nx
import pytest
from reader_samples import generate_graph, get_graph_edges

import linkprob as lp

WRITERS = {"gml": nx.write_gml, "graphml": nx.write_graphml, "gexf": nx.write_gexf}


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("suffix", "write_graph"), [*WRITERS.items(), ("net", nx.write_pajek), ("gml.gz", nx.write_gml)]
)
def test_graphs_read_back(suffix, write_graph, directed, tmp_path):
    graph = nx.relabel_nodes(generate_graph(0, directed), {'a "b"': "ab"})
    graph.add_node("alone")
    write_graph(graph, tmp_path / f"graph.{suffix}")
    network = lp.read_network(tmp_path / f"graph.{suffix}")
    assert (network.directed, network.nodes) == (directed, list(graph))
    assert get_graph_edges(network.to_networkx()) == get_graph_edges(graph)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_declared_partition_is_bipartite(suffix, tmp_path):
    WRITERS[suffix](nx.complete_bipartite_graph(2, 3), tmp_path / f"graph.{suffix}")
    assert lp.read_network(tmp_path / f"graph.{suffix}").side.tolist() == [False, False, True, True, True]


def test_an_unknown_weight_attribute_lists_the_known_ones(read_network):
    with pytest.raises(lp.LinkprobError, match="Attributes: cost"):
        read_network("graph [ node [ id 1 ] node [ id 2 ] edge [ source 1 target 2 cost 3 ] ]", "a.gml", weight="price")
