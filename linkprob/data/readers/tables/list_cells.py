"""Cells that hold a list of names."""

import ast
import json
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from linkprob.data.readers.tables.grid import LIST_SEPARATOR
from linkprob.data.readers.tables.table import Table
from linkprob.data.readers.tables.text_pool import TextPool, encode_cells
from linkprob.data.readers.tables.values import MISSING

SEPARATORS = ("\t", "\n", ";", "|", " and ", ",")  # in order of preference
BRACKETED_LIST = re.compile(r"\[.*\]|\{.*\}|(?:c|list|set|frozenset|array)?\(.*\)|character\(0\)", re.DOTALL)
LITERAL_ERRORS = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)

_QUOTED_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_QUOTED_ITEMS = re.compile(rf"(?:{_QUOTED_ITEM}|None|null|nan|NA|[-\d,\s])*+")
_QUOTED_OR_INTEGER_ITEM = re.compile(rf"{_QUOTED_ITEM}|-?\d+")
_NAME_KEYS = ("name", "display_name", "full_name", "title", "label", "id")
_INITIALS = r"(?:(?:[^\W\d_][a-z]?\.[- ]*)+|[A-Z](?:[- ]?[A-Z]){0,2}|Jr\.?|Sr\.?)"
_CONJUNCTION = r",? (?:and|&) "


@dataclass(frozen=True)
class ListSyntax:
    """How the cells of a column are split into names.

    Attributes:
        separator: The text between names, or None for literals such as ['a', 'b'] and c("a", "b").
        has_conjunction: Whether "and" or "&" also separates names, as in "A, B and C".
        has_initials: Whether a comma before initials is part of a name, as in "Lee, K., Roy, A.".
        has_final_period: Whether each cell ends with a period that is not part of the last name.
    """

    separator: str | None
    has_conjunction: bool = False
    has_initials: bool = False
    has_final_period: bool = False

    def __str__(self) -> str:
        if self.separator in (None, LIST_SEPARATOR):
            return "written as lists"
        return f"split at {self.separator!r}" + (" except before initials" if self.has_initials else "")

    def split(self, text: str) -> list[str]:
        if self.separator is None:
            return _split_literal(text)
        if self.has_final_period:
            text = text.removesuffix(".")
        pattern = re.escape(self.separator)
        if self.has_initials:
            pattern += rf"(?! *{_INITIALS}(?:,|$|{_CONJUNCTION}))"
        return re.split(f"{_CONJUNCTION}|{pattern}" if self.has_conjunction else pattern, text)


class ListItems(NamedTuple):
    rows: np.ndarray
    codes: np.ndarray
    pool: TextPool


def _parse_literal(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return ast.literal_eval(text)


def _get_object_name(item: object) -> str:
    if isinstance(item, dict):
        for key in _NAME_KEYS:
            if item.get(key) is not None:
                return str(item[key])
    raise ValueError(f"an item has none of the keys {', '.join(_NAME_KEYS)}")


def _unquote(token: str) -> str:
    if "\\" in token:
        return str(_parse_literal(token))
    return token[1:-1] if token.startswith(("'", '"')) else token


def _split_literal(text: str) -> list[str]:
    """Split a list as Python, NumPy, JSON, R or PostgreSQL prints it. Other text is a single name."""
    if not BRACKETED_LIST.fullmatch(text):
        if re.match(r"""(?:[\[{(]|c\()["'{]""", text):
            raise ValueError("its bracket is not closed")
        return [] if text.lower() in MISSING else [text]
    if text == "character(0)":
        return []
    content = text.lstrip("abcdefghijklmnopqrstuvwxyz")[1:-1].strip()
    if text[0].isalpha() and BRACKETED_LIST.fullmatch(content):  # frozenset({...})
        content = content[1:-1]
    if re.match(r"""\{\s*["']""", content):
        items = _parse_literal(f"[{content}]")
        return list(map(_get_object_name, items if isinstance(items, list) else []))
    if content.startswith(("'", '"', "None", "null", "nan")) and _QUOTED_ITEMS.fullmatch(content):
        return list(map(_unquote, _QUOTED_OR_INTEGER_ITEM.findall(content)))
    if content.startswith(("'", "[", "(")):
        raise ValueError("it is nested or truncated")
    if re.fullmatch(r"[\d\s]*", content):
        return content.split()
    return [item.strip().strip('"') for item in re.findall(r'\s*"[^"]*"|[^,]+', content)]


def _sample_texts(table: Table, column: int) -> list[str]:
    return table.pool.get_texts(table.body.sample.get_present_codes(column))


def _infer_separator(texts: list[str], min_fraction: float) -> str | None:
    fractions = {separator: np.mean([separator in text for text in texts]) for separator in SEPARATORS}
    if fractions[" and "] <= 0.4:  # "Gin and tonic" is a name
        del fractions[" and "]
    threshold = max(max(fractions.values()) / 5, min_fraction)
    return next((separator for separator, fraction in fractions.items() if fraction > threshold), None)


def _is_prose_list(texts: list[str]) -> bool:
    """Whether the lists read "A, B and C": one conjunction at most, and only before the last name."""
    parts = [re.split(_CONJUNCTION, text) for text in texts]
    joined_parts = [part for part in parts if len(part) > 1]
    comma_count = sum("," in text for text in texts)
    is_last_plain = all(len(part) == 2 and not re.search(rf",(?! *{_INITIALS}$)", part[1]) for part in joined_parts)
    return comma_count > 0 and len(joined_parts) > max(0.4 * len(texts), 0.5 * comma_count) and is_last_plain


def _refine_syntax(texts: list[str], separator: str) -> ListSyntax:
    has_conjunction = separator in (",", " and ") and _is_prose_list(texts)
    if has_conjunction:
        separator = ","
    lists = [[name.strip() for name in ListSyntax(separator, has_conjunction).split(text)] for text in texts]
    long_lists = [names for names in lists if len(names) > 1]
    has_initials = False
    if separator == "," and long_lists:
        initials = [[bool(re.fullmatch(_INITIALS, name)) for name in names[:2]] for names in long_lists]
        has_initials = initials.count([False, True]) > 0.7 * len(long_lists)
    has_final_period = False
    if long_lists and not has_initials:
        final_fraction = np.mean([names[-1].endswith(".") for names in long_lists])
        inner_fraction = np.mean([name.endswith(".") for names in long_lists for name in names[:-1]])
        has_final_period = bool(final_fraction > 0.9 and inner_fraction < 0.1)
    return ListSyntax(separator, has_conjunction, has_initials, has_final_period)


def infer_list_syntax(
    table: Table, column: int, separator: str | None = None, min_fraction: float = 0.05
) -> ListSyntax | None:
    """The syntax that splits more than `min_fraction` of the column's cells, if any. A given `separator` is exact."""
    if separator is not None:
        return ListSyntax(" " if separator == "space" else str(separator))
    if column in table.body.list_columns:
        return ListSyntax(LIST_SEPARATOR)
    texts = _sample_texts(table, column)
    if not texts or table.body.holds_values(column):
        return None
    bracketed = list(filter(BRACKETED_LIST.fullmatch, texts))
    # R writes a vector of one name without c(), so quoted items need not be the majority.
    quoted_count = sum(re.match(r"""\w*[\[({]\s*["'{]""", text) is not None for text in bracketed)
    if len(bracketed) > len(texts) / 2 or quoted_count > min_fraction * len(texts):
        return ListSyntax(None)
    separator = _infer_separator(texts, min_fraction)
    return None if separator is None else _refine_syntax(texts, separator)


def has_alternating_names(table: Table, column: int) -> bool:
    """Whether comma-separated cells read "Lee, Kim, Roy, Ann", so that commas both join and separate."""
    lists = [[name.strip() for name in text.split(",")] for text in _sample_texts(table, column)]
    family_names = {name for names in lists for name in names[::2]}
    given_names = {name for names in lists for name in names[1::2]}
    is_even = np.mean([len(names) % 2 == 0 for names in lists]) > 0.95
    has_single_words = np.mean([" " not in name for name in family_names]) > 0.7
    return bool(is_even and has_single_words and len(family_names & given_names) <= 0.1 * len(given_names))


def split_lists(table: Table, column: int, syntax: ListSyntax) -> ListItems:
    """The row and the code of every name in the column."""
    cell_codes = table.body.get_column(column)
    if syntax == ListSyntax(syntax.separator) and syntax.separator:
        lists = pc.split_pattern(table.pool.array.take(cell_codes), syntax.separator)
    else:
        distinct, indices = table.pool.build_vocabulary(cell_codes)
        distinct_lists = []
        for index, text in enumerate(map(str, distinct.names)):
            try:
                names = syntax.split(text)
                "".join(names).encode()  # rejects unpaired surrogates
            except LITERAL_ERRORS as error:
                problem = f"the list in column {table.names[column]} cannot be read: {error}."
                raise table.body.build_error((indices == index).argmax(), problem) from error
            distinct_lists.append(names)
        lists = pa.array(distinct_lists, pa.large_list(pa.large_string())).take(indices)
    codes, pool = encode_cells(lists.flatten())
    rows = pc.list_parent_indices(lists).to_numpy()
    # A text such as NA is a missing list, unless it also occurs beside other names.
    is_name = ~pool.is_missing
    has_other_names = np.bincount(rows)[rows] > 1
    is_name[codes[has_other_names]] = True
    is_name[0] = False
    return ListItems(rows[is_name[codes]], codes[is_name[codes]], pool)
