from itertools import permutations

import pytest
from reader_samples import EDGES, NUMBERED_EDGES, format_rows, to_pair_set

import linkprob as lp

NODES = sorted({node for edge in EDGES for node in edge})
SHARED_IDS = "1,1\n1,2\n2,2\n3,1\n"


def format_dyads(name, positive, negative, position=2):
    rows = [["ego", "alter"], *map(list, permutations(NODES, 2))]
    for row in rows[1:]:
        row.insert(position, positive if tuple(row) in EDGES else negative)
    rows[0].insert(position, name)
    return format_rows(rows)


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("% asym unweighted", "directed"),
        ("% sym unweighted", "undirected"),
        ("% bip unweighted", "bipartite"),
        ("# Directed graph: a.txt", "directed"),
        ("# Directed graph\n# E-mails, as undirected edges", "undirected"),
        ("# Directed: false", "undirected"),
    ],
)
def test_comments_declare_the_kind_of_network(comment, expected, read_network):
    network = read_network(f"{comment}\n{format_rows(NUMBERED_EDGES, ' ')}", "out.test")
    assert (network.directed, network.bipartite) == (expected == "directed", expected == "bipartite")


def test_gephi_gives_each_edge_a_direction(read_network):
    network = read_network("Source,Target,Type,Label\na,b,Directed,boss\nb,c,Undirected,friend\n")
    assert sorted(network.edges) == [("a", "b"), ("b", "c"), ("c", "b")]


def test_users_and_items_are_two_kinds(read_network):
    network = read_network("user_id,item_id\n1,1\n1,2\n2,2\n")
    assert network.bipartite
    assert (len(network.nodes), network.edge_count) == (4, 3)


@pytest.mark.parametrize("header", ["drug,target\n", "plant,pollinator\n", "source,target\n", ""])
def test_disjoint_names_are_two_kinds(header, read_network):
    assert read_network(header + "d1,p1\nd1,p2\nd2,p2\nd3,p1\n").bipartite


def test_a_few_disjoint_names_may_be_chance(read_network):
    assert not read_network("source,target\nal,bea\nal,cal\ndot,cal\n").bipartite


@pytest.mark.parametrize(("keyword", "node_count"), [("bipartite=True", 5), ("bipartite=False", 3)])
def test_shared_ids_under_two_names_are_a_question(keyword, node_count, read_network, follow_remedy):
    assert len(follow_remedy(read_network, f"user_id,book_id\n{SHARED_IDS}", keyword).nodes) == node_count


@pytest.mark.parametrize("header", ["follower,followee", "user_id,friend_id", "start_station_id,end_station_id", "u,v"])
def test_shared_ids_under_a_relation_are_one_kind(header, read_network):
    assert len(read_network(f"{header}\n{SHARED_IDS}").nodes) == 3


@pytest.mark.parametrize("position", [0, 2])
@pytest.mark.parametrize("spelling", [(1, 0), (1, -1), ("pos", "neg"), ("TRUE", "FALSE"), ("yes", "no")], ids=str)
def test_labels_are_used(spelling, position, read_network):
    assert to_pair_set(read_network(format_dyads("label", *spelling, position)).edges) == to_pair_set(EDGES)


def test_flags_under_another_name_are_a_question(read_network, follow_remedy):
    text = format_dyads("advice", 1, 0)
    assert to_pair_set(follow_remedy(read_network, text, "label='advice'").edges) == to_pair_set(EDGES)
    assert follow_remedy(read_network, text, "label=False").edge_count == 10


def test_counts_with_zeros_under_another_name_are_a_question(read_network, follow_remedy):
    assert to_pair_set(follow_remedy(read_network, format_dyads("calls", 4, 0), "weight=").edges) == to_pair_set(EDGES)


def test_labels_in_an_unknown_spelling_are_refused(read_network):
    with pytest.raises(lp.LinkprobError, match="column label may mark"):
        read_network(format_dyads("label", "real", "fake"))


def test_a_placeholder_among_weights_names_a_remedy(read_network, follow_remedy):
    assert follow_remedy(read_network, "source,target,Score\na,b,-\nb,c,0.5\n", "weight=False").edge_count == 2


def test_a_leading_time_is_not_a_node(read_network, follow_remedy):
    text = format_rows((row // 2 * 20, *edge) for row, edge in enumerate(NUMBERED_EDGES))
    assert to_pair_set(follow_remedy(read_network, text, "source=2").edges) == to_pair_set(NUMBERED_EDGES)


def test_sets_of_three_are_not_weighted_edges(read_network, follow_remedy):
    text = format_rows((row % 7, (row + 1) % 7, (row + 3) % 7) for row in range(0, 21, 3))
    assert follow_remedy(read_network, text, "layout='links'").edge_count == 21


def test_weak_names_do_not_beat_columns_of_names(read_network):
    text = format_rows([("who", "whom", "x", "y"), *((*edge, row + 1, row + 5) for row, edge in enumerate(EDGES))])
    assert to_pair_set(read_network(text).edges) == to_pair_set(EDGES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Id,Label\n1,al\n2,bea\n3,cal\n", "table of nodes"),
        ("Id,Label\nal,al\nbea,bea\ncal,cal\n", "table of nodes"),
        ("id,items\n1,a;b\n2,b;c\n3,a;c\n", "lists of names"),
    ],
)
def test_other_tables_are_not_taken_for_edges(text, message, read_network):
    with pytest.raises(lp.LinkprobError, match=message):
        read_network(text)


def test_given_ends_do_not_drop_further_neighbors(read_network):
    with pytest.raises(lp.LinkprobError, match="more than two nodes"):
        read_network("a pp b c\nb pp c\nc pp d\n", "a.txt", source=1, target=3)


def test_float_ids_in_one_column_equal_the_integers_in_the_other(read_network):
    assert read_network("source,target\n1,2.0\n2,3.0\n3,4.0\n").nodes == ["1", "2", "3", "4"]
