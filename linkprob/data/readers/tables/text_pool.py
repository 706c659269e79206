"""Dictionary encoding of cells. A property of a text is computed once, however often the text occurs."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from linkprob.data.formula_escaping import unescape_formula
from linkprob.data.readers.tables.values import DATE, FALSE, MISSING, NEGATIVE_LABELS, NUMBER, POSITIVE_LABELS, TRUE
from linkprob.data.vocabulary import Vocabulary

_ONE = r"1(?:[.,]0{1,2}|\.0*)?(?:[eE][-+]?0+)?"


class TextPool:
    """Distinct texts. A text's code is its index, and code 0 is the empty text. Masks are indexed by code."""

    def __init__(self, array: pa.Array) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    @cached_property
    def texts(self) -> np.ndarray:
        return self.array.to_numpy(zero_copy_only=False)

    def get_texts(self, codes: np.ndarray) -> list[str]:
        """The texts of `codes`. Unlike `texts`, it converts no other text to a Python string."""
        return self.array.take(codes).to_numpy(zero_copy_only=False).tolist()

    def match(self, pattern: str) -> np.ndarray:
        """The mask of the texts that match the RE2 expression `pattern` in full."""
        return pc.match_substring_regex(self.array, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)

    def match_any(self, lowercase_texts: Collection[str]) -> np.ndarray:
        """The mask of the texts that are among `lowercase_texts` in any letter case."""
        value_set = pa.array(list(lowercase_texts), self.array.type)
        return pc.is_in(self._lowercase_array, value_set).to_numpy(zero_copy_only=False)

    @cached_property
    def _lowercase_array(self) -> pa.Array:
        return pc.ascii_lower(self.array)

    @cached_property
    def is_integer(self) -> np.ndarray:
        return self.match(r"\d+")

    @cached_property
    def is_number(self) -> np.ndarray:
        return self.match(NUMBER.pattern)

    @cached_property
    def numbers(self) -> np.ndarray:
        """The value of each number without a comma, which needs no knowledge of its column. Other texts have NaN."""
        is_plain = self.match(r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
        return pc.if_else(is_plain, self.array, None).cast(pa.float64()).to_numpy(zero_copy_only=False)

    @cached_property
    def is_digit_code(self) -> np.ndarray:
        """Digits that a float would not keep."""
        return self.match(r"0\d+|\d{16,}")

    @cached_property
    def is_fraction(self) -> np.ndarray:
        """Numbers that are measurements and cannot be ids."""
        return self.is_number & ~self.match(r"\d+(?:\.0)?")

    @cached_property
    def is_date(self) -> np.ndarray:
        return self.match(DATE.pattern)

    @cached_property
    def is_value(self) -> np.ndarray:
        """Numbers, dates and truth values, as opposed to names."""
        return self.is_number | self.is_date | self.match_any({"true", "false"})

    @cached_property
    def is_missing(self) -> np.ndarray:
        return self.match_any(MISSING)

    @cached_property
    def is_flag(self) -> np.ndarray:
        """The texts of a one-hot table, missing values included."""
        return self.match_any(TRUE | FALSE | MISSING) | self.is_zero | self.is_one

    @cached_property
    def is_zero(self) -> np.ndarray:
        return self.match(r"[-+]?(?:0+[.,]?0*|[.,]0+)(?:[eE][-+]?\d+)?")

    @cached_property
    def is_one(self) -> np.ndarray:
        return self.match(_ONE)

    @cached_property
    def is_negative(self) -> np.ndarray:
        """Numbers with a leading or trailing minus sign, or in an accountant's parentheses."""
        return self.match(r"[-−] ?[\d.,' ]+(?:[eE][-+]?\d+)?|[\d.,]+-|\([\d.,]+\)")

    @cached_property
    def is_positive_label(self) -> np.ndarray:
        return self.match_any(POSITIVE_LABELS) | self.is_one

    @cached_property
    def is_negative_label(self) -> np.ndarray:
        return self.match_any(NEGATIVE_LABELS) | self.is_zero | self.match(f"-{_ONE}")

    def build_vocabulary(self, codes: np.ndarray) -> tuple[Vocabulary, np.ndarray]:
        """The texts that `codes` refer to, in order of first use, and the index of each code among them."""
        indices, distinct_codes = pd.factorize(codes)
        return Vocabulary(list(self.get_texts(distinct_codes))), indices


class EncodedCells(NamedTuple):
    codes: np.ndarray
    pool: TextPool


def _encode_dictionary(values: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct values, and the index of each value among them, which is -1 for a null."""
    encoded = values.unify_dictionaries() if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    indices = pa.chunked_array([chunk.indices for chunk in encoded.chunks]).cast(pa.int32())
    return encoded.chunks[-1].dictionary, indices.fill_null(-1).to_numpy()


def encode_cells(cells: pa.Array, unescape: bool = False) -> EncodedCells:
    """Strip and encode an array of strings. `unescape` reverses the formula escaping of CSV exports."""
    stripped_cells = pc.utf8_trim_whitespace(cells.fill_null(""))
    texts, indices = _encode_dictionary(pa.chunked_array([pa.array([""], cells.type), stripped_cells]))
    codes = indices[1:]
    if unescape and pc.any(pc.starts_with(texts, "'")).as_py():
        unescaped = encode_cells(pa.array(map(unescape_formula, texts.to_pylist()), cells.type))
        return EncodedCells(unescaped.codes[codes], unescaped.pool)
    return EncodedCells(codes, TextPool(texts))


def _remove_repeats(values: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """Return fewer values, and the index of each original value among them, or -1 for a null."""
    if pa.types.is_nested(values.type) or pa.types.is_null(values.type) or len(values) < 2:
        return values.combine_chunks(), np.arange(len(values))
    if pa.types.is_string(values.type):
        # The key of a long table comes in runs, which are cheaper to find than to hash.
        is_start = np.append(True, pc.not_equal(values[1:], values[:-1]).fill_null(True))
        if is_start.mean() < 0.5:
            return values.filter(is_start).combine_chunks(), is_start.cumsum(dtype=np.int32) - 1
    return _encode_dictionary(values)


def encode_columns(
    columns: Sequence[pa.ChunkedArray],
    format_values: Callable[[pa.Array], pa.Array],
    header: Sequence[str] = (),
    unescape: bool = False,
) -> EncodedCells:
    """Encode any `header` and then the rows in row-major order. `format_values` converts values to large strings."""
    with ThreadPoolExecutor(pa.cpu_count()) as executor:
        reduced_columns = list(executor.map(_remove_repeats, columns))
    parts = [pa.array(header, pa.large_string()), *(format_values(values) for values, _ in reduced_columns)]
    part_codes, pool = encode_cells(pa.concat_arrays(parts), unescape)
    header_codes, *column_codes = np.split(part_codes, np.cumsum(list(map(len, parts)))[:-1])
    codes = np.empty(len(header) + sum(map(len, columns)), dtype=np.int32)
    codes[: len(header)] = header_codes
    for column, (_, indices) in enumerate(reduced_columns):
        codes[len(header) + column :: len(columns)] = np.append(column_codes[column], np.int32(0))[indices]
    return EncodedCells(codes, pool)
