"""Schema inference and parsing for adjacency matrices."""

import re
from collections import Counter

import numpy as np

from linkprob.data.name_matching import normalize_spelling
from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.settings import FILE_SETTINGS, ReadSettings, format_remedy
from linkprob.data.readers.tables.grid import Grid
from linkprob.data.readers.tables.header import Header
from linkprob.data.readers.tables.roles import find_numbered_columns, is_known_name, simplify_name
from linkprob.data.readers.tables.schema import TableSchema
from linkprob.data.readers.tables.values import MISSING, NUMBER, InvalidValueError, parse_numbers
from linkprob.errors import LinkprobError

MAX_EDGE_LIST_WIDTH = 4
_BOOLEANS = {"true": "1", "false": "0"}


def _is_entry(text: str) -> bool:
    return bool(NUMBER.fullmatch(text)) or text.lower() in MISSING or text.lower() in _BOOLEANS


def _number_nodes(count: int) -> list[str]:
    return list(map(str, range(1, count + 1)))


def _compute_r_key(name: str) -> str:
    """Equal for a name and its form after R's make.names, as for 101 and X101, or Ada Vale and Ada.Vale."""
    return re.sub(r"^x(?=\d)", "", simplify_name(normalize_spelling(name)))


def _match_column_names(grid: Grid, row_names: list[str], column_names: list[str]) -> list[str]:
    """The columns' names as the rows spell them. Names that only mostly match would pass for two kinds of node."""
    if set(row_names) == set(column_names):
        return column_names
    numbered = find_numbered_columns(column_names)
    if numbered.is_generic and len(numbered.columns) == len(column_names) == len(row_names):
        return row_names
    row_by_key = {_compute_r_key(name): name for name in row_names}
    if len(row_by_key) < len(row_names):
        return column_names
    matched_names = [row_by_key.get(_compute_r_key(name), name) for name in column_names]
    shared_names = set(row_names) & set(matched_names)
    unmatched_names = sorted(set(row_names) ^ set(matched_names))
    if not unmatched_names:
        return matched_names
    if len(shared_names) > max(len(unmatched_names), 2) and not all(map(_is_entry, unmatched_names)):
        axis = "row" if unmatched_names[0] in row_names else "column"
        raise LinkprobError(
            f"{grid.path}: {unmatched_names[0]!r} names a {axis} of the matrix and not both. Correct or remove it, "
            f"or add {format_remedy(bipartite=True)} if rows and columns are two kinds of node."
        )
    return column_names


def _count_title_rows(grid: Grid) -> int:
    count = 0
    while len(grid) - count > 3 and grid.sizes[count] == 1 and grid.get_row(count)[0] not in ("0", "1"):
        count += 1
    return count


def _has_row_names(top_row: list[str], body: Grid) -> bool:
    if not body.is_unique(0):
        return False
    first_column = body.get_texts(0)
    matches_top_row = set(first_column) <= set(top_row) and len(set(top_row)) == len(top_row)
    is_header_short = body.has_r_quoting and len(top_row) == body.sizes.max() - 1
    return matches_top_row or is_header_short or not top_row[0] or not all(map(_is_entry, first_column))


def _build_schema(grid: Grid, settings: ReadSettings) -> TableSchema:
    title_count = _count_title_rows(grid)
    top_row = grid.get_row(title_count)
    body = grid.select(slice(title_count + 1, None))
    has_row_names = settings.header is not False and _has_row_names(top_row, body)
    has_header = settings.header
    if has_header is None:
        is_square = len(body) == len(top_row) == len(set(top_row))
        has_header = has_row_names or is_square or bool(grid.has_header) or not all(map(_is_entry, top_row))
    if not has_header:
        body = grid.select(slice(title_count, None))
        column_names = _number_nodes(int(body.sizes.max()))
    elif has_row_names and len(top_row) >= body.sizes.max():
        column_names = top_row[1:]
        if len(top_row) == len(body) and set(top_row) == set(body.get_texts(0)):  # the corner cell is omitted
            column_names = top_row
    else:
        column_names = top_row

    if has_row_names:
        row_names = body.get_texts(0)
        if not settings.bipartite:
            column_names = _match_column_names(grid, row_names, column_names)
    else:
        row_names = column_names if len(body) == len(column_names) else _number_nodes(len(body))
    first_column = int(has_row_names)
    return TableSchema(
        "matrix",
        Header(top_row if has_header else [], title_count, title_count + has_header),
        member_columns=tuple(range(first_column, first_column + len(column_names))),
        row_names=tuple(row_names),
        column_names=tuple(column_names),
        bipartite=bool(settings.bipartite) or set(row_names) != set(column_names),
    )


def _is_plausible(grid: Grid, schema: TableSchema) -> bool:
    """Whether the contents show a matrix, and not an edge list that has the same shape."""
    body = grid.select(slice(schema.header.first_data_row, None))
    node_count = len(schema.row_names)
    is_square = set(schema.row_names) == set(schema.column_names)
    first_column = schema.member_columns[0]
    top_names = schema.header.names[-len(schema.column_names) :]
    numbered = find_numbered_columns(top_names)
    has_generic_names = numbered.is_generic and len(numbered.columns) == len(top_names)
    if not is_square and (first_column == 0 or len(schema.column_names) < 3):
        return False
    known_count = 0 if has_generic_names else sum(map(is_known_name, top_names))
    has_matching_names = is_square and first_column == 1
    if known_count and not has_matching_names:  # roles such as source and target
        return len(top_names) > 2 * MAX_EDGE_LIST_WIDTH and all(map(body.holds_flags, schema.member_columns))
    rows, columns, codes = body.get_cells(schema.member_columns)
    pool = grid.pool
    if not (pool.is_number | pool.is_missing | pool.match_any(_BOOLEANS))[codes].all():
        # Where the names agree, parsing reports the invalid cell.
        return has_matching_names and node_count >= 5 and not has_generic_names
    if len(schema.column_names) > MAX_EDGE_LIST_WIDTH or (top_names and not has_generic_names):
        return True
    if not is_square:
        return bool(pool.is_flag[codes].all())
    # A short list of numbered edges is square too, but its diagonal does not hold zeros or ones.
    diagonal_codes = codes[rows == columns - first_column]
    return bool((pool.is_flag | pool.match(r"0?[.,]\d+"))[diagonal_codes].all())


def infer_matrix_schema(grid: Grid, settings: ReadSettings) -> TableSchema | None:
    """The schema of an adjacency matrix, or None if the grid does not look like one and no setting says so."""
    is_forced = settings.layout == "matrix"
    width = int(grid.sizes.max())
    if len(grid) < 2 or grid.has_row_keys or (not is_forced and (width < 3 or len(grid) > 50 * width**2)):
        return None
    schema = _build_schema(grid, settings)
    if not schema.member_columns or not (is_forced or _is_plausible(grid, schema)):
        return None
    applicable = (*FILE_SETTINGS, "layout", "header", "directed", "bipartite")
    settings.reject_inapplicable(applicable, f"{grid.path}, which is a matrix")
    for names in (schema.row_names, schema.column_names):
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise LinkprobError(f"{grid.path}: the matrix names {name!r} twice.")
    if schema.bipartite and settings.bipartite is None and _is_symmetric(grid, schema):
        raise LinkprobError(
            f"{grid.path}: the matrix is symmetric, but its rows and columns have different names. Give them the same "
            f"names, or add {format_remedy(bipartite=True)} if they are two kinds of node."
        )
    return schema


def _is_symmetric(grid: Grid, schema: TableSchema) -> bool:
    size = len(schema.row_names)
    if size != len(schema.column_names) or size < 5:
        return False
    rows, columns, codes = grid.select(slice(schema.header.first_data_row, None)).get_cells(schema.member_columns)
    matrix = np.zeros((size, size), dtype=codes.dtype)
    matrix[rows, columns - schema.member_columns[0]] = codes
    return np.array_equal(matrix, matrix.T)


def parse_matrix(grid: Grid, schema: TableSchema) -> EdgeList:
    """NA is unknown, and an empty cell is 0. A triangular matrix is one half of a symmetric one."""
    body = grid.select(slice(schema.header.first_data_row, None))
    is_too_long = body.sizes > schema.member_columns[-1] + 1
    if is_too_long.any():
        raise body.build_error(is_too_long.argmax(), "the row is longer than the header.")
    rows, columns, codes = body.get_cells(schema.member_columns)
    distinct, indices = grid.pool.build_vocabulary(codes)
    texts = np.array([_BOOLEANS.get(str(text).lower(), text) for text in distinct.names], dtype=object)
    try:
        values = parse_numbers(texts)[indices]
    except InvalidValueError as error:
        raise body.build_error(rows[(indices == error.index).argmax()], str(error)) from error
    entry_indices = np.stack([rows, columns - schema.member_columns[0]])
    edges = EdgeList.from_matrix(
        list(schema.row_names), list(schema.column_names), entry_indices, values, schema.bipartite
    )
    sources, targets = edges.pairs
    if edges.directed and ((sources <= targets).all() or (sources >= targets).all()):
        edges.directed = False
    edges.notes = [*grid.notes, *schema.describe()]
    return edges
