import pandas as pd
import pytest
from reader_samples import BASKETS, format_rows, to_sets

import linkprob as lp

PAIRS = [(f"a{row}", f"b{row % 7}") for row in range(40)]


def test_an_ambiguous_table_names_its_columns_and_the_setting(read_links):
    text = "shopper,day,thing\n" + "".join(f"{row // 4},{row // 2 % 2},t{row % 5}\n" for row in range(24))
    with pytest.raises(lp.LinkprobError, match=r"(?s)shopper, day, thing.*data\.link="):
        read_links(text)
    assert len(read_links(text, link=["shopper", "day"], entity="thing")) == 12


def test_a_long_table_without_a_header_is_not_taken_for_baskets(read_links):
    text = "".join(f"{row // 3},item{row % 7}\n" for row in range(30))
    with pytest.raises(lp.LinkprobError, match="may be a table"):
        read_links(text)
    assert len(read_links(text, link=1, entity=2)) == 10


def format_papers(separator):
    years = [2000 + row // 4 for row in range(len(PAIRS))]
    return pd.DataFrame({"Authors": map(separator.join, PAIRS), "Year": years}).to_csv(index=False)


def test_a_year_beside_lists_is_no_key(read_links):
    assert list(read_links(format_papers("; "))) == PAIRS


def test_commas_beside_a_repeating_column_are_a_question(read_links):
    with pytest.raises(lp.LinkprobError, match="commas in Authors"):
        read_links(format_papers(", "))


@pytest.mark.parametrize("names", [("x", "y"), ("start", "end")])
def test_weak_names_do_not_beat_a_column_of_lists(names, read_links):
    rows = [(row, row + 3, ";".join(link)) for row, link in enumerate(BASKETS)]
    assert list(read_links(format_rows([(*names, "tags"), *rows]))) == BASKETS


def test_an_unquoted_list_runs_on_from_the_last_column(read_links):
    assert (
        list(read_links(format_rows([("id", "items"), *((row, *link) for row, link in enumerate(BASKETS))]))) == BASKETS
    )


def test_an_unquoted_delimiter_in_a_name_is_refused(read_links):
    rows = [(row, name) for row, link in enumerate(BASKETS * 3) for name in link]
    with pytest.raises(lp.LinkprobError, match="line 3: the row is longer than the header"):
        read_links(format_rows([("order", "item"), rows[0], (0, "Lee, K"), *rows[1:]]))


def test_the_zeros_of_a_melted_matrix_are_not_members(read_links):
    rows = [(row, name, int(name in link)) for row, link in enumerate(BASKETS) for name in ("oat", "jam", "nut", "egg")]
    assert to_sets(read_links(format_rows([("basket", "item", "bought"), *rows]))) == to_sets(BASKETS)


def test_another_flag_in_a_long_table_is_ignored(read_links):
    rows = [(row, name, row % 2) for row, link in enumerate(BASKETS) for name in link]
    assert list(read_links(format_rows([("order_id", "product_id", "reordered"), *rows]))) == BASKETS


def test_a_stock_code_names_the_members(read_links):
    text = "InvoiceNo,StockCode,Customer ID\n" + "".join(f"{row // 3},{row % 7}A,{row // 6}\n" for row in range(30))
    assert read_links(text)[0] == ("0A", "1A", "2A")
