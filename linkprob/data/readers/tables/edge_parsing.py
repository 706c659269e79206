"""Parsing an edge list or an adjacency list, as its schema describes."""

import numpy as np
lazy import pyarrow.compute as pc

from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.settings import format_remedy
from linkprob.data.readers.tables.edge_columns import parse_labels
from linkprob.data.readers.tables.grid import Grid
from linkprob.data.readers.tables.schema import TableSchema, parse_time_column
from linkprob.data.readers.tables.table import Table
from linkprob.data.readers.tables.text_pool import EncodedCells, TextPool, encode_cells


def _build_bipartite(pool: TextPool, kinds: tuple[str, str], sources: np.ndarray, targets: np.ndarray) -> EdgeList:
    first, source_indices = pool.build_vocabulary(sources)
    second, target_indices = pool.build_vocabulary(targets)
    pairs = np.stack([source_indices, target_indices])
    return EdgeList.from_bipartite(kinds, list(map(str, first.names)), list(map(str, second.names)), pairs)


def _remove_float_suffixes(ends: EncodedCells) -> EncodedCells:
    """pandas writes a column of integers as 7.0 if it had a gap. Such an id is the other column's 7."""
    is_integer = ends.pool.is_integer[ends.codes].all(axis=1)
    if is_integer.sum() != 1 or not ends.pool.match(r"\d+\.0")[ends.codes[~is_integer]].all():
        return ends
    new_codes, pool = encode_cells(pc.replace_substring_regex(ends.pool.array, r"\.0$", ""))
    return EncodedCells(new_codes[ends.codes], pool)


def encode_ends(table: Table, end_columns: tuple[int, ...]) -> EncodedCells:
    """The codes [2, row_count] of the sources and the targets."""
    codes = np.stack(list(map(table.body.get_column, end_columns)))
    lacks_end = table.pool.match("NA|" if table.body.has_r_quoting else "")[codes].any(axis=0)
    if lacks_end.any():
        problem = f"a pair needs two names. List nodes that have no edge in {format_remedy(nodes='FILE')}."
        raise table.body.build_error(lacks_end.argmax(), problem)
    return _remove_float_suffixes(EncodedCells(codes, table.pool))


def parse_edges(grid: Grid, schema: TableSchema) -> EdgeList:
    table = Table(grid, schema.header)
    (sources, targets), pool = encode_ends(table, schema.end_columns)
    if schema.bipartite:
        source_name, target_name = (table.names[column] for column in schema.end_columns)
        edges = _build_bipartite(pool, (source_name, target_name), sources, targets)
    else:
        vocabulary, indices = pool.build_vocabulary(np.column_stack([sources, targets]).ravel())
        edges = EdgeList(vocabulary, indices.reshape(-1, 2).T)
    edges.notes = [*table.notes, *schema.describe()]
    edges.lines = table.body.lines
    edges.directed = schema.directed
    edges.times = parse_time_column(table, schema, edges.notes)
    if schema.label_column is not None:
        remedy = f"To take every row as an edge, add {format_remedy(label=False)}."
        edges.labels = parse_labels(table, schema.label_column, remedy)
    if schema.weight_column is not None:
        remedy = f"To take every row as an edge, add {format_remedy(weight=False)}."
        edges.weights = table.parse_numbers(schema.weight_column, remedy)
    if schema.direction_column is not None:
        edges.is_undirected = ~table.pool.match_any({"directed"})[table.body.get_column(schema.direction_column)]
        edges.directed = not edges.is_undirected.all()
        if not edges.directed:
            edges.is_undirected = None
    return edges


def parse_adjacency_list(grid: Grid, schema: TableSchema) -> EdgeList:
    """The first cell of a row is a node, and the others are its neighbors."""
    table = Table(grid, schema.header)
    body = table.body
    rows, columns, codes = body.get_cells()
    nodes = body.get_column(0)
    is_invalid = (nodes == 0) | table.pool.match(r".*:")[nodes]
    is_attribute = table.pool.match(r"\{.*")[codes]
    is_invalid[rows[is_attribute]] = True
    if is_invalid.any():
        problem = "a row of an adjacency list must hold only a node and its neighbors, without colons or attributes."
        raise body.build_error(is_invalid.argmax(), problem)
    is_neighbor = columns > 0
    neighbor_rows = rows[is_neighbor]
    if schema.bipartite:
        first, row_indices = table.pool.build_vocabulary(nodes)
        second, neighbor_indices = table.pool.build_vocabulary(codes[is_neighbor])
        pairs = np.stack([row_indices[neighbor_rows], neighbor_indices])
        edges = EdgeList.from_bipartite(
            ("row", "column"), list(map(str, first.names)), list(map(str, second.names)), pairs
        )
    else:
        vocabulary, indices = table.pool.build_vocabulary(codes)
        row_indices = indices[~is_neighbor]
        edges = EdgeList(vocabulary, np.stack([row_indices[neighbor_rows], indices[is_neighbor]]))
    edges.notes = [*table.notes, *schema.describe()]
    edges.directed = schema.directed
    return edges
