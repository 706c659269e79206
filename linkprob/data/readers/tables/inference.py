"""Schema inference for any table, and parsing by schema."""

from typing import Literal

import numpy as np

from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.tables.edge_inference import infer_adjacency_schema, infer_edge_schema, is_adjacency_list
from linkprob.data.readers.tables.edge_parsing import parse_adjacency_list, parse_edges
from linkprob.data.readers.tables.grid import Grid
from linkprob.data.readers.tables.header import find_header
from linkprob.data.readers.tables.link_inference import infer_link_schema
from linkprob.data.readers.tables.matrix import infer_matrix_schema, parse_matrix
from linkprob.data.readers.tables.schema import TableSchema
from linkprob.data.readers.tables.table import Table
from linkprob.errors import LinkprobError


def build_pair_table(grid: Grid, has_header: bool | None) -> Table:
    """A table of pairs. Without a header, any leading rows of one cell are titles."""
    header = find_header(grid, has_header)
    if not header.names and grid.sizes.max() > 1:
        title_count = int(np.argmax(grid.sizes > 1))
        header = header._replace(title_row_count=title_count, first_data_row=title_count)
    return Table(grid, header)


def _infer_network_schema(grid: Grid, settings: ReadSettings) -> TableSchema:
    has_given_ends = settings.source is not None or settings.target is not None
    layout = settings.layout or grid.layout or ("edges" if has_given_ends else None)
    if layout in (None, "matrix") and (schema := infer_matrix_schema(grid, settings)):
        return schema
    if layout == "matrix":
        raise LinkprobError(f"{grid.path} has too few rows or columns for a matrix.")
    if layout == "adjacency":
        return infer_adjacency_schema(Table(grid, find_header(grid, settings.header or False)), settings)
    table = build_pair_table(grid, settings.header)
    if layout is None and not table.has_header and is_adjacency_list(grid):
        return infer_adjacency_schema(Table(grid, find_header(grid, False)), settings)
    return infer_edge_schema(table, settings)


def infer_schema(
    grid: Grid, task: Literal["completion", "prediction"], settings: ReadSettings | None = None
) -> TableSchema:
    """Infer a table's layout and the roles of its columns.

    Args:
        grid: The cells, from `detection.read_grid`.
        task: "completion" for a link set, or "prediction" for a network.
        settings: Settings that override inference.

    Returns:
        The schema that parsing follows.

    Raises:
        LinkprobError: The table is ambiguous. The message names the settings that resolve it.
    """
    settings = settings or ReadSettings()
    if task == "prediction":
        return _infer_network_schema(grid, settings)
    return infer_link_schema(Table(grid, find_header(grid, settings.header)), settings)


def parse_network_table(grid: Grid, schema: TableSchema) -> EdgeList:
    parsers = {"edges": parse_edges, "matrix": parse_matrix, "adjacency": parse_adjacency_list}
    return parsers[schema.layout](grid, schema)
