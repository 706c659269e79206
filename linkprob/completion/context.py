"""The context of links and queries, such as a customer, genres or a time, as tensors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd
lazy from scipy import sparse

from linkprob.data.column_kinds import ColumnKind, classify_column
from linkprob.data.cutoffs import format_time_range
from linkprob.data.linkset import LinkSet
from linkprob.data.table_encoding import Block, convert_to_numbers, encode_categories
from linkprob.data.vocabulary import Vocabulary
from linkprob.errors import LinkprobError, format_suggestions

TIME = "time"
MAX_TIME_DISTANCE = 3650  # a date or a year this far from the training times is in another unit
YEAR_RANGE = (1000, 2200)
MAX_LIST_SIZE = 64  # bounds the padding; a list's other categories are dropped

# A dict gives one value of each column for all queries, and a DataFrame has a row for each query.
type Context = Mapping[str, object] | pd.DataFrame | None


def _validate_time_unit(values: pd.Series, time_range: tuple[float, float]) -> None:
    """Refuse a date where the training times were years or other numbers, and a year where they were dates."""
    times = convert_to_numbers(values.rename(TIME))
    is_distant = (times < time_range[0] - MAX_TIME_DISTANCE) | (times > time_range[1] + MAX_TIME_DISTANCE)
    distant_values = values[is_distant].astype(str)
    numbers = pd.to_numeric(distant_values, errors="coerce")
    mismatches = distant_values[numbers.isna() | numbers.between(*YEAR_RANGE)]
    if len(mismatches):
        raise LinkprobError(
            f"context['time']={mismatches.iloc[0]} is not in the unit of the training times, which run "
            f"{format_time_range(*time_range)}."
        )


def _infer_kind(values: pd.Series) -> str:
    kind = classify_column(values, allow_text=False)
    if kind is ColumnKind.EMBEDDING:
        raise LinkprobError(f"The context column {values.name!r} must hold categories or numbers; got vectors.")
    return "list" if kind is ColumnKind.CATEGORY_LIST else str(kind)


def _encode_categories(values: pd.Series, kind: str) -> Block:
    return encode_categories(values, ColumnKind.CATEGORY_LIST if kind == "list" else ColumnKind.CATEGORY)


def _get_link_columns(links: LinkSet) -> dict[str, pd.Series]:
    columns = {} if links.context is None else {str(name): values for name, values in links.context.items()}
    if links.times is not None:
        columns[TIME] = pd.Series(links.times)
    return columns


def _get_query_columns(context: Context, query_count: int) -> dict[Any, pd.Series]:
    """Return each column with `query_count` rows, or with one row that stands for all."""
    if context is None:
        return {}
    if isinstance(context, Mapping):
        return {name: pd.Series([value], dtype=object) for name, value in context.items()}
    if not isinstance(context, pd.DataFrame):
        raise LinkprobError(f"context must be a dict or a DataFrame; got {type(context).__name__}.")
    if len(context) != query_count:
        raise LinkprobError(f"context must have one row for each of the {query_count} queries; got {len(context)}.")
    if context.columns.has_duplicates:
        raise LinkprobError(f"context must have distinct column names; got {context.columns.tolist()}.")
    return dict(context.items())


@dataclass(frozen=True, repr=False)
class ContextEncoder:
    """Turns each column into a tensor with a row for each query. A missing value or unseen category is not given.

    - "category": int64 Tensor[query_count] of indices from 1, or 0 if not given.
    - "list": int64 Tensor[query_count, width] of such indices, padded with 0.
    - "number": float64 Tensor[query_count], or NaN if not given. "time" is one, in the unit of `LinkSet.times`.

    Attributes:
        kinds: Each column's kind.
        categories: The values of each column that is not a number, as text. Index i stands for names[i - 1].
        time_range: The first and the last training time, if there are any.
    """

    kinds: dict[str, str] = field(default_factory=dict)
    categories: dict[str, Vocabulary] = field(default_factory=dict)
    time_range: tuple[float, float] | None = None

    @classmethod
    def from_links(cls, links: LinkSet, *, keep_categories: bool = True) -> Self:
        """Without `keep_categories`, every category is unseen, and the encoder holds no customer's id."""
        encoder = cls(time_range=None if links.times is None else (float(links.times.min()), float(links.times.max())))
        for name, values in _get_link_columns(links).items():
            kind = "number" if name == TIME else _infer_kind(values)
            encoder.kinds[name] = kind
            if kind != "number":
                names = _encode_categories(values, kind).feature_names if keep_categories else []
                encoder.categories[name] = Vocabulary(list(names))
        return encoder

    @classmethod
    def from_json(cls, columns: Mapping[str, Any]) -> Self:
        categories = {name: Vocabulary(column["names"]) for name, column in columns.items() if "names" in column}
        time_range = columns.get(TIME, {}).get("range")
        return cls({name: column["kind"] for name, column in columns.items()}, categories, time_range)

    def to_json(self) -> dict[str, Any]:
        columns: dict[str, Any] = {name: {"kind": kind} for name, kind in self.kinds.items()}
        for name, vocabulary in self.categories.items():
            columns[name]["names"] = vocabulary.names
        if self.time_range is not None:
            columns[TIME]["range"] = self.time_range
        return columns

    def __repr__(self) -> str:
        return f"ContextEncoder({self.kinds})"

    @property
    def sizes(self) -> dict[str, int]:
        """The number of indices of each column of categories, 0 included: the size of an embedding."""
        return {name: len(vocabulary) + 1 for name, vocabulary in self.categories.items()}

    def encode_links(self, links: LinkSet, device: torch.device) -> dict[str, Tensor]:
        """Encode the context and times of `links`. Columns that the training links lacked are skipped."""
        return self.encode(None, len(links), device, links)

    def encode(
        self, context: Context, query_count: int, device: torch.device, links: LinkSet | None = None
    ) -> dict[str, Tensor]:
        """Return a tensor for each of `kinds`.

        Args:
            context: The values that the queries give. A column that is not in `kinds` is an error.
            links: Has a link for each query, and supplies the columns that `context` lacks.
        """
        columns = _get_query_columns(context, query_count)
        if unknown_names := [name for name in columns if name not in self.kinds]:
            raise LinkprobError(
                f"Unknown context column {unknown_names[0]!r}.{format_suggestions(unknown_names[0], self.kinds)} "
                f"The model was fitted with: {', '.join(self.kinds) or 'no context'}."
            )
        if TIME in columns and self.time_range is not None:
            _validate_time_unit(columns[TIME], self.time_range)
        if links is not None and self.kinds:
            columns = _get_link_columns(links) | columns
        tensors = {}
        for name in self.kinds:
            array = self._encode_column(name, columns[name] if name in columns else pd.Series([None]))
            tensors[name] = torch.tensor(array, device=device).expand(query_count, *array.shape[1:]).contiguous()
        return tensors

    def _encode_column(self, name: str, values: pd.Series) -> np.ndarray:
        kind = self.kinds[name]
        if kind == "number":
            return convert_to_numbers(values.rename(name))
        if kind == "category" and values.dtype == object and values.map(pd.api.types.is_list_like).any():
            raise LinkprobError(f"context[{name!r}] must be one category for each query; got a list.")
        block = _encode_categories(values, kind)
        indicators = sparse.csr_array(block.matrix)
        indices = (self.categories[name].lookup(block.feature_names) + 1)[indicators.indices]
        rows = np.repeat(np.arange(len(values)), np.diff(indicators.indptr))
        order = np.lexsort([indices, rows])  # so that a row does not depend on the other queries
        entries = order[indices[order] > 0]
        rows = rows[entries]
        slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
        fits = slots < MAX_LIST_SIZE
        matrix = np.zeros((len(values), slots[fits].max(initial=0) + 1), dtype=np.int64)
        matrix[rows[fits], slots[fits]] = indices[entries][fits]
        return matrix if kind == "list" else matrix[:, 0]
