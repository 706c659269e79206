import pandas as pd
import pytest

import linkprob as lp
from linkprob.data.name_matching import index_by_names
from linkprob.data.vocabulary import Vocabulary


@pytest.mark.parametrize(
    ("names", "ids", "expected"),
    [
        (["7", "8"], [8, 9], ["8", "9"]),
        ([7, 8], ["8", "9"], [8, 9]),
        (["007", "080"], [80.0, 7.0, None], ["080", "007"]),
        (["7", "007"], ["007", "07"], ["007", "7"]),
        (["7", "8"], ["007", "7"], ["007", "7"]),
        (["07", "007", "8"], [7, 8], ["7", "8"]),
        (["caf\u00e9", "Tea"], ["cafe\u0301 ", "tea"], ["caf\u00e9", "tea"]),
        ([("a", 1), ("b", 2)], [("b", 2), ("c", 3)], [("b", 2), ("c", 3)]),
    ],
)
def test_ids_take_the_spelling_of_the_names(names, ids, expected):
    table = pd.DataFrame({"price": 0.5}, index=ids)
    assert index_by_names(table, Vocabulary(names), "attributes").table.index.tolist() == expected


def test_an_id_column_is_preferred_to_row_numbers():
    table = pd.DataFrame({"rank": [2, 1, 3], "product_id": [1, 2, 3], "name": list("abc")})
    assert index_by_names(table, Vocabulary([1, 2]), "attributes").table["name"].to_dict() == {1: "a", 2: "b", 3: "c"}


def test_equal_rows_are_merged_and_different_ones_refused():
    table = pd.DataFrame({"price": [1, 1, 2, None, None]}, index=list("aabcc"))
    assert index_by_names(table, Vocabulary(["a"]), "attributes").notes == ["merged 2 repeated rows"]
    with pytest.raises(lp.LinkprobError, match="1 ids such as 'b'"):
        index_by_names(table.set_axis(list("abbcc")), Vocabulary(["a"]), "attributes")


def test_ids_that_match_nothing_are_shown_beside_the_names():
    with pytest.raises(lp.LinkprobError, match=r"\['P1'\].*\['tea', 'jam'\]"):
        lp.LinkSet([["tea", "jam"]], attributes=pd.DataFrame({"price": [1]}, index=["P1"]))
