"""The context of the links in a table."""

from itertools import combinations

import numpy as np
lazy import pandas as pd

from linkprob.data.column_kinds import ColumnKind, classify_column, is_customer_name
from linkprob.data.columns import RESERVED_COLUMNS
from linkprob.data.context_checks import find_inconsistent_links, reject_derived_column
from linkprob.data.linkset import LinkSet
from linkprob.data.readers.settings import ReadSettings, format_remedy
from linkprob.data.readers.tables.schema import TableSchema
from linkprob.data.readers.tables.table import Table
from linkprob.data.readers.tables.typed_columns import parse_typed_column
from linkprob.errors import LinkprobError, format_setting

MAX_SUMMED_COLUMNS = 6


def infer_context_columns(table: Table, schema: TableSchema, settings: ReadSettings) -> tuple[int, ...]:
    """The columns that the settings name, or else a customer column. The time is context without being listed."""
    if settings.context is False:
        return ()
    if not settings.infers_context:
        columns = dict.fromkeys(map(table.find_column, settings.context_columns))
        if not columns.keys().isdisjoint(schema.member_columns):
            remedy = f"Change {format_setting('data.context')}."
            raise table.build_error("the column of members cannot be context.", remedy)
        return tuple(column for column in columns if column != schema.time_column)
    members = set(schema.member_columns)
    columns_by_name = {name: column for column, name in enumerate(table.header.names) if column not in members}
    names = [name for name in columns_by_name if is_customer_name(name)]
    candidates = [columns_by_name[name] for name in sorted(names, key=lambda name: "name" in name.lower())]
    # A customer that is the whole key has one link, and so no history.
    return tuple(column for column in candidates if (column,) != schema.link_columns)[:1]


def _sum_numeric_columns(table: Table, schema: TableSchema, link_indices: np.ndarray) -> dict[str, np.ndarray]:
    """What a basket's total or count may have been computed from: prices, quantities and their products."""
    excluded = (*schema.link_columns, *schema.member_columns, *schema.context_columns, schema.time_column)
    columns = [column for column in table.data_columns if column not in excluded and table.body.holds_values(column)]
    values = {
        table.names[column]: np.nan_to_num(table.pool.numbers[table.body.get_column(column)])
        for column in columns[:MAX_SUMMED_COLUMNS]
    }
    totals = {f"the sum of {name}": np.bincount(link_indices, values[name]) for name in values}
    for first, second in combinations(values, 2):
        totals[f"the sum of {first} × {second}"] = np.bincount(link_indices, values[first] * values[second])
    return totals


def get_context_name(table: Table, column: int) -> str:
    """The column's name in `LinkSet.context`, which reserves a few."""
    name = table.names[column]
    return f"link_{name}" if name in RESERVED_COLUMNS else name


def parse_context(table: Table, schema: TableSchema) -> pd.DataFrame | None:
    """The context of each row of `table`."""
    if not schema.context_columns:
        return None
    columns = schema.context_columns
    return pd.DataFrame({get_context_name(table, column): parse_typed_column(table, column) for column in columns})


def _check_columns(
    links: LinkSet, table: Table, schema: TableSchema, link_indices: np.ndarray, first_rows: np.ndarray
) -> None:
    assert links.context is not None
    incidence = links.to_scipy()
    for column in schema.context_columns:
        name = get_context_name(table, column)
        codes = table.body.get_column(column)
        codes = np.where(table.pool.is_missing[codes], -1, codes)
        links.clear_context(name, find_inconsistent_links(name, codes, link_indices, first_rows))
        has_totals = schema.link_columns and classify_column(links.context[name]) is ColumnKind.NUMBER
        totals = _sum_numeric_columns(table, schema, link_indices) if has_totals else {}
        reject_derived_column(links.context[name], incidence, links.vocabulary.names, totals)


def check_context(
    links: LinkSet, table: Table, schema: TableSchema, link_indices: np.ndarray, first_rows: np.ndarray
) -> None:
    """Refuse requested context that would give the answer away, and drop such context if it was inferred.

    Args:
        links: The parsed links, with the context of their first rows.
        table: The rows that the links were built from.
        link_indices: [row_count], the link of each row.
        first_rows: [link_count], the first row of each link.
    """
    names = ", ".join(get_context_name(table, column) for column in schema.context_columns)
    try:
        _check_columns(links, table, schema, link_indices, first_rows)
    except LinkprobError as error:
        if schema.requires_context:
            raise LinkprobError(f"{table.path}: {error}") from error
        links.context = None
        links.notes.append(f"no context from {names}, because it varies within links or names their members")
    else:
        remedy = "" if schema.requires_context else f"; {format_remedy(context=False)} leaves it out"
        links.notes.append(f"context from {names}{remedy}")
