import numpy as np
import pytest
from reader_samples import format_rows

import linkprob as lp

ROWS = "ada,0,1,0,1\nbo,1,0,1,0\ncy,0,1,0,0\ndi,1,0,0,0\n"
CYCLE = np.roll(np.eye(5, dtype=int), 1, 0) + np.roll(np.eye(5, dtype=int), -1, 0)


def format_matrix(row_names, column_names):
    return format_rows([["", *column_names], *([name, *row] for name, row in zip(row_names, CYCLE, strict=True))])


def test_na_in_a_bare_matrix_is_unknown(read_network):
    network = read_network("0 1 NA 0\n1 0 1 0\nNA 1 0 0\n0 0 0 0\n", "matrix.txt")
    assert (network.edges, network.unknown, len(network.nodes)) == ([("1", "2"), ("2", "3")], [("1", "3")], 4)
    assert "merged" not in str(network.notes)


def test_names_match_in_any_letter_case(read_network):
    assert sorted(read_network(f",ADA,Bo,Cy,Di\n{ROWS}").edges) == [("ada", "bo"), ("ada", "di"), ("bo", "cy")]


@pytest.mark.parametrize(
    "text", [f",ada,bo,cy,di\n{ROWS}Total,2,2,1,1\n", ",ada,bo,cy,di,Total\n" + ROWS.replace("\n", ",some\n")]
)
def test_names_that_nearly_match_are_not_two_kinds(text, read_network):
    with pytest.raises(lp.LinkprobError, match="'Total' names a"):
        read_network(text)


def test_equal_names_may_be_two_kinds(read_network):
    assert len(read_network(f",ada,bo,cy,di\n{ROWS}", bipartite=True).nodes) == 8


@pytest.mark.parametrize(
    ("row_names", "column_names"),
    [
        (["7", "8", "9", "10", "11"], ["X7", "X8", "X9", "X10", "X11"]),
        ([f"Al {letter}" for letter in "abcde"], [f"Al.{letter}" for letter in "abcde"]),
        (list("12345"), ["V1", "V2", "V3", "V4", "V5"]),
    ],
)
def test_column_names_changed_by_r_match_the_rows(row_names, column_names, read_network):
    network = read_network(format_matrix(row_names, column_names))
    assert (network.nodes, network.edge_count, network.directed) == (row_names, 5, False)


def test_a_symmetric_matrix_with_other_column_names_is_a_question(read_network, follow_remedy):
    assert follow_remedy(read_network, format_matrix("abcde", "pqrst"), "bipartite").edge_count == 10


@pytest.mark.parametrize("width", [3, 4, 6])
def test_a_rectangular_matrix_without_names_names_its_layout(width, read_network, follow_remedy):
    matrix = np.random.default_rng(0).integers(2, size=(9, width))
    network = follow_remedy(read_network, format_rows(matrix), "layout='matrix'")
    assert (network.bipartite, network.edge_count) == (True, matrix.sum())


def test_a_triangle_is_undirected(read_network):
    assert not read_network(format_rows(np.triu(CYCLE))).directed
