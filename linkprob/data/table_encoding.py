"""A table of attributes, context or node features as named blocks of numbers."""

from typing import NamedTuple

import numpy as np
lazy import pandas as pd
lazy from scipy import sparse
lazy from sklearn.feature_extraction.text import CountVectorizer

from linkprob.data.column_kinds import ColumnGroup, ColumnKind, classify_columns, format_category, split_categories
from linkprob.data.columns import convert_dates_to_days
from linkprob.errors import LinkprobError

# A word is a run of letters and digits, or one character of a script that has no spaces.
_UNSPACED_CHARACTERS = "\u3040-\u30ff\u3400-\u9fff"
_WORD_PATTERN = rf"[{_UNSPACED_CHARACTERS}]|[^\W_{_UNSPACED_CHARACTERS}]+"


class Block(NamedTuple):
    """The encoding of one `ColumnGroup`.

    Attributes:
        kind: What the columns hold.
        matrix: float32 [row_count, width]. Categories give sparse indicators, and text sparse word counts. A number
            gives one dense standardized column, and an embedding its dense values. A missing value gives zeros.
        feature_names: The category, word or table column of each column of `matrix`.
        is_present: Boolean [row_count], False where the value is missing.
    """

    kind: ColumnKind
    matrix: sparse.csr_array | np.ndarray
    feature_names: list[str]
    is_present: np.ndarray


def convert_to_numbers(column: pd.Series) -> np.ndarray:
    """Return float64 values, with NaN for a missing or infinite one and days since 1970 for a date. Text is parsed."""
    values = column.reset_index(drop=True).infer_objects()
    if values.dtype.kind == "m":
        values = values / pd.Timedelta(days=1)
    numbers = np.full(len(values), np.nan)
    try:
        if values.dtype.kind != "M":
            numbers[:] = pd.to_numeric(values, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
        dates = values[np.isnan(numbers)].dropna()
        if len(dates):
            numbers[dates.index] = convert_dates_to_days(pd.to_datetime(dates, utc=True, format="ISO8601").to_numpy())
    except (TypeError, ValueError) as error:
        reason = str(error).partition(". ")[0].removesuffix(".")
        raise LinkprobError(
            f"A value of {column.name!r} must be a number or an ISO date such as 2024-01-31: {reason}."
        ) from error
    return np.where(np.isfinite(numbers), numbers, np.nan)


def encode_categories(column: pd.Series, kind: ColumnKind = ColumnKind.CATEGORY) -> Block:
    """Encode a CATEGORY or CATEGORY_LIST column as indicators. Categories are in order of first occurrence."""
    try:
        codes, distinct_cells = column.factorize()  # -1 for a missing value
    except TypeError:  # list cells are not hashable
        codes, distinct_cells = np.arange(len(column)), column
    if kind is ColumnKind.CATEGORY_LIST:
        category_lists = [split_categories(cell) for cell in distinct_cells.tolist()]
    else:
        category_lists = [[category] if category else [] for category in map(format_category, distinct_cells.tolist())]
    category_lists.append([])  # the row of code -1
    indices_by_category: dict[str, int] = {}
    indices = [
        indices_by_category.setdefault(category, len(indices_by_category))
        for categories in category_lists
        for category in categories
    ]
    offsets = np.cumsum([0, *map(len, category_lists)])
    arrays = (np.ones(len(indices), np.float32), np.array(indices, np.int64), offsets)
    matrix = sparse.csr_array(arrays, shape=(len(category_lists), len(indices_by_category)))[codes]
    return Block(kind, matrix.sorted_indices(), list(indices_by_category), np.diff(matrix.indptr) > 0)


def encode_text(column: pd.Series) -> Block:
    """Encode a column as counts of lowercase words, without accents."""
    texts = list(map(format_category, column.tolist()))
    vectorizer = CountVectorizer(token_pattern=_WORD_PATTERN, strip_accents="unicode", dtype=np.float32)
    if any(map(vectorizer.build_analyzer(), texts)):
        matrix = sparse.csr_array(vectorizer.fit_transform(texts)).sorted_indices()
        words = vectorizer.get_feature_names_out().tolist()
    else:
        matrix = sparse.csr_array((len(texts), 0), dtype=np.float32)
        words = []
    return Block(ColumnKind.TEXT, matrix, words, np.diff(matrix.indptr) > 0)


def _encode_number(column: pd.Series) -> Block:
    values = convert_to_numbers(column)
    is_present = ~np.isnan(values)
    present_values = values[is_present]
    matrix = np.zeros((len(column), 1), np.float32)
    if len(present_values) and np.ptp(present_values):
        matrix[is_present, 0] = (present_values - present_values.mean()) / present_values.std()
    return Block(ColumnKind.NUMBER, matrix, [str(column.name)], is_present)


def _stack_vectors(column: pd.Series) -> np.ndarray:
    is_present = column.notna().to_numpy()
    try:
        vectors = np.array(column[is_present].tolist(), dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise LinkprobError(f"The column {column.name!r} must hold numeric vectors of one length: {error}") from error
    values = np.full((len(column), vectors.shape[1]), np.nan, np.float32)
    values[is_present] = vectors
    return values


def _encode_embedding(table: pd.DataFrame) -> Block:
    if table.shape[1] == 1:
        values = _stack_vectors(table.iloc[:, 0])
        feature_names = [f"{table.columns[0]}_{index}" for index in range(values.shape[1])]
    else:
        values = table.to_numpy(dtype=np.float32, na_value=np.nan)
        feature_names = list(map(str, table.columns))
    is_finite = np.isfinite(values)
    return Block(ColumnKind.EMBEDDING, np.where(is_finite, values, 0), feature_names, is_finite.any(1))


def encode_group(table: pd.DataFrame, group: ColumnGroup) -> Block:
    """Encode the columns of `table` that `group` names."""
    column = table[group.columns[0]]
    match group.kind:
        case ColumnKind.EMBEDDING:
            return _encode_embedding(table[group.columns])
        case ColumnKind.NUMBER:
            return _encode_number(column)
        case ColumnKind.TEXT:
            return encode_text(column)
        case _:
            return encode_categories(column, group.kind)


def encode_table(table: pd.DataFrame) -> dict[str, Block]:
    """Classify and encode every column of `table`.

    Returns:
        A block for each group of `classify_columns`, with the rows of `table`. Groups without a value are omitted.
    """
    blocks = {name: encode_group(table, group) for name, group in classify_columns(table).items()}
    return {name: block for name, block in blocks.items() if block.is_present.any()}
