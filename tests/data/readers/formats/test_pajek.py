import pytest

import linkprob as lp

VERTICES = '1 "a"\n2 "b"\n3 "c"\n'
PROJECT = (
    f"*Network first\n*Vertices 3\n{VERTICES}*Edges\n1 2\n*Partition groups\n*Vertices 3\n1\n1\n2\n"
    '*Network second\n*Vertices 2\n1 "x"\n2 "y"\n*Arcs\n2 1\n'
)


@pytest.mark.parametrize("section", ["*Edges\n1 2\n", "*Arcs\n2 1\n", "*Matrix\n1 0\n"])
def test_a_two_mode_count_gives_the_partition(section, read_network):
    network = read_network(f"*Vertices 3 1\n{VERTICES}{section}", "a.net")
    assert (network.edges, network.side.tolist()) == ([("a", "b")], [False, True, True])


def test_a_symmetric_matrix_of_real_numbers_is_undirected(read_network):
    network = read_network(f"*Vertices 3\n{VERTICES}*Matrix\n0 .5 0\n.5 0 2.0\n0 2.0 0\n", "a.net")
    assert (network.directed, network.weights.tolist()) == (False, [0.5, 2])


def test_arcs_and_edges_combine(read_network):
    network = read_network(f"*Vertices 3\n{VERTICES}*Arcslist\n1 2 3\n*Edges\n7: 2 3\n", "a.net")
    assert sorted(network.edges) == [("a", "b"), ("a", "c"), ("b", "c"), ("c", "b")]


def test_a_project_of_several_networks_needs_a_choice(read_network, follow_remedy):
    assert follow_remedy(read_network, PROJECT, "network=", "a.paj").edges == [("a", "b")]
    assert read_network(PROJECT, "a.paj", network="second").edges == [("y", "x")]


@pytest.mark.parametrize("edge", ["1 4", "0 1"])
def test_a_vertex_out_of_range_is_refused(edge, read_network):
    with pytest.raises(lp.LinkprobError, match=r"line 6: vertex . is outside the range 1 to 3"):
        read_network(f"*Vertices 3\n{VERTICES}*Edges\n{edge}\n", "a.net")
