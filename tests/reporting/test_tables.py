import csv
import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import linkprob as lp
from linkprob.data.formula_escaping import unescape_formula
from linkprob.reporting.tables import format_cell, format_names, to_csv, to_markdown, write_table

NAMES = ["@user", "'@user", "=1+1", "-5", "'t Hart", "a,b", "a\tb", 'say "x"', "line\nbreak", "line\rbreak", "NF-κB"]


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_csv_cells_unescape_to_the_original_names(delimiter):
    text = to_csv(pd.DataFrame({"=name": NAMES}), delimiter)
    cells = [cell for (cell,) in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)]
    assert list(map(unescape_formula, cells)) == ["=name", *NAMES]
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_csv_keeps_the_type_of_each_name():
    table = pd.DataFrame({"name": pd.Series([1, 2.5], dtype=object), "given": [("=a", "b"), ("c",)]})
    assert to_csv(table) == "name,given\n1,'=a; b\n2.5,c\n"


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.TSV", "\t"), ("a.tsv.gz", "\t"), ("a", ",")])
def test_the_suffix_selects_the_text_format(name, delimiter, tmp_path):
    table = pd.DataFrame({"name": ["NF-κB", "a,b"], "score": [0.5, 1.5]})
    write_table(table, tmp_path / name)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / name, sep=delimiter), table)


def test_csv_matches_pandas():
    table = pd.DataFrame(
        {
            "score": np.array([1, 0.1, np.nan, -np.inf], np.float32),
            "count": [1, 2, 3, 2**62],
            "flag": [True, False, True, True],
            "name": ["a", None, 'b "c"', "a"],
            "mixed": [None, 1, "x", np.nan],
            "date": pd.to_datetime(["2024-01-02", None, "2024-01-03", "2024-01-02"]),
        }
    )
    for rows in (table, table[:0]):
        assert to_csv(rows) == rows.to_csv(index=False, lineterminator="\n")


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_chunks_make_one_table(name, tmp_path):
    table = pd.DataFrame({"name": ["a", "b", "NF-κB"], "label": [None, None, "x"], "rank": [1, 2, 3]})
    write_table(iter([table[:0], table[:2].astype({"label": object}), table[2:]]), tmp_path / name)
    read_table = pd.read_parquet if name == "a.parquet" else pd.read_csv
    pd.testing.assert_frame_equal(read_table(tmp_path / name), table)
    assert (tmp_path / name).read_bytes().startswith(b"\xef\xbb\xbf") == (name == "a.csv")


def test_parquet_holds_names_unescaped(tmp_path):
    table = pd.DataFrame({"name": NAMES, "score": np.arange(len(NAMES), dtype=np.float32)})
    write_table(table, tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), table)


def test_parquet_holds_mixed_names_and_tuples_as_text(tmp_path):
    write_table(pd.DataFrame({"name": [1, "a"], "given": [("a", 2), ("b",)]}), tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet").to_dict("list") == {"name": ["1", "a"], "given": ["a; 2", "b"]}


@pytest.mark.parametrize("name", ["a.xlsx", "a.json", "a.parquet.gz", "a.zip"])
def test_other_suffixes_are_refused(name, tmp_path):
    with pytest.raises(lp.LinkprobError, match="suffix must be"):
        write_table(pd.DataFrame({"name": ["a"]}), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_markdown_escapes_markup_but_not_metric_names():
    table = pd.DataFrame({"mean_rank": ["0.5* ±0.1", "<b>|*x*\n"]})
    assert to_markdown(table) == "| mean_rank |\n| --- |\n| 0.5* ±0.1 |\n| &#60;b&#62;&#124;&#42;x&#42; |\n"


@pytest.mark.parametrize(
    ("value", "expected"),
    [(None, ""), (np.nan, ""), (-0.0, "0"), (0.12345, "0.123"), (12345.6, "12,346"), ({"a": (1, 2)}, "a 1; 2")],
)
def test_format_cell(value, expected):
    assert format_cell(value) == expected


def test_long_name_lists_are_truncated():
    assert format_names(list("abcdefgh")) == "a; b; c; d; e; f; and 2 more"


@pytest.mark.parametrize("name", ["edges.csv", "edges.tsv", "edges.csv.gz", "edges.parquet"])
def test_exported_names_read_back_exactly(name, tmp_path):
    names = ["@user", "'@user", "=1+1", "-5", "'t Hart", "a,b", 'say "x"', "NF-κB"]
    network = lp.Network(list(pairwise(names)))
    write_table(network.to_pandas(), tmp_path / name)
    assert lp.read_network(tmp_path / name).edges == network.edges
