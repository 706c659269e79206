import numpy as np
import pytest

import linkprob as lp
from linkprob.data.readers.formats.split_archive import read_arrays


def test_the_network_has_only_the_training_edges(tmp_path):
    np.savez_compressed(tmp_path / "split.npz", train_pos=[[10, 2], [2, 1]], test_pos=[[1, 10]], test_neg=[[1, 5]])
    network = lp.read_network(tmp_path / "split.npz", directed=True)
    assert network.nodes == ["1", "2", "10"]
    assert set(network.edges) == {("10", "2"), ("2", "1")}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"pairs": [[0, 1]]}, "no array train_pos. Arrays: pairs"),
        ({"train_pos": [[0, 1, 2], [1, 2, 0]]}, r"got \[2, 3\]"),
        ({"train_pos": [[0.5, 1]]}, "integers or text"),
        ({"train_pos": np.array([["a", 1]], dtype=object)}, "allow_pickle=False"),
    ],
)
def test_invalid_arrays_are_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "split.npz", **arrays)
    with pytest.raises(lp.LinkprobError, match=message):
        lp.read_network(tmp_path / "split.npz")


def test_a_file_that_is_no_archive_is_refused(tmp_path):
    (tmp_path / "split.npz").write_text("a,b\n")
    with pytest.raises(lp.LinkprobError, match="as a NumPy archive"):
        lp.read_network(tmp_path / "split.npz")


def test_optional_arrays_go_together(tmp_path):
    np.savez(tmp_path / "split.npz", valid_pos=[[0, 1]])
    with pytest.raises(lp.LinkprobError, match="no array valid_neg"):
        read_arrays(tmp_path / "split.npz", [], ["valid_pos", "valid_neg"])
