"""Pajek networks (.net) and projects (.paj). NetworkX reads neither two-mode files nor several sections of edges."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.limits import check_declared_nodes
from linkprob.data.readers.names import disambiguate_labels
from linkprob.data.readers.settings import ReadSettings, format_remedy
from linkprob.data.readers.source import Source
from linkprob.data.vocabulary import Vocabulary
from linkprob.errors import LinkprobError

_VERTEX = re.compile(r'(\d+)(?:\s+(?:"([^"]*)"|(\S+)))?')
_VERTEX_COUNTS = re.compile(r"(\d{1,30})(?:\s+(\d{1,30}))?")
_RELATION_PREFIX = re.compile(r"^\d+\s*:\s*")
_EDGE_SECTIONS = ("arcs", "edges", "arcslist", "edgeslist", "matrix")
# These objects of a project have a *Vertices section of their own.
_OTHER_OBJECTS = ("partition", "vector", "permutation", "cluster", "hierarchy")


class _Section(NamedTuple):
    keyword: str
    arguments: str
    lines: list[tuple[int, str]]  # line number and text


@dataclass
class _PajekNetwork:
    name: str
    sections: list[_Section] = field(default_factory=list)


class _Entry(NamedTuple):
    source: int
    target: int
    weight: float | None
    line: int


def _split_networks(source: Source) -> list[_PajekNetwork]:
    networks = [_PajekNetwork("")]
    is_in_network = True
    section = _Section("", "", [])
    for line_number, raw_line in enumerate(source.text.split("\n"), 1):
        line = raw_line.strip()
        if heading := re.match(r"\*\s*([A-Za-z]+)\s*(.*)", line):
            section = _Section(heading[1].lower(), heading[2], [])
            if section.keyword == "network":
                networks.append(_PajekNetwork(section.arguments.strip('"')))
                is_in_network = True
            elif section.keyword in _OTHER_OBJECTS:
                is_in_network = False
            elif is_in_network and section.keyword == "vertices":
                if networks[-1].sections:
                    networks.append(_PajekNetwork(""))
                networks[-1].sections.append(section)
            elif is_in_network and section.keyword in _EDGE_SECTIONS and networks[-1].sections:
                networks[-1].sections.append(section)
        elif line and not line.startswith(("%", "#")):
            section.lines.append((line_number, line))
    return [network for network in networks if network.sections]


def _select_network(source: Source, selection: str | int | None) -> _PajekNetwork:
    networks = _split_networks(source)
    if not networks:
        raise LinkprobError(
            f"Cannot read {source.path} as Pajek: there is no *Vertices line. "
            f"If it is a plain edge list, add {format_remedy(layout='edges')}."
        )
    if selection is None and len(networks) == 1:
        return networks[0]
    by_number = {str(number): network for number, network in enumerate(networks, 1)}
    choices = by_number | {network.name: network for network in networks}
    if selection is None or str(selection) not in choices:
        listing = ", ".join(f"{number} {network.name!r}" for number, network in by_number.items())
        raise LinkprobError(
            f"{source.path} has the networks {listing}. Choose one by name or number, as in {format_remedy(network=1)}."
        )
    return choices[str(selection)]


def _parse_names(source: Source, vertices: _Section, vertex_count: int) -> list[str]:
    labels = list(map(str, range(1, vertex_count + 1)))
    for line_number, line in vertices.lines:
        match = _VERTEX.match(line)
        if not match or not 1 <= float(match[1]) <= vertex_count:
            raise LinkprobError(
                f"{source.path}, line {line_number}: expected a vertex number from 1 to {vertex_count}."
            )
        labels[int(match[1]) - 1] = match[2] or match[3] or match[1]
    return disambiguate_labels(labels, range(1, vertex_count + 1))


def _parse_edge_section(source: Source, section: _Section, vertex_count: int) -> list[_Entry]:
    entries = []
    is_list = section.keyword.endswith("list")
    for line_number, line in section.lines:
        tokens = _RELATION_PREFIX.sub("", line).split()
        has_weight = not is_list and len(tokens) > 2 and tokens[2][0] in "0123456789.+-"
        try:
            start, *ends = map(int, tokens if is_list else [tokens[0], tokens[1]])
            weight = float(tokens[2]) if has_weight else None
        except (ValueError, IndexError) as error:
            raise LinkprobError(f"{source.path}, line {line_number}: {line!r} is not a Pajek edge.") from error
        for vertex in (start, *ends):
            if not 1 <= vertex <= vertex_count:
                raise LinkprobError(
                    f"{source.path}, line {line_number}: vertex {vertex} is outside the range 1 to {vertex_count}."
                )
        entries += [_Entry(start - 1, end - 1, weight, line_number) for end in ends]
    return entries


def _parse_matrix(source: Source, section: _Section, vertex_count: int, first_mode_count: int) -> np.ndarray:
    """A two-mode matrix has a row for each vertex of the first mode and a column for each of the second."""
    shape = (first_mode_count or vertex_count, vertex_count - first_mode_count)
    try:
        return np.array(" ".join(line for _, line in section.lines).split(), dtype=float).reshape(shape)
    except ValueError as error:
        raise LinkprobError(f"{source.path}: *Matrix must hold {shape[0]} × {shape[1]} numbers.") from error


def _parse_section(
    source: Source, section: _Section, vertex_count: int, first_mode_count: int
) -> tuple[list[_Entry], bool]:
    """The section's edges, and whether they are directed. A symmetric matrix is undirected."""
    if section.keyword != "matrix":
        return _parse_edge_section(source, section, vertex_count), section.keyword.startswith("arcs")
    matrix = _parse_matrix(source, section, vertex_count, first_mode_count)
    is_symmetric = not first_mode_count and np.array_equal(matrix, matrix.T)
    entries = [
        _Entry(row, column + first_mode_count, matrix[row, column], section.lines[min(row, len(section.lines) - 1)][0])
        for row, column in np.argwhere(np.triu(matrix) if is_symmetric else matrix).tolist()
    ]
    return entries, not is_symmetric


def read_pajek(source: Source, settings: ReadSettings) -> EdgeList:
    """The relations of a multirelational network are merged."""
    vertices, *sections = _select_network(source, settings.network).sections
    counts = _VERTEX_COUNTS.match(vertices.arguments)
    if not counts or int(counts[2] or 0) > int(counts[1]):
        raise LinkprobError(
            f"Cannot read {source.path} as Pajek: '*Vertices {vertices.arguments}' is not a valid count."
        )
    vertex_count = int(counts[1])
    first_mode_count = int(counts[2] or 0)
    check_declared_nodes(source.path, vertex_count, len(source.content))

    entries: list[_Entry] = []
    directions: list[bool] = []
    for section in sections:
        section_entries, is_directed = _parse_section(source, section, vertex_count, first_mode_count)
        entries += section_entries
        directions += [is_directed] * len(section_entries)
    pairs = np.array([(entry.source, entry.target) for entry in entries], dtype=np.int64).reshape(-1, 2).T
    edges = EdgeList(Vocabulary(list(_parse_names(source, vertices, vertex_count))), pairs, notes=["Pajek"])
    edges.lines = np.array([entry.line for entry in entries])
    if any(entry.weight is not None for entry in entries):
        edges.weights = np.array([1 if entry.weight is None else entry.weight for entry in entries], dtype=float)
    edges.directed = any(directions)
    has_matrix = any(section.keyword == "matrix" for section in sections)
    if edges.directed or (has_matrix and not first_mode_count):
        edges.is_undirected = ~np.array(directions, dtype=bool)
    if 0 < first_mode_count < vertex_count:
        edges.is_second_kind = np.arange(vertex_count) >= first_mode_count
    relations = {section.arguments for section in sections if section.arguments.startswith(":")}
    if len(relations) > 1:
        edges.notes.append(f"merged {len(relations)} relations")
    return edges
