import numpy as np
import pandas as pd
import pytest

import linkprob as lp

RING = lp.Network([(index, (index + 1) % 8) for index in range(8)])


def split_test_pairs(pairs, network=RING, **columns):
    return lp.split(network, "test_file", test=pd.DataFrame(pairs, columns=["source", "target"]).assign(**columns))[0]


def get_test_links(split):
    return split.train.decode_pairs(split.pairs[:, split.labels])


@pytest.mark.parametrize(
    "labels",
    [[1, 0], [1, -1], [1.0, -1.0], [True, False], ["pos", "neg"], [" Yes", "NO"], pd.Categorical(["1", "0"])],
)
def test_labels_are_used_in_any_common_spelling(labels):
    split = split_test_pairs([(0, 2), (0, 3)], label=labels)
    assert split.train.decode_pairs(split.pairs) == [(0, 2), (0, 3)]
    assert split.labels.tolist() == [True, False]


def test_the_label_column_may_come_first():
    test = pd.DataFrame({"label": [0, 1], "source": [0, 0], "target": [2, 3]})
    assert get_test_links(lp.split(RING, "test_file", test=test)[0]) == [(0, 3)]


@pytest.mark.parametrize("labels", [[1, 2], [1, np.nan], ["a", "b"], [0.9, 0.1], pd.array([True, None])])
def test_other_labels_are_refused(labels):
    with pytest.raises(lp.LinkprobError, match="A test label must be"):
        split_test_pairs([(0, 2), (0, 3)], label=labels)


@pytest.mark.parametrize("name", ["Label", "is_link", "weight"])
def test_another_column_that_may_hold_labels_is_refused(name):
    with pytest.raises(lp.LinkprobError, match="Rename it to 'label'"):
        split_test_pairs([(0, 2), (0, 3)], **{name: [1, 0]})


def test_conflicting_labels_are_refused():
    with pytest.raises(lp.LinkprobError, match=r"\(0, 2\) is labeled both"):
        split_test_pairs([(0, 2), (2, 0)], label=[1, 0])


def test_labeled_pairs_are_unknown_in_training_and_hidden_edges_are_counted():
    split = split_test_pairs([(1, 0), (0, 3), (1, 2)], label=[1, 0, 0])
    assert split.train.edges == RING.edges[2:]
    assert set(split.train.unknown) == {(0, 1), (0, 3), (1, 2)}
    assert split.labels.tolist() == [True, False, False]
    assert split.notes[0].startswith("2 labeled test pairs are edges")
    assert split.notes[1] == "1 of those edges are labeled as non-links"


@pytest.mark.parametrize("columns", [{}, {"label": 1}, {"weight": 2.0, "time": 5}])
def test_repeats_of_training_edges_stay_in_training_and_are_not_tested(columns):
    split = split_test_pairs([(1, 0), (0, 2), (0, 4)], **columns)
    assert split.train.edges == RING.edges
    assert get_test_links(split) == [(0, 2), (0, 4)]
    assert split.labels.tolist() == [True, True, False, False]
    assert split.notes == ["left out 1 test links that repeat training edges"]


def test_a_reversed_edge_is_new_in_a_directed_network():
    split = split_test_pairs([(1, 0), (0, 1)], lp.Network([(0, 1), (1, 2)], directed=True))
    assert get_test_links(split) == [(1, 0)]


def test_a_test_of_only_repeats_is_refused():
    with pytest.raises(lp.LinkprobError, match="no link to test: left out 8 test links that repeat"):
        split_test_pairs(RING.edges)


def test_every_pair_that_is_left_out_is_counted():
    split = split_test_pairs([(0, 2), (2, 0), (3, 3), (3, 99), (98, 99)])
    assert get_test_links(split) == [(0, 2)]
    assert lp.evaluate(lp.create("jaccard"), [split]).to_json()["notes"] == [
        "left out 2 test pairs with a node that the training data lacks (2 such nodes, the first 99)",
        "left out 1 test pairs that are self-loops",
        "merged 1 repeated test pairs",
    ]


def test_pairs_within_one_side_are_left_out():
    network = lp.Network([("a", "x"), ("b", "y"), ("c", "y")], bipartite=True)
    split = split_test_pairs([("a", "b"), ("y", "a")], network)
    assert get_test_links(split) == [("a", "y")]
    assert split.notes == ["left out 1 test pairs that lie within one side"]
