import csv

import numpy as np
import pytest
from reader_samples import BASKETS, format_rows

import linkprob as lp
from linkprob.data.readers.formats import delimited


def test_a_long_cell_leaves_the_csv_field_limit_alone(read_links):
    limit = csv.field_size_limit()
    links = read_links(f'id,items,text\n1,a;b,"{"x" * (limit + 1)}"\n2,b;c,short\n')
    assert list(links) == [("a", "b"), ("b", "c")]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("settings", [{}, {"delimiter": "::"}])
def test_a_double_colon_is_a_delimiter(settings, read_links):
    links = read_links("1::Up, Up::5\n1::Go::3\n2::Go::4\n", "ratings.dat", link=1, entity=2, **settings)
    assert list(links) == [("Up, Up", "Go"), ("Go",)]


def test_a_double_colon_within_names_is_no_delimiter(read_links):
    assert read_links("Net::FTP,Net::DNS\nNet::DNS,Test::More\n")[0] == ("Net::FTP", "Net::DNS")


def test_a_decimal_comma_is_no_delimiter(read_network):
    assert read_network("al bea 1,5\nbea cal 2,25\n", "a.txt").weights.tolist() == [1.5, 2.25]


def test_a_misspelled_delimiter_name_is_refused(read_links):
    with pytest.raises(lp.LinkprobError, match="one of tab"):
        read_links(format_rows(BASKETS), delimiter="tabs")


def test_a_malformed_row_does_not_change_the_delimiter(read_links):
    rows = [("id", "items"), *((row, ";".join(link)) for row, link in enumerate(BASKETS)), ("End of report",)]
    assert list(read_links(format_rows(rows))) == BASKETS


def test_arrow_and_the_csv_module_split_alike():
    rng = np.random.default_rng(0)
    cells = ["a", "", " b ", '"c,d"', '"e ""f"""', 'g"h', ' "i,j"', '"k" l', '""', '"m\nn"', "é", "'=1"]
    fast_count = 0
    for _ in range(150):
        text = "\n".join(",".join(row) for row in rng.choice(cells, (2, 3)))
        if (fast := delimited._split_rectangular(text, ",")) is not None:
            slow = delimited._split_quoted(text, ",", None, 0)
            assert fast.cells.pool.get_texts(fast.cells.codes) == slow.cells.pool.get_texts(slow.cells.codes), text
            fast_count += 1
    assert fast_count > 30
