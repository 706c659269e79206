"""Tables with a row for each entity or node, such as attributes and features."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
lazy import pandas as pd

from linkprob.data.column_kinds import classify_columns, is_category_name
from linkprob.data.name_matching import MatchedTable, find_id_column, list_id_candidates, match_names
from linkprob.data.readers.detection import PARQUET, detect_format, read_grid
from linkprob.data.readers.formats.parquet import read_data_frame
from linkprob.data.readers.source import Source
from linkprob.data.readers.tables.grid import Grid
from linkprob.data.readers.tables.header import find_header
from linkprob.data.readers.tables.roles import is_known_name
from linkprob.data.readers.tables.table import MAX_LISTED_COLUMNS, Table
from linkprob.data.readers.tables.typed_columns import parse_typed_column
from linkprob.data.readers.tables.values import NUMBER, InvalidValueError, parse_numbers, parse_times
from linkprob.data.vocabulary import Vocabulary
from linkprob.validation import PathLike

MIN_NUMBERS_PER_INVALID_CELL = 4

_UNIT_SIGNS = "$€£¥₹% \u00a0"
_AMOUNT = re.compile(rf"{NUMBER.pattern}|[-+]?\d{{1,3}}(?:[,. ']\d{{3}})+(?:[.,]\d+)?", re.ASCII)


def _build_text_frame(table: Table, columns: Sequence[int]) -> pd.DataFrame:
    frame = pd.DataFrame({column: table.body.get_texts(column) for column in columns}, table.body.lines)
    return frame.set_axis([table.names[column] for column in columns], axis=1)


def _reject_repeated_names(table: Table) -> None:
    names = pd.Index(table.names)
    if names.has_duplicates:
        raise table.build_error(f"two columns are named {names[names.duplicated()][0]!r}.", "Rename or remove one.")


def read_table(path: PathLike) -> pd.DataFrame:
    """Read a table with a header, in any tabular format.

    Returns:
        The cells as text, with "" for an empty one, indexed by line number.
    """
    grid = read_grid(path)
    table = Table(grid, find_header(grid, True))
    _reject_repeated_names(table)
    return _build_text_frame(table, range(table.width))


def _parse_imperfect_numbers(table: Table, column: int, notes: list[str]) -> np.ndarray | None:
    """Parse a column of numbers that have a currency sign, or among which a few cells hold other text."""
    indices, codes = pd.factorize(table.body.get_column(column))
    texts = np.array([text.strip(_UNIT_SIGNS) for text in table.pool.get_texts(codes)], dtype=object)
    is_number = np.array([_AMOUNT.fullmatch(text) is not None for text in texts])
    is_invalid = (~is_number & ~table.pool.is_missing[codes])[indices]
    if is_number[indices].sum() <= MIN_NUMBERS_PER_INVALID_CELL * is_invalid.sum():
        return None
    try:
        values = parse_numbers(np.where(is_number, texts, ""))[indices]
    except InvalidValueError:
        return None
    if is_invalid.any():
        example = table.body.get_texts(column)[is_invalid.argmax()]
        notes.append(f"took {is_invalid.sum():,} cells of {table.names[column]}, such as {example!r}, as missing")
    return values


def _parse_column(table: Table, column: int, notes: list[str]) -> np.ndarray | pd.DatetimeIndex:
    if table.body.compute_fraction(column, table.pool.is_date) == 1:
        with suppress(InvalidValueError):  # such as 01/02/2024, or the version 1.2.10
            return pd.to_datetime(parse_times(np.array(table.body.get_texts(column), dtype=object), None), unit="D")
    values = parse_typed_column(table, column)
    if values.dtype.kind == "f" or is_category_name(table.names[column]):
        return values
    has_codes = table.pool.is_digit_code[table.body.get_column(column)].any()
    numbers = None if has_codes else _parse_imperfect_numbers(table, column, notes)
    return values if numbers is None else numbers


def _parse_keyed_table(grid: Grid, vocabulary: Vocabulary, ignore_case: bool, notes: list[str]) -> pd.DataFrame:
    table = Table(grid, find_header(grid, True))
    candidates = sorted(list_id_candidates(table.names))
    all_rows = Table(grid, table.header._replace(first_data_row=table.header.title_row_count))  # the header may be data
    candidate_index, _ = find_id_column(_build_text_frame(all_rows, candidates), vocabulary, ignore_case)
    id_column = candidates[candidate_index]
    header_cells = table.header.names[id_column : id_column + 1]
    is_header_data = (match_names(header_cells, vocabulary, ignore_case) >= 0).any()
    if is_header_data and not grid.has_header and not is_known_name(table.names[id_column]):
        table = Table(grid, find_header(grid, False))
    _reject_repeated_names(table)
    table.reject_overflow(None)
    columns = [column for column in table.data_columns if column != id_column]
    values = {table.names[column]: _parse_column(table, column, notes) for column in columns}
    return pd.DataFrame(values, pd.Index(table.body.get_texts(id_column), name=table.names[id_column]))


def _describe_columns(table: pd.DataFrame) -> str:
    if table.shape[1] > MAX_LISTED_COLUMNS:
        return f"{table.shape[1]:,} columns"
    return ", ".join(f"{name} ({group.kind.replace('_', ' ')})" for name, group in classify_columns(table).items())


def read_keyed_table(source: Source, vocabulary: Vocabulary, ignore_case: bool = False) -> MatchedTable:
    """Read a table with a row for each entity or node.

    Args:
        source: The file. Its first row is a header, unless that row has a known id.
        vocabulary: The names in the main data, which identify the column of ids.
        ignore_case: Whether ids may differ from those names in letter case.

    Returns:
        The other columns as numbers, dates, text or lists, indexed by the ids as the file spells them. The notes
        say what each column holds.
    """
    notes: list[str] = []
    if detect_format(source) is PARQUET:
        table = read_data_frame(source)  # keeps vectors and categorical columns
        id_column, _ = find_id_column(table, vocabulary, ignore_case)
        table = table.set_index(table.columns[id_column])
    else:
        table = _parse_keyed_table(read_grid(source), vocabulary, ignore_case, notes)
    return MatchedTable(table, [f"ids from the column {table.index.name!r}; {_describe_columns(table)}", *notes])
