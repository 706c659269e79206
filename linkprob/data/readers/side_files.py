"""Lists and tables that accompany the main data: nodes, pairs and covariates."""

from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path

import numpy as np
lazy import pandas as pd

from linkprob.data.network_base import validate_covariate_count
from linkprob.data.readers.blocks import open_blocks
from linkprob.data.readers.detection import DELIMITED_TEXT, detect_format, read_grid
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.source import Source
from linkprob.data.readers.tables.edge_columns import (
    find_end_columns,
    find_label_columns,
    may_hold_unknown_labels,
    parse_labels,
)
from linkprob.data.readers.tables.edge_parsing import encode_ends
from linkprob.data.readers.tables.grid import EmptyTableError
from linkprob.data.readers.tables.header import find_header
from linkprob.data.readers.tables.inference import build_pair_table
from linkprob.data.readers.tables.roles import is_label_name, simplify_name
from linkprob.data.readers.tables.table import Table
from linkprob.data.readers.tables.typed_columns import parse_typed_column
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError
from linkprob.validation import PathLike

_LABEL_HINT = "Recode or remove the column."
_SIGNED_NAMES = ("weight", "value", "rating")


def _get_names(table: Table, column: int) -> list[str]:
    codes = table.body.get_column(column)
    if not codes.all():
        raise table.body.build_error(codes.argmin(), f"there is no name in column {table.names[column]}.")
    return table.pool.texts[codes].tolist()


def _find_node_column(table: Table, known: Set[Name]) -> int:
    """The first of the columns that name the most nodes of the network."""
    return max(range(table.width), key=lambda column: len(known & set(table.body.get_texts(column))))


def read_nodes(path: PathLike, known: Set[Name]) -> list[str]:
    """Read one name a line, or a table with a column of names.

    Args:
        path: The file.
        known: The names in the main data, which identify the delimiter and the column.
    """
    grid = read_grid(path)
    if grid.delimiter and Path(path).suffix.lower() in ("", ".txt"):
        lines = read_grid(path, ReadSettings(delimiter="tab"))
        if not known.isdisjoint(lines.get_texts(0)):  # whole lines are names, spaces and commas included
            grid = lines
    table = Table(grid, find_header(grid, None if known.isdisjoint(grid.get_row(0)) else False))
    return _get_names(table, _find_node_column(table, known))


def read_covariates(path: PathLike, known: Set[Name]) -> pd.DataFrame:
    """Read a table with a header and a row for each node.

    Args:
        path: The file.
        known: The names in the main data, which identify the column of nodes.

    Returns:
        The other named columns, indexed by node.
    """
    grid = read_grid(path)
    table = Table(grid, find_header(grid, True))
    validate_covariate_count(table.width - 1)
    node_column = _find_node_column(table, known)
    columns = [column for column in table.data_columns if column != node_column]
    values = {table.names[column]: parse_typed_column(table, column, keep_codes=False) for column in columns}
    return pd.DataFrame(values, _get_names(table, node_column))


def _parse_pairs(table: Table, ends: tuple[int, int]) -> pd.DataFrame:
    (sources, targets), pool = encode_ends(table, ends)
    return pd.DataFrame({"source": pool.get_texts(sources), "target": pool.get_texts(targets)}, table.body.lines)


def _find_pair_columns(table: Table) -> tuple[int, int]:
    try:
        return find_end_columns(table, ReadSettings())
    except LinkprobError as error:  # its remedies are settings of the main data
        remedy = "Add a header that names the columns source and target."
        raise table.build_error("cannot tell which two columns hold the pairs.", remedy) from error


def _read_pair_table(path: PathLike, has_header: bool | None) -> tuple[Table, tuple[int, int], pd.DataFrame]:
    table = build_pair_table(read_grid(path), has_header)
    ends = _find_pair_columns(table)
    return table, ends, _parse_pairs(table, ends)


def iterate_pairs(path: PathLike) -> Iterator[tuple[pd.DataFrame, float]]:
    """Yield the result of `read_pairs` in blocks of rows, each with the fraction of the file that has been read."""
    blocks = open_blocks(Path(path).expanduser(), None)
    head = None if blocks is None else blocks.read_head()
    if blocks is None or head is None or (isinstance(head, Source) and detect_format(head) is not DELIMITED_TEXT):
        yield read_pairs(path), 1.0
        return
    grid = read_grid(head) if isinstance(head, Source) else head
    table = build_pair_table(grid, None)
    ends = _find_pair_columns(table)
    for block in blocks.iterate(grid, table.header.first_data_row):
        with suppress(EmptyTableError):
            yield _parse_pairs(Table(block.grid, table.header), ends), block.fraction


def read_pairs(path: PathLike, with_values: bool = False) -> pd.DataFrame:
    """Read a table of pairs.

    Args:
        path: The file.
        with_values: Whether to return the other columns too. The table must then have a header.

    Returns:
        The columns source and target, indexed by line number.
    """
    table, ends, pairs = _read_pair_table(path, with_values or None)
    if with_values:
        for column in table.data_columns:
            if column not in ends:
                pairs[table.names[column]] = parse_typed_column(table, column, keep_codes=False)
    return pairs


def _parse_test_labels(table: Table, ends: tuple[int, int]) -> np.ndarray | None:
    """A test file has no settings, so a column that may hold labels is either used or refused."""
    others = [column for column in table.data_columns if column not in ends]
    candidates = [column for column in find_label_columns(table, ends) if not table.body.is_row_number(column, 3)]
    named = [column for column in candidates if is_label_name(table.names[column])]
    named = named or [column for column in table.find_role_columns("label") if column in others]
    candidates = named or candidates
    if len(candidates) > 1:
        listing = " and ".join(table.names[column] for column in candidates)
        raise table.build_error(f"columns {listing} may each hold labels.", "Keep one, and name it label.")
    if candidates:
        return parse_labels(table, candidates[0], _LABEL_HINT)

    described = table.find_role_columns("time", "type", "id")
    for column in others:
        is_weight = not table.has_header or simplify_name(table.names[column]) in _SIGNED_NAMES
        if is_weight and column > min(ends) and table.body.compute_fraction(column, table.pool.is_number) == 1:
            weights = table.parse_numbers(column)
            if not (weights >= 0).all():
                problem = f"column {table.names[column]} has a negative or missing value, which may mark a non-link."
                raise table.body.build_error((weights >= 0).argmin(), f"{problem} {_LABEL_HINT}")
            return None if weights.all() else weights > 0
        is_text = not table.body.holds_values(column) or is_label_name(table.names[column])
        if column not in described and is_text and may_hold_unknown_labels(table, column):
            return parse_labels(table, column, _LABEL_HINT)
    return None


def read_test_pairs(path: PathLike, with_queries: bool = False) -> pd.DataFrame:
    """Read the pairs of a test file, with their labels if it has any.

    Args:
        path: The file. Labels may be in any column, spelled 1/0, 1/-1, pos/neg, true/false or yes/no.
        with_queries: Whether to return any column named query too, as text.

    Returns:
        The columns source, target and optionally a boolean label, indexed by line number.

    Raises:
        LinkprobError: A column may hold labels but cannot be interpreted.
    """
    table, ends, pairs = _read_pair_table(path, None)
    query_columns = [column for column, name in enumerate(table.names) if with_queries and name.lower() == "query"]
    if query_columns:
        pairs["query"] = _get_names(table, query_columns[0])
    labels = _parse_test_labels(table, ends)
    return pairs if labels is None else pairs.assign(label=labels)
