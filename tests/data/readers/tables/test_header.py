import pytest
from reader_samples import BASKETS, EDGES, NUMBERED_EDGES, format_rows, to_pair_set, to_sets

ITEMS = ["oat", "jam", "nut", "egg"]
LONG_ROWS = [(f"o{row}", name) for row, link in enumerate(BASKETS) for name in link]
ONE_HOT_ROWS = [[int(name in link) for name in ITEMS] for link in BASKETS]


def write_like_r(style, header, rows, row_name_prefix=""):
    named_rows = [[f"{row_name_prefix}{number}", *row] for number, row in enumerate(rows, 1)]
    table = [["", *header] if style == "write.csv" else header, *named_rows]
    quoted = [[f'"{cell}"' if isinstance(cell, str) and style != "unquoted" else cell for cell in row] for row in table]
    return format_rows(quoted, {"write.csv": ",", "write.table": " ", "unquoted": "\t"}[style])


@pytest.mark.parametrize("style", ["write.csv", "write.table", "unquoted"])
@pytest.mark.parametrize("edges", [EDGES, NUMBERED_EDGES], ids=["names", "numbers"])
@pytest.mark.parametrize("header", [["from", "to"], ["V1", "V2"]], ids=["named", "generic"])
def test_r_row_names_are_not_nodes(header, edges, style, read_network):
    assert to_pair_set(read_network(write_like_r(style, header, edges), "a.txt").edges) == to_pair_set(edges)


@pytest.mark.parametrize("style", ["write.csv", "write.table", "unquoted"])
@pytest.mark.parametrize(
    "table",
    [(["order", "item"], LONG_ROWS), (ITEMS, ONE_HOT_ROWS), (ITEMS, ONE_HOT_ROWS, "basket")],
    ids=["long", "onehot", "named_onehot"],
)
def test_r_row_names_are_not_members(table, style, read_links):
    assert to_sets(read_links(write_like_r(style, *table), "a.txt")) == to_sets(BASKETS)


def test_a_title_above_lines_is_no_link(read_links):
    assert list(read_links("Sales in March,,\n,,\na,b,c\nb,c\na,c\n")) == [("a", "b", "c"), ("b", "c"), ("a", "c")]


def test_a_possible_header_in_another_language_is_a_question(read_network, follow_remedy):
    network = follow_remedy(read_network, format_rows([("Kuka", "Kenelle"), *EDGES]), "header=True")
    assert to_pair_set(network.edges) == to_pair_set(EDGES)


def test_words_above_ids_are_a_header(read_network):
    assert read_network("Kuka,Kenelle\nu1,u2\nu2,u3\nu4,u5\nu3,u1\n").edge_count == 4


def test_a_comment_may_name_the_columns(read_network):
    assert read_network("# time from to\n5 1 2\n6 2 3\n", "a.txt").times.tolist() == [5, 6]


def test_an_unnamed_last_column_does_not_hide_the_header(read_links):
    rows = [(";".join(link), f"Part {row}", 2000 + row, f"id-{row}") for row, link in enumerate(BASKETS)]
    assert list(read_links(format_rows([("Authors", "Heading", "Year"), *rows]))) == BASKETS
