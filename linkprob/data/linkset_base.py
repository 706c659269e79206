"""How links are stored, and their copies. `linkset.py` adds construction and conversions."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Self, overload

import numpy as np
lazy import pandas as pd

from linkprob.data.columns import (
    get_table_contents,
    select_rows,
    validate_column,
    validate_context,
    validate_ids,
    validate_numeric_column,
)
from linkprob.data.name_matching import index_by_names
from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.errors import LinkprobError


def find_first_occurrences(link_indices: np.ndarray, members: np.ndarray, entity_count: int) -> np.ndarray | slice:
    """Return an index that selects the entries that do not repeat an earlier member of their link."""
    keys = link_indices * entity_count + members
    sorted_keys = np.sort(keys)
    if (sorted_keys[1:] != sorted_keys[:-1]).all():
        return slice(None)
    _, first_indices = np.unique(keys, return_index=True)
    return np.sort(first_indices)


class LinkSetBase:
    """The base class of `LinkSet`, which documents the attributes."""

    @classmethod
    def from_indices(
        cls,
        vocabulary: Vocabulary,
        members: np.ndarray,
        sizes: np.ndarray,
        times: Iterable[object] | None = None,
        types: Iterable[object] | None = None,
        context: pd.DataFrame | None = None,
        ids: Iterable[object] | None = None,
    ) -> Self:
        """Construct from the concatenated entity indices of all links, and each link's size."""
        links = cls.__new__(cls)
        links._initialize(vocabulary, members.astype(np.int64, copy=False), sizes, times, types, context, ids)
        return links

    def _initialize(
        self,
        vocabulary: Vocabulary,
        members: np.ndarray,
        sizes: np.ndarray,
        times: Iterable[object] | None,
        types: Iterable[object] | None,
        context: pd.DataFrame | None,
        ids: Iterable[object] | None,
    ) -> None:
        link_count = len(sizes)
        link_indices = np.repeat(np.arange(link_count), sizes)
        distinct_entries = find_first_occurrences(link_indices, members, len(vocabulary))
        self.vocabulary = vocabulary
        self.members = members[distinct_entries]
        self.sizes = np.bincount(link_indices[distinct_entries], minlength=link_count)
        self.offsets = np.concatenate([[0], self.sizes.cumsum()])
        self.times = validate_numeric_column("times", times, link_count)
        self.types = None if types is None else validate_column("types", types, link_count).astype(str)
        self.context = validate_context(context, link_count)
        self.ids = validate_ids(ids, link_count)
        self.attributes: pd.DataFrame | None = None
        self.notes: list[str] = []
        if repeat_count := len(members) - len(self.members):
            self.notes.append(f"dropped {repeat_count:,} members repeated within a link")

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[tuple[Name, ...]]:
        names = self.vocabulary.decode(self.members).tolist()
        return (tuple(names[start:stop]) for start, stop in pairwise(self.offsets.tolist()))

    @overload
    def __getitem__(self, index: int) -> tuple[Name, ...]: ...

    @overload
    def __getitem__(self, index: slice | Sequence[int] | np.ndarray) -> Self: ...

    def __getitem__(self, index: int | slice | Sequence[int] | np.ndarray) -> tuple[Name, ...] | Self:
        """Return one link's names for an integer, and a `LinkSet` for a slice, indices or a mask."""
        if isinstance(index, slice) or np.ndim(index):
            return self.select(np.arange(len(self))[index])
        row = range(len(self))[index]  # type: ignore[index]
        members = self.members[self.offsets[row] : self.offsets[row + 1]]
        return tuple(self.vocabulary.decode(members))

    def __repr__(self) -> str:
        parts = [f"{len(self):,} links", f"{len(self.vocabulary):,} entities"]
        for name, table in {"context": self.context, "attribute": self.attributes}.items():
            if table is not None:
                parts.append(f"{table.shape[1]:,} {name} column{'s' if table.shape[1] > 1 else ''}")
        return f"LinkSet({', '.join(parts)})"

    @property
    def entities(self) -> list[Name]:
        return list(self.vocabulary.names)

    def get_contents(self) -> list[object]:
        """Return everything that a fit can depend on."""
        return [
            self.vocabulary.names,
            self.members,
            self.sizes,
            self.times,
            self.types,
            None if self.ids is None else self.ids.to_numpy(),
            get_table_contents(self.context),
            get_table_contents(self.attributes),
        ]

    def get_ids(self) -> pd.Index:
        """Return `ids`, or else each link's index."""
        return pd.RangeIndex(len(self)) if self.ids is None else self.ids

    def clear_context(self, name: str, is_inconsistent: np.ndarray) -> None:
        """Set the context column `name` to missing for the masked links, whose rows disagreed."""
        if self.context is not None and is_inconsistent.any():
            self.context = self.context.assign(**{name: self.context[name].mask(is_inconsistent)})
            self.notes.append(f"left out {name} for {is_inconsistent.sum():,} links whose rows disagree")

    def set_attributes(self, attributes: pd.DataFrame, ignore_case: bool = False) -> None:
        """Validate and attach the constructor's argument of this name, with its ids spelled as the entities are."""
        if not isinstance(attributes, pd.DataFrame):
            raise LinkprobError(f"attributes must be a DataFrame indexed by entity; got {type(attributes).__name__}.")
        self.attributes, notes = index_by_names(attributes, self.vocabulary, "attributes", ignore_case)
        is_known = self.vocabulary.lookup(self.attributes.index.tolist()) >= 0
        if missing_count := len(self.vocabulary) - np.count_nonzero(is_known):
            notes.append(f"{missing_count:,} of the {len(self.vocabulary):,} entities have no row")
        if not is_known.all():
            notes.append(f"{np.count_nonzero(~is_known):,} listed entities are in no link")
        self.notes = [*self.notes, *(f"attributes: {note}" for note in notes)]

    def get_entity_attributes(self) -> pd.DataFrame | None:
        """Return `attributes` with row i for entity i. An entity that the table lacks has missing values."""
        if self.attributes is None:
            return None
        rows = Vocabulary(self.attributes.index.tolist()).lookup(self.vocabulary.names)
        return self.attributes.reset_index(drop=True).reindex(rows).reset_index(drop=True)

    def add_attribute_entities(self) -> Self:
        """Return the same links, with the entities that only `attributes` lists appended to the vocabulary."""
        links = copy.copy(self)
        if self.attributes is not None:
            links.vocabulary = Vocabulary.from_names([*self.vocabulary.names, *self.attributes.index.tolist()])
        return links

    def get_link_indices(self) -> np.ndarray:
        """Return the link of each entry of `members`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def count_entities(self) -> np.ndarray:
        """Return the number of links that contain each entity."""
        return np.bincount(self.members, minlength=len(self.vocabulary))

    def sum_link_sizes(self) -> np.ndarray:
        """Return the total size of the links that contain each entity."""
        return np.bincount(self.members, np.repeat(self.sizes, self.sizes), len(self.vocabulary))

    def compute_hashes(self) -> np.ndarray:
        """Return a 64-bit hash of each link's set of members."""
        entity_hashes = np.random.default_rng(0).integers(2**64, size=len(self.vocabulary), dtype=np.uint64)
        prefix_sums = np.concatenate([np.zeros(1, np.uint64), entity_hashes[self.members].cumsum()])
        return np.diff(prefix_sums[self.offsets])

    def select(self, rows: np.ndarray) -> Self:
        """Return the links at `rows`, over the same vocabulary."""
        sizes = self.sizes[rows]
        shifts = self.offsets[rows] - (sizes.cumsum() - sizes)
        entry_indices = np.arange(sizes.sum()) + np.repeat(shifts, sizes)
        links = copy.copy(self)
        links.members = self.members[entry_indices]
        links.sizes = sizes
        links.offsets = np.concatenate([[0], sizes.cumsum()])
        links.times = select_rows(self.times, rows)
        links.types = select_rows(self.types, rows)
        links.context = None if self.context is None else self.context.iloc[rows].reset_index(drop=True)
        links.ids = None if self.ids is None else self.ids[rows]
        links.notes = []
        return links

    def rename_entities(self, vocabulary: Vocabulary, new_indices: np.ndarray) -> Self:
        """Return the same links with entity i as entity `new_indices[i]` of `vocabulary`. Entities may merge."""
        renamed = self.from_indices(vocabulary, new_indices[self.members], self.sizes)
        links = copy.copy(self)
        links.vocabulary = vocabulary
        links.members = renamed.members
        links.sizes = renamed.sizes
        links.offsets = renamed.offsets
        links.notes = [*self.notes, *renamed.notes]
        return links

    def sort_by_frequency(self) -> Self:
        """Return the same links with entities indexed from the most frequent down. Entities in no link are dropped."""
        counts = self.count_entities()
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        new_indices = np.empty(len(counts), dtype=np.int64)
        new_indices[order] = np.arange(len(order))
        links = copy.copy(self)
        links.vocabulary = self.vocabulary.select(order)
        links.members = new_indices[self.members]
        return links
