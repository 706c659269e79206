"""Schema inference for a file of queries. It is small and has no statistics, but a model's entities identify it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from linkprob.data.column_kinds import is_customer_name
from linkprob.data.readers.names import KnownNames
from linkprob.data.readers.settings import ReadSettings, is_column, list_columns
from linkprob.data.readers.tables import roles
from linkprob.data.readers.tables.grid import Grid
from linkprob.data.readers.tables.header import Header, find_header
from linkprob.data.readers.tables.link_context import get_context_name
from linkprob.data.readers.tables.link_inference import add_optional_columns, find_leading_columns, infer_link_schema
from linkprob.data.readers.tables.link_parsing import collect_members
from linkprob.data.readers.tables.list_cells import ListSyntax, infer_list_syntax
from linkprob.data.readers.tables.schema import TableSchema
from linkprob.data.readers.tables.table import Table
from linkprob.errors import LinkprobError

MIN_KEYED_ROW_COUNT = 4  # fewer unknown names in the first column may be new entities
MAX_TESTED_COLUMNS = 50

_LAYOUT_SETTINGS = ("link", "entity", "members")
_OPTIONAL_SETTINGS = ("time", "type", "quantity", "id")
_OTHER_ROLES = ("link", "owner", "time", "type", "quantity", "weight")
_SEPARATORS = (";", "|", ",", " ")
_HINT = "Name the column of query ids query_id and that of members item, or write one query a line without a header."


def compute_known_fraction(table: Table, schema: TableSchema, known: KnownNames) -> float:
    """The mean over the sampled rows of the fraction of their members that are known."""
    sample = table.sample
    try:
        items = collect_members(sample, schema, [])
    except LinkprobError:
        return 0.0
    is_known = known.mark(items.pool.get_texts(items.codes))
    member_counts = np.bincount(items.rows)[items.rows]
    return float((is_known / member_counts).sum()) / len(sample.body)


def _is_known_column(table: Table, column: int, known: KnownNames) -> bool:
    texts = list(filter(None, table.body.sample.get_texts(column)))
    return bool(texts) and known.mark(texts).mean() >= 0.5


def _is_above_flags(grid: Grid, is_one_hot: bool, known: KnownNames) -> bool:
    """Whether the first row has known names above flags. Flags that are names too need the layout `is_one_hot`."""
    body = grid.select(slice(1, None))
    columns = np.flatnonzero(known.mark(grid.get_row(0)))[:MAX_TESTED_COLUMNS].tolist()
    if not len(body) or not all(map(body.holds_flags, columns)):
        return False
    column_texts = [set(body.sample.get_texts(column)) - {""} for column in columns]
    filled_count = sum(map(bool, column_texts))
    return filled_count > 1 and (is_one_hot or not known.mark(list(set().union(*column_texts))).all())


def _find_query_header(grid: Grid, settings: ReadSettings, defaults: Mapping[str, Any], known: KnownNames) -> Header:
    """A first row of known names is a query, unless it is above a one-hot table."""
    if settings.header is not None or grid.has_header is not None:
        return find_header(grid, settings.header)
    default_names = {str(name) for key in _LAYOUT_SETTINGS for name in list_columns(defaults.get(key))}
    has_default_names = any(not name.isdecimal() and name in default_names for name in grid.get_row(0))
    header = find_header(grid, has_default_names or None)
    is_one_hot = "onehot" in (settings.layout, defaults.get("layout"))
    if _is_above_flags(grid.select(slice(header.title_row_count, None)), is_one_hot, known):
        return find_header(grid, True)
    is_known = known.mark(header.names)
    has_role = np.array(list(map(roles.is_known_name, header.names)), dtype=bool)
    is_header = not is_known.any() or (has_role[is_known].all() and has_role[~is_known].any())
    return header if is_header else Header([], 0, 0)


def _select_defaults(table: Table, defaults: Mapping[str, Any], keys: Sequence[str], by_number: bool) -> dict[str, Any]:
    """The settings `keys` of the training run that name columns of this table, by name or else by number."""
    names = set(map(roles.simplify_name, table.header.names))

    def applies(column: object) -> bool:
        if str(column).isdecimal():
            return by_number and int(str(column)) <= table.width
        return roles.simplify_name(str(column)) in names

    values = {key: defaults[key] for key in keys if is_column(defaults.get(key))}
    return {key: value for key, value in values.items() if all(map(applies, list_columns(value)))}


def _apply_defaults(settings: ReadSettings, defaults: Mapping[str, Any]) -> ReadSettings:
    return replace(settings, **{key: value for key, value in defaults.items() if getattr(settings, key) is None})


def _iterate_settings(table: Table, settings: ReadSettings, defaults: Mapping[str, Any]) -> Iterator[ReadSettings]:
    """The settings to try, by preference. Column numbers are weaker evidence than a header."""
    separator = {"separator": defaults.get("separator")}
    if named := _select_defaults(table, defaults, _LAYOUT_SETTINGS, by_number=False):
        yield _apply_defaults(settings, named | separator if "members" in named else named)
        yield _apply_defaults(settings, named | {"layout": defaults.get("layout")})
    if table.has_header:
        yield settings
        yield _apply_defaults(settings, {"layout": "onehot"})
    is_rectangular = (table.body.sizes == table.width).mean() > 0.5
    numbered = _select_defaults(table, defaults, (*_LAYOUT_SETTINGS, *_OPTIONAL_SETTINGS), by_number=True)
    if numbered and (is_rectangular or defaults.get("layout") == "lines"):
        yield _apply_defaults(settings, numbered | separator | {"layout": defaults.get("layout")})
    elif defaults.get("layout") == "long" and is_rectangular:
        yield _apply_defaults(settings, {"layout": "long"})


def _omits_known_names(table: Table, schema: TableSchema, known: KnownNames) -> bool:
    """Without a header, a column of known names holds members, unless they are numbers, as ids are too."""
    columns = [column for column in range(table.width) if column not in schema.member_columns]
    return any(_is_known_column(table, column, known) and not table.body.holds_values(column) for column in columns)


def _select_list_syntax(table: Table, schema: TableSchema, known: KnownNames, separator: str | None) -> TableSchema:
    """Split the one column of members in the way that gives the most known names."""
    (column,) = schema.member_columns
    syntaxes = [schema.list_syntax, infer_list_syntax(table, column, separator), *map(ListSyntax, _SEPARATORS), None]
    schemas = [replace(schema, layout="list" if syntax else "long", list_syntax=syntax) for syntax in syntaxes]
    fractions = [compute_known_fraction(table, candidate, known) for candidate in schemas]
    # Parts of an unknown name may be known, so a split must gain clearly.
    return schemas[int(np.argmax(fractions))] if max(fractions) > 1.02 * fractions[0] else schema


def _infer_lines(table: Table, known: KnownNames) -> TableSchema:
    """A query a line, after any id and date. Or two columns, of which the first holds repeated ids."""
    body = table.body
    leading_columns, time_column = find_leading_columns(table)
    if not body.has_row_keys:
        leading_columns = [
            column
            for column in leading_columns
            if body.is_row_number(column) or not _is_known_column(table, column, known)
        ]
    has_keys = table.width > 1 and len(body) >= MIN_KEYED_ROW_COUNT and not known.mark(body.sample.get_texts(0)).any()
    if has_keys and not leading_columns and _is_known_column(table, 1, known):
        if table.width == 2 and body.get_column(0).all():
            return TableSchema("long", table.header, link_columns=(0,), member_columns=(1,))
        leading_columns = [0]
    columns = tuple(column for column in range(table.width) if column not in leading_columns)
    return TableSchema("lines", table.header, member_columns=columns, time_column=time_column)


def _infer_from_known_names(table: Table, known: KnownNames, separator: str | None) -> TableSchema | None:
    """Under a header that does not determine the layout, find the columns that hold known names."""
    excluded = table.find_role_columns(*_OTHER_ROLES)
    entity_columns = table.find_role_columns("entity")
    schemas = {}
    fractions = {}
    for column in table.data_columns[:MAX_TESTED_COLUMNS]:
        if column in entity_columns or column not in excluded or not table.body.holds_values(column):
            schema = TableSchema("long", table.header, member_columns=(column,))
            schemas[column] = _select_list_syntax(table, schema, known, separator)
            fractions[column] = compute_known_fraction(table, schemas[column], known)
    matching_columns = [column for column in fractions if fractions[column] > 0]
    candidates = [column for column in matching_columns if column in entity_columns]
    if len(matching_columns) > 1 and not candidates:
        if any(map(table.body.holds_values, matching_columns)):
            raise table.build_error("cannot tell ids from members, since both are numbers.", _HINT)
        return TableSchema("lines", table.header, member_columns=tuple(matching_columns))
    if not (candidates := candidates or matching_columns or entity_columns[:1]):
        return None

    column = max(candidates, key=lambda column: fractions.get(column, 0))
    schema = schemas.get(column) or TableSchema("long", table.header, member_columns=(column,))
    others = [other for other in table.data_columns if other != column]
    keys = [key for key in others if roles.is_query_key_name(table.names[key])][:1]
    if not keys and schema.layout == "long" and len(others) == 1:
        keys = others
    if not keys and schema.layout == "long" and others and not any(map(table.body.is_unique, others)):
        raise table.build_error("cannot tell which rows belong to one query.", _HINT)
    return replace(schema, link_columns=tuple(key for key in keys if table.body.get_column(key).all()))


def _infer_layout(table: Table, settings: ReadSettings, defaults: Mapping[str, Any], known: KnownNames) -> TableSchema:
    if any(getattr(settings, key) is not None for key in (*_LAYOUT_SETTINGS, "layout", "separator")):
        return infer_link_schema(table, settings)
    unmatched_schema = None
    for candidate in _iterate_settings(table, settings, defaults):
        try:
            schema = infer_link_schema(table, candidate)
        except LinkprobError:
            continue
        if schema.layout in ("long", "list"):
            schema = _select_list_syntax(table, schema, known, defaults.get("separator"))
        if compute_known_fraction(table, schema, known) == 0:
            unmatched_schema = unmatched_schema or (schema if candidate.layout is None else None)
        elif table.has_header or not _omits_known_names(table, schema, known):
            return schema
    if not table.has_header:
        schema = _infer_lines(table, known)
        if table.width == 1:
            schema = _select_list_syntax(table, schema, known, defaults.get("separator"))
        return add_optional_columns(table, schema, settings)
    if (guided_schema := _infer_from_known_names(table, known, defaults.get("separator"))) is not None:
        guided_schema = add_optional_columns(table, guided_schema, settings)
        if unmatched_schema is None or compute_known_fraction(table, guided_schema, known) > 0:
            return guided_schema
    if unmatched_schema is None:
        raise table.build_error("no column holds a name that the model knows.", _HINT)
    return unmatched_schema


def match_context_columns(table: Table, schema: TableSchema, names: Sequence[str]) -> dict[str, int]:
    """The column of each of a model's context `names` that the table has. Any customer column is its customer."""
    columns = [column for column in range(table.width) if column not in schema.member_columns]
    columns_by_name = {roles.simplify_name(get_context_name(table, column)): column for column in reversed(columns)}
    matches = {name: columns_by_name[key] for name in names if (key := roles.simplify_name(name)) in columns_by_name}
    customer_names = list(filter(is_customer_name, names))
    customer_columns = [column for column in columns if is_customer_name(table.names[column])]
    if len(customer_names) == len(customer_columns) == 1:
        matches.setdefault(customer_names[0], customer_columns[0])
    return matches


def infer_query_schema(
    grid: Grid, settings: ReadSettings, defaults: Mapping[str, Any], known: KnownNames
) -> TableSchema:
    """Infer how a table holds queries.

    Args:
        grid: The cells.
        settings: Settings that must apply.
        defaults: The keywords with which the training data was read. Those that fit this table are applied.
        known: The model's entities.
    """
    table = Table(grid, _find_query_header(grid, settings, defaults, known))
    optional_defaults = _select_defaults(table, defaults, _OPTIONAL_SETTINGS, by_number=False)
    optional_defaults |= {key: False for key in _OPTIONAL_SETTINGS if defaults.get(key) is False}
    settings = _apply_defaults(settings, optional_defaults | {"day_first": defaults.get("day_first")})
    return _infer_layout(table, settings, defaults, known)
