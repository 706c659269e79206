import pandas as pd
import pytest
from reader_samples import BASKETS, build_link_rows, generate_links, to_sets

import linkprob as lp


@pytest.fixture
def save(tmp_path):
    def save_table(table):
        pd.DataFrame(table).to_parquet(tmp_path / "a.parquet")
        return tmp_path / "a.parquet"

    return save_table


@pytest.mark.parametrize("layout", ["long", "list", "onehot"])
def test_each_layout_reads_back(layout, save):
    links = generate_links(0)
    header, *rows = build_link_rows(layout, links)
    assert to_sets(lp.read_links(save(pd.DataFrame(rows, columns=header)))) == to_sets(links)


def test_a_null_in_a_list_keeps_the_link(save):
    assert list(lp.read_links(save({"items": [["a", None, "b"], None, ["b", "c"]]}))) == [("a", "b"), ("b", "c")]


def test_float_ids_equal_integer_ids(save):
    ids = [98765432101, 98765432102]
    assert lp.read_network(save({"source": ids, "target": [float(ids[1]), 3.0]})).nodes == [*map(str, ids), "3"]


@pytest.mark.parametrize("index_name", ["node", None])
def test_an_index_names_the_rows_of_a_matrix(index_name, save):
    matrix = pd.DataFrame([[0, 1, 0], [1, 0, 1], [0, 1, 0]], pd.Index(list("pqr"), name=index_name), list("pqr"))
    assert lp.read_network(save(matrix)).edges == [("p", "q"), ("q", "r")]


def test_unused_nested_and_binary_columns_are_harmless(save):
    table = {"basket": BASKETS, "details": [{"shop": [1]}] * len(BASKETS), "image": [b"\xff"] * len(BASKETS)}
    assert list(lp.read_links(save(table))) == BASKETS


def test_a_list_of_structs_gives_their_names(save):
    table = {"cast": [[{"name": name, "age": 3} for name in link] for link in BASKETS]}
    assert list(lp.read_links(save(table))) == BASKETS


def test_row_groups_nulls_and_categories(tmp_path):
    table = pd.DataFrame({"order": [1, 1, 1, 2, 2], "item": pd.Categorical(["a", None, "b", "c", "a"]), "empty": None})
    table.to_parquet(tmp_path / "a.parquet", row_group_size=2)
    assert list(lp.read_links(tmp_path / "a.parquet")) == [("a", "b"), ("c", "a")]
