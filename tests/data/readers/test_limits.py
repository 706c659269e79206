import bz2
import gzip
import lzma
import tracemalloc
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import linkprob as lp
from linkprob.data.readers import limits
from linkprob.errors import TooLargeError

DEPTH = 50_000


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DECOMPRESSED_BYTES", 2**20)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.net", "*Vertices 2000000000\n*Edges\n1 2\n"),
        ("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n2000000000 2000000000 1\n1 2\n"),
        ("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 2000000000 1\n1 2\n"),
    ],
)
def test_a_declared_node_count_is_limited(name, text, read_network):
    with pytest.raises(TooLargeError, match="exceeds the limit of 5,000,000"):
        read_network(text, name)


def test_a_declared_entry_count_must_fit_the_file(read_network):
    with pytest.raises(lp.LinkprobError, match="declares 2,000,000,000 entries"):
        read_network("%%MatrixMarket matrix coordinate pattern general\n9 9 2000000000\n1 2\n", "a.mtx")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", "[" * DEPTH + "]" * DEPTH),
        ("a.gml", "graph [ " + "a [ " * DEPTH + "]" * DEPTH + "]"),
        ("a.graphml", "<graphml>" + "<graph><node id='a'>" * DEPTH),
        ("a.gexf", "<gexf><graph>" + "<nodes><node id='a'>" * DEPTH),
        ("a.bib", "@article{a, author=" + "{" * DEPTH + "A" + "}" * DEPTH + "}"),
    ],
    ids=["json", "gml", "graphml", "gexf", "bibtex"],
)
def test_nesting_is_limited(name, text, read_network):
    with pytest.raises(TooLargeError, match="nesting depth exceeds the limit of 100"):
        read_network(text, name)


def test_brackets_in_strings_are_not_nesting(read_links):
    name = '\\"' + "[" * 120 + "]"
    assert len(read_links(f'[["{name}", "b"], ["b", "c", "d"]]', "a.json", layout="lines")) == 2


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_compression_bomb_is_refused_without_being_held(module, write, low_limit):
    path = write(module.compress(b"a" * 2**20) * 200)
    lp.read_links(write("a,b\n", "warm_up.csv"))
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match="decompressed size"):
            lp.read_links(path)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 20 * 2**20


@pytest.mark.parametrize("member", ["a.csv", "[Content_Types].xml"])
def test_a_zip_bomb_is_refused(member, tmp_path, low_limit):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, b"a" * 2**22)
    with pytest.raises(TooLargeError, match="decompressed size"):
        lp.read_links(tmp_path / "a.zip")


def test_a_sheet_of_distant_cells_is_refused(tmp_path, low_limit):
    workbook = openpyxl.Workbook()
    for row in range(1, 20):
        workbook.active.cell(row, 16_000, "a")
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(TooLargeError, match="decompressed size"):
        lp.read_links(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("value", "row_count"), [(1, 10**6), ("a" * 10_000, 1000), (["a" * 10_000], 1000)], ids=range(3)
)
def test_a_parquet_bomb_is_refused(value, row_count, tmp_path, low_limit):
    pq.write_table(pa.table({"items": pa.repeat(value, row_count)}), tmp_path / "a.parquet", compression="zstd")
    with pytest.raises(TooLargeError, match="decompressed size"):
        lp.read_links(tmp_path / "a.parquet")


def test_bibtex_macros_cannot_grow_without_bound(read_links, low_limit):
    macros = "".join(f"@string{{m{level + 1} = m{level} # m{level}}}\n" for level in range(60))
    with pytest.raises(TooLargeError, match="macros"):
        read_links(f'@string{{m0 = "a"}}\n{macros}', "a.bib")
