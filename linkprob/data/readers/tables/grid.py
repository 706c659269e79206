"""Rows of text cells, independent of how the file stored them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy import pyarrow as pa

from linkprob.data.readers.limits import check_decompressed_size
from linkprob.data.readers.tables.text_pool import EncodedCells, TextPool, encode_cells
from linkprob.errors import LinkprobError

LIST_SEPARATOR = "\x1f"  # joins the items of a typed list in one cell
SAMPLE_ROW_COUNT = 1000


class EmptyTableError(LinkprobError):
    """A file, or a block of its rows, has no data."""


class Cells(NamedTuple):
    """The nonempty cells of a grid, in row-major order."""

    rows: np.ndarray
    columns: np.ndarray
    codes: np.ndarray


def _is_flat_list(value: object) -> bool:
    return isinstance(value, list) and not any(isinstance(item, list | dict) for item in value)


def format_cell(value: object) -> str:
    """The text of a typed value. An integral float is written as an integer, so that equal ids are equal texts."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list) and _is_flat_list(value):
        return LIST_SEPARATOR.join(map(format_cell, value))
    return json.dumps(value, default=str, skipkeys=True) if isinstance(value, list | dict) else str(value)


@dataclass(frozen=True)
class Grid:
    """Row r holds the texts `pool.texts[codes[starts[r] : starts[r] + sizes[r]]]` and came from line `lines[r]`.

    The optional fields hold what the file declares about itself.

    Attributes:
        comments: The comment lines above the data, without their markers.
        has_header: Whether the first row holds column names, if the format determines it.
        has_row_keys: Whether the first cell of each row is the key of the other cells.
        has_r_quoting: Whether all text is quoted, so that NA is a missing value and no name.
        list_columns: The columns whose cells are typed lists, joined by `LIST_SEPARATOR`.
        layout: The layout, if the format determines it.
    """

    path: Path
    pool: TextPool
    codes: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    lines: np.ndarray
    notes: tuple[str, ...]
    delimiter: str = ""
    comments: tuple[str, ...] = ()
    has_header: bool | None = None
    has_row_keys: bool = False
    has_r_quoting: bool = False
    list_columns: tuple[int, ...] = ()
    layout: str | None = None

    @classmethod
    def from_cells(
        cls, path: Path, cells: EncodedCells, sizes: np.ndarray, lines: np.ndarray | None, note: str
    ) -> Grid:
        """From all cells in row-major order and each row's size. Trailing empty cells and blank rows are dropped."""
        codes, pool = cells
        if not codes.any():
            raise EmptyTableError(f"{path} is empty.")
        stops = sizes.cumsum()
        starts = stops - sizes
        if not codes.all():
            filled_stops = np.where(codes, np.arange(1, len(codes) + 1), 0)
            stops = np.maximum.accumulate(np.concatenate([[0], filled_stops]))[stops]
        lines = np.arange(1, len(sizes) + 1) if lines is None else lines
        grid = cls(path, pool, codes, starts, (stops - starts).clip(0), lines, (note,))
        return grid.drop_rows(grid.sizes == 0, "blank rows")

    @classmethod
    def from_rows(cls, path: Path, rows: Sequence[Sequence[str]], note: str) -> Grid:
        cells = encode_cells(pa.array(list(chain.from_iterable(rows)), pa.large_string()))
        return cls.from_cells(path, cells, np.array(list(map(len, rows)), dtype=np.int64), None, note)

    @classmethod
    def from_records(cls, path: Path, records: Sequence[Mapping[str, object]], note: str) -> Grid:
        """A column for each key. `lines` holds the records' numbers from 1."""
        names = list(dict.fromkeys(chain.from_iterable(records)))
        # Records with different keys expand to a row of all keys each.
        byte_count = 8 * len(names) * len(records)
        check_decompressed_size(path, byte_count, path.stat().st_size, "Give every record the same keys.")
        columns = [[record.get(name) for record in records] for name in names]
        list_columns = [
            column
            for column, values in enumerate(columns)
            if list in map(type, values) and all(_is_flat_list(value) for value in values if isinstance(value, list))
        ]
        rows = zip(*(map(format_cell, values) for values in columns), strict=True)
        grid = cls.from_rows(path, [names, *rows], note)
        return replace(grid, lines=grid.lines - 1, has_header=True, list_columns=tuple(list_columns))

    def __len__(self) -> int:
        return len(self.sizes)

    def select(self, rows: np.ndarray | slice) -> Grid:
        return replace(self, starts=self.starts[rows], sizes=self.sizes[rows], lines=self.lines[rows])

    def drop_rows(self, mask: np.ndarray, description: str) -> Grid:
        """Without the rows in `mask`, and with a note that counts them."""
        if not mask.any():
            return self
        return replace(self.select(~mask), notes=(*self.notes, f"skipped {np.count_nonzero(mask):,} {description}"))

    @cached_property
    def sample(self) -> Grid:
        """Rows drawn from the whole grid. A fixed stride would resonate with periodic data."""
        if len(self) <= SAMPLE_ROW_COUNT:
            return self
        return self.select(np.sort(np.random.default_rng(0).choice(len(self), SAMPLE_ROW_COUNT, replace=False)))

    def get_row_codes(self, row: int) -> np.ndarray:
        return self.codes[self.starts[row] : self.starts[row] + self.sizes[row]]

    def get_row(self, row: int) -> list[str]:
        return self.pool.get_texts(self.get_row_codes(row))

    def get_column(self, column: int) -> np.ndarray:
        """The column's codes, with 0 where a row is too short."""
        return self.codes.take(self.starts + column, mode="clip") * (self.sizes > column)

    def get_texts(self, column: int) -> list[str]:
        return self.pool.get_texts(self.get_column(column))

    def get_present_codes(self, column: int) -> np.ndarray:
        """The column's codes, without those of missing values."""
        codes = self.get_column(column)
        return codes[~self.pool.is_missing[codes]]

    def get_code_mask(self, column: int) -> np.ndarray:
        """The mask of the nonempty texts that occur in the column, indexed by code."""
        mask = np.zeros(len(self.pool), dtype=bool)
        mask[self.get_column(column)] = True
        mask[0] = False
        return mask

    def count_distinct(self, column: int) -> int:
        return int(np.count_nonzero(self.get_code_mask(column)))

    def get_cells(self, columns: Sequence[int] | None = None) -> Cells:
        if columns is not None and len(columns) == 1:
            codes = self.get_column(columns[0])
            rows = np.flatnonzero(codes)
            return Cells(rows, np.full(len(rows), columns[0]), codes[rows])
        rows = np.repeat(np.arange(len(self)), self.sizes)
        cell_columns = np.arange(len(rows)) - np.repeat(self.sizes.cumsum() - self.sizes, self.sizes)
        codes = self.codes[self.starts[rows] + cell_columns]
        is_selected = codes > 0
        if columns is not None:
            is_selected &= np.isin(np.arange(self.sizes.max(initial=0)), columns)[cell_columns]
        return Cells(rows[is_selected], cell_columns[is_selected], codes[is_selected])

    def compute_fraction(self, column: int, mask: np.ndarray) -> float:
        """The fraction of the column's sampled, present cells whose text is in `mask`."""
        codes = self.sample.get_present_codes(column)
        return float(mask[codes].mean()) if len(codes) else 0.0

    def holds_values(self, column: int) -> bool:
        """Whether the column holds numbers, dates or truth values, and not names."""
        return self.compute_fraction(column, self.pool.is_value) >= 0.98

    def holds_flags(self, column: int) -> bool:
        return bool(self.pool.is_flag[self.sample.get_column(column)].all())

    def has_repeats(self, column: int) -> bool:
        return self.count_distinct(column) < 0.95 * int(np.count_nonzero(self.get_column(column)))

    def is_unique(self, column: int) -> bool:
        """Whether every row has its own text in the column."""
        return self.count_distinct(column) == len(self)

    def is_row_number(self, column: int, min_row_count: int = 4) -> bool:
        """Whether the column counts the rows from 0 or 1, as the index of a saved data frame does."""
        texts = self.select(slice(SAMPLE_ROW_COUNT)).get_texts(column)
        return len(texts) >= min_row_count and any(
            texts == list(map(str, range(start, start + len(texts)))) for start in (0, 1)
        )

    def compute_overlap(self, column: int, other_column: int) -> float:
        """The Jaccard similarity of the texts in two columns."""
        mask = self.get_code_mask(column)
        other_mask = self.get_code_mask(other_column)
        return int((mask & other_mask).sum()) / max(int((mask | other_mask).sum()), 1)

    def build_error(self, row: int | np.integer, problem: str) -> LinkprobError:
        return LinkprobError(f"{self.path}, line {self.lines[row]}: {problem}")
