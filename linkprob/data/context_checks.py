"""Refusing context that would reveal a link's hidden member. A query for a real missing member would not have it."""

from collections.abc import Mapping

import numpy as np
lazy import pandas as pd
lazy from scipy import sparse
lazy from scipy.sparse.linalg import lsqr

from linkprob.data.column_kinds import ColumnKind, classify_column, format_category, split_categories, split_name
from linkprob.data.table_encoding import convert_to_numbers
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError, format_setting

MAX_VARYING_FRACTION = 0.01  # up to this fraction of the links, different values are errors in the data
MIN_LINK_COUNT = 8  # fewer links give no statistical evidence
MIN_CORRELATION = 0.98
SAMPLE_LINK_COUNT = 20_000

_TOTAL_WORDS = {
    *("total", "subtotal", "amount", "sum", "price", "cost", "revenue", "sales", "spend", "tax", "vat"),
    *("quantity", "qty", "units", "count", "items", "products", "authors"),
}
_QUALIFIER_WORDS = {
    *("order", "basket", "cart", "invoice", "transaction", "line", "item", "product", "author", "member", "unit"),
    *("n", "num", "number", "of", "grand", "net", "gross", "value", "paid", "usd", "eur", "gbp"),
}


def _build_leak_error(name: object, cause: str) -> LinkprobError:
    return LinkprobError(
        f"The column {name!r} cannot be context, because it would give the answer away: {cause}. "
        f"Remove it from {format_setting('data.context')}."
    )


def find_inconsistent_links(
    name: str, codes: np.ndarray, link_indices: np.ndarray, first_rows: np.ndarray
) -> np.ndarray:
    """Mark the few links whose rows disagree in a column. A value on a link's first row alone is consistent.

    Args:
        name: The column's name.
        codes: [row_count], equal for equal values, and negative for a missing value.
        link_indices: [row_count], the link of each row.
        first_rows: [link_count], the first row of each link.

    Raises:
        LinkprobError: So many links disagree that the column describes the rows, as a price on each line does.
    """
    link_count = len(first_rows)
    link_codes = codes[first_rows]
    is_present = codes >= 0
    is_inconsistent = np.bincount(link_indices[is_present & (codes != link_codes[link_indices])], None, link_count) > 0
    has_value = np.bincount(link_indices[is_present], minlength=link_count) > 0
    has_several_rows = np.bincount(link_indices, minlength=link_count) > 1
    if is_inconsistent.sum() > MAX_VARYING_FRACTION * np.count_nonzero(has_value & has_several_rows):
        cause = f"it varies within {is_inconsistent.sum():,} links, so it describes their members"
        raise _build_leak_error(name, f"{cause}, as {format_setting('data.attributes')} does")
    return is_inconsistent


def _is_proportional(values: np.ndarray, other_values: np.ndarray) -> bool:
    if len(values) < 3 or not np.ptp(values) or not np.ptp(other_values):
        return False
    if len(values) < MIN_LINK_COUNT:
        return np.allclose(values, other_values)
    return bool(np.corrcoef(values, other_values)[0, 1] > MIN_CORRELATION)


def _is_sum_over_members(values: np.ndarray, incidence: sparse.csr_array) -> bool:
    """Fit a weight for each entity on some links, and test its sums on the others."""
    is_held_out = np.arange(len(values)) % 5 == 0
    if is_held_out.sum() < MIN_LINK_COUNT:
        return False
    weights = lsqr(incidence[~is_held_out], values[~is_held_out], iter_lim=50)[0]
    return _is_proportional(values[is_held_out], incidence[is_held_out] @ weights)


def _find_derived_number(
    column: pd.Series, incidence: sparse.csr_array, totals: Mapping[str, np.ndarray]
) -> str | None:
    words = set(split_name(column.name))
    if words & _TOTAL_WORDS and words <= _TOTAL_WORDS | _QUALIFIER_WORDS:
        return "by its name, it is a total or a count of the link's members"
    values = convert_to_numbers(column)
    rows = np.flatnonzero(~np.isnan(values))
    for description, link_totals in {"the number of members": np.diff(incidence.indptr), **totals}.items():
        if _is_proportional(values[rows], link_totals[rows]):
            return f"it follows {description}"
    rows = rows[:SAMPLE_LINK_COUNT]
    return "it is a sum over the link's members" if _is_sum_over_members(values[rows], incidence[rows]) else None


def _names_a_member(categories: list[str], members: list[str], by_word: bool) -> bool:
    """`by_word` also finds another spelling, such as "K. Wilson" for "Wilson K.", by each name's longest word."""
    text = ";".join(categories)
    parts = [max(name.split(), key=len, default="").strip(",.") for name in members] if by_word else members
    has_part = any(len(part) > 3 and not part.isdecimal() and part in text for part in parts)
    return has_part or not set(members).isdisjoint(categories)


def _find_derived_text(column: pd.Series, incidence: sparse.csr_array, entities: list[Name]) -> str | None:
    rows = np.flatnonzero(column.notna())
    rows = rows[:: max(len(rows) // 1000, 1)]
    if len(rows) < MIN_LINK_COUNT:
        return None
    category_lists = list(map(split_categories, column.iloc[rows].tolist()))
    sample = incidence[rows]
    member_lists = [
        [format_category(entities[index]) for index in row] for row in np.split(sample.indices, sample.indptr[1:-1])
    ]
    is_free_text = len(set(map(tuple, category_lists))) > len(rows) / 2
    pairs = zip(category_lists, member_lists, strict=True)
    if np.mean([_names_a_member(categories, members, is_free_text) for categories, members in pairs]) > 0.5:
        return "it names members of its own link"
    if _is_proportional(np.array(list(map(len, category_lists))), np.diff(sample.indptr)):
        return "it lists a value for each member"
    return None


def reject_derived_column(
    column: pd.Series, incidence: sparse.csr_array, entities: list[Name], totals: Mapping[str, np.ndarray]
) -> None:
    """Raise if a context column is derived from the members of the links.

    Args:
        column: A value for each link.
        incidence: [link_count, entity_count].
        entities: The name of each entity.
        totals: Sums over each link's rows in the source table, [link_count], by their description.
    """
    if classify_column(column, allow_text=False) is ColumnKind.NUMBER:
        cause = _find_derived_number(column, incidence, totals)
    else:
        cause = _find_derived_text(column, incidence, entities)
    if cause:
        raise _build_leak_error(column.name, cause)
