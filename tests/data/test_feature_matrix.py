import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import linkprob as lp
from linkprob.serialization.fingerprint import compute_fingerprint

EDGES = [("a", "b")]
NODES = ["c", "b", "a"]
MATRIX = np.array([[1.0, 0], [0, 2], [1, 1]])
TABLE = pd.DataFrame(MATRIX, NODES, ["x", "y"])
TEXTS = ["x", "Y, y", "y x"]


def get_rows(network):
    assert isinstance(network.features, sparse.csr_array)
    assert network.features.dtype == np.float32
    return dict(zip(network.nodes, network.features.toarray().tolist(), strict=True))


@pytest.mark.parametrize(
    "features",
    [MATRIX, MATRIX.tolist(), sparse.coo_matrix(MATRIX), torch.tensor(MATRIX), torch.tensor(MATRIX).to_sparse(), TEXTS],
)
def test_rows_without_names_follow_the_nodes(features):
    assert get_rows(lp.Network(EDGES, NODES, features=features)) == {"c": [1, 0], "b": [0, 2], "a": [1, 1]}


@pytest.mark.parametrize(
    "features",
    [
        TABLE,
        TABLE.reset_index(),
        TABLE.astype(pd.SparseDtype(float, 0)),
        pd.Series(TEXTS, NODES),
        dict(zip(NODES, TEXTS, strict=True)),
        dict(zip(NODES, MATRIX, strict=True)),
    ],
)
def test_named_rows_are_matched_and_add_nodes(features):
    network = lp.Network([*EDGES, ("a", "d")], features=features)
    assert get_rows(network) == {"a": [1, 1], "b": [0, 2], "d": [0, 0], "c": [1, 0]}
    assert network.edges == [("a", "b"), ("a", "d")]


def test_integer_nodes_are_row_indices():
    expected = dict(enumerate(MATRIX.tolist()))
    assert get_rows(lp.Network([(1, 0)], features=MATRIX)) == expected
    assert get_rows(lp.Network.from_edge_index(torch.tensor([[1], [0]]), features=torch.tensor(MATRIX))) == expected


def test_a_mixed_table_has_scaled_numbers_and_indicators():
    table = pd.DataFrame({"age": [20, None, 40], "team": ["red", "red", None]}, NODES)
    assert get_rows(lp.Network(EDGES, features=table)) == {"c": [0.5, 1], "b": [0.75, 1], "a": [1, 0]}


def test_a_table_of_targets_adds_targets():
    network = lp.Network([("user", "a")], bipartite=True, features=TABLE)
    assert network.side.tolist() == [False, True, True, True]


def test_a_sparse_matrix_is_not_densified():
    matrix = sparse.eye_array(1000, 10**9, format="csr")
    network = lp.Network([(0, 1)], range(1000), features=matrix).add_nodes(["new"], np.array([False]))
    assert network.features.shape == (1001, 10**9)


def test_features_are_part_of_the_fingerprint():
    fingerprints = {compute_fingerprint(lp.Network(EDGES, NODES, features=m)) for m in (None, MATRIX, MATRIX[:, ::-1])}
    assert len(fingerprints) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": MATRIX}, "List the node of each row"),
        ({"features": MATRIX, "nodes": ["a", "b"]}, "each of the 2 nodes; got 3"),
        ({"features": np.full((3, 2), np.inf), "nodes": NODES}, "infinite"),
        ({"features": {"x": "text"}}, "No id of features matches"),
        ({"features": {"a": "?"}}, "no word"),
        ({"features": "features.csv"}, "numeric matrix, a table or text"),
        ({"covariates": pd.DataFrame(np.ones((3, 300)), NODES)}, "Pass a wide table as features"),
    ],
)
def test_invalid_features_are_refused(arguments, message):
    with pytest.raises(lp.LinkprobError, match=message):
        lp.Network(EDGES, **arguments)
