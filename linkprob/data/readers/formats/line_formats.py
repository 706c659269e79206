"""Text formats with one record a line and fixed roles for its cells: GMT, SIF and NetworkX's lists."""

import ast
import re
from dataclasses import replace
from functools import cache
from itertools import compress

lazy import pandas as pd

from linkprob.data.linkset import LinkSet
from linkprob.data.readers.formats.delimited import split_delimited
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.source import Source
from linkprob.data.readers.tables.grid import Grid
from linkprob.data.readers.tables.list_cells import LITERAL_ERRORS
from linkprob.errors import LinkprobError

_ATTRIBUTE_EDGE = re.compile(r"([^{]+)([ \t,;])(\{.*\})")
_NUMPY_SCALAR = re.compile(r"\bnp\.\w+\(([^()]*)\)")


def read_gmt(source: Source, settings: ReadSettings) -> LinkSet:
    """Gene sets: a name, a description and the members, separated by tabs."""
    member_lists = []
    set_names = []
    for line_number, line in enumerate(source.text.split("\n"), 1):
        if line.strip() and not line.startswith("#"):
            if "\t" not in line:
                raise LinkprobError(f"{source.path}, line {line_number}: a GMT line needs tabs between its cells.")
            set_name, _, *cells = map(str.strip, line.split("\t"))
            set_names.append(set_name)
            member_lists.append(list(filter(None, cells)))
    links = LinkSet(filter(None, member_lists), ids=pd.Index(compress(set_names, member_lists), name="set"))
    if not len(links):
        raise LinkprobError(f"{source.path} has no GMT set with members.")
    links.notes.insert(0, "GMT gene sets")
    if empty_count := len(member_lists) - len(links):
        links.notes.append(f"skipped {empty_count:,} sets with no member")
    return links


def read_sif(source: Source, settings: ReadSettings) -> Grid:
    """Cytoscape's interactions: a source, a relation and any number of targets. Relations are merged."""
    delimiter = "\t" if "\t" in source.text else None
    rows = [line.strip().split(delimiter) for line in source.text.rstrip().split("\n")]
    for line_number, row in enumerate(rows, 1):
        if len(row) == 2:
            raise LinkprobError(
                f"{source.path}, line {line_number}: a SIF line needs a source, a relation and a target."
            )
    grid = Grid.from_rows(source.path, [row[:1] + row[2:] for row in rows], "SIF")
    return replace(grid, has_header=False, layout="adjacency")


def read_adjacency_list(source: Source, settings: ReadSettings) -> Grid:
    """A node and its neighbors on each line. Every line that starts with # is a comment."""
    text = re.sub(r"(?m)^#(?=\S)", "# ", source.text)
    return replace(split_delimited(source, text, settings.delimiter), has_header=False, layout="adjacency")


def _parse_attributes(text: str) -> dict[str, object]:
    attributes = ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", text))
    if not isinstance(attributes, dict):
        raise ValueError(text)
    return {str(key): value for key, value in attributes.items()}


def read_attribute_edge_list(source: Source, settings: ReadSettings) -> Grid:
    """The default of `networkx.write_edgelist`: two nodes and a dict. Each attribute becomes a column."""
    parse_attributes = cache(_parse_attributes)
    records = []
    for line_number, line in enumerate(source.text.split("\n"), 1):
        if not line.strip() or line.startswith("#"):
            continue
        match = _ATTRIBUTE_EDGE.fullmatch(line.strip())
        try:
            if match is None:
                raise ValueError(line)
            start, end = match[1].split(match[2].strip(" ") or None)
            attributes = parse_attributes(match[3])
        except LITERAL_ERRORS as error:
            raise LinkprobError(
                f"{source.path}, line {line_number}: expected two names and a dict of attributes. "
                "If names contain spaces, write the edge list with tabs."
            ) from error
        ends = {"source": start, "target": end}
        records.append(ends | attributes | ends)
    if any("weight" in record for record in records):
        records = [record | {"weight": record.get("weight", 1)} for record in records]  # NetworkX's default
    return Grid.from_records(source.path, records, "a NetworkX edge list")
