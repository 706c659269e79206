import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

import linkprob as lp

MATRIX = sparse.csr_array([[1.0, 0], [0, 2], [1, 1], [3, 0]])
PARTS = {f"x_{name}": getattr(MATRIX, name) for name in ("data", "indices", "indptr", "shape")}
TABLE = pd.DataFrame(MATRIX.toarray(), columns=["x", "y"])
WRITERS = {
    "scipy.npz": lambda path: sparse.save_npz(path, MATRIX.tocoo()),
    "parts.npz": lambda path: np.savez(path, labels=[0], **PARTS),
    "dense.npz": lambda path: np.savez(path, labels=[0], x=MATRIX.toarray()),
    "dense.npy": lambda path: np.save(path, MATRIX.toarray()),
    "matrix.mtx": lambda path: mmwrite(path, MATRIX),
    "wide.csv": lambda path: TABLE.to_csv(path),
    "wide.txt": lambda path: TABLE.astype(int).to_csv(path, sep=" ", header=False),
    "wide.parquet": lambda path: TABLE.to_parquet(path),
    "text.csv": lambda path: path.write_text('text,id\nx,0\n"y, y",1\nx y,2\nx x x,3\n'),
}


def get_rows(network, names):
    return network.features[network.vocabulary.encode(list(names))].toarray().tolist()


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_features(name, read_network, tmp_path):
    WRITERS[name](tmp_path / name)
    network = read_network("source,target\n2,0\n1,0\n", features=tmp_path / name)
    assert get_rows(network, "0123") == MATRIX.toarray().tolist()


def test_rows_follow_the_listed_nodes_or_numbers_from_one(read_network, write):
    listed = read_network("a,b\nb,c\n", features=MATRIX, nodes=write("d\nc\nb\na\n", "nodes.txt"))
    numbered = read_network("source,target\n4,2\n", features=MATRIX)
    assert get_rows(listed, "dcba") == get_rows(numbered, "1234") == MATRIX.toarray().tolist()


def test_one_archive_may_hold_the_edges_and_the_features(tmp_path):
    np.savez(tmp_path / "graph.npz", edges=[[1, 2]], **PARTS)
    network = lp.read_network(tmp_path / "graph.npz", features=tmp_path / "graph.npz")
    assert (network.edges, get_rows(network, "0123")) == ([("1", "2")], MATRIX.toarray().tolist())


def test_the_id_column_says_which_kind_of_node_a_table_describes(read_network, write):
    network = read_network("user,item\n1,1\n1,2\n2,1\n", bipartite=True, features=write("item,x\n1,5\n3,6\n"))
    assert get_rows(network, ["user 1", "item 1", "item 3"]) == [[0], [5], [6]]
    assert network.side[-1]


@pytest.mark.parametrize(
    ("edges", "arrays", "message"),
    [
        ("a,b\nb,c\n", PARTS, "are not their numbers"),
        ("source,target\n1,2\n", PARTS, "from 0 or from 1"),
        ("source,target\n0,1\n", PARTS | {"x_indices": [0, 1, 0, 1, 9]}, "Cannot read"),
        ("source,target\n0,1\n", {"a": [0], "b": [1]}, "no feature matrix"),
        ("source,target\n0,1\n", {"x": np.array([[None]])}, "allow_pickle=False"),
    ],
)
def test_an_unusable_matrix_is_refused(edges, arrays, message, read_network, tmp_path):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(lp.LinkprobError, match=message):
        read_network(edges, features=tmp_path / "x.npz")
