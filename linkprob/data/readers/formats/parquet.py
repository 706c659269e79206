"""Parquet files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from linkprob.data.column_kinds import is_id_name
from linkprob.data.readers.limits import check_decompressed_size
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.source import Source
from linkprob.data.readers.tables.grid import LIST_SEPARATOR, Grid
from linkprob.data.readers.tables.text_pool import encode_columns
from linkprob.errors import LinkprobError

SIGNATURE = b"PAR1\x15"

_UNNAMED_INDEX = "__index_level_"
_VALUE_BYTES = 2  # a digit and a delimiter, as in a CSV file
_HINT = "Save the table as CSV, or without its unused columns."


def _is_list(data_type: pa.DataType) -> bool:
    return pa.types.is_list(data_type) or pa.types.is_large_list(data_type) or pa.types.is_fixed_size_list(data_type)


def _count_dictionary_bytes(array: pa.Array) -> int:
    """The decoded size of the dictionary-encoded strings in `array`, at any depth."""
    if _is_list(array.type):
        return _count_dictionary_bytes(array.flatten())
    if pa.types.is_struct(array.type):
        return sum(map(_count_dictionary_bytes, array.flatten()))
    if not pa.types.is_dictionary(array.type) or pa.types.is_primitive(array.type.value_type):
        return 0
    return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0


def open_file(path: Path, file: pa.NativeFile) -> pq.ParquetFile:
    """Check the decoded size in the metadata. Strings are read as dictionaries, for `check_decoded_size`."""
    metadata = pq.read_metadata(file)
    row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(index) for group in row_groups for index in range(group.num_columns)]
    byte_count = sum(chunk.total_uncompressed_size + _VALUE_BYTES * chunk.num_values for chunk in chunks)
    check_decompressed_size(path, byte_count, file.size(), _HINT)
    string_paths = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    delta_paths = {chunk.path_in_schema for chunk in chunks if "DELTA" in "".join(chunk.encodings)}
    return pq.ParquetFile(file, read_dictionary=list(string_paths - delta_paths))


def check_decoded_size(path: Path, table: pa.Table, file_size: int) -> None:
    """Check the size of the dictionary-encoded strings before decoding them."""
    byte_count = sum(_count_dictionary_bytes(chunk) for column in table.columns for chunk in column.chunks)
    check_decompressed_size(path, byte_count, file_size, _HINT)


def _read_table(source: Source) -> pa.Table:
    table = open_file(source.path, pa.BufferReader(source.content)).read()
    check_decoded_size(source.path, table, len(source.content))
    return table


def _format_scalars(array: pa.Array) -> pa.Array:
    if pa.types.is_floating(array.type):
        # pandas stores integer ids as floats when one is missing. As text, they must equal the integers.
        values = array.cast(pa.float64()).to_numpy(zero_copy_only=False)
        is_integer = (np.abs(values) < 2**63) & (values == np.round(values))
        integers = pa.array(np.where(is_integer, values, 0).astype(np.int64))
        return pc.if_else(is_integer, integers.cast(pa.large_string()), array.cast(pa.large_string()))
    return array.cast(pa.large_string())


def _format_array(array: pa.Array) -> pa.Array:
    """One string for each row. Lists are joined, and other nested values become JSON."""
    if _is_list(array.type) and not pa.types.is_nested(array.type.value_type):
        lengths = pc.list_value_length(array).fill_null(0).to_numpy()
        items = _format_scalars(array.flatten()).fill_null("")
        lists = pa.LargeListArray.from_arrays(np.concatenate([[0], lengths.cumsum()]), items)
        return pc.binary_join(lists, pa.scalar(LIST_SEPARATOR, pa.large_string()))
    if pa.types.is_binary(array.type) or pa.types.is_fixed_size_binary(array.type):
        texts = [(value or b"").decode(errors="backslashreplace") for value in array.to_pylist()]
        return pa.array(texts, pa.large_string())
    if pa.types.is_nested(array.type):
        texts = ["" if value is None else json.dumps(value, default=str) for value in array.to_pylist()]
        return pa.array(texts, pa.large_string())
    return _format_scalars(array)


def _select_columns(table: pa.Table) -> list[int]:
    """The columns in the order to read them. pandas stores its index last, but a matrix needs its row names first."""
    names = table.column_names
    index_names = (table.schema.pandas_metadata or {}).get("index_columns", [])
    index_columns = [column for column, name in enumerate(names) if name in index_names]
    data_columns = [column for column in range(len(names)) if column not in index_columns]
    if len(index_columns) == 1 and len(data_columns) > 1:
        index = table.column(index_columns[0])
        is_numeric = all(pa.types.is_primitive(table.column(column).type) for column in data_columns)
        is_square = len(table) == len(data_columns)
        if is_numeric and (is_square or not pa.types.is_primitive(index.type)):
            return index_columns + data_columns
    return [column for column, name in enumerate(names) if not name.startswith(_UNNAMED_INDEX)]


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError, json.JSONDecodeError) as error:
        raise LinkprobError(f"Cannot read {path} as Parquet: {error}") from error


def convert_to_grid(path: Path, table: pa.Table, first_row: int = 1) -> Grid:
    """The header and the rows of `table`, which are numbered from `first_row`."""
    table = table.select(_select_columns(table))
    names = ["" if name.startswith(_UNNAMED_INDEX) else name for name in table.column_names]
    cells = encode_columns(table.columns, _format_array, names)
    sizes = np.full(len(table) + 1, table.num_columns)
    grid = Grid.from_cells(path, cells, sizes, np.arange(len(sizes)) + (first_row - 1), "Parquet")
    list_columns = [
        column
        for column, data_type in enumerate(table.schema.types)
        if _is_list(data_type) and not pa.types.is_nested(data_type.value_type)
    ]
    return replace(grid, has_header=True, list_columns=tuple(list_columns))


def read_parquet(source: Source, settings: ReadSettings) -> Grid:
    with translate_errors(source.path):
        return convert_to_grid(source.path, _read_table(source))


def read_data_frame(source: Source) -> pd.DataFrame:
    """Read the columns with their own types. A stored index becomes the first columns."""
    with translate_errors(source.path):
        _read_table(source)  # checks the decoded size, but turns all text into categories
        table = pq.read_table(pa.BufferReader(source.content)).to_pandas()
    is_row_number = table.index.name is None and table.index.dtype.kind == "i" and any(map(is_id_name, table.columns))
    return table.reset_index(drop=is_row_number or table.index.name in table.columns)
