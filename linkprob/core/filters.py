"""The `candidates` and `exclude` arguments of queries, which both tasks share.

Each is one selection for all queries, or a list with a selection for each query. A selection is:

- a list of names, such as `["tea", "jam"]`, or one name;
- conditions on attributes that must all hold, such as `{"aisle": ["dairy", "bakery"], "price": {"max": 5}}`;
- None, which neither restricts nor excludes.

Names may be tuples, so a tuple within a list is a name and never a query's selection.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkprob.core.attribute_table import AttributeTable
from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.errors import LinkprobError
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.segments import compute_offsets, search_sorted_keys
from linkprob.validation import validate_choice

type Selection = Iterable[Name] | Name | Mapping[str, object] | None
type FilterArgument = Selection | Iterable[Selection]


class QuerySets(NamedTuple):
    """A set of indices for each query. Queries with the same conditions share a row, which bounds the memory.

    Attributes:
        matrix: The sets, as sorted rows.
        rows: Tensor[query_count], each query's row.
    """

    matrix: CSRMatrix
    rows: Tensor

    @property
    def sizes(self) -> Tensor:
        """Tensor[query_count]."""
        return self.matrix.get_row_sizes(self.rows)

    def select(self, query_indices: Tensor | slice) -> QuerySets:
        return QuerySets(self.matrix, self.rows[query_indices])

    def get_entries(self) -> tuple[Tensor, Tensor]:
        """Return every member as (query index, index), sorted."""
        query_indices, indices, _ = self.matrix.gather_rows(self.rows)
        return query_indices, indices

    def contains(self, query_indices: Tensor, indices: Tensor) -> Tensor:
        _, is_member = search_sorted_keys(self.matrix.keys, self.matrix.compute_keys(self.rows[query_indices], indices))
        return is_member


@dataclass(frozen=True, eq=False)
class Filter:
    """The entities or nodes that each query may return.

    Attributes:
        mask: bool Tensor[vocabulary_size], what the selections for all queries allow.
        candidates: Each query's own candidates, if they were given for each.
        excluded: Each query's own exclusions, if they were given for each.
    """

    mask: Tensor
    candidates: QuerySets | None = None
    excluded: QuerySets | None = None

    @property
    def is_shared(self) -> bool:
        """Whether `mask` is the whole filter."""
        return self.candidates is None and self.excluded is None

    def select(self, query_indices: Tensor | slice) -> Filter:
        """Return the filter of some of the queries, which are renumbered from 0."""
        return replace(
            self,
            candidates=None if self.candidates is None else self.candidates.select(query_indices),
            excluded=None if self.excluded is None else self.excluded.select(query_indices),
        )

    def is_allowed(self, query_indices: Tensor, indices: Tensor) -> Tensor:
        """Return whether each query may return each index. `query_indices` broadcasts to the shape of `indices`."""
        is_allowed = self.mask[indices]
        if self.candidates is not None:
            is_allowed &= self.candidates.contains(query_indices, indices)
        if self.excluded is not None:
            is_allowed &= ~self.excluded.contains(query_indices, indices)
        return is_allowed

    def build_mask(self, query_count: int) -> Tensor:
        """Return a new bool Tensor[query_count, vocabulary_size] of what is allowed. `select` a chunk first."""
        is_allowed = self.mask.repeat(query_count, 1)
        if self.candidates is not None:
            is_candidate = torch.zeros_like(is_allowed)
            is_candidate[self.candidates.get_entries()] = True
            is_allowed &= is_candidate
        if self.excluded is not None:
            is_allowed[self.excluded.get_entries()] = False
        return is_allowed


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def list_items(selection: Any) -> list[Any]:
    """Return the items of any collection, or a single name as a list."""
    if not _is_collection(selection):
        return [selection]
    return selection.tolist() if hasattr(selection, "tolist") else list(selection)


@dataclass(frozen=True)
class FilterResolver:
    """Turns selections into indices.

    Attributes:
        attributes: A row for each name of `vocabulary`.
        on_unknown: "error" refuses a name or an attribute value that the model has not seen, and "ignore" drops it.
    """

    vocabulary: Vocabulary
    attributes: AttributeTable
    device: torch.device
    on_unknown: str = "error"

    def __post_init__(self) -> None:
        validate_choice("on_unknown", self.on_unknown, ["error", "ignore"])

    def resolve(self, candidates: FilterArgument, exclude: FilterArgument, query_count: int | None) -> Filter | None:
        """Return the filter of a call, or None if it has neither argument.

        Args:
            candidates: What may be returned.
            exclude: What may not, even if it is a candidate.
            query_count: The number of queries, or None if the call takes no selection for each.
        """
        if candidates is None and exclude is None:
            return None
        mask = np.ones(len(self.vocabulary), dtype=bool)
        query_sets = {}
        for name, argument in {"candidates": candidates, "exclude": exclude}.items():
            if argument is None:
                continue
            if hasattr(argument, "columns"):  # iterating would give a table's column names
                raise LinkprobError(f"{name} must be a list of names or a dict of conditions; got a table.")
            selection = argument if isinstance(argument, Mapping) else list_items(argument)
            if isinstance(selection, list) and self._has_selection_for_each(name, selection, query_count):
                query_sets[name] = self._resolve_query_sets(selection, default_to_all=name == "candidates")
                continue
            is_selected = np.zeros_like(mask)
            is_selected[self.find_indices(selection)] = True
            mask &= is_selected if name == "candidates" else ~is_selected
        return Filter(
            torch.as_tensor(mask, device=self.device), query_sets.get("candidates"), query_sets.get("exclude")
        )

    def find_indices(self, selection: Selection) -> np.ndarray:
        """Return the indices of one selection. Names keep their order, and None selects everything."""
        if selection is None:
            return np.arange(len(self.vocabulary))
        if not isinstance(selection, Mapping):
            indices = self.encode_names(list_items(selection))
            return indices[indices >= 0]
        ignore_unknown = self.on_unknown == "ignore"
        matches = [
            self.attributes.find_rows(column, condition, ignore_unknown=ignore_unknown)
            for column, condition in selection.items()
        ]
        return reduce(np.intersect1d, matches) if matches else self.find_indices(None)

    def encode_names(self, names: Sequence[Name]) -> np.ndarray:
        """Return each name's index, or -1 for an unknown name that is ignored."""
        return self.vocabulary.encode(names) if self.on_unknown == "error" else self.vocabulary.lookup(names)

    @staticmethod
    def _has_selection_for_each(name: str, items: list[Any], query_count: int | None) -> bool:
        item_types = set(map(type, items))
        is_selection = [
            item_type is type(None) or (issubclass(item_type, Iterable) and not issubclass(item_type, str | tuple))
            for item_type in item_types
        ]
        if not any(is_selection):
            return False
        if not all(is_selection):
            raise LinkprobError(f"{name} must hold either names, or a list or dict for each query; got both.")
        if query_count is None:
            raise LinkprobError(f"{name} must be one list of names or one dict of conditions in this call.")
        if len(items) != query_count:
            raise LinkprobError(f"{name} must have one item for each of the {query_count} queries; got {len(items)}.")
        return True

    def _resolve_query_sets(self, selections: list[Any], *, default_to_all: bool) -> QuerySets:
        rows_by_key: dict[object, int] = {}
        rows = []
        name_lists: list[list[Name]] = []  # empty in the rows that conditions define
        matched_keys = []
        size = len(self.vocabulary)
        for selection in selections:
            has_conditions = isinstance(selection, Mapping) or (selection is None and default_to_all)
            key = _get_condition_key(selection) if has_conditions else id(selection)
            row = rows_by_key.setdefault(key, len(rows_by_key))
            rows.append(row)
            if row < len(name_lists):
                continue
            name_lists.append([] if has_conditions or selection is None else list_items(selection))
            if has_conditions:
                matched_keys.append(row * size + self.find_indices(selection))

        indices = self.encode_names(list(chain.from_iterable(name_lists)))
        name_keys = np.repeat(np.arange(len(name_lists)), list(map(len, name_lists))) * size + indices
        keys = torch.as_tensor(np.concatenate([name_keys[indices >= 0], *matched_keys]), device=self.device).unique()
        offsets = compute_offsets((keys // size).bincount(minlength=len(name_lists)))
        matrix = CSRMatrix.from_tensors(offsets, (keys % size).int(), torch.ones_like(keys, dtype=torch.float32))
        return QuerySets(matrix, torch.as_tensor(rows, device=self.device))


def _get_condition_key(conditions: Mapping[str, object] | None) -> str:
    """Return text that equal conditions share. The repr of a long array is abbreviated, so arrays become lists."""
    items = (conditions or {}).items()
    return repr([(column, value.tolist() if hasattr(value, "tolist") else value) for column, value in items])
