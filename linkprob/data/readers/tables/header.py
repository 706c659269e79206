"""Finding a grid's header, and the title rows above it."""

import re
from typing import NamedTuple

import numpy as np

from linkprob.data.readers.tables.grid import Grid
from linkprob.data.readers.tables.roles import find_numbered_columns, has_role, is_known_name

MAX_TITLE_ROWS = 10
MAX_TESTED_COLUMNS = 50
MIN_ROWS_FOR_NOVELTY = 20  # with fewer rows, a first row of unique names may be chance


class Header(NamedTuple):
    names: list[str]  # empty if the table has no header; an empty first name marks a column of row names
    title_row_count: int
    first_data_row: int
    is_uncertain: bool = False  # the first row is taken for data, but may be a header


class _Candidate:
    """A row that may be the header. Names of entities recur in a file; names of columns do not."""

    def __init__(self, grid: Grid, row: int, text_counts: np.ndarray) -> None:
        self.row = row
        self.pool = grid.pool
        self.text_counts = text_counts
        self.codes = grid.get_row_codes(row)
        self.names = grid.get_row(row)
        self.body = grid.select(slice(row + 1, None))
        self.columns = range(min(len(self.names), MAX_TESTED_COLUMNS))
        codes, counts = np.unique(self.codes[self.codes > 0], return_counts=True)
        self.is_novel = bool((text_counts[codes] <= counts).all())

    def is_header(self) -> bool:
        known_count = sum(map(is_known_name, self.names))
        width = len(self.names)
        if not len(self.body):
            return width > 1 and known_count == width
        typical_width = np.quantile(self.body.sample.sizes, 0.95, method="lower")
        is_full = width >= typical_width
        if known_count == width and (self.is_novel or (is_full and width > 1)):
            return is_full or width > 1 or self.row == 0
        if not is_full:
            return self.is_novel and width > 1 and self._is_short_header(known_count, typical_width)
        if self._is_above_flags():
            return True
        numbered = find_numbered_columns(self.names).columns
        if numbered and (self.is_novel or not self.names[0]):
            if not self.pool.is_value[self.codes[numbered[0]]]:
                return True
            if len(numbered) > 2:  # numbers from 0 also start many files of baskets
                return not self.body.holds_values(numbered[0]) or not self.names[0]
        value_codes = self.codes[[column for column in self.columns if self.body.holds_values(column)]]
        if self.pool.is_value[value_codes].any():
            return False
        if len(self.body) < 2:
            return self.is_novel and known_count > 1
        if not self.pool.is_missing[value_codes].all() or (len(value_codes) and not self.names[0]):
            return True
        if not self.is_novel or width < 2:
            return False
        if known_count and (self.body.sizes >= width - 1).mean() > 0.5:
            return True
        return self._lacks_digits() or (self.is_only_novel_row() and len(self.body) >= MIN_ROWS_FOR_NOVELTY)

    def _is_short_header(self, known_count: int, typical_width: int) -> bool:
        """Rows are longer than their header if they start with a row name or end with unnamed cells."""
        if self.pool.is_value[self.codes].any() or (self.body.sizes < len(self.names)).mean() > 0.5:
            return False
        if known_count > 1 or (self.body.has_r_quoting and typical_width == len(self.names) + 1):
            return True
        is_table = (self.body.sizes == len(self.names) + 1).mean() > 0.9
        return is_table and len(self.body) > 1 and any(self.body.holds_values(column + 1) for column in self.columns)

    def _is_above_flags(self) -> bool:
        """Above a one-hot table, even numbers are names."""
        columns = self.columns[:20]
        flag_count = sum(
            self.body.holds_flags(column) and self.body.sample.get_column(column).any() for column in columns
        )
        name_count = int(np.count_nonzero(~self.pool.is_flag[self.codes]))
        return int(flag_count) > max(len(columns) / 2, 1) and name_count > max(len(self.names) / 2, 2)

    def _lacks_digits(self) -> bool:
        """Whether the row has no digits, above a table of ids such as u17."""
        if len(self.body) < 4 or (self.body.sizes != len(self.names)).any():
            return False
        has_digit = self.pool.match(r".*\d.*")
        return not has_digit[self.codes].any() and bool(has_digit[self.body.sample.get_cells().codes].all())

    def is_only_novel_row(self) -> bool:
        """Whether, in rows of one size, this alone holds only texts that occur nowhere else."""
        if not self.is_novel or not 1 < len(self.names) < 20 or (self.body.sizes != len(self.names)).any():
            return False
        is_novel_cell = [self.text_counts[self.body.get_column(column)] == 1 for column in self.columns[:5]]
        return not self.pool.is_value[self.codes].any() and not np.logical_and.reduce(is_novel_cell).any()


def _follows_blank_line(grid: Grid, row: int) -> bool:
    return bool(grid.lines[row] > grid.lines[row - 1] + 1)


def _find_header_below_titles(grid: Grid, text_counts: np.ndarray) -> int | None:
    """Titles are shorter than the header, or are followed by a blank line."""
    row_count = min(MAX_TITLE_ROWS + 1, len(grid))
    filled_counts = [np.count_nonzero(grid.get_row_codes(row)) for row in range(row_count)]
    for row in range(1, row_count):
        is_below_titles = max(filled_counts[:row]) < filled_counts[row] or _follows_blank_line(grid, row)
        if is_below_titles and _Candidate(grid, row, text_counts).is_header():
            return row
    return None


def _count_titles_above_data(grid: Grid, text_counts: np.ndarray) -> int:
    """Without a header, titles are the rows above a blank line that each hold one text, found nowhere else."""
    for row in range(1, min(MAX_TITLE_ROWS, len(grid))):
        codes = grid.get_row_codes(row - 1)
        if len(codes) > 1 or text_counts[codes[0]] > 1:
            break
        if _follows_blank_line(grid, row) and grid.sizes[row] > 1:
            return row
    return 0


def _has_row_names(names: list[str], body: Grid) -> bool:
    """R's write.table omits the header cell above the row names."""
    if not len(body) or body.sizes.max() != len(names) + 1 or not body.is_unique(0):
        return False
    if body.has_r_quoting and body.delimiter == " ":
        return True
    if (body.sizes <= len(names)).mean() > 0.1:
        return False
    is_numbered = body.is_row_number(0, 1) or (body.has_r_quoting and body.holds_values(0))
    is_above_values = not body.holds_values(0) and all(map(body.holds_values, range(1, min(len(names), 20) + 1)))
    return (is_numbered or is_above_values) and not has_role(names[0], "id")


def _parse_comment_header(grid: Grid) -> list[str]:
    """Column names in the last comment line, as in "# FromNodeId ToNodeId"."""
    names = re.split(r"[\s,;|]+", grid.comments[-1]) if grid.comments else []
    is_header = len(names) > 1 and (grid.sizes == len(names)).all() and all(map(is_known_name, names))
    return names if is_header else []


def find_header(grid: Grid, has_header: bool | None) -> Header:
    """Locate the header. `has_header` is the user's setting; None leaves it to the format and the contents."""
    if has_header is None:
        has_header = grid.has_header
    if has_header is False:
        return Header([], 0, 0)
    if grid.has_header:
        return Header(grid.get_row(0), 0, 1)
    text_counts = np.bincount(grid.codes, minlength=len(grid.pool))
    row = _find_header_below_titles(grid, text_counts)
    if row is None:
        first_row = _Candidate(grid, 0, text_counts)
        if not has_header and not first_row.is_header():
            title_count = _count_titles_above_data(grid, text_counts)
            is_uncertain = len(grid) > 5 and first_row.is_only_novel_row()
            return Header(_parse_comment_header(grid), title_count, title_count, is_uncertain)
        row = 0
    names = grid.get_row(row)
    if names[0] and _has_row_names(names, grid.select(slice(row + 1, None))):
        names = ["", *names]
    return Header(names, row, row + 1)
