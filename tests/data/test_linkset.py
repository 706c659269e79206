import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import linkprob as lp
from linkprob.data import linkset
from linkprob.errors import TooLargeError
from linkprob.serialization.fingerprint import compute_fingerprint

LINKS = lp.LinkSet([["a", "b", "a"], ["c", 7]], times=pd.to_datetime(["1970-01-02", "1970-02-01"]), types=["x", "y"])


def test_pandas_round_trip():
    restored = lp.LinkSet.from_pandas(LINKS.to_pandas())
    assert list(LINKS) == list(restored) == [("a", "b"), ("c", 7)]
    assert restored.times.tolist() == [1, 31]
    assert restored.types.tolist() == ["x", "y"]


def test_scipy_round_trip():
    assert list(lp.LinkSet.from_scipy(LINKS.to_scipy(), LINKS.entities)) == list(LINKS)


def test_stored_zero_is_no_membership_and_the_input_is_unchanged():
    matrix = sparse.csr_array(([1.0, 0.0, 2.0], [0, 1, 2], [0, 3]))
    assert list(lp.LinkSet.from_scipy(matrix)) == [(0, 2)]
    assert matrix.nnz == 3


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array, sparse.coo_matrix, pd.DataFrame])
def test_nan_is_no_membership(convert):
    with pytest.raises(lp.LinkprobError, match="1 NaN entries"):
        lp.LinkSet.from_scipy(convert(np.array([[1, np.nan], [1, 1]])))


def test_cooccurrence_network_counts_links():
    graph = lp.LinkSet([list("abc"), list("ab"), ["d"]]).to_network().to_networkx()
    assert sorted(graph.edges(data="weight")) == [("a", "b", 2), ("a", "c", 1), ("b", "c", 1)]
    assert "d" in graph


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(linkset, "MAX_PAIR_COUNT", 99)
    with pytest.raises(TooLargeError, match="max_size="):
        lp.LinkSet([range(10)]).to_network()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"links": ["ab", "cd"]}, "not text"),
        ({"links": np.array(["ab", "cd"])}, "not text"),
        ({"links": [["a", None]]}, "got None"),
        ({"links": [["a", float("nan")]]}, "got nan"),
        ({"links": [["a"]], "times": [1, 2]}, "one value for each"),
    ],
)
def test_invalid_input_is_refused(arguments, message):
    with pytest.raises(lp.LinkprobError, match=message):
        lp.LinkSet(**arguments)


def build_links_with_context(customers=("c1", "c2", "c1")):
    context = pd.DataFrame({"customer": customers, "age": [1.5, None, 3.0]}, index=[7, 7, 2])
    return lp.LinkSet([["a", "b"], ["b"], ["c", "a"]], context=context)


def test_select_keeps_the_context():
    assert build_links_with_context().select(np.array([1, 0])).context["customer"].to_dict() == {0: "c2", 1: "c1"}


def test_the_context_survives_a_long_table():
    links = build_links_with_context()
    restored = lp.LinkSet.from_pandas(links.to_pandas(), context=["customer", "age"])
    pd.testing.assert_frame_equal(restored.context, links.context)


def test_the_context_is_part_of_the_fingerprint():
    other_links = build_links_with_context(("c1", "c2", "c2"))
    assert compute_fingerprint(build_links_with_context()) != compute_fingerprint(other_links)


@pytest.mark.parametrize(
    ("context", "message"),
    [
        (["c1"], "must be a DataFrame"),
        (pd.DataFrame({"customer": [1, 2]}), "one row for each of the 1 links"),
        (pd.DataFrame({"time": [1]}), "reserved"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "distinct text names"),
    ],
)
def test_an_invalid_context_is_refused(context, message):
    with pytest.raises(lp.LinkprobError, match=message):
        lp.LinkSet([["a", "b"]], context=context)


def test_ids_survive_selection_sorting_and_a_long_table():
    links = lp.LinkSet(pd.Series([["a"], ["b", "c"], ["c"]], index=["x", "y", "z"])).sort_by_frequency()
    assert links[1:].ids.tolist() == links[[1, 2]].ids.tolist() == links[links.ids > "x"].ids.tolist() == ["y", "z"]
    assert list(links[:2]) == [links[0], links[np.int64(-2)]] == [("a",), ("b", "c")]
    assert lp.LinkSet.from_pandas(links[::-1].to_pandas()).ids.tolist() == ["z", "y", "x"]
    assert LINKS.ids is None


def test_links_that_share_an_id_stay_apart_in_a_long_table():
    table = lp.LinkSet([["a"], ["b"]], ids=[5, 5]).to_pandas()
    assert table[["link", "link_id"]].to_numpy().tolist() == [[0, 5], [1, 5]]


def test_entities_with_attributes_and_no_link_come_last():
    attributes = pd.DataFrame({"price": [1.0, 2.0, 3.0]}, index=["new", "b", "a"])
    links = lp.LinkSet([["a"], ["b", "c"], ["c"]], attributes=attributes)[1:].sort_by_frequency()
    extended = links.add_attribute_entities()
    assert extended.entities == ["c", "b", "new", "a"]
    assert extended.count_entities().tolist() == [2, 1, 0, 0]
    np.testing.assert_array_equal(extended.get_entity_attributes()["price"], [np.nan, 2, 1, 3])
