"""The training links in the order of one context column. The links that match a query's value are a range of rows."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
lazy from scipy import sparse

from linkprob.completion.hybrid.context.selection import ContextColumn, find_given_values
from linkprob.completion.hybrid.sparse_scores import SparseVotes, sum_rows, truncate_rows
from linkprob.completion.queries import Queries
from linkprob.data.linkset import LinkSet
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.module import StateModule
from linkprob.ops.segments import expand_ranges
from linkprob.ops.topk import TopK

# Saved models' answers depend on these.
WINDOW_FRACTIONS = {"narrow": 0.003, "medium": 0.02, "wide": 0.1}  # of the rows, on each side of a number
BIN_COUNT = 64  # of a number, for nomination
NOMINATION_COUNT = 64
MAX_SEARCHED_MEMBER_COUNT = 4  # the rarest of a query
VOTING_LINK_COUNT = 32  # for each range


class Ranges(NamedTuple):
    """The rows start:stop that have a query's value. A list gives a range for each category."""

    query_index: Tensor
    starts: Tensor
    stops: Tensor


class Matches(NamedTuple):
    """What one column retrieves for a batch of queries.

    Attributes:
        votes: Of the matching links, for their members.
        nominations: The entities for the shortlist.
        query_features: Tensor[query_count] by name.
    """

    ranges: Ranges
    votes: SparseVotes
    nominations: TopK
    query_features: dict[str, Tensor]


class ColumnIndex(StateModule):
    """Has a row for each value that a link gives, sorted by value and then by time.

    Attributes:
        members: The members of each row's link.
        frequent_entities: Those of each category, or of each bin of a number's rows.
    """

    values: Tensor  # float64 [row_count]
    counts: Tensor  # float32 [entity_count], the rows that contain each entity

    def __init__(self, column: ContextColumn) -> None:
        super().__init__()
        self.column = column
        self.members = CSRMatrix()
        self.frequent_entities = CSRMatrix()
        self.declare("values", "counts")

    @property
    def is_number(self) -> bool:
        return self.column.kind == "number"

    @property
    def row_count(self) -> int:
        return len(self.values)

    @cached_property
    def _keys(self) -> Tensor:
        """entity × (row_count + 1) + row for each membership, sorted, between two keys of no entity."""
        keys = self.members.columns.long() * (self.row_count + 1) + self.members.get_entry_rows()
        return torch.cat([keys.new_full((1,), -1), keys.sort().values, keys.new_full((1,), 2**62)])

    def fit(self, links: LinkSet, values: np.ndarray, device: torch.device) -> None:
        """Index `links` by the encoded column `values`."""
        link_indices, given_values = find_given_values(values)
        times = np.zeros(len(link_indices)) if links.times is None else links.times[link_indices]
        order = np.lexsort((times, given_values))
        sorted_values = given_values[order]
        incidence = links.to_scipy()[link_indices[order]]
        self.values = torch.as_tensor(sorted_values, device=device)
        self.members = CSRMatrix.from_scipy(incidence, device)
        self.counts = torch.as_tensor(incidence.sum(0), device=device)

        rows = np.arange(len(order))
        groups = rows * BIN_COUNT // max(len(rows), 1) if self.is_number else sorted_values.astype(np.int64)
        shape = (groups.max(initial=BIN_COUNT) + 1, len(rows))
        group_counts = sparse.csr_array((np.ones(len(rows), np.float32), (groups, rows)), shape) @ incidence
        self._fit_groups(group_counts.sorted_indices(), None if links.times is None else times[order], device)

    def _fit_groups(self, group_counts: sparse.csr_array, times: np.ndarray | None, device: torch.device) -> None:
        """Use the count of each entity in each category or bin, and the time of each row."""
        self.frequent_entities = truncate_rows(CSRMatrix.from_scipy(group_counts, device), NOMINATION_COUNT)

    def get_given_values(self, queries: Queries) -> tuple[Tensor, Tensor]:
        """Return (query index, value) for each value that `queries` give."""
        values = queries.context.get(self.column.name, queries.members.new_empty(queries.query_count, 0))
        matrix = values if values.dim() == 2 else values[:, None]
        query_index, slots = (~matrix.isnan() if self.is_number else matrix).nonzero().T
        return query_index, matrix[query_index, slots].double()

    def find_ranges(self, queries: Queries) -> Ranges:
        """A number's range may be empty. A category that no row has gives none, as if it were not given."""
        query_index, values = self.get_given_values(queries)
        starts = torch.searchsorted(self.values, values)
        stops = torch.searchsorted(self.values, values, right=True)
        is_kept = torch.full_like(starts, self.row_count > 0, dtype=torch.bool) if self.is_number else stops > starts
        return Ranges(query_index[is_kept], starts[is_kept], stops[is_kept])

    def get_windows(self, ranges: Ranges) -> Mapping[str, Ranges]:
        """Return the ranges in which to count, the widest last."""
        if not self.is_number:
            return {"equal": ranges}
        margins = {name: int(fraction * self.row_count) + 1 for name, fraction in WINDOW_FRACTIONS.items()}
        query_index, starts, stops = ranges
        return {
            name: Ranges(query_index, (starts - margin).clamp(min=0), (stops + margin).clamp(max=self.row_count))
            for name, margin in margins.items()
        }

    def _search_rows(self, entities: Tensor, rows: Tensor) -> Tensor:
        """Return the index in `_keys` of each entity's first membership at or after its row."""
        return torch.searchsorted(self._keys, entities * (self.row_count + 1) + rows)

    def count_rows(self, ranges: Ranges, entities: Tensor) -> Tensor:
        """Count the rows of each range that contain each of its `entities`, a Tensor[range_count, width]."""
        first_entries = self._search_rows(entities, ranges.starts[:, None])
        return (self._search_rows(entities, ranges.stops[:, None]) - first_entries).float()

    def measure_distances(self, ranges: Ranges, entities: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows from each range back to each entity's last row, and on to its next, or row_count."""
        stride = self.row_count + 1
        last_keys = self._keys.take(self._search_rows(entities, ranges.stops[:, None]) - 1) - entities * stride
        next_keys = self._keys.take(self._search_rows(entities, ranges.starts[:, None])) - entities * stride
        return (
            torch.where(last_keys >= 0, ranges.starts[:, None] - last_keys, self.row_count).clamp(min=0),
            torch.where(next_keys < stride, next_keys - ranges.stops[:, None] + 1, self.row_count).clamp(min=0),
        )

    def collect_votes(
        self, query_count: int, query_index: Tensor, rows: Tensor, votes: dict[str, Tensor]
    ) -> SparseVotes:
        """Let each of `rows` vote for its members, in the query at the same index."""
        entity_count = len(self.counts)
        voter_indices, entities, _ = self.members.gather_rows(rows)
        keys = (query_index * entity_count).index_select(0, voter_indices).add_(entities)
        return SparseVotes.from_voters(keys, voter_indices, votes, query_count * entity_count)

    def _compute_votes(self, queries: Queries, ranges: Ranges) -> SparseVotes:
        """cGraph within the context: the matching links of each given member vote, nearer ones more."""
        rarest = queries.select_rarest(MAX_SEARCHED_MEMBER_COUNT)
        range_indices, member_entries = rarest.get_entry_indices(ranges.query_index)
        members = rarest.members[member_entries]
        query_index, starts, stops = (values[range_indices] for values in ranges)
        *_, window = self.get_windows(Ranges(query_index, starts, stops)).values()
        quotas = VOTING_LINK_COUNT // rarest.sizes[query_index]
        first_entries = self._search_rows(members, window.starts)
        last_entries = self._search_rows(members, window.stops)
        center_entries = self._search_rows(members, (starts + stops) // 2 if self.is_number else stops)
        read_counts = (last_entries - first_entries).minimum(quotas)
        read_starts = (center_entries - quotas // 2).clamp(first_entries, last_entries - read_counts)
        searches, entries = expand_ranges(read_starts, read_counts)

        rows = self._keys[entries] % (self.row_count + 1)
        distances = (starts[searches] - rows).maximum(rows - stops[searches] + 1).clamp(min=0)
        proximities = 1 / (1 + distances / (WINDOW_FRACTIONS["narrow"] * self.row_count + 1))
        weights = proximities / (self.members.get_row_sizes(rows) - 1).clamp(min=1)
        votes = {"proximity": proximities, "cgraph": weights / (read_counts[searches] + 1)}
        return self.collect_votes(queries.query_count, query_index[searches], rows, votes)

    def retrieve(self, queries: Queries, width: int) -> Matches:
        ranges = self.find_ranges(queries)
        if self.is_number:
            groups = ((ranges.starts + ranges.stops) // 2 * BIN_COUNT // max(self.row_count, 1)).clamp(
                max=BIN_COUNT - 1
            )
        else:
            groups = self.values[ranges.starts].long()
        shape = (queries.query_count, len(self.counts))
        weights = self.counts.new_ones(len(groups))
        frequencies = sum_rows(self.frequent_entities, ranges.query_index, groups, weights, shape)
        nominations = frequencies.find_topk(*shape, min(width, NOMINATION_COUNT))
        return Matches(ranges, self._compute_votes(queries, ranges), nominations, {})
