"""Parsing a table into a link set, as its schema describes."""

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa

from linkprob.data.linkset import LinkSet
from linkprob.data.readers.names import is_author_placeholder
from linkprob.data.readers.settings import format_remedy
from linkprob.data.readers.tables.grid import Grid
from linkprob.data.readers.tables.link_context import check_context, parse_context
from linkprob.data.readers.tables.list_cells import ListItems, split_lists
from linkprob.data.readers.tables.record_ids import parse_ids
from linkprob.data.readers.tables.schema import TableSchema, parse_time_column
from linkprob.data.readers.tables.table import Table
from linkprob.data.readers.tables.text_pool import encode_cells
from linkprob.data.readers.tables.values import NEGATIVE_LABELS, TRUE

_PADDING = r"NA|N/A|#N/A|nan|NaN|None|null|NULL|\?"


def _select_items(items: ListItems, mask: np.ndarray) -> ListItems:
    return ListItems(items.rows[mask], items.codes[mask], items.pool)


def _is_padded_with_missing(items: ListItems, is_missing: np.ndarray) -> bool:
    """Whether texts such as NA only ever fill the ends of rows."""
    is_followed_by_name = is_missing[:-1] & ~is_missing[1:] & (items.rows[:-1] == items.rows[1:])
    return bool(np.count_nonzero(is_missing) > 1 and not is_followed_by_name.any())


def _collect_cells(table: Table, schema: TableSchema, notes: list[str]) -> ListItems:
    rows, _, codes = table.body.get_cells(schema.member_columns)
    items = ListItems(rows, codes, table.pool)
    is_table = len(schema.member_columns) > 2 and (table.body.sizes == table.body.sizes[0]).all()
    if not is_table and not table.body.has_r_quoting:
        return items
    is_missing = table.pool.match(_PADDING)[codes]
    if not is_table or not _is_padded_with_missing(items, is_missing):
        is_missing &= table.body.has_r_quoting and table.pool.match("NA")[codes]
    if not is_missing.any():
        return items
    notes.append(f"skipped {np.count_nonzero(is_missing):,} missing values ({table.pool.texts[codes[is_missing][0]]})")
    return _select_items(items, ~is_missing)


def _collect_flags(table: Table, schema: TableSchema) -> ListItems:
    pool = table.pool
    rows, columns, codes = table.body.get_cells(schema.member_columns)
    is_invalid = ~(pool.is_flag | pool.is_number)[codes]
    if is_invalid.any():
        index = is_invalid.argmax()
        raise table.body.build_error(rows[index], f"{pool.texts[codes[index]]!r} is neither true, false nor a count.")
    is_true = pool.match_any(TRUE) | (pool.is_number & ~pool.is_zero & ~pool.is_negative)
    name_codes, name_pool = encode_cells(pa.array(table.names, pa.large_string()))
    return _select_items(ListItems(rows, name_codes[columns], name_pool), is_true[codes])


def collect_members(table: Table, schema: TableSchema, notes: list[str]) -> ListItems:
    if schema.layout == "onehot":
        return _collect_flags(table, schema)
    column = schema.member_columns[0]
    items = (
        split_lists(table, column, schema.list_syntax) if schema.list_syntax else _collect_cells(table, schema, notes)
    )
    if "author" in table.names[column].lower():
        is_placeholder = np.array(list(map(is_author_placeholder, items.pool.texts)))[items.codes]
        if is_placeholder.any():
            notes.append(f"skipped {np.count_nonzero(is_placeholder):,} placeholders for authors")
            items = _select_items(items, ~is_placeholder)
    return items


def _drop_non_positive_rows(table: Table, column: int, items: ListItems, notes: list[str]) -> ListItems:
    """A quantity that is missing or has a unit, such as "2 oz", keeps its row."""
    pool = table.pool
    codes = table.body.get_column(column)
    name = table.names[column]
    is_non_positive = (pool.is_zero | pool.is_negative | pool.match_any(NEGATIVE_LABELS - {"-"}))[codes]
    if not is_non_positive.any():
        return items
    notes.append(
        f"left out {np.count_nonzero(is_non_positive):,} rows whose {name} is 0 or less; "
        f"{format_remedy(quantity=False)} keeps them"
    )
    return _select_items(items, ~is_non_positive[items.rows])


def _assign_rows_to_links(table: Table, schema: TableSchema) -> np.ndarray:
    """The link of each row. Links are numbered in order of their first rows."""
    link_indices = None
    for column in schema.link_columns:
        codes = table.body.get_column(column)
        if not codes.all():
            problem = f"there is no {table.names[column]}, so the row belongs to no link."
            raise table.body.build_error(codes.argmin(), problem)
        link_indices, _ = pd.factorize(codes if link_indices is None else link_indices * len(table.pool) + codes)
    return np.arange(len(table.body)) if link_indices is None else link_indices


def _find_first_rows(link_indices: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(np.maximum.accumulate(link_indices), prepend=-1))


def _build_links(records: Table, schema: TableSchema, items: ListItems, link_indices: np.ndarray) -> LinkSet:
    """`records` has the first row of each link, and `link_indices` the link of each of `items`."""
    sizes = np.bincount(link_indices, minlength=len(records.body))
    vocabulary, members = items.pool.build_vocabulary(items.codes[np.argsort(link_indices, kind="stable")])
    types = None if schema.type_column is None else records.body.get_texts(schema.type_column)
    context = parse_context(records, schema)
    return LinkSet.from_indices(vocabulary, members, sizes, None, types, context, parse_ids(records, schema))


def parse_links(grid: Grid, schema: TableSchema) -> LinkSet:
    """A link's id, time, type and context are those of its first row."""
    table = Table(grid, schema.header)
    notes = [*table.notes, *schema.describe()]
    items = collect_members(table, schema, notes)
    if empty_count := len(table.body) - np.count_nonzero(np.bincount(items.rows)):
        notes.append(f"skipped {empty_count:,} rows with no member")
    if schema.quantity_column is not None:
        items = _drop_non_positive_rows(table, schema.quantity_column, items, notes)
        if not len(items.rows):
            problem = f"no row has a positive {table.names[schema.quantity_column]}."
            raise table.build_error(problem, f"To keep them, add {format_remedy(quantity=False)}.")
    if not len(items.rows):
        raise table.build_error("no row has a member.", "Check the layout and the columns.")

    has_member = np.bincount(items.rows, minlength=len(table.body)) > 0
    if not has_member.all():
        table = table.select(has_member)
        items = items._replace(rows=(has_member.cumsum() - 1)[items.rows])
    link_indices = _assign_rows_to_links(table, schema)
    first_rows = _find_first_rows(link_indices)
    records = table.select(first_rows)
    links = _build_links(records, schema, items, link_indices[items.rows])
    links.times = parse_time_column(records, schema, notes)
    links.notes[:0] = notes
    if schema.context_columns:
        check_context(links, table, schema, link_indices, first_rows)
    return links


def parse_queries(grid: Grid, schema: TableSchema) -> LinkSet:
    """Like `parse_links`, but a record without members is kept, a missing time is NaN, and context is not checked."""
    table = Table(grid, schema.header)
    notes: list[str] = []
    items = collect_members(table, schema, notes)
    if schema.quantity_column is not None:
        items = _drop_non_positive_rows(table, schema.quantity_column, items, notes)
    link_indices = _assign_rows_to_links(table, schema)
    records = table.select(_find_first_rows(link_indices))
    links = _build_links(records, schema, items, link_indices[items.rows])
    if schema.time_column is not None:
        links.times = records.parse_times(schema.time_column, schema.day_first)
    links.notes = [*schema.describe(), *notes]
    return links
