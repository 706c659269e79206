import pytest
from reader_samples import BASKETS, format_rows

RETURNS = "order,item,Quantity\n1,tea,2\n1,cup,0.5\n1,jam,0\n2,tea,-1\n2,cup,(1)\n3,jam,\n3,tea,2 oz\n"


def test_rows_without_a_positive_quantity_are_left_out(read_links):
    links = read_links(RETURNS)
    assert list(links) == [("tea", "cup"), ("jam", "tea")]
    assert "left out 3 rows whose Quantity is 0 or less" in str(links.notes)


def test_quantities_can_be_ignored(read_links):
    assert read_links(RETURNS, quantity=False).sizes.tolist() == [3, 2, 2]


@pytest.mark.parametrize("padding", ["NA", "nan", "None"])
def test_missing_values_that_only_pad_rows_are_not_members(padding, read_links):
    assert list(read_links(format_rows((*link, padding)[:3] for link in BASKETS))) == BASKETS


def test_an_unquoted_na_among_quoted_names_is_missing(read_links):
    assert list(read_links('"order","item"\n1,"a"\n1,NA\n1,"b"\n2,"a"\n')) == [("a", "b"), ("a",)]


def test_a_name_that_resembles_a_missing_value_is_kept(read_links):
    assert "Nan" in read_links("source,target,weight\nal,Nan,1\nbo,Nan,2\n").entities


def test_flags_may_be_written_as_floats(read_links):
    assert list(read_links("oat,jam,nut\n1.00e+00,1.00,0.00\n0.0e+00,1e0,1\n")) == [("oat", "jam"), ("jam", "nut")]
