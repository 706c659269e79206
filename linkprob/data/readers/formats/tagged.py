"""Bibliographies with a tag before each value: RIS, Web of Science and MEDLINE."""

import re
from collections.abc import Collection

from linkprob.data.linkset import LinkSet
from linkprob.data.readers.formats.bibliography import Dialect, Record, build_links, split_at
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.source import Source


def _split_values(field: str, values: list[str], separator: str | None) -> list[str]:
    return split_at(values, separator or ";")


_RIS = Dialect(
    "RIS",
    {
        "authors": ("AU", "A1"),
        "keywords": ("KW",),
        "year": ("PY", "Y1", "DA"),
        "type": ("TY",),
        "id": ("DO", "ID", "AN"),
    },
    _split_values,
)
_WOS = Dialect(
    "Web of Science",
    {
        "authors": ("AU", "AF"),
        "keywords": ("DE",),
        "year": ("PY", "EY", "EA"),
        "type": ("DT", "PT"),
        "id": ("DI", "UT"),
    },
    _split_values,
)
_MEDLINE = Dialect(
    "MEDLINE",
    {"authors": ("FAU", "AU"), "keywords": ("OT",), "year": ("DP",), "type": ("PT",), "id": ("PMID",)},
    _split_values,
)

_RIS_LINE = re.compile(r"([A-Z][A-Z0-9]) {1,2}-(?: (.*))?")
_WOS_LINE = re.compile(r"([A-Z][A-Z0-9])(?: (.*))?")
_MEDLINE_LINE = re.compile(r"([A-Z]{2,4}) {0,2}- ?(.*)")
# In these fields a continuation line is another value. In all others it continues the last value.
_RIS_LIST_TAGS = ("AU", "A1", "KW")
_WOS_LIST_TAGS = ("AU", "AF", "BA", "BF", "BE", "CA", "GP", "ED", "C1", "CR")


def _parse_records(text: str, tag_line: re.Pattern[str], start_tag: str, list_tags: Collection[str]) -> list[Record]:
    records: list[Record] = []
    record: dict[str, list[str]] = {}  # discarded until the first start tag, and after each end tag
    tag = ""
    for line in text.replace("\u00a0", " ").split("\n"):
        if match := tag_line.fullmatch(line.rstrip()):
            tag = match[1]
            if tag in (start_tag, "ER"):
                record = {}
            if tag == start_tag:
                records.append(record)
            record.setdefault(tag, []).append((match[2] or "").strip())
        elif tag in list_tags:
            record[tag].append(line.strip())
        elif tag and line.strip():
            record[tag][-1] += f" {line.strip()}"
    return records


def read_ris(source: Source, settings: ReadSettings) -> LinkSet:
    return build_links(source.path, _parse_records(source.text, _RIS_LINE, "TY", _RIS_LIST_TAGS), _RIS, settings)


def read_medline(source: Source, settings: ReadSettings) -> LinkSet:
    return build_links(source.path, _parse_records(source.text, _MEDLINE_LINE, "PMID", ()), _MEDLINE, settings)


def read_wos(source: Source, settings: ReadSettings) -> LinkSet:
    return build_links(source.path, _parse_records(source.text, _WOS_LINE, "PT", _WOS_LIST_TAGS), _WOS, settings)


def read_wos_table(source: Source, settings: ReadSettings) -> LinkSet:
    """The tab-delimited export, which has tags as its header and no quoting."""
    tags, *rows = (line.split("\t") for line in source.text.split("\n") if line.strip())
    records = [{tag: [value] for tag, value in zip(tags, row, strict=False) if value} for row in rows if row != tags]
    return build_links(source.path, records, _WOS, settings)
