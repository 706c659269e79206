"""Finding the ends and the labels in a table of pairs."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from linkprob.data.readers.settings import ReadSettings, format_remedy
from linkprob.data.readers.tables.roles import is_label_name
from linkprob.data.readers.tables.table import Table

MIN_ROWS_FOR_LABELS = 5  # in fewer rows, node ids may be 0 and 1 by chance


def format_edge_remedies() -> str:
    return (
        f"For an edge list, add {format_remedy(source='COLUMN', target='COLUMN')}. "
        f"For a matrix, add {format_remedy(layout='matrix')}. "
        f"For a node and its neighbors in each row, add {format_remedy(layout='adjacency')}. "
        f"To join the members of each link in a link set, add {format_remedy(layout='links')}."
    )


def reject_uncertain_header(table: Table) -> None:
    if table.header.is_uncertain:
        raise table.build_error(
            "the first row may be a header, since none of its names recurs.",
            f"Add {format_remedy(header=True)} or {format_remedy(header=False)}.",
        )


def _holds_labels(table: Table, column: int) -> bool:
    """Whether all present cells are labels, with at least one negative."""
    pool = table.pool
    is_negative = pool.is_negative_label
    is_label = is_negative | pool.is_positive_label
    if not is_label[table.body.sample.get_present_codes(column)].all():
        return False
    codes = table.body.get_present_codes(column)
    return bool(is_label[codes].all() and is_negative[codes].any() and not (pool.texts[codes[:100]] == "-").all())


def find_label_columns(table: Table, excluded: Collection[int]) -> list[int]:
    """The columns, other than `excluded`, whose contents could mark links and non-links."""
    return [column for column in table.data_columns[:50] if column not in excluded and _holds_labels(table, column)]


def parse_labels(table: Table, column: int, remedy: str) -> np.ndarray:
    """Booleans [row_count]. `remedy` ends the message of an error."""
    codes = table.body.get_column(column)
    is_positive = table.pool.is_positive_label[codes]
    is_invalid = ~is_positive & ~table.pool.is_negative_label[codes]
    if is_invalid.any():
        row = is_invalid.argmax()
        raise table.body.build_error(
            row,
            f"{table.pool.texts[codes[row]]!r} in column {table.names[column]} is not a label. "
            f"Write 1/0, 1/-1, pos/neg, true/false or yes/no. {remedy}",
        )
    return is_positive


def may_hold_unknown_labels(table: Table, column: int) -> bool:
    """Whether a column has the two values of a label, or mostly labels, in spellings that are not all known."""
    codes = table.body.get_present_codes(column)
    is_label = table.pool.is_positive_label | table.pool.is_negative_label
    if not len(codes) or is_label[codes].all():
        return False
    return len(np.unique(codes)) == 2 or bool(is_label[codes].mean() > 0.5)


def find_named_ends(table: Table, strength: Literal["strong", "weak"]) -> list[int]:
    """The source and target columns that the header names, or none. Weak names must agree with the contents."""
    body = table.body
    is_weak = strength == "weak"
    sources = table.find_role_columns("source", "weak_source") if is_weak else table.find_role_columns("source")
    targets = table.find_role_columns("target", "weak_target") if is_weak else table.find_role_columns("target")
    if len(targets) > 1:  # "target" also names the label in machine learning
        targets = [column for column in targets if not _holds_labels(table, column)]
    if not sources or not targets or sources[0] == targets[0]:
        return []
    ends = [sources[0], targets[0]]
    if not is_weak or not any(map(body.holds_values, ends)):
        return ends
    is_measurement = table.pool.is_fraction | table.pool.is_date
    has_measurements = any(body.compute_fraction(column, is_measurement) > 0.1 for column in ends)
    described = table.find_role_columns("weight", "time", "type", "label")
    name_columns = [
        column for column in table.data_columns if column not in described and not body.holds_values(column)
    ]
    return [] if has_measurements or len(name_columns) > 1 else ends


def _find_candidate_columns(table: Table) -> list[int]:
    """The columns that may hold nodes: all but a row number, labels, and columns with another role."""
    body = table.body
    columns = table.data_columns
    if len(columns) > 2 and body.is_row_number(columns[0]) and (table.has_header or not body.holds_values(columns[1])):
        columns = columns[1:]
    described = table.find_role_columns("weight", "time", "type")
    columns = [column for column in columns if column not in described]
    if 2 < len(columns) <= 4:
        label_columns = find_label_columns(table, described)
        others = [column for column in columns if column not in label_columns]
        is_conclusive = (
            len(body) >= MIN_ROWS_FOR_LABELS
            or not all(map(body.holds_values, columns))
            or any(is_label_name(table.names[column]) for column in label_columns)
        )
        if len(others) >= 2 and is_conclusive:
            return others
    return columns


def find_end_columns(table: Table, settings: ReadSettings) -> tuple[int, int]:
    """The source and target columns: from the settings, the header or the contents, in this order."""
    body = table.body
    source = None if settings.source is None else table.find_column(settings.source)
    target = None if settings.target is None else table.find_column(settings.target)
    if source is not None and target is not None:
        if source == target:
            raise table.build_error("source and target are the same column.", "Give two columns.")
        return source, target
    named_ends = find_named_ends(table, "strong") or find_named_ends(table, "weak")
    if source is None and target is None and named_ends:
        return named_ends[0], named_ends[1]

    candidates = [column for column in _find_candidate_columns(table) if column not in (source, target)]
    if source is not None:
        targets = [column for column in table.find_role_columns("target") if column != source][:1] or candidates
        if len(targets) == 1:
            return source, targets[0]
    elif target is not None:
        sources = [column for column in table.find_role_columns("source") if column != target][:1] or candidates
        if len(sources) == 1:
            return sources[0], target
    elif len(candidates) == 2:
        return candidates[0], candidates[1]
    elif len(candidates) > 2 and (body.sizes > candidates[1]).mean() > 0.9:
        name_columns = [column for column in candidates if not body.holds_values(column)]
        if len(name_columns) == 2 and (table.has_header or len(candidates) <= 4):
            return name_columns[0], name_columns[1]
        is_uniform = (body.sizes == body.sizes[0]).all()
        if not name_columns and len(candidates) <= 4 and is_uniform and not table.has_header:
            return candidates[0], candidates[1]
    raise table.build_error("cannot tell which two columns hold the ends of each edge.", format_edge_remedies())
