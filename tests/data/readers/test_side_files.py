import csv
import io

import pandas as pd
import pytest
from reader_samples import EDGES, NUMBERED_EDGES, format_rows

import linkprob as lp
from linkprob.data.formula_escaping import escape_formula
from linkprob.data.readers import blocks
from linkprob.data.readers.queries import iterate_queries
from linkprob.data.readers.side_files import iterate_pairs, read_covariates, read_nodes, read_pairs, read_test_pairs

LABELS = [True, False, True, True, False, False, True]
SPELLINGS = [("1", "0"), ("1", "-1"), ("pos", "neg"), ("True", "FALSE"), ("yes", "no")]
FORMULA_NAMES = ["@user", "'@user", "=1+1", "-x", "+44", "'t Hart", "-5"]
FORMULA_PAIRS = list(zip(FORMULA_NAMES, [*FORMULA_NAMES[1:], FORMULA_NAMES[0]], strict=True))


def export_rows(rows):
    text = io.StringIO()
    csv.writer(text).writerows([map(escape_formula, row) for row in rows])
    return text.getvalue()


def test_side_files_join_the_network(read_network, write):
    files = {
        "nodes": "ann b\nbo\ncy\ndi\n",
        "unknown": "source,target\nbo,cy\n",
        "pair_covariates": "from,to,km\nbo,di,4\n",
        "covariates": "name,age,team\ndi,4,x\ncy,3,y\nbo,NA,x\nann b,1,x\n",
    }
    network = read_network("ann b,bo\nann b,cy\n", **{name: write(text, f"{name}.txt") for name, text in files.items()})
    assert (network.nodes, network.unknown) == (["ann b", "bo", "cy", "di"], [("bo", "cy")])
    assert network.covariates.age.fillna(0).tolist() == [1, 0, 3, 4]
    assert network.pair_covariates.km.tolist() == [4]


@pytest.mark.parametrize("edges", [EDGES, NUMBERED_EDGES], ids=["names", "numbers"])
@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("position", [0, 1, 2])
def test_labels_are_used_in_any_column_and_spelling(position, has_header, edges, write):
    for positive, negative in SPELLINGS:
        cells = ["label", *(positive if label else negative for label in LABELS)]
        pairs = [("source", "target"), *edges]
        rows = [[*pair[:position], cell, *pair[position:]] for pair, cell in zip(pairs, cells, strict=True)]
        table = read_test_pairs(write(format_rows(rows if has_header else rows[1:])))
        assert table.label.tolist() == LABELS
        assert list(zip(table.source, table.target, strict=True)) == [tuple(map(str, edge)) for edge in edges]


@pytest.mark.parametrize(
    "text",
    [
        "source,target,label\na,b,1\nb,c,2\nc,d,1\n",
        "source,target,label\na,b,1\nb,c,\nc,d,0\n",
        "source,target,outcome\na,b,real\nb,c,fake\nc,d,real\n",
        "source,target,first,second\na,b,1,0\nb,c,0,0\nc,d,1,1\n",
        "a,b,3\nb,c,-2\n",
    ],
)
def test_possible_labels_that_cannot_be_interpreted_are_refused(text, write):
    with pytest.raises(lp.LinkprobError, match=r"label|non-link"):
        read_test_pairs(write(text))


@pytest.mark.parametrize("text", ["a,b\nb,c\n", "source,target,weight,year\na,b,2,2020\nb,c,3,2021\n"])
def test_pairs_without_labels_have_no_label_column(text, write):
    assert read_test_pairs(write(text)).columns.tolist() == ["source", "target"]


def test_exported_pairs_read_back(write):
    path = write(export_rows([("source", "target"), *FORMULA_PAIRS]))
    assert lp.read_network(path).nodes == FORMULA_NAMES
    assert list(lp.read_links(path)) == FORMULA_PAIRS
    assert read_pairs(path).source.tolist() == FORMULA_NAMES
    assert read_test_pairs(path).source.tolist() == FORMULA_NAMES


def test_exported_nodes_read_back(write):
    path = write(export_rows([("node", "x"), *((name, "-0.5") for name in FORMULA_NAMES)]))
    assert read_nodes(path, set(FORMULA_NAMES)) == FORMULA_NAMES
    assert read_covariates(path, set(FORMULA_NAMES)).x.to_dict() == dict.fromkeys(FORMULA_NAMES, -0.5)


def test_exported_queries_read_back(write):
    list_rows = [("link", "surprise"), *(("; ".join(pair), "0.5") for pair in FORMULA_PAIRS)]
    for rows in (FORMULA_PAIRS, list_rows):
        ((queries, _),) = iterate_queries(write(export_rows(rows)), FORMULA_NAMES)
        assert list(queries) == FORMULA_PAIRS


def test_parquet_is_not_unescaped(tmp_path):
    pd.DataFrame(FORMULA_PAIRS, columns=["source", "target"]).to_parquet(tmp_path / "pairs.parquet")
    assert read_pairs(tmp_path / "pairs.parquet").source.tolist() == FORMULA_NAMES


def test_blocks_of_pairs_equal_the_whole_file(write, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_LENGTH", 100)
    path = write("Pairs\n\nid,to,from\n" + "".join(f"{row},a{row % 7},a{row % 5}\n" for row in range(60)))
    tables = [table for table, _ in iterate_pairs(path)]
    assert len(tables) > 2
    pd.testing.assert_frame_equal(pd.concat(tables), read_pairs(path))
