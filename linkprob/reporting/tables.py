"""Tables as text, CSV, Parquet and Markdown. Names stay text in each."""

import gzip
import math
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from linkprob.data.formula_escaping import escape_formula
from linkprob.errors import LinkprobError
from linkprob.serialization.atomic import replace_atomically
from linkprob.validation import PathLike

MAX_LISTED_NAMES = 6
DELIMITERS_BY_SUFFIX = {".csv": ",", ".tsv": "\t", ".txt": ",", "": ","}
PARQUET_SUFFIX = ".parquet"
GZIP_SUFFIX = ".gz"
GZIP_LEVEL = 4
BYTE_ORDER_MARK = "\ufeff"
_QUOTED_CHARACTER = re.compile(r'["\r\n]')
_MARKDOWN_SYNTAX = re.compile(r"[<>&|\\`*_\[\]$#~!]")


def _format_float(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.3g}"


def format_cell(value: object) -> str:
    """Return `value` for display: floats are rounded, collections are joined, and None and NaN are empty."""
    if value is None:
        return ""
    if isinstance(value, tuple | list):
        return "; ".join(map(str, value))
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {format_cell(item)}" for key, item in value.items())
    if isinstance(value, float | np.floating):
        return _format_float(float(value))
    return str(value)


def format_names(names: Sequence[object]) -> str:
    """Join the first `MAX_LISTED_NAMES` of `names`, and count the others."""
    text = format_cell(tuple(names[:MAX_LISTED_NAMES]))
    if len(names) > MAX_LISTED_NAMES:
        text += f"; and {len(names) - MAX_LISTED_NAMES:,} more"
    return text


def format_rows(table: pd.DataFrame, max_row_count: int | None = None) -> list[list[str]]:
    """Return the cells of the first `max_row_count` rows, or of all, for display."""
    return [list(map(format_cell, row)) for row in table.iloc[:max_row_count].itertuples(index=False)]


def get_numeric_column_mask(table: pd.DataFrame) -> list[bool]:
    return [dtype.kind in "iuf" for dtype in table.dtypes]


def _join_collection(value: object) -> object:
    return format_cell(value) if isinstance(value, tuple | list) else value


def _format_csv_text(value: object, delimiter: str) -> str:
    value = _join_collection(value)
    text = escape_formula(value) if isinstance(value, str) else str(value)
    if delimiter in text or _QUOTED_CHARACTER.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()  # a surrogate is escaped


def _format_csv_column(column: pd.Series, delimiter: str) -> pa.Array:
    """Return the text of each cell. pandas would take five times as long over millions of rows."""
    if column.dtype.kind in "iuf":
        texts = pa.array(column).cast(pa.string())
        if column.dtype.kind == "f" and (column == column.round()).any():
            texts = pc.replace_substring_regex(texts, r"^(-?\d+)$", r"\1.0")
        return texts
    if column.dtype == object:  # factorizing would merge the names 1 and 1.0
        indices = np.where(column.isna(), -1, np.arange(len(column)))
        values = column
    else:
        indices, values = column.factorize()
    values = values.astype("str") if column.dtype.kind == "M" else values
    texts = pa.array([_format_csv_text(value, delimiter) for value in values.tolist()], pa.string())
    return texts.take(pa.array(indices, mask=indices < 0))


def to_csv(table: pd.DataFrame, delimiter: str = ",", *, header: bool = True) -> str:
    """Return `table` as delimited text with formulas escaped. linkprob's readers undo the escaping."""
    lines = [delimiter.join(_format_csv_text(name, delimiter) for name in table.columns)] if header else []
    if columns := [_format_csv_column(column, delimiter) for _, column in table.items()]:
        lines += pc.binary_join_element_wise(*columns, delimiter, null_handling="replace").to_pylist()
    return "\n".join([*lines, ""])


def _write_text_chunks(tables: Iterable[pd.DataFrame], path: Path, delimiter: str, *, compress: bool) -> None:
    def encode_text(text: str) -> bytes:
        return gzip.compress(text.encode(), GZIP_LEVEL) if compress else text.encode()  # gzip files can be joined

    is_ascii = True
    with tempfile.TemporaryFile(dir=path.parent) as body:
        for index, table in enumerate(tables):
            text = to_csv(table, delimiter, header=not index)
            is_ascii &= text.isascii()
            body.write(encode_text(text))
        body.seek(0)
        with path.open("wb") as file:
            if not is_ascii:
                file.write(encode_text(BYTE_ORDER_MARK))  # Excel needs it to detect UTF-8
            shutil.copyfileobj(body, file)


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write `table` atomically as CSV, whatever the suffix of `path`."""
    with replace_atomically(path) as temporary_path:
        _write_text_chunks([table], temporary_path, ",", compress=False)


def _convert_to_arrow(table: pd.DataFrame) -> pa.Table:
    typed_table = table.copy(deep=False)
    for index, (_, column) in enumerate(table.items()):
        if column.dtype == object:  # tuples or mixed types, whereas a Parquet column has one type in all chunks
            typed_table.isetitem(index, pd.Series(map(_join_collection, column), column.index, object).astype("str"))
    return pa.Table.from_pandas(typed_table, preserve_index=False)


def _write_parquet_chunks(tables: Iterable[pd.DataFrame], path: Path) -> None:
    arrow_tables = map(_convert_to_arrow, tables)
    first_table = next(arrow_tables)
    with pq.ParquetWriter(path, first_table.schema) as writer:
        for table in chain([first_table], arrow_tables):
            writer.write_table(table.cast(first_table.schema))


def _get_text_suffix(path: PathLike) -> str:
    return Path(Path(path).name.lower().removesuffix(GZIP_SUFFIX)).suffix


def validate_table_path(path: PathLike) -> None:
    """Refuse a `path` whose suffix names a format that `write_table` does not write."""
    if Path(path).suffix.lower() != PARQUET_SUFFIX and _get_text_suffix(path) not in DELIMITERS_BY_SUFFIX:
        raise LinkprobError(f"Cannot write {path}: its suffix must be .csv, .tsv, .csv.gz, .tsv.gz or .parquet.")


def write_table(tables: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write a table atomically, without its index, in the format that the suffix names.

    Args:
        tables: The table, or one or more chunks of its rows, of which one at a time is in memory. A cell that holds
            several names is written as one text, joined by semicolons.
        path: Ends in .parquet, .tsv or .csv. With .txt or no suffix, the file is CSV. A further .gz compresses text.
    """
    validate_table_path(path)
    suffix = Path(path).suffix.lower()
    chunks = [tables] if isinstance(tables, pd.DataFrame) else tables
    with replace_atomically(path) as temporary_path:
        if suffix == PARQUET_SUFFIX:
            _write_parquet_chunks(chunks, temporary_path)
        else:
            delimiter = DELIMITERS_BY_SUFFIX[_get_text_suffix(path)]
            _write_text_chunks(chunks, temporary_path, delimiter, compress=suffix == GZIP_SUFFIX)


def _escape_markdown_character(match: re.Match[str]) -> str:
    character = match[0]
    previous_character = match.string[match.start() - 1 : match.start()]
    next_character = match.string[match.end() : match.end() + 1]
    # An underscore inside a word and a star after a number are not markup, and stay legible.
    if character == "_" and previous_character.isalnum() and next_character.isalnum():
        return character
    if character == "*" and previous_character.isdigit() and next_character in ("", " "):
        return character
    return f"&#{ord(character)};"


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with character references in place of markup."""
    return " ".join(_MARKDOWN_SYNTAX.sub(_escape_markdown_character, text).split())


def to_markdown(table: pd.DataFrame) -> str:
    """Return `table` as a Markdown table, with every cell escaped."""
    header = [escape_markdown(str(name)) for name in table.columns]
    rows = [list(map(escape_markdown, row)) for row in format_rows(table)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
