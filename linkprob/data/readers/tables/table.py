"""A grid below its header, with columns addressed by name, number or role."""

import copy
from collections.abc import Callable, Collection
from functools import cached_property, partial

import numpy as np

from linkprob.data.readers.settings import Column, OptionalColumn, is_column
from linkprob.data.readers.tables.grid import EmptyTableError, Grid
from linkprob.data.readers.tables.header import Header
from linkprob.data.readers.tables.roles import has_role, simplify_name
from linkprob.data.readers.tables.values import InvalidValueError, parse_numbers, parse_times
from linkprob.errors import LinkprobError, format_suggestions

MAX_LISTED_COLUMNS = 30


class Table:
    """`body` holds the data rows. `names` holds the header, with numbers from 1 for unnamed columns."""

    def __init__(self, grid: Grid, header: Header) -> None:
        self.path = grid.path
        self.pool = grid.pool
        self.header = header
        self.has_header = bool(header.names)
        self.body = grid.select(slice(header.first_data_row, None))
        if len(header.names) > 1 and header.first_data_row > header.title_row_count:
            header_codes = grid.get_row_codes(header.title_row_count)[:5]
            matches = [self.body.get_column(column) == code for column, code in enumerate(header_codes)]
            self.body = self.body.drop_rows(np.logical_and.reduce(matches), "repeats of the header")
        if not len(self.body):
            raise EmptyTableError(f"{grid.path} has a header and no data.")
        self.width = max(len(header.names), int(self.body.sizes.max()))
        padded_names = header.names + [""] * (self.width - len(header.names))
        self.names = [name or str(number) for number, name in enumerate(padded_names, 1)]

    def select(self, rows: np.ndarray) -> Table:
        """A table with the same columns and only the data rows `rows`."""
        table = copy.copy(self)
        table.body = self.body.select(rows)
        return table

    @property
    def sample(self) -> Table:
        table = copy.copy(self)
        table.body = self.body.sample
        return table

    @property
    def notes(self) -> list[str]:
        """What was skipped above and within the data."""
        title_notes = [f"skipped {self.header.title_row_count} title rows"] if self.header.title_row_count else []
        return [*self.body.notes, *title_notes]

    @cached_property
    def data_columns(self) -> list[int]:
        """The columns that hold anything, except a column of row names."""
        last_columns = np.flatnonzero(np.bincount(self.body.sizes)[1:])
        columns = np.union1d(self.body.sample.get_cells().columns, last_columns).tolist()
        has_row_names = self.has_header and not self.header.names[0] and self.body.is_unique(0) and len(columns) > 1
        return [column for column in columns if column > 0 or not has_row_names]

    def build_error(self, problem: str, remedy: str) -> LinkprobError:
        """An error that lists the columns."""
        listing = ", ".join(self.names[:MAX_LISTED_COLUMNS])
        if self.width > MAX_LISTED_COLUMNS:
            listing += ", ..."
        if not self.has_header:
            listing += f" (no header; the first row is {', '.join(self.body.get_row(0)[:8])[:200]})"
        return LinkprobError(f"{self.path}: {problem} Columns: {listing}.\n{remedy}")

    def find_column(self, column: Column) -> int:
        """The index of the column with that name, in any letter case, or with that number from 1."""
        requested = str(column)
        for normalize in (str, str.casefold, simplify_name):
            names = list(map(normalize, self.names))
            if normalize(requested) and normalize(requested) in names:
                return names.index(normalize(requested))
        if requested.isdecimal() and 1 <= float(requested) <= self.width:
            return int(requested) - 1
        problem = f"there is no column {requested!r}.{format_suggestions(requested, self.names)}"
        raise self.build_error(problem, "Give a name or a number from 1.")

    def find_role_columns(self, *roles: str) -> list[int]:
        return [column for column, name in enumerate(self.header.names) if has_role(name, *roles)]

    def resolve_column(self, setting: OptionalColumn, role: str, excluded: Collection[int | None]) -> int | None:
        """The column that `setting` names, none if it is False, or else the first with `role` that is not excluded."""
        if setting is not None and is_column(setting):
            return self.find_column(setting)
        candidates = [] if setting is False else self.find_role_columns(role)
        return next((column for column in candidates if column not in excluded and column in self.data_columns), None)

    def reject_overflow(self, remedy: str | None) -> None:
        """Raise if some rows are longer than the header, since an unquoted delimiter shifts the cells after it."""
        last_column = len(self.header.names) - 1
        is_too_long = self.body.sizes > last_column + 1
        if not self.has_header or is_too_long.all() or not is_too_long.any():
            return
        # A number in its own column shows that the cells before it were not shifted.
        last_codes = self.body.get_column(last_column)[is_too_long]
        is_aligned = self.body.holds_values(last_column) and self.pool.is_value[last_codes].all()
        has_decimal_comma = self.pool.is_integer[self.body.get_column(last_column + 1)].any()
        if is_aligned and not has_decimal_comma:
            return
        alternative = f", or ignore the extra cells by adding {remedy}" if remedy else ""
        problem = f"the row is longer than the header. Quote any cell that contains the delimiter{alternative}."
        raise self.body.build_error(is_too_long.argmax(), problem)

    def _parse_column(self, column: int, parse: Callable[[np.ndarray], np.ndarray], remedy: str) -> np.ndarray:
        distinct, indices = self.pool.build_vocabulary(self.body.get_column(column))
        try:
            return parse(np.array(distinct.names, dtype=object))[indices]
        except InvalidValueError as error:
            problem = f"in column {self.names[column]}, {error} {remedy}".rstrip()
            raise self.body.build_error((indices == error.index).argmax(), problem) from error

    def parse_numbers(self, column: int, remedy: str = "") -> np.ndarray:
        """Floats [row_count], with NaN for missing values. `remedy` ends the message of an error."""
        return self._parse_column(column, parse_numbers, remedy)

    def parse_times(self, column: int, day_first: bool | None) -> np.ndarray:
        """Floats [row_count], with NaN for missing values."""
        return self._parse_column(column, partial(parse_times, day_first=day_first), "")
