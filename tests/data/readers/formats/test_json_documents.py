import json

import networkx as nx
import pytest
from reader_samples import BASKETS, EDGES, generate_graph, generate_links, get_graph_edges, to_pair_set

import linkprob as lp

RECORDS = [{"id": row, "shop": {"city": "x"}, "ingredients": link} for row, link in enumerate(BASKETS)]
EDGE_RECORDS = [{"source": source, "target": target} for source, target in EDGES]


def test_random_sets_read_back(read_links):
    for seed in range(10):
        assert list(read_links(json.dumps(generate_links(seed)), "a.json")) == generate_links(seed)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        json.dumps({"count": 8, "data": RECORDS}),
        json.dumps({f"basket {row}": link for row, link in enumerate(BASKETS)}),
        "\n".join(map(json.dumps, RECORDS)),
    ],
    ids=["records", "wrapped", "by_key", "lines"],
)
def test_sets_in_other_shapes(text, read_links):
    assert list(read_links(text, "a.json")) == BASKETS


@pytest.mark.parametrize(
    "document",
    [
        EDGES,
        EDGE_RECORDS,
        {"source": [edge[0] for edge in EDGES], "target": [edge[1] for edge in EDGES]},
        nx.cytoscape_data(nx.Graph(EDGES)),
    ],
    ids=["arrays", "records", "columns", "cytoscape"],
)
def test_edges_in_other_shapes(document, read_network):
    assert to_pair_set(read_network(json.dumps(document), "a.json").edges) == to_pair_set(EDGES)


def test_a_dict_of_neighbors_is_an_adjacency_list(read_network, follow_remedy):
    text = json.dumps({"a": ["b", "c"], "b": ["d"]})
    network = follow_remedy(read_network, text, "layout='adjacency'", "a.json")
    assert to_pair_set(network.edges) == to_pair_set(["ab", "ac", "bd"])


@pytest.mark.parametrize("directed", [False, True])
def test_node_link_graphs_read_back(directed, read_network):
    graph = generate_graph(0, directed)
    network = read_network(json.dumps(nx.node_link_data(graph)), "a.json")
    assert get_graph_edges(network.to_networkx()) == get_graph_edges(graph)


def test_node_link_ends_may_be_positions(read_network):
    document = {
        "nodes": [{"name": "a"}, {"name": "b"}, {"name": "c"}],
        "links": [{"source": 2, "target": 0, "value": 4}],
    }
    network = read_network(json.dumps(document), "a.json")
    assert (network.edges, network.weights.tolist()) == ([("a", "c")], [4])


def test_other_json_is_refused_with_the_accepted_shapes(read_links):
    with pytest.raises(lp.LinkprobError, match="Save sets as"):
        read_links('{"name": "config", "version": 2}', "a.json")
