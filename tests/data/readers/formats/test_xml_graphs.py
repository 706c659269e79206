import pytest

NODES = '<nodes><node id="0" label="a"/><node id="1"/><node id="2" label="c"/></nodes>'
MIXED = (
    f'<gexf><graph defaultedgetype="undirected">{NODES}<edges><edge source="0" target="1" type="directed"/>'
    '<edge source="1" target="2" weight="3"/></edges></graph></gexf>'
)


@pytest.mark.parametrize("namespace", ["http://gexf.net/1.2", "http://www.gexf.net/1.3", "http://www.gephi.org/gexf"])
def test_any_gexf_namespace_is_read_and_an_id_replaces_a_missing_label(namespace, read_network):
    text = f'<gexf xmlns="{namespace}"><graph>{NODES}<edges><edge source="0" target="1"/></edges></graph></gexf>'
    assert read_network(text, "a.gexf").nodes == ["a", "1", "c"]


def test_an_undirected_edge_in_a_mixed_graph_has_both_directions(read_network):
    assert sorted(read_network(MIXED, "a.gexf").edges) == [("1", "c"), ("a", "1"), ("c", "1")]


def test_a_mixed_graph_read_as_undirected_keeps_its_weights(read_network):
    assert read_network(MIXED, "a.gexf", directed=False).weights.tolist() == [1, 3]


def test_a_graphml_default_is_the_weight_of_other_edges(read_network):
    text = (
        '<graphml><key id="k" for="edge" attr.name="weight"><default>7</default></key><graph edgedefault="undirected">'
        '<edge source="a" target="b"/><edge source="b" target="c"><data key="k">2</data></edge></graph></graphml>'
    )
    assert read_network(text, "a.graphml").weights.tolist() == [7, 2]
