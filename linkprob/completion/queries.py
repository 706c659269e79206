"""A batch of partial links, as tensors."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from linkprob.core.filters import Filter
from linkprob.data.linkset import LinkSet, flatten_links
from linkprob.data.linkset_base import find_first_occurrences
from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.ops.segments import compute_offsets, expand_ranges, scatter_sum
from linkprob.validation import validate_choice

type PartialLinks = Iterable[Iterable[Name]]


@dataclass(frozen=True, eq=False)
class Queries:
    """The given members of each query. Query i has members[offsets[i] : offsets[i + 1]], which are distinct.

    Attributes:
        members: int64 Tensor[member_count], the concatenated entity indices of all queries.
        query_index: int64 Tensor[member_count], the query of each member, in ascending order.
        sizes: int64 Tensor[query_count], the number of members of each query.
        context: For each context column of the training links, and for "time", a tensor with a row for each query.
            `ContextEncoder` describes them.
        entity_filter: The entities that may be listed. The base class applies it, so `forward` never gets one.
    """

    members: Tensor
    query_index: Tensor
    sizes: Tensor
    context: Mapping[str, Tensor] = field(default_factory=dict)
    entity_filter: Filter | None = None

    @classmethod
    def from_sizes(cls, members: Tensor, sizes: Tensor, context: Mapping[str, Tensor] | None = None) -> Self:
        """Construct from the concatenated entity indices of all queries, and each query's size."""
        return cls(members, torch.repeat_interleave(sizes), sizes, context or {})

    @classmethod
    def from_matrix(cls, members: Tensor) -> Self:
        """Construct queries of equal size from Tensor[query_count, size] of entity indices."""
        query_count, size = members.shape
        return cls.from_sizes(members.flatten(), members.new_full((query_count,), size))

    @classmethod
    def from_names(cls, partials: PartialLinks, vocabulary: Vocabulary, on_unknown: str, device: torch.device) -> Self:
        """Encode names. A repeated name counts once, and with on_unknown="ignore" an unknown name is dropped."""
        if isinstance(partials, LinkSet):
            names = partials.vocabulary.decode(partials.members).tolist()
            sizes = partials.sizes
        else:
            names, sizes = flatten_links(partials)
        if validate_choice("on_unknown", on_unknown, ["error", "ignore"]) == "error":
            members = vocabulary.encode(names)
        else:
            members = vocabulary.lookup(names)
        is_known = members >= 0
        members = members[is_known]
        query_index = np.repeat(np.arange(len(sizes)), sizes)[is_known]
        distinct_entries = find_first_occurrences(query_index, members, len(vocabulary))
        query_index = query_index[distinct_entries]
        return cls(
            members=torch.as_tensor(members[distinct_entries], device=device),
            query_index=torch.as_tensor(query_index, device=device),
            sizes=torch.as_tensor(np.bincount(query_index, minlength=len(sizes)), device=device),
        )

    def __repr__(self) -> str:
        return f"Queries({self.query_count:,} queries, {len(self.members):,} members, context={list(self.context)})"

    @property
    def query_count(self) -> int:
        return len(self.sizes)

    @property
    def device(self) -> torch.device:
        return self.sizes.device

    @cached_property
    def offsets(self) -> Tensor:
        """int64 Tensor[query_count + 1], from 0 to member_count."""
        return compute_offsets(self.sizes)

    def compute_sum(self, values: Tensor) -> Tensor:
        """Sum Tensor[member_count, ...] over each query's members, to Tensor[query_count, ...]."""
        return scatter_sum(self.query_index, values, self.query_count)

    def compute_mean(self, values: Tensor) -> Tensor:
        """Like `compute_sum`, but divided by the query's size. An empty query gets 0."""
        divisors = self.sizes.clamp(min=1).view(-1, *[1] * (values.dim() - 1))
        return self.compute_sum(values) / divisors

    def reduce_members(self, values: Tensor, reduction: str) -> Tensor:
        """Reduce Tensor[member_count, width] over each query's members by "amin" or "amax". An empty query gets 0."""
        results = values.new_zeros(self.query_count, values.shape[1])
        indices = self.query_index[:, None].expand_as(values)
        return results.scatter_reduce_(0, indices, values, reduction, include_self=False)

    def apply_filter(self, scores: Tensor) -> Tensor:
        """Set what `entity_filter` does not allow to -inf in Tensor[query_count, entity_count], in place.

        The filter of a single query applies to any number of rows.
        """
        entity_filter = self.entity_filter
        if entity_filter is None:
            return scores
        # An elementwise minimum is several times faster than masked_fill_.
        ceilings = scores.new_full(scores.shape[1:], torch.inf).masked_fill_(~entity_filter.mask, -torch.inf)
        if entity_filter.candidates is not None:
            distinct_rows, inverse = entity_filter.candidates.rows.unique(return_inverse=True)
            row_indices, entities, _ = entity_filter.candidates.matrix.gather_rows(distinct_rows)
            row_ceilings = scores.new_full((len(distinct_rows), len(ceilings)), -torch.inf)
            ceilings = row_ceilings.index_put_((row_indices, entities), ceilings[entities]).index_select(0, inverse)
        torch.minimum(scores, ceilings, out=scores)
        if entity_filter.excluded is not None:
            query_index, entities = entity_filter.excluded.get_entries()
            scores[slice(None) if self.query_count == 1 else query_index, entities] = -torch.inf
        return scores

    def list_excluded_entries(self) -> tuple[Tensor, Tensor]:
        """Return (query index, entity) for the given members and for each query's own exclusions."""
        if self.entity_filter is None or self.entity_filter.excluded is None:
            return self.query_index, self.members
        query_index, entities = self.entity_filter.excluded.get_entries()
        return torch.cat([self.query_index, query_index]), torch.cat([self.members, entities])

    def get_entry_indices(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return every member of the queries `rows` as (index into `rows`, index into `members`)."""
        return expand_ranges(self.offsets[rows], self.sizes[rows])

    def get_entry_pairs(self) -> tuple[Tensor, Tensor]:
        """Return two indices into `members` for each unordered pair of members of one query."""
        next_entries = torch.arange(1, len(self.members) + 1, device=self.device)
        return expand_ranges(next_entries, self.offsets[self.query_index + 1] - next_entries)

    def select(self, rows: Tensor) -> Queries:
        """Return the queries at the indices `rows`."""
        query_index, entry_indices = self.get_entry_indices(rows)
        return self._select_rows(rows, self.members[entry_indices], query_index)

    def _select_rows(self, rows: Tensor | slice, members: Tensor, query_index: Tensor) -> Queries:
        context = {name: values[rows] for name, values in self.context.items()}
        entity_filter = None if self.entity_filter is None else self.entity_filter.select(rows)
        return Queries(members, query_index, self.sizes[rows], context, entity_filter)

    def select_members(self, mask: Tensor) -> Queries:
        """Return the same queries with only the members that the bool Tensor[member_count] marks."""
        query_index = self.query_index[mask]
        sizes = query_index.bincount(minlength=self.query_count)
        return replace(self, members=self.members[mask], query_index=query_index, sizes=sizes)

    def select_rarest(self, max_size: int) -> Queries:
        """Keep each query's `max_size` members with the highest indices, which are the rarest, in descending order."""
        order = ((self.query_index << 31) - self.members).argsort()
        ranks = torch.arange(len(order), device=self.device) - self.offsets[self.query_index]
        return replace(self, members=self.members[order]).select_members(ranks < max_size)

    def split(self, ranges: Sequence[tuple[int, int]]) -> Iterator[Queries]:
        """Yield the queries of each (start, stop) in `ranges`, a partition of the batch, in one chunk or more."""
        if len(ranges) <= 1:
            yield self
            return
        offsets = self.offsets.tolist()
        for start, stop in ranges:
            entries = slice(offsets[start], offsets[stop])
            yield self._select_rows(slice(start, stop), self.members[entries], self.query_index[entries] - start)
