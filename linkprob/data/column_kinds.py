"""What the columns of a table of attributes, context or node features hold."""

import re
import unicodedata
from collections.abc import Hashable
from enum import StrEnum
from numbers import Real
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

LIST_SEPARATOR = ";"
MIN_EMBEDDING_WIDTH = 4
SAMPLE_SIZE = 2000
MAX_CATEGORY_WORD_COUNT = 6  # on average

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_CUSTOMER_WORDS = {"customer", "cust", "client", "user", "household", "shopper", "buyer", "visitor", "account"}
_ID_WORDS = {"id", "code", "key", "no", "nr", "num", "number", "sku", "ean", "upc", "isbn"}
_CATEGORY_WORDS = {
    *("aisle", "brand", "category", "class", "cluster", "country", "department", "genre", "group", "kind"),
    *("manufacturer", "postcode", "region", "seller", "shop", "store", "supplier", "type", "vendor", "venue", "zip"),
}
_LABEL_WORDS = ("label", "name", "title", "description", "desc")  # by preference


class ColumnKind(StrEnum):
    CATEGORY = "category"
    CATEGORY_LIST = "category_list"  # text with ";", or list cells
    NUMBER = "number"  # dates too
    TEXT = "text"
    EMBEDDING = "embedding"  # numbered columns such as e0, e1, ..., or cells that each hold a vector


class ColumnGroup(NamedTuple):
    """Columns that are encoded together. Only an embedding has several."""

    kind: ColumnKind
    columns: list[Hashable]


def split_name(name: Hashable) -> list[str]:
    """Return the lowercase words of a column name: ["customer", "id"] for "CustomerID"."""
    return [word.lower() for word in _WORD.findall(str(name))]


def is_id_name(name: Hashable) -> bool:
    words = split_name(name)
    return bool(words) and words[-1] in _ID_WORDS


def is_customer_name(name: Hashable) -> bool:
    """Whether a column of this name identifies a customer, as "user_id" does and "customer_age" does not."""
    pattern = (
        rf"({'|'.join(_CUSTOMER_WORDS)})(unique)?({'|'.join(_ID_WORDS)}|name|email)?|member({'|'.join(_ID_WORDS)})"
    )
    return re.fullmatch(pattern, "".join(split_name(name))) is not None


def is_category_name(name: Hashable) -> bool:
    """Whether integers in a column of this name are codes rather than quantities."""
    return is_id_name(name) or is_customer_name(name) or not _CATEGORY_WORDS.isdisjoint(split_name(name)[-1:])


def _is_sequence(cell: object) -> bool:
    return isinstance(cell, list | tuple | set | frozenset | np.ndarray)


def format_category(value: object) -> str:
    """Return the text that identifies a category, or "" for a missing value. 7, 7.0 and "7" are the same category."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return "" if pd.isna(value) is True else str(value)


def split_categories(cell: object) -> list[str]:
    """Return the distinct categories of one cell of a CATEGORY_LIST column."""
    if isinstance(cell, set | frozenset):
        return sorted(split_categories(list(cell)))
    values = list(cell) if isinstance(cell, list | tuple | np.ndarray) else format_category(cell).split(LIST_SEPARATOR)
    return list(dict.fromkeys(filter(None, map(format_category, values))))


def _sample_present_cells(column: pd.Series) -> list[object]:
    present = column.dropna()
    step = max(len(present) // SAMPLE_SIZE, 1)
    return [cell for cell in present.iloc[::step].tolist() if not isinstance(cell, str) or cell.strip()]


def _holds_vectors(cells: list[object]) -> bool:
    if not all(isinstance(cell, list | tuple | np.ndarray) for cell in cells):
        return False
    vectors = [np.asarray(cell) for cell in cells]
    has_one_shape = len({vector.shape for vector in vectors}) == 1 and vectors[0].ndim == 1
    return has_one_shape and any(vector.dtype.kind == "f" for vector in vectors)


def _count_mean_words(texts: list[str]) -> float:
    return sum(len(text.split()) for text in texts) / max(len(texts), 1)


def _classify_texts(name: Hashable, texts: list[str], allow_text: bool) -> ColumnKind:
    if any(LIST_SEPARATOR in text for text in texts):
        items = [item for text in texts for item in split_categories(text)]
        is_frequent = sum(LIST_SEPARATOR in text for text in texts) > 0.05 * len(texts)
        if not allow_text or (is_frequent and _count_mean_words(items) < MAX_CATEGORY_WORD_COUNT):
            return ColumnKind.CATEGORY_LIST
    if not allow_text or is_category_name(name):
        return ColumnKind.CATEGORY
    mean_word_count = _count_mean_words(texts)
    is_mostly_distinct = len(set(texts)) > len(texts) / 2
    is_phrase = mean_word_count >= 1.5 or not set(_LABEL_WORDS).isdisjoint(split_name(name))
    if mean_word_count >= MAX_CATEGORY_WORD_COUNT or (is_mostly_distinct and is_phrase):
        return ColumnKind.TEXT
    return ColumnKind.CATEGORY


def classify_column(column: pd.Series, *, allow_text: bool = True) -> ColumnKind:
    """Infer what a column holds from its dtype, its name and a sample of its values.

    Args:
        column: A categorical dtype always gives CATEGORY. So do integers under a name such as "aisle" or "store_id".
        allow_text: With False, as for context, text is a category or a list of categories.
    """
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return ColumnKind.CATEGORY
    if column.dtype.kind in "Mm":
        return ColumnKind.NUMBER
    cells = _sample_present_cells(column)
    if not cells:
        return ColumnKind.CATEGORY
    if any(map(_is_sequence, cells)):
        return ColumnKind.EMBEDDING if _holds_vectors(cells) else ColumnKind.CATEGORY_LIST
    if all(hasattr(cell, "toordinal") for cell in cells):
        return ColumnKind.NUMBER
    numbers = [float(cell) for cell in cells if isinstance(cell, Real) and not isinstance(cell, bool)]
    if len(numbers) == len(cells):
        is_code = is_category_name(column.name) and all(map(float.is_integer, numbers))
        return ColumnKind.CATEGORY if is_code else ColumnKind.NUMBER
    return _classify_texts(column.name, list(map(format_category, cells)), allow_text)


def _group_numbered_columns(table: pd.DataFrame) -> dict[str, list[Hashable]]:
    columns_by_prefix: dict[str, list[Hashable]] = {}
    for name, dtype in table.dtypes.items():
        if dtype.kind in "iuf" and (match := re.fullmatch(r"(.*?)[ _.-]?\d+", str(name))):
            columns_by_prefix.setdefault(match[1], []).append(name)
    return {prefix: names for prefix, names in columns_by_prefix.items() if len(names) >= MIN_EMBEDDING_WIDTH}


def classify_columns(table: pd.DataFrame) -> dict[str, ColumnGroup]:
    """Classify every column of `table`.

    Returns:
        The groups by name. Numbered numeric columns, such as e0 to e63, form one embedding named "e*".
    """
    embeddings = _group_numbered_columns(table)
    embedding_columns = {name for names in embeddings.values() for name in names}
    groups = {
        str(name): ColumnGroup(classify_column(table[name]), [name])
        for name in table.columns
        if name not in embedding_columns
    }
    return groups | {f"{prefix}*": ColumnGroup(ColumnKind.EMBEDDING, names) for prefix, names in embeddings.items()}


def find_label_column(table: pd.DataFrame) -> Hashable | None:
    """Return the column to show beside an entity's code, if any. It is encoded like any other column as well.

    It holds mostly distinct text. A name such as "title" is preferred, and then the first column of short phrases.
    """
    ranks = {}
    for name, column in table.items():
        cells = _sample_present_cells(column) if column.dtype.kind == "O" else []
        texts = [cell for cell in cells if isinstance(cell, str)]
        if len(texts) < len(cells) / 2 or len(set(texts)) <= len(cells) / 2:
            continue
        words = split_name(name)
        label_ranks = [rank for rank, word in enumerate(_LABEL_WORDS) if word in words]
        if label_ranks and _CATEGORY_WORDS.isdisjoint(words):
            ranks[name] = label_ranks[0]
        elif classify_column(column) is ColumnKind.TEXT and _count_mean_words(texts) < 2 * MAX_CATEGORY_WORD_COUNT:
            ranks[name] = len(_LABEL_WORDS)
    return min(ranks, key=ranks.__getitem__, default=None)
