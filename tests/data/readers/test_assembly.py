import pytest

import linkprob as lp

SIGNED = "source,target,rating\nal,bea,4\nbea,cal,-10\ncal,dot,2\n"


def test_the_suggested_threshold_keeps_distrust_out(read_network, follow_remedy):
    network = follow_remedy(read_network, SIGNED, "min_weight")
    assert network.edges == [("al", "bea"), ("cal", "dot")]


def test_a_threshold_keeps_every_node(read_network):
    network = read_network(SIGNED, min_weight=3)
    assert (network.edges, len(network.nodes)) == ([("al", "bea")], 4)


def test_a_threshold_needs_weights(read_network):
    with pytest.raises(lp.LinkprobError, match="min_weight needs weights"):
        read_network("a,b\nb,c\n", min_weight=1)


def test_weights_listed_from_both_ends_are_not_doubled(read_network):
    assert read_network("source,target,weight\na,b,3\nb,a,3\n").weights.tolist() == [3]


def test_a_directed_file_with_every_reverse_edge_is_undirected(read_network):
    text = "# Directed graph\n1 2\n2 1\n2 3\n3 2\n"
    assert not read_network(text, "a.txt").directed
    assert read_network(text, "a.txt", directed=True).edge_count == 4


def test_unknown_pairs_get_the_prefixes_of_a_bipartite_network(read_network, write):
    network = read_network("user,item\n1,1\n1,2\n2,2\n", unknown=write("user,item\n2,1\n2,3\n"))
    assert sorted(network.unknown) == [("user 2", "item 1"), ("user 2", "item 3")]


def test_an_unknown_pair_within_one_kind_is_refused(read_network, write):
    with pytest.raises(lp.LinkprobError, match="within one kind"):
        read_network("user,item\nu1,i1\nu2,i1\n", unknown=write("u1,u2\n"))
