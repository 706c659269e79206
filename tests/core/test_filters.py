import numpy as np
import pandas as pd
import pytest
import torch

from linkprob.core.attribute_table import AttributeTable
from linkprob.core.filters import FilterResolver
from linkprob.data.vocabulary import Vocabulary
from linkprob.errors import LinkprobError, UnknownNameError

CPU = torch.device("cpu")
NAMES = ["tea", "jam", "milk", ("pack", 6), 7]
TABLE = pd.DataFrame(
    {
        "aisle": ["drinks", "spreads", "drinks; dairy", None, "dairy"],
        "price": [2.0, 3.5, 1.0, np.nan, 7.0],
        "tags": [["hot"], ["sweet", "cold"], ["cold"], [], None],
        "listed": pd.to_datetime(["2020-01-01", "2021-06-01", "2019-01-01", None, "2022-01-01"]),
        "organic": [True, False, True, False, False],
    }
)


def create_resolver(on_unknown="error"):
    attributes = AttributeTable()
    attributes.load_state_dict(AttributeTable().fit(TABLE, CPU).state_dict())
    return FilterResolver(Vocabulary(NAMES), attributes, CPU, on_unknown)


def list_allowed(query_filter, query_count):
    mask = query_filter.build_mask(query_count)
    indices = torch.arange(len(NAMES)).repeat(query_count, 1)
    assert torch.equal(query_filter.is_allowed(torch.arange(query_count)[:, None], indices), mask)
    return [row.nonzero()[:, 0].tolist() for row in mask]


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("jam", [1]),
        ([], []),
        ({"milk", "tea"}, [0, 2]),
        (pd.Series(["jam", "jam"]), [1]),
        ([("pack", 6), 7], [3, 4]),
        ({"aisle": "dairy"}, [2, 4]),
        ({"aisle": ["spreads", "drinks"]}, [0, 1, 2]),
        ({"aisle": "drinks", "price": {"min": 2}}, [0]),
        ({"price": {"min": 1, "max": 3.5}}, [0, 1, 2]),
        ({"price": "7"}, [4]),
        ({"tags": "cold"}, [1, 2]),
        ({"listed": {"max": "2020-01-01"}}, [0, 2]),
        ({"listed": {"min": pd.Timestamp("2021-01-01")}}, [1, 4]),
        ({"organic": True}, [0, 2]),
    ],
)
def test_exclude_is_the_complement_of_candidates(selection, expected):
    resolver = create_resolver()
    assert list_allowed(resolver.resolve(selection, None, 2), 2) == [expected] * 2
    assert list_allowed(resolver.resolve(None, selection, 2), 2) == [sorted({*range(5)} - {*expected})] * 2


def test_each_query_has_its_own_selection():
    candidates = [["jam", "tea", "jam"], {"aisle": "dairy"}, None, [], {"aisle": "dairy"}]
    exclude = [None, ["milk"], {"organic": False}, ["tea"], []]
    query_filter = create_resolver().resolve(candidates, exclude, 5)
    assert list_allowed(query_filter, 5) == [[0, 1], [4], [0, 2], [], [2, 4]]
    assert list_allowed(query_filter.select(torch.tensor([4, 0])), 2) == [[2, 4], [0, 1]]
    assert query_filter.candidates.matrix.row_count == 4
    assert list_allowed(create_resolver().resolve(candidates, "milk", 5), 5)[1] == [4]


def test_unknown_names_and_values_can_be_ignored():
    query_filter = create_resolver("ignore").resolve([["jam", "ham"], {"aisle": "toys"}], ["ham"], 2)
    assert list_allowed(query_filter, 2) == [[1], []]


@pytest.mark.parametrize(
    ("candidates", "error", "message"),
    [
        (["milc"], UnknownNameError, "Did you mean 'milk'"),
        ({"aisle": "diary"}, UnknownNameError, "Did you mean 'dairy'"),
        ({"isle": "dairy"}, LinkprobError, "no attribute 'isle'"),
        ({"price": {"below": 2}}, LinkprobError, "min or max"),
        ({"aisle": {"max": 2}}, LinkprobError, "cannot be compared"),
        ([["tea"]], LinkprobError, "each of the 2 queries; got 1"),
        (["tea", ["jam"]], LinkprobError, "got both"),
        (TABLE, LinkprobError, "got a table"),
    ],
)
def test_invalid_selections_are_refused(candidates, error, message):
    with pytest.raises(error, match=message):
        create_resolver().resolve(candidates, None, 2)
