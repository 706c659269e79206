"""Matching the ids of a table of attributes or features to the names of the entities or nodes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from linkprob.data.column_kinds import format_category, is_id_name
from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.errors import LinkprobError

EXAMPLE_COUNT = 3
MAX_ID_COLUMN_CANDIDATES = 10
MIN_DISTINCT_FRACTION = 0.25  # of a column of ids, some of whose rows may be repeats

_LOOK_ALIKES = str.maketrans("\u00a0\u202f\u2018\u2019", "  ''")
_PADDED_INTEGER = re.compile(r"0*(\d+?)(?:\.0+)?")


class MatchedTable(NamedTuple):
    table: pd.DataFrame
    notes: list[str]


def normalize_spelling(name: str) -> str:
    """`name` with composed accents, ordinary spaces and straight apostrophes."""
    return name if name.isascii() else unicodedata.normalize("NFC", name).translate(_LOOK_ALIKES)


def _get_text_key(name: object) -> str:
    return normalize_spelling(format_category(name))


def _get_integer_key(name: object) -> str:
    text = format_category(name)
    match = _PADDED_INTEGER.fullmatch(text)
    return match[1] if match else text


def _get_caseless_key(name: object) -> str:
    return _get_text_key(name).casefold()


def _index_unique_keys(
    names: Sequence[object], indices: np.ndarray, get_key: Callable[[object], str]
) -> dict[str, int]:
    keys = [get_key(names[index]) for index in indices.tolist()]
    counts = Counter(keys)
    return {key: index for key, index in zip(keys, indices.tolist(), strict=True) if counts[key] == 1}


def match_names(ids: Sequence[Name], vocabulary: Vocabulary, ignore_case: bool = False) -> np.ndarray:
    """Return the index in `vocabulary` of each of the distinct `ids`, or -1.

    Equal names match first. The remaining ones match one to one as text, so that 7 is "7", and then without leading
    zeros, which spreadsheets drop.
    """
    indices = vocabulary.lookup(ids)
    for get_key in [_get_text_key, _get_integer_key, *([_get_caseless_key] if ignore_case else [])]:
        unmatched_ids = np.flatnonzero(indices < 0)
        unmatched_names = np.setdiff1d(np.arange(len(vocabulary)), indices)
        if not len(unmatched_ids) or not len(unmatched_names):
            break
        indices_by_key = _index_unique_keys(vocabulary.names, unmatched_names, get_key)
        for key, row in _index_unique_keys(ids, unmatched_ids, get_key).items():
            indices[row] = indices_by_key.get(key, -1)
    return indices


def _count_matches(ids: pd.Series | pd.Index, vocabulary: Vocabulary, ignore_case: bool) -> int:
    try:
        distinct_ids = ids.dropna().unique().tolist()
    except TypeError:  # list cells
        return 0
    if ids.dtype.kind == "b" or len(distinct_ids) < MIN_DISTINCT_FRACTION * len(ids):
        return 0
    return int(np.count_nonzero(match_names(distinct_ids, vocabulary, ignore_case) >= 0))


def list_id_candidates(column_names: Sequence[Hashable]) -> list[int]:
    """Return the indices of the columns that may hold ids: those named like one, and then the first others."""
    named_columns = [column for column, name in enumerate(column_names) if is_id_name(name)]
    first_columns = range(min(len(column_names), MAX_ID_COLUMN_CANDIDATES))
    return list(dict.fromkeys([*named_columns[:MAX_ID_COLUMN_CANDIDATES], *first_columns]))


def find_id_column(table: pd.DataFrame, vocabulary: Vocabulary, ignore_case: bool = False) -> tuple[int, int]:
    """Return the index of the column that names the most of `vocabulary`, and how many. Ties go to a name like "id"."""
    has_numeric_names = all(str(name).isdecimal() for name in vocabulary.names)
    match_counts = {}
    for column in list_id_candidates(table.columns):
        name = table.columns[column]
        match_count = _count_matches(table.iloc[:, column], vocabulary, ignore_case)
        # A column of counts matches some numeric names by chance.
        is_chance = has_numeric_names and column > 0 and not is_id_name(name) and 2 * match_count < len(vocabulary)
        match_counts[column] = 0 if is_chance else match_count
        if match_count == len(vocabulary):
            break
    return max(match_counts.items(), key=lambda item: item[1])


def _move_ids_to_index(table: pd.DataFrame, vocabulary: Vocabulary, ignore_case: bool) -> MatchedTable:
    """A table that was loaded without `index_col` has row numbers as its index, which integer names would match."""
    if table.index.name is not None or table.index.dtype.kind not in "iu":
        return MatchedTable(table, [])
    column, match_count = find_id_column(table, vocabulary, ignore_case)
    name = table.columns[column]
    index_match_count = _count_matches(table.index, vocabulary, ignore_case)
    if match_count > index_match_count or (match_count == index_match_count and is_id_name(name)):
        return MatchedTable(table.set_index(name), [f"ids from the column {name!r}"])
    return MatchedTable(table, [])


def _convert_new_ids(ids: list[Name], vocabulary: Vocabulary) -> list[Name]:
    """Give the ids that match no name the type that all names have."""
    name_types = set(map(type, vocabulary.names))
    if name_types == {str}:
        return list(map(format_category, ids))
    if name_types == {int}:
        texts = map(format_category, ids)
        return [int(text) if re.fullmatch(r"0|[1-9]\d{0,17}", text) else text for text in texts]
    return ids


def _drop_unusable_rows(table: pd.DataFrame, subject: str) -> MatchedTable:
    notes = []
    has_id = np.array([bool(format_category(name)) for name in table.index.tolist()], dtype=bool)
    if not has_id.all():
        notes.append(f"left out {np.count_nonzero(~has_id):,} rows without an id")
        table = table[has_id]
    if table.index.has_duplicates:
        repeated_rows = table[table.index.duplicated(keep=False)]
        versions = repeated_rows.astype(str).set_axis(range(table.shape[1]), axis=1)
        versions = versions.assign(id=repeated_rows.index.factorize()[0]).drop_duplicates()
        conflicting_ids = versions.index[versions["id"].duplicated()].unique().tolist()
        if conflicting_ids:
            raise LinkprobError(
                f"{subject} has rows with the same id and different values, for {len(conflicting_ids):,} ids such as "
                f"{conflicting_ids[0]!r}. Keep one row for each id."
            )
        notes.append(f"merged {np.count_nonzero(table.index.duplicated()):,} repeated rows")
        table = table[~table.index.duplicated()]
    return MatchedTable(table, notes)


def index_by_names(
    table: pd.DataFrame, vocabulary: Vocabulary, subject: str, ignore_case: bool = False
) -> MatchedTable:
    """Return `table` with a distinct id in each row of its index, spelled as in `vocabulary` if it is there.

    Args:
        table: Indexed by id. If it is indexed by row number, a column that matches more names holds the ids.
        vocabulary: The names to match.
        subject: The argument's name, for messages.
        ignore_case: Whether ids may differ from the names in letter case.

    Raises:
        LinkprobError: No id matches, or an id has rows that differ.
    """
    if not table.shape[1] or table.columns.has_duplicates:
        raise LinkprobError(f"{subject} must have one or more columns with distinct names.")
    table, id_notes = _move_ids_to_index(table, vocabulary, ignore_case)
    if not table.shape[1]:
        raise LinkprobError(f"{subject} has no column besides its ids, {table.index.name!r}.")
    table, row_notes = _drop_unusable_rows(table, subject)
    ids = Vocabulary.from_names(table.index.tolist()).names
    indices = match_names(ids, vocabulary, ignore_case)
    if len(vocabulary) and not (indices >= 0).any():
        raise LinkprobError(
            f"No id of {subject} matches a name in the data. Its ids include {ids[:EXAMPLE_COUNT]}, and the names "
            f"include {vocabulary.names[:EXAMPLE_COUNT]}."
        )
    new_ids = iter(_convert_new_ids([ids[row] for row in np.flatnonzero(indices < 0)], vocabulary))
    names = [vocabulary.names[index] if index >= 0 else next(new_ids) for index in indices.tolist()]
    index = pd.Index(names, name=table.index.name, tupleize_cols=False)
    table, spelling_notes = _drop_unusable_rows(table.set_axis(index), subject)  # such as 7 and "7"
    return MatchedTable(table, [*id_notes, *row_notes, *spelling_notes])
