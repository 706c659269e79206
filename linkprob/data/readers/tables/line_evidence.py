"""Whether the rows of a table without column names are links.

The members of links are names of one kind that recur across rows and across positions, and never within a row. Each
test below looks for a violation of this, and returns a description of it or None.
"""

import numpy as np

from linkprob.data.readers.tables.grid import Cells, Grid
from linkprob.data.readers.tables.table import Table

MIN_ROW_COUNT = 6  # fewer rows give no statistical evidence
MAX_TESTED_COLUMNS = 50

# RE2 expressions for texts that are not names. Each comes with the fraction of rows in which it is conclusive.
_SYNTAX = {
    "unmatched brackets": (r"[\[{][^\]}]*|[^\[{]*[\]}]|\(['\"].*[^)]|[^(]*['\"]\)", 0.3),
    "key and value pairs": (r"\d+:[\d.:-]+|\w+=\S+|[A-Za-z][\w -]{0,24}:(?: .*)?|<\w+>.*</\w+>", 0.8),
    "long text": (r"(?s).{150,}", 0.3),
}
_PROSE = r"[\pL]{2,}[.,:;!?]"


def _compute_row_fraction(body: Grid, cells: Cells, mask: np.ndarray) -> float:
    is_match = mask[cells.codes]
    match_counts = np.bincount(cells.rows[is_match])
    return np.count_nonzero(match_counts) / len(body)


def _find_syntax(body: Grid, cells: Cells) -> str | None:
    for description, (pattern, threshold) in _SYNTAX.items():
        if _compute_row_fraction(body, cells, body.pool.match(pattern)) > threshold:
            return f"the cells hold {description}"
    if body.delimiter == " " and _compute_row_fraction(body, cells, body.pool.match(_PROSE)) > 0.3:
        return "the lines hold sentences"
    return None


def _find_unsplit_lines(body: Grid, cells: Cells) -> str | None:
    """In free text, an occasional comma splits a few lines, and the others remain whole."""
    is_unsplit = (body.sizes == 1) & body.pool.match(r"\S+(?: +\S+){2,}")[body.get_column(0)]
    is_conclusive = len(body) >= MIN_ROW_COUNT and is_unsplit.mean() > 1 / 3
    return "many lines are one cell of several words" if is_conclusive else None


def _find_measurements(body: Grid, cells: Cells) -> str | None:
    pool = body.pool
    if pool.is_number[cells.codes].all() and _compute_row_fraction(body, cells, pool.is_fraction) > 0.3:
        return "the cells hold fractional or negative numbers"
    return None


def _find_repeated_numbers(body: Grid, cells: Cells) -> str | None:
    """Counts and weights repeat within a row."""
    is_uniform = (body.sizes == body.sizes[0]).mean() > 0.98
    is_numeric = (body.pool.is_number | body.pool.is_flag)[cells.codes].all()
    if not is_numeric or len(body) < (3 if is_uniform else MIN_ROW_COUNT):
        return None
    keys = np.sort(cells.rows * len(body.pool) + cells.codes)
    repeat_count = np.count_nonzero(keys[1:] == keys[:-1])
    is_conclusive = repeat_count > (0.1 * len(body) if is_uniform else 0.4 * len(keys))
    return "numbers repeat within rows, as counts or weights do" if is_conclusive and repeat_count > 1 else None


def _find_lack_of_recurrence(body: Grid, cells: Cells) -> str | None:
    has_recurrence = np.count_nonzero(np.bincount(cells.codes)) < 0.995 * len(cells.codes)
    return None if has_recurrence or len(body) < 50 else "no name recurs"


def is_separate_column(cells: Cells, column: int) -> bool:
    """Whether the column shares almost no text with the other columns."""
    is_in_column = cells.columns == column
    is_elsewhere = np.zeros(cells.codes.max(initial=0) + 1, dtype=bool)
    is_elsewhere[cells.codes[~is_in_column]] = True
    return bool(is_in_column.any() and is_elsewhere[cells.codes[is_in_column]].mean() < 0.01)


def _find_descriptive_cells(body: Grid, cells: Cells) -> str | None:
    """Rows of varying size may start or end with a name, a class or a count of the link."""
    is_value = body.pool.is_value[cells.codes]
    is_last = cells.columns == body.sizes[cells.rows] - 1
    if is_value[is_last].all() and is_value[~is_last].mean() < 0.5:
        return "each row ends with a number"
    first_column = int(cells.columns.min())
    other_codes = cells.codes[cells.columns > first_column]
    others_recur = np.count_nonzero(np.bincount(other_codes)) < 0.5 * len(other_codes)
    for column in range(first_column, min(first_column + 3, int(np.quantile(body.sizes, 0.02)))):
        is_in_column = cells.columns == column
        if is_value[is_in_column].all() and is_value[cells.columns > column].mean() < 0.7:
            return f"column {column + 1} holds numbers, unlike the later columns"
        sample = body.sample
        if sample.get_texts(column) == list(map(str, (sample.sizes - column - 1).tolist())):
            return f"column {column + 1} counts the cells after it"
        if column == first_column and others_recur and is_separate_column(cells, column):
            return f"column {column + 1} shares no name with the other columns"
    return None


def _find_table_structure(body: Grid, cells: Cells) -> str | None:
    """Rows of one size may be a long table, a matrix, or edges with weights."""
    columns = np.flatnonzero(np.bincount(cells.columns))[:MAX_TESTED_COLUMNS].tolist()
    if len({body.holds_values(column) for column in columns}) > 1:
        return "some columns hold numbers and others hold names"
    if any(body.has_repeats(column) and is_separate_column(cells, column) for column in columns):
        return "a column shares no name with the others"
    if len(columns) > 4 or not body.holds_values(columns[0]):
        return None
    for column in columns[:2]:
        keys = body.get_column(column)
        if (keys[1:] == keys[:-1]).mean() > 0.4:
            return f"column {column + 1} repeats in runs, as the key of a long table does"
    distinct_counts = [body.count_distinct(column) for column in columns]
    if len(columns) > 2 and min(distinct_counts) < 0.25 * max(distinct_counts):
        return "one column has far fewer distinct values than another"
    return None


def find_evidence_against_lines(table: Table, columns: list[int]) -> str | None:
    """Describe why the cells in `columns` are not one link a row, or return None if nothing contradicts it."""
    body = table.body
    cells = body.get_cells(columns)
    if len(cells.codes) <= len(body):
        return None  # parsing reports that no link has two members
    tests = [_find_syntax, _find_unsplit_lines, _find_measurements, _find_repeated_numbers, _find_lack_of_recurrence]
    if len(body) >= MIN_ROW_COUNT:
        is_uniform = (body.sizes == body.sizes[0]).mean() >= 0.98
        tests.append(_find_table_structure if is_uniform else _find_descriptive_cells)
    return next((evidence for test in tests if (evidence := test(body, cells))), None)
