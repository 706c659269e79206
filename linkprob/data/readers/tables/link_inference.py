"""Schema inference for link sets: one link a line, a row for each member, a column of lists, or one-hot."""

from dataclasses import replace

from linkprob.data.readers.settings import FILE_SETTINGS, TIME_SETTINGS, ReadSettings, format_remedy, is_column
from linkprob.data.readers.tables import roles
from linkprob.data.readers.tables.edge_columns import find_label_columns, find_named_ends, reject_uncertain_header
from linkprob.data.readers.tables.line_evidence import find_evidence_against_lines, is_separate_column
from linkprob.data.readers.tables.link_context import infer_context_columns
from linkprob.data.readers.tables.list_cells import has_alternating_names, infer_list_syntax
from linkprob.data.readers.tables.record_ids import infer_id_columns
from linkprob.data.readers.tables.schema import LINK_LAYOUTS, TableSchema
from linkprob.data.readers.tables.table import Table
from linkprob.errors import LinkprobError
from linkprob.validation import validate_choice

_COMMON_SETTINGS = (*FILE_SETTINGS, *TIME_SETTINGS, "layout", "header", "link", "type", "id", "context")
_LAYOUT_SETTINGS = {
    "lines": (*_COMMON_SETTINGS, "quantity"),
    "long": (*_COMMON_SETTINGS, "quantity", "entity"),
    "list": (*_COMMON_SETTINGS, "quantity", "members", "separator"),
    "onehot": _COMMON_SETTINGS,
}


def format_layout_remedies() -> str:
    return (
        f"For a row per member, add {format_remedy(link='COLUMN', entity='COLUMN')}; the link may be several columns. "
        f"For a column of lists, add {format_remedy(members='COLUMN')}. "
        f"For a link in each row, add {format_remedy(layout='lines')}, "
        f"and name any columns without members as in {format_remedy(link=[1, 2])}."
    )


def _find_flag_columns(table: Table) -> list[int]:
    """The columns of a one-hot table that stand for entities, or none if the table is not one-hot."""
    body = table.body

    def holds_counts(column: int) -> bool:
        codes = body.sample.get_present_codes(column)
        return bool(table.pool.is_number[codes].all()) and bool(table.pool.is_zero[codes].any())

    def describes_row(column: int) -> bool:
        is_named = column < 4 and roles.has_role(table.names[column], "link", "owner", "id", "time", "type")
        is_key = column == 0 and not is_named and not body.has_repeats(0) and not (len(body) < 4 and holds_counts(0))
        return not table.header.names[column] or ((is_named or is_key) and not body.holds_flags(column))

    columns = [column for column in range(len(table.header.names)) if not describes_row(column)]
    sampled_columns = columns[:: max(len(columns) // 100, 1)]
    is_one_hot = all(body.holds_flags(column) or holds_counts(column) for column in sampled_columns)
    has_flags = any(map(body.holds_flags, sampled_columns))
    return columns if len(columns) > 1 and is_one_hot and has_flags and not find_named_ends(table, "strong") else []


def find_leading_columns(table: Table) -> tuple[list[int], int | None]:
    """In lines without a header: the first columns that hold an id or a date, and the column of the date."""
    body = table.body
    if body.has_row_keys:
        return [0], None
    leading_columns = []
    time_column = None

    def get_stems(column: int) -> set[str]:
        return {text.strip("0123456789") for text in body.sample.get_texts(column) if text}

    for column in table.data_columns[:-1][:2]:
        if len(body.sample.get_present_codes(column)) < 5:
            break
        if body.compute_fraction(column, table.pool.is_date) == 1:
            time_column = column
        elif not body.is_row_number(column):
            stems = get_stems(column)
            is_id = len(stems) == 1 and stems != get_stems(column + 1) and not body.has_repeats(column)
            if not is_id or not is_separate_column(body.get_cells(), column):
                break
        leading_columns.append(column)
    return leading_columns, time_column


def _find_overflow_columns(table: Table) -> list[int]:
    """Members that run on from the header's last column, as an unquoted list does."""
    last_column = len(table.header.names) - 1
    if (table.body.sizes > last_column + 1).mean() <= 0.05:
        return []
    is_member_column = last_column == 0 or last_column in table.find_role_columns("entity")
    if is_member_column or table.body.compute_overlap(last_column, last_column + 1) > 0.1:
        return list(range(last_column, table.width))
    return []


def _find_member_columns(table: Table) -> list[int]:
    """Under a header: the columns that each hold one member of the row's link."""
    numbered = roles.find_numbered_columns(table.header.names).columns
    if numbered and table.body.compute_fraction(numbered[0], table.pool.is_fraction) < 0.5:
        return numbered + list(range(len(table.header.names), table.width))
    return find_named_ends(table, "strong") or _find_overflow_columns(table) or find_named_ends(table, "weak")


def _find_long_columns(table: Table, settings: ReadSettings) -> tuple[list[int], int] | None:
    """The link key and the entity column, if the settings or the names determine them."""
    entities = table.find_role_columns("entity") if settings.entity is None else [table.find_column(settings.entity)]
    keys = list(map(table.find_column, settings.link_columns))
    keys = keys or [column for column in table.find_role_columns("link") if column not in entities]
    entities = [column for column in entities if column not in keys]
    others = [column for column in table.data_columns if column not in (*keys, *entities)]
    if len(others) == 1 and len(keys) + len(entities) == 1 and not roles.has_role(table.names[others[0]], "weight"):
        keys = keys or others
        entities = entities or others
    elif not keys and len(entities) == 1:
        keys = [column for column in others if roles.simplify_name(table.names[column]) in ("id", "tid")]
    elif not keys and not entities and len(others) == 2 and settings.layout == "long":
        keys = others[:1]
        entities = others[1:]
    return (keys, entities[0]) if len(entities) == 1 and (settings.link_columns or len(keys) == 1) else None


def _find_list_columns(table: Table) -> list[int]:
    named = table.find_role_columns("entity")
    plural = [
        column for column in named if not roles.simplify_name(table.names[column]).endswith(("id", "name", "names"))
    ]
    candidates = plural or named or table.body.list_columns or table.data_columns
    return [column for column in candidates if infer_list_syntax(table, column)]


def _is_single_list_column(table: Table) -> bool:
    """Whether a lone column holds lists. With two parts in every cell, it more likely holds names such as "Lee, K"."""
    syntax = infer_list_syntax(table, 0, min_fraction=0.5) if table.width == 1 else None
    if syntax is None or syntax.separator != ",":
        return syntax is not None
    return any(text.count(",") > 1 for text in table.body.sample.get_texts(0))


def _infer_layout_from_header(table: Table, settings: ReadSettings) -> str:
    if _find_flag_columns(table):
        return "onehot"
    list_columns = _find_list_columns(table)
    has_named_lists = bool(list_columns) and bool(table.find_role_columns("entity") or table.body.list_columns)
    is_generic = roles.find_numbered_columns(table.header.names).is_generic
    member_columns = _find_member_columns(table)
    has_weak_names = is_generic or member_columns == find_named_ends(table, "weak")
    if member_columns and not has_weak_names:
        return "lines"
    long_columns = _find_long_columns(table, settings)
    if long_columns and table.body.has_repeats(long_columns[0][0]):
        keys, entity = long_columns
        # Beside a column of lists, a column that repeats is more likely a year or a venue than a link's key.
        syntax = infer_list_syntax(table, entity, min_fraction=0.3)
        if syntax is None or (keys[0] in table.find_role_columns("link") and syntax.separator == ","):
            return "long"
        if syntax.separator == ",":
            problem = f"the commas in {table.names[entity]} may be part of names or separate them."
            raise table.build_error(problem, format_layout_remedies())
        return "list"
    if member_columns and not has_named_lists:
        _require_lines(table, member_columns if is_generic else [])
        return "lines"
    if len(list_columns) == 1 and (has_named_lists or len(table.data_columns) <= 2):
        return "list"
    raise table.build_error("cannot tell which columns hold the links.", format_layout_remedies())


def _require_lines(table: Table, columns: list[int]) -> None:
    if evidence := find_evidence_against_lines(table, columns):
        raise table.build_error(
            f"this may be a table, and not a link in each row: {evidence}.", format_layout_remedies()
        )


def _infer_layout(table: Table, settings: ReadSettings) -> str:
    if settings.members is not None or settings.separator is not None:
        return "list"
    if settings.entity is not None or settings.link is not None:
        return "long"
    if table.has_header:
        return _infer_layout_from_header(table, settings)
    if _is_single_list_column(table):
        return "list"
    reject_uncertain_header(table)
    leading_columns, _ = find_leading_columns(table)
    _require_lines(table, [column for column in range(table.width) if column not in leading_columns])
    return "lines"


def _find_setting_columns(table: Table, settings: ReadSettings) -> list[int]:
    """The columns to which the settings give a role other than holding members."""
    optional_columns = (settings.time, settings.type, settings.quantity, settings.id)
    named = [column for column in optional_columns if column is not None and is_column(column)]
    return list(map(table.find_column, [*settings.link_columns, *named]))


def _infer_lines(table: Table, settings: ReadSettings) -> TableSchema:
    excluded = _find_setting_columns(table, settings)
    time_column = None
    columns = list(range(table.width))
    if table.has_header:
        columns = _find_member_columns(table) or [column for column in columns if column >= table.data_columns[0]]
    elif settings.layout is None or table.body.has_row_keys:
        leading_columns, time_column = find_leading_columns(table)
        excluded += leading_columns
    columns = [column for column in columns if column not in excluded]
    assumptions = []
    is_numeric_table = (table.body.sizes == table.width).all() and all(map(table.body.holds_values, columns[:5]))
    if settings.layout is None and not table.has_header and len(columns) == table.width == 3 and is_numeric_table:
        assumptions.append(f"if column 3 holds weights, add {format_remedy(layout='lines', link=3)}")
    return TableSchema(
        "lines", table.header, member_columns=tuple(columns), time_column=time_column, assumptions=tuple(assumptions)
    )


def _infer_long(table: Table, settings: ReadSettings) -> TableSchema:
    columns = _find_long_columns(table, settings)
    if columns is None:
        raise table.build_error("cannot tell which columns hold the link and the member.", format_layout_remedies())
    keys, entity = columns
    if settings.entity is None:
        table.reject_overflow(format_remedy(entity=table.names[entity]))
    return TableSchema("long", table.header, link_columns=tuple(keys), member_columns=(entity,))


def _infer_list(table: Table, settings: ReadSettings) -> TableSchema:
    if settings.members is not None:
        columns = [table.find_column(settings.members)]
    else:
        columns = table.data_columns if len(table.data_columns) == 1 else _find_list_columns(table)
    if len(columns) != 1:
        raise table.build_error("cannot tell which column holds the lists.", format_layout_remedies())
    column = columns[0]
    name = table.names[column]
    syntax = infer_list_syntax(table, column, settings.separator)
    if syntax is None or syntax.separator == "":
        raise table.build_error(f"found no lists in {name}.", f"Add {format_remedy(separator='TEXT')}.")
    is_ambiguous = syntax.separator == "," and not syntax.has_initials and settings.separator is None
    if is_ambiguous and "author" in name.lower() and len(table.body) > 2 and has_alternating_names(table, column):
        raise table.build_error(
            f"the commas in {name} may be part of names or separate them.",
            f"If every comma separates two names, add {format_remedy(separator=',')}. "
            "Otherwise export the lists with semicolons.",
        )
    if settings.members is None:
        table.reject_overflow(format_remedy(members=name))
    keys = list(map(table.find_column, settings.link_columns))
    if not keys and settings.members is None and (long_columns := _find_long_columns(table, settings)):
        keys = [
            key for key in long_columns[0] if key in table.find_role_columns("link") and table.body.has_repeats(key)
        ]
        keys = [key for key in keys if table.body.get_column(key).all()]
    return TableSchema("list", table.header, link_columns=tuple(keys), member_columns=(column,), list_syntax=syntax)


def _infer_onehot(table: Table, settings: ReadSettings) -> TableSchema:
    excluded = _find_setting_columns(table, settings)
    columns = _find_flag_columns(table) or range(table.data_columns[0], table.width)
    return TableSchema(
        "onehot", table.header, member_columns=tuple(column for column in columns if column not in excluded)
    )


def _infer_quantity_column(table: Table, schema: TableSchema, settings: ReadSettings) -> int | None:
    """The column that says whether a row happened: a quantity, a label, or the values of a melted matrix."""
    if schema.layout == "onehot":
        return None
    excluded = (*schema.link_columns, *schema.member_columns)
    column = table.resolve_column(settings.quantity, "quantity", excluded)
    if column is not None or settings.quantity is False or not table.has_header or schema.layout == "list":
        return column
    excluded_with_times = (*excluded, *table.find_role_columns("time", "type"))
    if set(table.data_columns) <= set(excluded_with_times):
        return None
    label_columns = find_label_columns(table, excluded_with_times)
    candidates = [column for column in label_columns if roles.is_label_name(table.names[column])]
    if len(excluded) == 2:
        counts = [table.body.count_distinct(column) for column in excluded]
        lists_all_pairs = len(table.body) >= 0.9 * counts[0] * counts[1] and min(counts) > 1
        if lists_all_pairs or schema.layout == "lines":
            candidates += [column for column in table.find_role_columns("weight") if column not in excluded]
        if lists_all_pairs:
            candidates += label_columns
    return candidates[0] if candidates else None


def infer_link_schema(table: Table, settings: ReadSettings) -> TableSchema:
    if table.body.layout is not None:
        raise build_network_error(table.path)
    layout = (
        validate_choice("layout", settings.layout, LINK_LAYOUTS) if settings.layout else _infer_layout(table, settings)
    )
    settings.reject_inapplicable(_LAYOUT_SETTINGS[layout], f"{table.path} in the layout {layout!r}")
    infer = {"lines": _infer_lines, "long": _infer_long, "list": _infer_list, "onehot": _infer_onehot}[layout]
    schema = infer(table, settings)
    if not schema.member_columns:
        raise table.build_error("no column is left for the members.", format_layout_remedies())
    return add_optional_columns(table, schema, settings)


def add_optional_columns(table: Table, schema: TableSchema, settings: ReadSettings) -> TableSchema:
    """Complete a schema that has its layout, keys and members."""
    time_column = table.resolve_column(settings.time, "time", schema.member_columns)
    schema = replace(
        schema,
        quantity_column=_infer_quantity_column(table, schema, settings),
        type_column=table.resolve_column(settings.type, "type", schema.member_columns),
        time_column=schema.time_column if time_column is None and settings.time is not False else time_column,
        requires_times=settings.time is not None,
        day_first=settings.day_first,
    )
    return replace(
        schema,
        id_columns=infer_id_columns(table, schema, settings),
        context_columns=infer_context_columns(table, schema, settings),
        requires_context=not settings.infers_context,
    )


def build_network_error(path: object) -> LinkprobError:
    return LinkprobError(f"{path} holds a network, not a link set. Use a prediction model, such as stack or lpcm.")
