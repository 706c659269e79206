import numpy as np
import pandas as pd
import pytest

from linkprob.data.column_kinds import classify_column, classify_columns, find_label_column, is_customer_name
from linkprob.data.table_encoding import encode_table

PRODUCTS = pd.DataFrame(
    {
        "brand_name": ["Acme", "Brix", "Coda", "Dune"],
        "title": ["Green tea", "Black TEA, tea bags", None, "Café crème"],
        "department": ["soft drinks", "soft drinks", "", "hot drinks"],
        "aisle_id": [3, 3, None, 12],
        "tags": ["vegan; organic", "organic", None, "dairy;dairy"],
        "price": [1.0, 3.0, np.nan, np.inf],
        "added": pd.to_datetime(["2024-01-01", None, "2024-01-03", None]),
        "vector": [np.array([0.5, 1]), None, [1.0, 2.0], (3.0, 4.0)],
        "topics": [["a", "b"], [], None, ["b"]],
        "empty": None,
        **{f"e_{index}": [index, 0.5, np.nan, 1] for index in range(4)},
    }
)


def test_columns_are_classified():
    assert {name: group.kind for name, group in classify_columns(PRODUCTS.drop(columns="brand_name")).items()} == {
        "title": "text",
        "department": "category",
        "aisle_id": "category",
        "tags": "category_list",
        "price": "number",
        "added": "number",
        "vector": "embedding",
        "topics": "category_list",
        "empty": "category",
        "e*": "embedding",
    }


def test_context_holds_no_free_text():
    assert classify_column(PRODUCTS["title"], allow_text=False) == "category"
    assert classify_column(pd.Series([17850.0, None], name="CustomerID"), allow_text=False) == "category"


def test_a_customer_column_is_known_by_its_name():
    assert all(map(is_customer_name, ["customer", "CustomerID", "user_id", "Member_number", "household_key"]))
    assert not any(map(is_customer_name, ["customer_age", "member", "users", "name"]))


def test_the_label_is_the_entity_s_own_name():
    assert find_label_column(PRODUCTS) == "title"
    assert find_label_column(PRODUCTS[["department", "price", "tags", "topics"]]) is None


@pytest.mark.parametrize(
    ("name", "expected_rows"),
    [
        ("title", [{"green": 1, "tea": 1}, {"black": 1, "tea": 2, "bags": 1}, {}, {"cafe": 1, "creme": 1}]),
        ("department", [{"soft drinks": 1}, {"soft drinks": 1}, {}, {"hot drinks": 1}]),
        ("aisle_id", [{"3": 1}, {"3": 1}, {}, {"12": 1}]),
        ("tags", [{"vegan": 1, "organic": 1}, {"organic": 1}, {}, {"dairy": 1}]),
        ("topics", [{"a": 1, "b": 1}, {}, {}, {"b": 1}]),
        ("price", [{"price": -1}, {"price": 1}, {}, {}]),
        ("added", [{"added": -1}, {}, {"added": 1}, {}]),
    ],
)
def test_a_block_has_the_values_and_zeros_where_they_are_missing(name, expected_rows):
    block = encode_table(PRODUCTS[[name]])[name]
    matrix = block.matrix if isinstance(block.matrix, np.ndarray) else block.matrix.toarray()
    assert matrix.dtype == np.float32
    rows = [{key: value for key, value in zip(block.feature_names, row, strict=True) if value} for row in matrix]
    assert rows == expected_rows
    assert block.is_present.tolist() == list(map(bool, expected_rows))


def test_embeddings_keep_their_values_and_empty_columns_are_omitted():
    blocks = encode_table(PRODUCTS)
    assert blocks["vector"].matrix.tolist() == [[0.5, 1], [0, 0], [1, 2], [3, 4]]
    assert blocks["e*"].matrix.tolist() == [[0, 1, 2, 3], [0.5] * 4, [0] * 4, [1] * 4]
    assert "empty" not in blocks
