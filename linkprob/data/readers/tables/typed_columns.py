"""The values of a column of context, attributes or features, which may be numbers, lists or text."""

import numpy as np
lazy import pandas as pd

from linkprob.data.column_kinds import LIST_SEPARATOR, is_category_name
from linkprob.data.readers.tables import grid
from linkprob.data.readers.tables.list_cells import BRACKETED_LIST, LITERAL_ERRORS, ListSyntax
from linkprob.data.readers.tables.table import Table


def _join_list(text: str) -> str:
    """Rewrite a typed list, a printed list or "a|b" as "a;b"."""
    if text.startswith(("[", "{", "c(")) and BRACKETED_LIST.fullmatch(text):
        try:
            return LIST_SEPARATOR.join(ListSyntax(None).split(text))
        except LITERAL_ERRORS:
            return text
    text = text.replace(grid.LIST_SEPARATOR, LIST_SEPARATOR)
    return text if " | " in text else text.replace("|", LIST_SEPARATOR)


def parse_typed_column(table: Table, column: int, *, keep_codes: bool = True) -> np.ndarray:
    """Return floats if every present cell is a number, and otherwise text with None for a missing value.

    Args:
        keep_codes: Whether digits stay text if they are codes: with leading zeros, or under a name such as "store_id".
    """
    pool = table.pool
    codes = table.body.get_column(column)
    is_missing = pool.is_missing[codes]
    present_codes = codes[~is_missing]
    is_numeric = len(present_codes) > 0 and pool.is_number[present_codes].all()
    if is_numeric and keep_codes:
        is_named_code = is_category_name(table.names[column]) and pool.is_integer[present_codes].all()
        is_numeric = not is_named_code and not pool.is_digit_code[present_codes].any()
    if is_numeric:
        return pool.numbers[codes] if np.isfinite(pool.numbers[present_codes]).all() else table.parse_numbers(column)
    indices, distinct_codes = pd.factorize(codes)
    texts = pool.get_texts(distinct_codes)
    if keep_codes:
        texts = list(map(_join_list, texts))
    values = np.array(texts, dtype=object)[indices]
    values[is_missing] = None
    return values
