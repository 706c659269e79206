import numpy as np
import pandas as pd
import pytest

import linkprob as lp

RING = lp.Network([(index, (index + 1) % 8) for index in range(8)])
ARRAYS = {"test_pos": [[0, 2], [1, 5]], "test_neg": [[0, 4]], "valid_pos": [[2, 4]], "valid_neg": [[[2, 6]]]}


def list_pairs(split):
    return list(zip(RING.decode_pairs(split.pairs), split.labels.tolist(), strict=True))


def test_a_file_of_pairs_matches_integer_names(tmp_path):
    (tmp_path / "test.csv").write_text("source,target,label\n0,2,1\n0,4,0\n")
    (split,) = lp.split(RING, path=tmp_path / "test.csv")
    assert list_pairs(split) == [((0, 2), True), ((0, 4), False)]


def test_a_file_of_links_is_read_with_the_given_settings(tmp_path):
    (tmp_path / "test.csv").write_text("first,second\nq,1\nq,3\n")
    settings = {"link": "first", "entity": "second", "header": True}
    (split,) = lp.split(lp.LinkSet([[1, 2], [2, 3]]), "test_file", path=tmp_path / "test.csv", read_settings=settings)
    assert set(split.get_test_link(0)) == {1, 3}


def test_an_archive_selects_the_fixed_split(tmp_path):
    np.savez(tmp_path / "split.npz", **ARRAYS)
    (split,) = lp.split(RING, path=tmp_path / "split.npz")
    assert list_pairs(split) == [((0, 2), True), ((1, 5), True), ((0, 4), False)]
    assert list_pairs(split.validation) == [((2, 4), True), ((2, 6), False)]


def test_tables_may_group_their_negatives_by_query(tmp_path):
    rows = [(1, 0, 4, 0), (0, 1, 5, 1), (1, 0, 2, 1), (0, 1, 6, 0), (0, 1, 7, 0)]
    pd.DataFrame(rows, columns=["query", "source", "target", "label"]).to_csv(tmp_path / "test.csv", index=False)
    (tmp_path / "valid.csv").write_text("source,target,label\n2,4,1\n2,6,0\n")
    (split,) = lp.split(RING, path=tmp_path / "test.csv", validation_path=tmp_path / "valid.csv")
    assert split.benchmark_rules.query_indices.tolist() == [1, 0, 0]
    assert split.validation.benchmark_rules.query_indices is None


def test_the_protocol_none_has_no_split():
    assert lp.split(RING, "none") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "none", "fraction": 0.1}, "no setting 'fraction'"),
        ({"protocol": "removed_edges", "path": "split.npz"}, "go together"),
        ({"protocol": "fixed_split"}, "go together"),
        ({"protocol": "test_file", "path": "split.npz", "validation_path": "split.npz"}, "validation_path needs"),
        ({"path": "split.npz", "test": [(0, 2)]}, "both in memory and in a file"),
        ({"path": [(0, 2)]}, "must be a path"),
        ({"read_settings": {"header": True}}, "only to a file of test links"),
        ({"max_given": 1}, "no setting 'max_given'"),
    ],
)
def test_settings_that_cannot_apply_are_refused(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("split.npz", **ARRAYS)
    with pytest.raises(lp.LinkprobError, match=message):
        lp.split(RING, **options)
