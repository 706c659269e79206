"""The id that leads from a link back to its record in the file."""

import re

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from linkprob.data.column_kinds import is_customer_name, is_id_name
from linkprob.data.readers.settings import ReadSettings, is_column
from linkprob.data.readers.tables.roles import has_role, simplify_name
from linkprob.data.readers.tables.schema import TableSchema
from linkprob.data.readers.tables.table import Table

KEY_SEPARATOR = " / "
_ID_NAME = re.compile(r"(?:record|query|row|cite|citation|bibtex|pubmed)?(?:id|key)|tid|eid|pmid|ut|uu?id|record")


def _rank_column(table: Table, column: int) -> int | None:
    """Lower ranks are better ids."""
    name = table.names[column]
    conditions = [
        simplify_name(name) == "doi",
        bool(_ID_NAME.fullmatch(simplify_name(name))) or (has_role(name, "link") and is_id_name(name)),
        simplify_name(name) in ("title", "name"),
        has_role(name, "link"),
        column == 0 and not is_customer_name(name) and not table.body.compute_fraction(0, table.pool.is_fraction),
    ]
    return conditions.index(True) if any(conditions) else None


def _identifies_rows(table: Table, column: int) -> bool:
    """An export may lack some ids, and list a few records twice."""
    return 2 * len(table.body.get_present_codes(column)) > len(table.body) and not table.body.has_repeats(column)


def infer_id_columns(table: Table, schema: TableSchema, settings: ReadSettings) -> tuple[int, ...]:
    """The columns of the record ids: those that the settings name, the key of the links, or one named like an id."""
    if settings.id is False:
        return ()
    if settings.id is not None and is_column(settings.id):
        return (table.find_column(settings.id),)
    if schema.link_columns:
        return schema.link_columns
    excluded = {*schema.member_columns, schema.time_column, schema.type_column, schema.quantity_column}
    ranks = {column: _rank_column(table, column) for column in range(table.width) if column not in excluded}
    candidates = sorted((rank, column) for column, rank in ranks.items() if rank is not None)
    return next(((column,) for _, column in candidates if _identifies_rows(table, column)), ())


def parse_ids(table: Table, schema: TableSchema) -> pd.Index:
    """The id of each row as text, with "line 7" for a missing one. Without a column of ids, the line numbers."""
    unit = "line" if table.body.delimiter else "row"
    if not schema.id_columns:
        return pd.Index(table.body.lines, name=unit)
    parts = [table.pool.array.take(table.body.get_column(column)) for column in schema.id_columns]
    texts = (
        parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, pa.scalar(KEY_SEPARATOR, parts[0].type))
    )
    names = [table.header.names[column : column + 1] for column in schema.id_columns]
    ids = pd.Index(texts, dtype="str", name=KEY_SEPARATOR.join("".join(name) or "id" for name in names))
    if schema.id_columns == schema.link_columns:
        return ids
    is_missing = table.pool.is_missing[table.body.get_column(schema.id_columns[0])]
    if is_missing.any():
        return ids.where(~is_missing, np.strings.add(f"{unit} ", table.body.lines.astype(str)))
    return ids
