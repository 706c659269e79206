"""Delimited text: CSV, TSV and whitespace-separated values."""

import _csv
import importlib.util
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import islice
from types import ModuleType
from typing import NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from pyarrow import csv as arrow_csv

from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.source import Source
from linkprob.data.readers.tables.grid import Grid
from linkprob.data.readers.tables.list_cells import BRACKETED_LIST
from linkprob.data.readers.tables.roles import is_known_name
from linkprob.data.readers.tables.text_pool import EncodedCells, encode_cells, encode_columns
from linkprob.errors import LinkprobError

# In order of preference: names contain commas far more often than tabs or semicolons.
DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
SAMPLE_LENGTH = 1_000_000
SAMPLE_ROW_COUNT = 300
MAX_TITLE_ROWS = 6
MAX_RECTANGULAR_WIDTH = 100

# A marker followed directly by text may be a hashtag, so it does not start a comment.
_COMMENT = r'"?[#%](?:[#% \t].*)?'
_PREAMBLE = re.compile(rf"(?:(?:{_COMMENT}|%(?:sym|asym|bip) .*)?(?:\n|\Z))*")
_EXCEL_HINT = re.compile(r"sep=(.)\n")
_DOUBLE_COLON_ROW = re.compile(r"\d+::.*|[^\s,;|]+::[^\s,;|]+")
_DECIMAL_COMMA_ROW = re.compile(r"[^\s,]+ +[^\s,]+(?: +-?\d+(?:,\d+)?)+ *")
_INDENTED_QUOTE = re.compile(r' "(?<![\w.]\s")')  # Arrow takes a quotation mark after a space literally
_QUOTED_CELL = re.compile(r'"[^"]*"')
_UNQUOTED_R_VALUES = re.compile(r"(?:NA|TRUE|FALSE|[-+.\de\s,;:])*")


class _Rows(NamedTuple):
    cells: EncodedCells
    sizes: np.ndarray
    lines: np.ndarray


@cache
def _load_csv_module() -> ModuleType:
    """A private instance of the CSV parser. Its field size limit is independent of the process-wide one."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)
    return module


def create_csv_reader(text: str | Iterable[str], delimiter: str, strict: bool = False) -> _csv.Reader:
    lines = io.StringIO(text) if isinstance(text, str) else text
    return _load_csv_module().reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _sample_row_sizes(text: str, delimiter: str) -> list[int]:
    """The cell counts of the first rows, without possible titles and without a truncated last row."""
    rows = islice(create_csv_reader(text[:SAMPLE_LENGTH], delimiter), SAMPLE_ROW_COUNT)
    sizes = [len(row) for row in rows if "".join(row).strip()]
    if len(text) > SAMPLE_LENGTH and len(sizes) > 1:
        sizes.pop()
    if len(sizes) > 4:
        return sizes[min(MAX_TITLE_ROWS, len(sizes) // 2) :]
    return sizes or [1]


def _infer_delimiter_from_lines(text: str) -> str | None:
    """Recognize the lines in which a comma is not a delimiter."""
    lines = list(filter(None, text[:SAMPLE_LENGTH].split("\n", SAMPLE_ROW_COUNT)[:SAMPLE_ROW_COUNT]))
    if not lines:
        return None
    data_lines = lines[1:] or lines
    if "::" in lines[0] and all(map(_DOUBLE_COLON_ROW.fullmatch, data_lines)):
        return "::"
    if all(map(BRACKETED_LIST.fullmatch, data_lines)) and not any("\t" in line for line in lines):
        is_single_list = all(line.count(line[-1]) == 1 or line.startswith("[{") for line in data_lines)
        return "\t" if is_single_list else None
    if all(map(_DECIMAL_COMMA_ROW.fullmatch, data_lines)) and any("," in line for line in data_lines):
        is_table = len({len(line.split()) for line in lines}) == 1
        return " " if is_table else None
    return None


def _has_known_header(text: str, delimiter: str, width: int) -> bool:
    """Whether the first line with any delimiter has `width` cells and a known column name."""
    lines = text[:SAMPLE_LENGTH].split("\n", MAX_TITLE_ROWS)[:MAX_TITLE_ROWS]
    line = next((line for line in lines if re.search(r"[\t;,|]", line)), "")
    row: list[str] = next(create_csv_reader(line, delimiter), [])
    return len(row) == width and any(map(is_known_name, row))


def infer_delimiter(text: str, suffix: str) -> str:
    """The first delimiter that gives rows of equal size, or else the first that splits enough rows."""
    if delimiter := _infer_delimiter_from_lines(text):
        return delimiter
    row_sizes = {delimiter: _sample_row_sizes(text, delimiter) for delimiter in DELIMITERS.values() if delimiter != " "}
    table_delimiters = []
    for delimiter, sizes in row_sizes.items():
        width, row_count = Counter(sizes).most_common(1)[0]
        # A header outranks lists that are all of one length, and a few malformed rows.
        if width > 1 and row_count >= 0.8 * len(sizes) and _has_known_header(text, delimiter, width):
            return delimiter
        if width > 1 and row_count >= 0.98 * len(sizes):
            table_delimiters.append(delimiter)
    if table_delimiters:
        return table_delimiters[0]
    split_fractions = {delimiter: np.mean(np.array(sizes) > 1) for delimiter, sizes in row_sizes.items()}
    threshold = max(max(split_fractions.values()) / 2, 0.02)
    default = {".csv": ",", ".tsv": "\t"}.get(suffix, " ")
    return next((delimiter for delimiter, fraction in split_fractions.items() if fraction > threshold), default)


def _split_quoted(text: str, delimiter: str, source: Source, line_offset: int) -> _Rows:
    reader = create_csv_reader(text, delimiter)
    cells: list[str] = []
    sizes = []
    end_lines = [0]
    for row in reader:
        cells += row
        sizes.append(len(row))
        end_lines.append(reader.line_num)
    multiline_rows = np.flatnonzero(np.diff(end_lines) > 1)
    if len(multiline_rows):  # a stray quotation mark would silently absorb the lines after it
        try:
            for _ in create_csv_reader(text, delimiter, strict=True):
                pass
        except _load_csv_module().Error as error:
            line = line_offset + end_lines[multiline_rows[0]] + 1
            raise LinkprobError(f"{source.path}, line {line} or later: a quotation mark is not closed.") from error
    encoded_cells = encode_cells(pa.array(cells, pa.large_string()), unescape=True)
    return _Rows(encoded_cells, np.array(sizes), np.array(end_lines[:-1]) + 1)


def _split_unquoted(text: str, delimiter: str) -> _Rows:
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    if delimiter == " ":
        rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        rows = pc.split_pattern(lines, delimiter)
    return _Rows(
        encode_cells(rows.flatten(), unescape=True), rows.value_lengths().to_numpy(), np.arange(1, len(rows) + 1)
    )


def _split_rectangular(text: str, delimiter: str) -> _Rows | None:
    """Arrow's parser is the fastest, but needs a row of one size on each line. Return None for any other text."""
    if len(delimiter.encode()) > 1 or delimiter == " " or ('"' in text and _INDENTED_QUOTE.search(text)):
        return None
    width = len(next(create_csv_reader(text[:SAMPLE_LENGTH], delimiter), []))
    if not 1 < width <= MAX_RECTANGULAR_WIDTH:
        return None
    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text.encode()),
            arrow_csv.ReadOptions(column_names=names),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values='"' in text),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != text.count("\n") + 1:
        return None
    cells = encode_columns(table.columns, lambda texts: texts.cast(pa.large_string()), unescape=True)
    return _Rows(cells, np.full(len(table), width), np.arange(1, len(table) + 1))


def _has_r_quoting(text: str) -> bool:
    """Whether all text is quoted, as R writes it, so that an unquoted NA is a missing value."""
    if not text.startswith('"') or re.search(r'"[ \t]*NA[ \t]*"', text):
        return False
    sample = text[:SAMPLE_LENGTH].rpartition("\n")[0]
    return _UNQUOTED_R_VALUES.fullmatch(_QUOTED_CELL.sub("", sample)) is not None


def split_delimited(source: Source, text: str, delimiter: str | None, line_offset: int = 0) -> Grid:
    """Split `text`, the content of `source`, into cells. A `delimiter` of None is inferred.

    `line_offset` is added to the line numbers.
    """
    text = text.rstrip("\n")
    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() :]
        delimiter = delimiter or hint[1]
        line_offset += 1
    preamble = match[0] if (match := _PREAMBLE.match(text)) else ""
    text = text[len(preamble) :]
    line_offset += preamble.count("\n")

    delimiter = infer_delimiter(text, source.suffix) if delimiter is None else DELIMITERS.get(delimiter, str(delimiter))
    if not delimiter or set(delimiter) & set('"\r\n') or (len(delimiter) > 1 and delimiter.isalpha()):
        raise LinkprobError(f"delimiter must be the text between cells, or one of {', '.join(DELIMITERS)}.")
    if delimiter == " ":
        text = text.replace("\t", " ")
    rows = _split_rectangular(text, delimiter)
    if rows is None:
        is_quoted = '"' in text and len(delimiter) == 1
        rows = _split_quoted(text, delimiter, source, line_offset) if is_quoted else _split_unquoted(text, delimiter)

    delimiter_name = next((name for name, value in DELIMITERS.items() if value == delimiter), repr(delimiter))
    grid = Grid.from_cells(source.path, rows.cells, rows.sizes, rows.lines + line_offset, f"{delimiter_name}-separated")
    comments = tuple(line.strip('"#% \t') for line in preamble.split("\n") if line)
    grid = replace(grid, delimiter=delimiter, comments=comments, has_r_quoting=_has_r_quoting(text))
    if "#" not in text and "%" not in text:
        return grid
    # Below the preamble, a marker in a row of several cells is part of a name.
    has_marker = grid.pool.match(_COMMENT)[grid.get_column(0)]
    return grid.drop_rows(has_marker & ((grid.sizes == 1) | (delimiter == " ")), "comment lines")


def read_delimited(source: Source, settings: ReadSettings) -> Grid:
    return split_delimited(source, source.text, settings.delimiter)
