"""Schema inference for edge lists and adjacency lists."""

import re
from dataclasses import replace
from typing import NamedTuple

from linkprob.data.readers.settings import EDGE_LIST_SETTINGS, FILE_SETTINGS, ReadSettings, format_remedy, is_column
from linkprob.data.readers.tables import roles
from linkprob.data.readers.tables.edge_columns import (
    find_end_columns,
    find_label_columns,
    find_named_ends,
    format_edge_remedies,
    may_hold_unknown_labels,
    reject_uncertain_header,
)
from linkprob.data.readers.tables.grid import Grid
from linkprob.data.readers.tables.list_cells import infer_list_syntax
from linkprob.data.readers.tables.schema import TableSchema
from linkprob.data.readers.tables.table import Table

MIN_ROW_COUNT = 5  # fewer rows give no statistical evidence
MIN_REPEATS_FOR_PARTITION = 5
_TIMESTAMP = r"[1-9]\d{8,}(?:\.\d*)?"  # from 10^8, a number in an unnamed column is a time and no weight


class Declarations(NamedTuple):
    """What a file's comments say about its network."""

    directed: bool | None = None
    bipartite: bool | None = None


def parse_declarations(grid: Grid) -> Declarations:
    """Read KONECT's first line, and comments such as SNAP's "# Directed graph"."""
    comments = "\n".join(grid.comments).lower()
    if re.match(r"bip\b", comments) or re.search(r"(?m)^(?:undirected )?bipartite\b(?!\W*(?:false|no|0))", comments):
        return Declarations(False, True)
    if re.match(r"sym\b", comments) or re.search(r"\bundirected\b|(?m:^directed\W*(?:false|no|0)\b)", comments):
        return Declarations(False, False if comments.startswith("sym") else None)
    if re.match(r"asym\b", comments) or re.search(r"(?m)^directed\b", comments):
        return Declarations(True, False)
    return Declarations()


def is_adjacency_list(grid: Grid) -> bool:
    """Whether rows of varying size each start with another node, and every neighbor also starts a row."""
    if len(grid) < MIN_ROW_COUNT or grid.sizes.max() < 3 or (grid.sizes == grid.sizes[0]).all():
        return False
    return grid.is_unique(0) and bool(grid.get_code_mask(0)[grid.get_cells().codes].all())


def infer_adjacency_schema(table: Table, settings: ReadSettings) -> TableSchema:
    applicable = (*FILE_SETTINGS, "layout", "header", "directed", "bipartite")
    settings.reject_inapplicable(applicable, f"{table.path}, which is an adjacency list")
    declarations = parse_declarations(table.body)
    bipartite = declarations.bipartite if settings.bipartite is None else settings.bipartite
    return TableSchema("adjacency", table.header, directed=declarations.directed, bipartite=bool(bipartite))


def _reject_node_table(table: Table, ends: tuple[int, int]) -> None:
    body = table.body
    key, other = ends
    is_key_name = roles.has_role(table.names[key], "id") or roles.simplify_name(table.names[key]) in ("node", "nodeid")
    is_attribute_name = roles.has_role(table.names[other], "id")
    if (is_key_name or is_attribute_name) and body.is_unique(key):
        is_own_label = (body.get_column(key) == body.get_column(other)).mean() > 0.5
        if is_own_label or body.compute_overlap(key, other) == 0:
            raise table.build_error(
                f"this looks like a table of nodes, with one row for each {table.names[key]}.",
                f"Give the file of edges, and this one as {format_remedy(covariates='FILE')}. {format_edge_remedies()}",
            )


def _reject_lists(table: Table, ends: tuple[int, int]) -> None:
    for column in ends:
        syntax = infer_list_syntax(table, column, min_fraction=0.3)
        if syntax is None or table.body.compute_overlap(*ends) > 0.2:
            continue
        has_long_lists = any(text.count(",") > 1 for text in table.body.sample.get_texts(column))
        if syntax.separator != "," or has_long_lists:
            raise table.build_error(f"column {table.names[column]} holds lists of names.", format_edge_remedies())


def _format_bipartite_remedy() -> str:
    return f"If the first two columns hold ids of two kinds, add {format_remedy(bipartite=True)}."


def _reject_other_numeric_tables(table: Table, ends: tuple[int, int], settings: ReadSettings) -> None:
    """Without a header, columns of numbers are an edge list only if the first two hold node ids."""
    body = table.body
    source, target = ends
    if any(body.compute_fraction(column, table.pool.is_fraction | table.pool.is_date) > 0.5 for column in ends):
        raise table.build_error("a column for the ends of edges holds measurements or dates.", format_edge_remedies())
    if len(body) < MIN_ROW_COUNT or table.width < 3 or not all(map(body.holds_values, table.data_columns)):
        return
    if settings.bipartite or parse_declarations(body) != Declarations():
        return
    third = target + 1
    if third < table.width:
        overlap = body.compute_overlap(target, third)
        if overlap > max(0.3, 2 * body.compute_overlap(source, target)):
            remedy = format_remedy(source=target + 1, target=third + 1, time=source + 1)
            raise table.build_error(
                f"columns {target + 1} and {third + 1} share more values than columns {source + 1} and {target + 1}.",
                f"If each row starts with a time, add {remedy}. {_format_bipartite_remedy()} {format_edge_remedies()}",
            )
    self_loop_fraction = (body.get_column(source) == body.get_column(target)).mean()
    if self_loop_fraction > 0.2 or all(map(body.holds_flags, ends)):
        raise table.build_error(
            f"columns {source + 1} and {target + 1} often hold the same value, so they may not be the ends of edges.",
            f"{_format_bipartite_remedy()} {format_edge_remedies()}",
        )


def _reject_dropped_nodes(table: Table, ends: tuple[int, int]) -> None:
    """In rows of varying size without a header, names after the ends may be more neighbors."""
    body = table.body
    if table.has_header or (body.sizes[body.sizes > 1] == table.width).all():
        return
    codes = body.get_cells(range(max(ends) + 1, table.width)).codes
    is_node = body.get_code_mask(ends[0]) | body.get_code_mask(ends[1])
    if len(codes) and (is_node & ~table.pool.is_value)[codes].mean() > 0.5:
        raise table.build_error("some rows name more than two nodes.", format_edge_remedies())


def _have_distinct_stems(table: Table, ends: tuple[int, int]) -> bool:
    """Whether each column holds ids with a prefix of its own, such as user7 and item3."""
    stems = [{text.rstrip("0123456789") for text in table.body.sample.get_texts(column)} for column in ends]
    has_ids = all(table.body.count_distinct(column) > 1 for column in ends)
    return has_ids and len(stems[0]) == len(stems[1]) == 1 and stems[0] != stems[1]


def _infer_bipartite(table: Table, ends: tuple[int, int], settings: ReadSettings) -> bool:
    """Shared names show one kind of node. Shared numbers do not, because two kinds may each be numbered from 1."""
    body = table.body
    if settings.bipartite is not None:
        return settings.bipartite
    declared = parse_declarations(body).bipartite
    if declared is not None:
        return declared
    if settings.directed:
        return False
    names = [table.names[column] for column in ends]
    if roles.are_known_kinds(*names):
        return True
    has_kind_names = table.has_header and roles.are_different_kinds(*names)
    source_mask, target_mask = map(body.get_code_mask, ends)
    is_shared = source_mask & target_mask
    if not is_shared.any():
        repeat_count = len(body) - max(map(body.count_distinct, ends))
        return has_kind_names or repeat_count >= MIN_REPEATS_FOR_PARTITION or _have_distinct_stems(table, ends)
    if has_kind_names and table.pool.is_number[is_shared].all():
        raise table.build_error(
            f"{names[0]} and {names[1]} share ids such as {table.pool.texts[is_shared][0]}.",
            f"If they are two kinds of node, add {format_remedy(bipartite=True)}. "
            f"If equal ids are one node, add {format_remedy(bipartite=False)}.",
        )
    return False


def _find_unnamed_columns(
    table: Table, ends: tuple[int, int], excluded: list[int | None]
) -> tuple[int | None, int | None]:
    """The weight and time columns of an edge list without a header."""
    weight_column = None
    time_column = None
    is_time = table.pool.is_date | table.pool.match(_TIMESTAMP)
    for column in table.data_columns:
        if column not in (*ends, *excluded) and table.body.holds_values(column):
            is_after_source = column > min(ends)
            if table.body.compute_fraction(column, is_time) == 1 or (is_after_source and weight_column is not None):
                time_column = column
            elif is_after_source:
                weight_column = column
    return weight_column, time_column


def _infer_label_column(table: Table, ends: tuple[int, int], settings: ReadSettings) -> int | None:
    """Labels in a weight's position or under a weight's name are read as weights."""
    if settings.label is not None and is_column(settings.label):
        return table.find_column(settings.label)
    if settings.label is False:
        return None
    named_columns = [column for column in (settings.weight, settings.time) if column is not None and is_column(column)]
    excluded = [*ends, *map(table.find_column, named_columns), *table.find_role_columns("weight", "time")]
    candidates = find_label_columns(table, excluded)
    if not table.has_header:
        candidates = [
            column
            for column in candidates
            if column < min(ends) or table.body.compute_fraction(column, table.pool.is_number) < 1
        ]
    named = [column for column in candidates if roles.is_label_name(table.names[column]) or not table.has_header]
    if len(named) == 1:
        return named[0]
    if _find_direction_column(table) is None:  # in Gephi's tables, Label is a caption
        named_labels = [column for column in table.find_role_columns("label") if column not in excluded]
        candidates += [column for column in named_labels if may_hold_unknown_labels(table, column)]
    candidates = [column for column in candidates if not _is_key_column(table, column)]
    if candidates and not is_column(settings.weight):
        name = table.names[candidates[0]]
        raise table.build_error(
            f"column {name} may mark which pairs are links.",
            f"If so, add {format_remedy(label=name)}, with values such as 1 and 0. "
            f"To take every row as an edge, add {format_remedy(label=False)}.",
        )
    return None


def _is_key_column(table: Table, column: int) -> bool:
    name = table.names[column]
    return (roles.has_role(name, "id") and not roles.is_label_name(name)) or table.body.is_row_number(column, 3)


def _reject_unused_zeros(table: Table, schema: TableSchema) -> None:
    """Zeros or negative numbers in a column without a known name may mark non-links."""
    body = table.body
    used_columns = (*schema.end_columns, schema.time_column)
    others = [
        column for column in table.data_columns if column not in used_columns and not _is_key_column(table, column)
    ]
    node_counts = [body.count_distinct(column) for column in schema.end_columns]
    lists_most_pairs = len(body) >= 0.45 * node_counts[0] * node_counts[1]
    if len(others) > 1 and not lists_most_pairs:
        return
    is_non_positive = table.pool.is_zero | table.pool.is_negative
    for column in others:
        if body.holds_values(column) and body.compute_fraction(column, is_non_positive) >= 0.1:
            name = table.names[column]
            raise table.build_error(
                f"column {name} has values of 0 or less, which may mark non-links.",
                f"If so, add {format_remedy(weight=name)}. "
                f"To take every row as an edge, add {format_remedy(weight=False)}.",
            )


def _list_assumptions(table: Table, schema: TableSchema, settings: ReadSettings) -> list[str]:
    """Integers without a header have other possible readings, which the contents cannot exclude."""
    body = table.body
    source, target = schema.end_columns
    is_declared = settings.bipartite is not None or schema.bipartite or schema.directed is not None
    if table.has_header or table.width < 3 or not all(map(body.holds_values, schema.end_columns)):
        return []
    assumptions = []
    if not is_declared:
        assumptions.append(
            f"equal ids in both columns are one node; {format_remedy(bipartite=True)} makes them two kinds"
        )
    if table.width == 3 and schema.weight_column is not None and settings.weight is None and not is_declared:
        codes = body.get_column(schema.weight_column)
        is_node = body.get_code_mask(source) | body.get_code_mask(target)
        repeats_end = (codes == body.get_column(source)) | (codes == body.get_column(target))
        if is_node[codes].mean() > 0.5 and not repeats_end.any():
            remedy = format_remedy(layout="links")
            if len(body) >= MIN_ROW_COUNT and body.compute_overlap(target, schema.weight_column) > 0.5:
                raise table.build_error(
                    "column 3 holds the same ids as column 2, so each row may be a set of three.",
                    f"If so, add {remedy}. If it holds weights, add {format_remedy(weight=3)}. "
                    f"{_format_bipartite_remedy()}",
                )
            assumptions.append(f"if each row is a set of three, add {remedy}")
    return assumptions


def infer_edge_schema(table: Table, settings: ReadSettings) -> TableSchema:
    settings.reject_inapplicable(
        (*FILE_SETTINGS, *EDGE_LIST_SETTINGS, "layout", "header"), f"{table.path}, which is an edge list"
    )
    reject_uncertain_header(table)
    ends = find_end_columns(table, settings)
    _reject_dropped_nodes(table, ends)
    has_given_ends = settings.source is not None or settings.target is not None
    if not has_given_ends:
        table.reject_overflow(format_remedy(source=table.names[ends[0]], target=table.names[ends[1]]))
        _reject_lists(table, ends)
    if not has_given_ends and settings.layout is None and not find_named_ends(table, "strong"):
        if table.has_header:
            _reject_node_table(table, ends)
        else:
            _reject_other_numeric_tables(table, ends, settings)

    label_column = _infer_label_column(table, ends, settings)
    weight_column = table.resolve_column(settings.weight, "weight", (*ends, label_column))
    time_column = table.resolve_column(settings.time, "time", (*ends, label_column))
    if not table.has_header:
        unnamed_weight, unnamed_time = _find_unnamed_columns(table, ends, [label_column, time_column])
        if weight_column is None and settings.weight is not False:
            weight_column = unnamed_weight
        if time_column is None and settings.time is not False:
            time_column = unnamed_time
    schema = TableSchema(
        "edges",
        table.header,
        end_columns=ends,
        weight_column=weight_column,
        label_column=label_column,
        time_column=time_column,
        direction_column=_find_direction_column(table),
        requires_times=settings.time is not None,
        day_first=settings.day_first,
        directed=parse_declarations(table.body).directed,
        bipartite=_infer_bipartite(table, ends, settings),
    )
    is_undecided = settings.weight is None and settings.label is None and weight_column is None and label_column is None
    if table.has_header and is_undecided:
        _reject_unused_zeros(table, schema)
    return replace(schema, assumptions=tuple(_list_assumptions(table, schema, settings)))


def _find_direction_column(table: Table) -> int | None:
    """Gephi writes Directed or Undirected in each row."""
    is_direction = table.pool.match_any({"directed", "undirected", "mutual"})
    columns = table.find_role_columns("type")
    return next((column for column in columns if table.body.compute_fraction(column, is_direction) == 1), None)
