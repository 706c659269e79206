"""The table of file formats, and detection by signature or suffix."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from linkprob.data.linkset import LinkSet
from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.formats import (
    bibtex,
    delimited,
    excel,
    gml,
    json_documents,
    line_formats,
    matrix_market,
    pajek,
    parquet,
    simplices,
    split_archive,
    tagged,
    xml_graphs,
)
from linkprob.data.readers.formats.bibliography import BIBLIOGRAPHY_SETTINGS
from linkprob.data.readers.settings import GRAPH_SETTINGS, TABLE_SETTINGS, ReadSettings
from linkprob.data.readers.source import Source, open_source
from linkprob.data.readers.tables.grid import Grid
from linkprob.errors import LinkprobError
from linkprob.validation import PathLike

Content = Grid | LinkSet | EdgeList


@dataclass(frozen=True)
class Format:
    """A file format.

    Attributes:
        name: The format's name in messages.
        signature: A regular expression for the start of the content (bytes) or of the decoded text (str).
        file_name: A regular expression for the end of the file's name, used when no signature matches.
        read: The reader, or None if the format is refused.
        settings: The settings that apply to the format.
        remedy: What to do with a refused file.
    """

    name: str
    signature: bytes | str | None = None
    file_name: str | None = None
    read: Callable[[Source, ReadSettings], Content] | None = None
    settings: tuple[str, ...] = ()
    remedy: str = "Export its data as CSV."

    def matches_signature(self, source: Source) -> bool:
        if isinstance(self.signature, bytes):
            return re.match(self.signature, source.content) is not None
        return self.signature is not None and re.match(self.signature, source.head) is not None

    def matches_file_name(self, source: Source) -> bool:
        return self.file_name is not None and re.search(f"(?:{self.file_name})$", source.name.lower()) is not None


_TEXT_TABLE = ("encoding", *TABLE_SETTINGS)
_TEXT_GRAPH = ("encoding", *GRAPH_SETTINGS)
_PLAIN_GRAPH = ("encoding", "directed", "bipartite")  # its edges have no named attributes
_COMMENTS = r"(?:[#%].*\n\s*+)*+"
_XML_PROLOG = r"(?s)(?:<[?!](?:--.*?--|[^>]*)>\s*)*+"
_PREFACE = r"(?:.*\n){0,8}?"  # exports may start with the provider's name and the date
_EXPORT_GRAPH = "Export it as GraphML, GEXF, Pajek or a CSV edge list."
_EXPORT_RECORDS = "Export the records as RIS or BibTeX."
_EXTRACT = "Extract it first."

DELIMITED_TEXT = Format("delimited text", None, None, delimited.read_delimited, ("delimiter", *_TEXT_TABLE))
PARQUET = Format("Parquet", parquet.SIGNATURE, r"\.parquet|\.pq", parquet.read_parquet, TABLE_SETTINGS)
MATRIX_MARKET = Format(
    "Matrix Market", r"(?i)%+\s*MatrixMarket", r"\.mtx", matrix_market.read_matrix_market, _PLAIN_GRAPH
)

# The first match wins. Binary signatures come first, because a text signature decodes the file.
FORMATS = (
    Format("an Excel workbook", rb"PK\x03\x04", r"\.xls[xm]", excel.read_excel, ("sheet", *TABLE_SETTINGS)),
    PARQUET,
    Format("a legacy Office file (.xls)", rb"\xd0\xcf\x11\xe0", remedy="Save it as .xlsx or CSV."),
    Format("a tar archive", rb"(?s).{257}ustar[\0 ]", remedy=_EXTRACT),
    Format("a Zstandard, 7-Zip or RAR archive", rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a", remedy=_EXTRACT),
    Format("a nested archive", rb"\x1f\x8b|\xfd7zXZ\x00|BZh[1-9]1AY&SY", remedy=_EXTRACT),
    Format("an R data file", rb"RD[XA][23]\n|X\n\x00\x00\x00", remedy="Export it with write.csv."),
    Format("a MATLAB or HDF5 file", rb"MATLAB \d\.\d MAT|\x89HDF"),
    Format("a NumPy, pickle or Feather file", rb"\x93NUMPY|\x80[\x02-\x05]|ARROW1\x00"),
    Format("an SQLite database", rb"SQLite format 3\x00"),
    Format("an SPSS or Stata file", rb"\$FL[23]@|<stata_dta>"),
    Format("a PDF document", rb"%PDF-\d"),
    Format("a Git LFS pointer", r"version https://git-lfs", remedy="Fetch the data with `git lfs pull`."),
    Format("GraphML", _XML_PROLOG + r"<(?:\w+:)?graphml\b", r"\.graphml", xml_graphs.read_graphml, GRAPH_SETTINGS),
    Format("GEXF", _XML_PROLOG + r"<(?:\w+:)?gexf\b", r"\.gexf", xml_graphs.read_gexf, GRAPH_SETTINGS),
    Format("XML or HTML", r"(?i)<\?xml|<!doctype|<!--|<(?:html|table)\b|<\w+ [\w:]+=[\"']|<\w+>\s*<\w+[ >]"),
    MATRIX_MARKET,
    Format(
        "Pajek",
        r"(?i)" + _COMMENTS + r"\*(?:network\b|vertices\s+\d)",
        r"\.net|\.paj",
        pajek.read_pajek,
        ("network", *_PLAIN_GRAPH),
    ),
    Format("GML", _COMMENTS + r"(?:(?:Creator|Version)\s.*\s*)*graph\s*\[", r"\.gml", gml.read_gml, _TEXT_GRAPH),
    Format(
        "JSON",
        r"\{\s*(?:\"(?:[^\"\\]|\\.)*\"\s*:|\}\s*$)|\[\s*(?:\[\s*[\"\d\]-]|\{\s*\"|(?:\"[^\"]*\"|-?\d+)\s*(?:,|\]\s*(?:\n|$)))",
        r"\.json|\.jsonl|\.ndjson|\.hif",
        json_documents.read_json,
        _TEXT_TABLE,
    ),
    Format("Web of Science", r"FN .*\nVR |PT [A-Z]\n[A-Z]{2} ", r"\.ciw|\.isi", tagged.read_wos, BIBLIOGRAPHY_SETTINGS),
    Format("Web of Science", r"PT\tAU\t", None, tagged.read_wos_table, BIBLIOGRAPHY_SETTINGS),
    Format("MEDLINE", r"PMID- ?\d", r"\.nbib|\.medline", tagged.read_medline, BIBLIOGRAPHY_SETTINGS),
    Format("RIS", _PREFACE + r"TY {1,2}- ", r"\.ris", tagged.read_ris, BIBLIOGRAPHY_SETTINGS),
    Format("BibTeX", r"(?:[^@]*\n)?[ \t]*@[A-Za-z]+ ?\{", r"\.bib|\.bibtex", bibtex.read_bibtex, BIBLIOGRAPHY_SETTINGS),
    Format("an EndNote or RefWorks export", r"%0 .*\n%[A-Z] |RT [A-Z].*\n[A-Z][A-Z\d] ", remedy=_EXPORT_RECORDS),
    Format("GDF", r"(?i)nodedef>", r"\.gdf", remedy=_EXPORT_GRAPH),
    Format("UCINET DL", r"(?i)dl[\s,]+(?:n[rcm]?\s*=?\s*\d|format\b)", r"\.dl", remedy=_EXPORT_GRAPH),
    Format("Netdraw VNA", r"(?i)\*(?:node|tie) data", r"\.vna", remedy=_EXPORT_GRAPH),
    Format(
        "Graphviz DOT", r"(?:(?://|#).*\n\s*+)*+(?:strict\s+)?(?:di)?graph\b[^{\n]*\s*\{", None, remedy=_EXPORT_GRAPH
    ),
    Format("DIMACS", r"(?:c\b.*\n\s*+)*+p \w+ \d+ \d+", remedy=_EXPORT_GRAPH),
    Format("a LEDA or Tulip graph", _COMMENTS + r"(?:LEDA\.GRAPH|\(tlp\b)", remedy=_EXPORT_GRAPH),
    Format("a METIS or hMETIS graph", None, r"\.metis|\.hgr", remedy=_EXPORT_GRAPH),
    Format("Trivial Graph Format", r"(?:\d+(?: .*)?\n)++#\n\d+ \d+", r"\.tgf", remedy=_EXPORT_GRAPH),
    Format("ARFF", r"(?i)" + _COMMENTS + r"@relation\s", r"\.arff"),
    Format(
        "SPMF",
        _COMMENTS + r"(?:@CONVERTED_FROM_|@ITEM=|\d[\d -]* -1 -2\s*(?:\n|$))",
        r"\.spmf",
        remedy="Save one itemset a line, without the @ lines and the -1 and -2 markers.",
    ),
    Format(
        "a NetworkX edge list",
        _COMMENTS + r"[^\"{\n]+[ \t,;]\{(?:'[^'\n]*': .*)?\}[ \t]*(?:\n|$)",
        None,
        line_formats.read_attribute_edge_list,
        _TEXT_TABLE,
    ),
    Format(
        "an adjacency list",
        r"#.*\n# GMT \w{3} \w{3} .*\n#",
        r"\.adjlist",
        line_formats.read_adjacency_list,
        ("delimiter", *_TEXT_TABLE),
    ),
    Format("SIF", None, r"\.sif", line_formats.read_sif, _PLAIN_GRAPH),
    Format("GMT", None, r"\.gmt", line_formats.read_gmt, ("encoding",)),
    Format("nverts and simplices files", None, simplices.FILE_NAME, simplices.read_simplices, ("encoding",)),
)


def detect_format(source: Source, has_layout: bool = False) -> Format:
    """Find the format by signature, or else by file name. An explicit layout overrides a file name."""
    for file_format in FORMATS:
        if file_format.matches_signature(source):
            return file_format
    if has_layout:
        return DELIMITED_TEXT
    return next((file_format for file_format in FORMATS if file_format.matches_file_name(source)), DELIMITED_TEXT)


def read_content(path: PathLike, settings: ReadSettings) -> Content:
    """Read a file with the reader of its format."""
    if split_archive.is_archive(path):  # `open_source` would take it for a compressed file
        return split_archive.read_training_edges(path, settings)
    return read_source(open_source(path, settings.encoding), settings)


def read_source(source: Source, settings: ReadSettings) -> Content:
    file_format = detect_format(source, has_layout=settings.layout is not None)
    if file_format.read is None:
        raise LinkprobError(f"{source.path} is {file_format.name}, which is not supported. {file_format.remedy}")
    settings.reject_inapplicable(file_format.settings, f"{source.path}, which is {file_format.name}")
    return file_format.read(source, settings)


def read_grid(file: PathLike | Source, settings: ReadSettings | None = None) -> Grid:
    """Read the cells of a table in any tabular format."""
    settings = settings or ReadSettings()
    source = file if isinstance(file, Source) else open_source(file, settings.encoding)
    content = read_source(source, settings)
    if not isinstance(content, Grid):
        raise LinkprobError(f"{source.path} is not a table. Save it as CSV.")
    return content
