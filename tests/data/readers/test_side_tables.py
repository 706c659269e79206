import numpy as np
import pandas as pd
import pytest

import linkprob as lp
from linkprob.data.column_kinds import classify_columns
from linkprob.data.readers.side_tables import read_table

LINKS = "order,item\n1,007\n1,12\n2,12\n2,30\n"


@pytest.mark.parametrize(
    "text",
    [
        "name,stock,sku\ntea,30,7\njam,12,12\nnew,5,99\n",
        "Products\n\ncode;name;stock\n007;tea;30\n12;jam;12\n12;jam;12\n;none;1\n99;new;5\n",
        "7.0,tea,30\n12.0,jam,12\n99,new,5\n",
    ],
)
def test_attributes_are_indexed_by_the_entities_names(text, read_links, write):
    attributes = read_links(LINKS, attributes=write(text, "products.csv")).attributes
    assert attributes.index.tolist() == ["007", "12", "99"]
    assert attributes.to_numpy().tolist() == [["tea", 30], ["jam", 12], ["new", 5]]


def test_columns_are_typed(read_links, write):
    text = 'id,aisle,zone,price,tags,added\nTEA,3,01,"1,5",a|b,2024-01-31\nJam,4,02,NA,"[\'b\']",\n'
    attributes = read_links("tea,jam\njam\n", attributes=write(text), ignore_case=True).attributes
    assert attributes.loc["tea"].tolist() == ["3", "01", 1.5, "a;b", pd.Timestamp("2024-01-31")]
    assert attributes.loc["jam"].dropna().tolist() == ["4", "02", "b"]


def test_prices_may_have_signs_and_a_few_errors(read_links, write):
    prices = ["$3.5", '"$1,200.25"', "4 €", "#DIV/0!", "5", "6"]
    links = read_links(
        "a,b\nb\n", attributes=write("id,price\n" + "\n".join(map(",".join, zip("abcdef", prices, strict=True))))
    )
    np.testing.assert_array_equal(links.attributes["price"], [3.5, 1200.25, 4, np.nan, 5, 6])
    assert "'#DIV/0!'" in str(links.notes)


def test_parquet_and_data_frames_keep_vectors(read_links, tmp_path):
    table = pd.DataFrame({"vector": list(np.eye(2)), "sku": [7, 12]})
    table.to_parquet(tmp_path / "products.parquet")
    for source in (table, tmp_path / "products.parquet"):
        attributes = read_links(LINKS, attributes=source).attributes
        assert attributes.index.tolist() == ["007", "12"]
        assert {name: group.kind for name, group in classify_columns(attributes).items()} == {"vector": "embedding"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sku,stock\nP1,12\nP2,5\n", r"products\.csv.*'sku'.*\['P1', 'P2'\].*\['007', '12', '30'\]"),
        ("sku,name\n12,jam\n12,tea\n", "same id and different values"),
        ("sku,name,name\n12,jam,tea\n", "two columns are named 'name'"),
        ("sku,name,aisle\n12,jam,a\n30,tea, green,b\n7,x,c\n", "line 3: the row is longer"),
        ("sku\n12\n", "one or more columns"),
    ],
)
def test_an_unusable_table_is_refused(text, message, read_links, write):
    with pytest.raises(lp.LinkprobError, match=message):
        read_links(LINKS, attributes=write(text, "products.csv"))


def test_a_table_is_read_as_text_by_line(write):
    assert read_table(write("cart,item\n\n01,\n")).to_dict("index") == {3: {"cart": "01", "item": ""}}
