"""The attributes of entities or nodes, saved with a model so that its queries can filter by them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.data.column_kinds import LIST_SEPARATOR, format_category, split_categories
from linkprob.errors import LinkprobError, UnknownNameError, format_setting, format_suggestions
from linkprob.ops.module import State, StateModule
from linkprob.serialization.json_tensor import decode_json, encode_json

COLLECTION_TYPES = (list, tuple, set, frozenset, np.ndarray)


def _convert_value(value: Any) -> Hashable:
    """Return `value` as hashable JSON data. A date becomes ISO text, which sorts like it."""
    if isinstance(value, COLLECTION_TYPES):
        return LIST_SEPARATOR.join(map(str, sorted(value, key=str) if isinstance(value, set | frozenset) else value))
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if hasattr(value, "isoformat"):
        return str(value.isoformat()).removesuffix("T00:00:00")
    if isinstance(value, np.generic):
        value = value.item()
    return value if isinstance(value, str | int | float) else str(value)


class _ColumnIndex(NamedTuple):
    values: list[Any]  # distinct
    rows: list[np.ndarray]  # for each of `values`
    codes_by_key: dict[str, list[int]]  # indices into `values`


class AttributeTable(StateModule):
    """A table with a row for each name of a vocabulary. It has no column until `fit` is given one."""

    encoded_values: Tensor  # each column's distinct values, by its name
    codes: Tensor  # int32 [column_count, row_count]: indices into those values, or -1 for a missing one

    def __init__(self) -> None:
        super().__init__()
        self.declare("encoded_values", "codes")

    def fit(self, table: pd.DataFrame | None, device: torch.device) -> Self:
        """Store `table`, whose rows are in the order of the vocabulary."""
        self.clear_cache()
        values_by_column = {}
        codes = []
        for name, column in () if table is None else table.items():
            hashable_column = column.map(_convert_value, na_action="ignore") if column.dtype == object else column
            column_codes, values = hashable_column.factorize()
            values_by_column[str(name)] = [_convert_value(value) for value in values.tolist()]
            codes.append(column_codes)
        self.encoded_values = encode_json(values_by_column, device)
        self.codes = torch.as_tensor(np.array(codes, dtype=np.int32), device=device)
        return self

    def get_state(self, prefix: str) -> State:
        """Return the state under `prefix` and a dot. A migration adds that of an empty table to earlier files."""
        return dict(self.state_dict(prefix=f"{prefix}."))

    @cached_property
    def _values(self) -> dict[str, list[Any]]:
        return decode_json(self.encoded_values) if len(self.encoded_values) else {}

    @property
    def columns(self) -> list[str]:
        return list(self._values)

    def _get_codes(self, column: str) -> np.ndarray:
        if not self._values:
            raise LinkprobError(
                f"There is no attribute {column!r}, nor any other. Fit with {format_setting('data.attributes')} "
                f"for a link set, or with {format_setting('data.covariates')} for a network."
            )
        if column not in self._values:
            raise LinkprobError(
                f"The model has no attribute {column!r}.{format_suggestions(column, self.columns)} "
                f"Attributes: {', '.join(self.columns)}."
            )
        return self.codes[self.columns.index(column)].cpu().numpy()

    def get_column(self, column: str) -> np.ndarray:
        """Return an object array with each row's value, or None where it is missing."""
        codes = self._get_codes(column)
        return np.array([*self._values[column], None], dtype=object)[codes]

    @cached_property
    def _indices(self) -> dict[str, _ColumnIndex]:
        return {}

    def _get_index(self, column: str) -> _ColumnIndex:
        if column not in self._indices:
            codes = self._get_codes(column)
            values = self._values[column]
            order = codes.argsort(kind="stable")
            _, *rows = np.split(order, np.searchsorted(codes[order], np.arange(len(values))))
            codes_by_key = defaultdict(list)
            for code, value in enumerate(values):
                for key in {format_category(value), *split_categories(value)}:
                    codes_by_key[key].append(code)
            self._indices[column] = _ColumnIndex(values, rows, dict(codes_by_key))
        return self._indices[column]

    def find_rows(self, column: str, condition: object, *, ignore_unknown: bool = False) -> np.ndarray:
        """Return the sorted indices of the rows that meet `condition`. A missing value meets none.

        Args:
            column: The attribute's name.
            condition: A value, a list of accepted values, or inclusive bounds {"min": low, "max": high}. A cell that
                lists values with ";" matches each of them.
            ignore_unknown: Whether a value that no row has is ignored. Otherwise it raises `UnknownNameError`.
        """
        index = self._get_index(column)
        if isinstance(condition, Mapping):
            codes = _find_codes_in_range(index.values, column, condition)
        else:
            is_list = isinstance(condition, Iterable) and not isinstance(condition, str)
            accepted_values: Any = condition if is_list else [condition]
            codes = []
            for value in accepted_values:
                key = format_category(_convert_value(value))
                if key not in index.codes_by_key and not ignore_unknown:
                    suggestions = format_suggestions(key, index.codes_by_key)
                    raise UnknownNameError(f"The attribute {column!r} has no value {value!r}.{suggestions}")
                codes += index.codes_by_key.get(key, [])
        return np.sort(np.concatenate([np.empty(0, dtype=np.int64), *(index.rows[code] for code in set(codes))]))


def _find_codes_in_range(values: list[Any], column: str, bounds: Mapping[str, object]) -> list[int]:
    if not bounds or bounds.keys() - {"min", "max"}:
        raise LinkprobError(f"The bounds on the attribute {column!r} must have the keys min or max; got {bounds!r}.")
    limits: dict[str, Any] = {name: _convert_value(bound) for name, bound in bounds.items()}
    try:
        return [
            code for code, value in enumerate(values) if limits.get("min", value) <= value <= limits.get("max", value)
        ]
    except TypeError as error:
        raise LinkprobError(f"The attribute {column!r} cannot be compared with {bounds!r}: {error}.") from error
