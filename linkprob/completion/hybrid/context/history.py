"""The earlier links of a category that has few, such as a customer's baskets."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
lazy from scipy import sparse

from linkprob.completion.context import TIME
from linkprob.completion.hybrid.context.column_index import ColumnIndex, Matches, Ranges
from linkprob.completion.hybrid.context.selection import ContextColumn
from linkprob.completion.hybrid.embedding import embed_entities
from linkprob.completion.hybrid.sparse_scores import SparseScores, find_given_keys
from linkprob.completion.queries import Queries
from linkprob.ops.segments import expand_ranges, scatter_sum

# Saved models' answers depend on these.
MAX_HISTORY_SIZE = 50  # the latest links
MIN_AGE = 0.001  # of the time span
EMBEDDING_DIM = 48


class HistoryIndex(ColumnIndex):
    """A query's history is its category's links up to its time. Without a time, it follows them all."""

    times: Tensor  # float64 [row_count], or empty without times
    group_counts: Tensor  # float32 [entity_count], the categories in which each entity occurs
    embeddings: Tensor  # [entity_count, dim]: similar for entities that occur in the same categories

    def __init__(self, column: ContextColumn) -> None:
        super().__init__(column)
        self.declare("times", "group_counts", "embeddings")

    def _fit_groups(self, group_counts: sparse.csr_array, times: np.ndarray | None, device: torch.device) -> None:
        incidence = group_counts.sign()
        self.times = torch.as_tensor(np.empty(0) if times is None else times, device=device)
        self.group_counts = torch.as_tensor(incidence.sum(0), device=device)
        self.embeddings = torch.as_tensor(embed_entities(incidence, EMBEDDING_DIM), device=device).float()

    @cached_property
    def _distinct_times(self) -> Tensor:
        return self.times.unique()

    @cached_property
    def _time_keys(self) -> Tensor:
        return self._compute_time_keys(self.values, self.times)

    def _compute_time_keys(self, values: Tensor, times: Tensor) -> Tensor:
        """Return integers in the order of (value, time)."""
        time_ranks = torch.searchsorted(self._distinct_times, times.nan_to_num(torch.inf), right=True)
        return values.long() * (self.row_count + 1) + time_ranks

    def _get_query_times(self, queries: Queries) -> Tensor:
        if len(self.times) and TIME in queries.context:
            return queries.context[TIME]
        return self.values.new_full((queries.query_count,), torch.nan)

    def _find_history_stops(self, ranges: Ranges, query_times: Tensor) -> Tensor:
        if not len(self.times):
            return ranges.stops
        keys = self._compute_time_keys(self.values[ranges.starts], query_times[ranges.query_index])
        return torch.searchsorted(self._time_keys, keys, right=True)

    def _compute_inverse_ages(self, rows: Tensor, query_times: Tensor) -> Tensor:
        """Return 1 / (MIN_AGE + the fraction of the time span since each row), or 0 if that is unknown."""
        if not len(self.times):
            return torch.zeros_like(rows, dtype=torch.float32)
        time_span = self._distinct_times[-1] - self._distinct_times[0]
        return (1 / (MIN_AGE + (query_times - self.times[rows]) / time_span)).nan_to_num(0).float()

    def _measure_overlaps(self, queries: Queries, query_index: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's cosine with its query, and the fraction of the query's rarity that it contains."""
        entity_count = len(self.counts)
        rarities = (self.row_count / self.counts.clamp(min=1)).log1p()
        row_indices, entities, _ = self.members.gather_rows(rows)
        keys = (query_index * entity_count).index_select(0, row_indices).add_(entities)
        is_given = find_given_keys(queries, keys, entity_count).float()
        shared_counts = scatter_sum(row_indices, is_given, len(rows))
        shared_rarities = scatter_sum(row_indices, is_given * rarities.index_select(0, entities), len(rows))
        size_products = self.members.get_row_sizes(rows) * queries.sizes[query_index]
        query_rarities = queries.compute_sum(rarities[queries.members])[query_index]
        return shared_counts / size_products.clamp(min=1).sqrt(), (shared_rarities / query_rarities).nan_to_num(0)

    def retrieve(self, queries: Queries, width: int) -> Matches:
        query_count = queries.query_count
        ranges = self.find_ranges(queries)
        query_times = self._get_query_times(queries)
        stops = self._find_history_stops(ranges, query_times)
        sizes = (stops - ranges.starts).clamp(max=MAX_HISTORY_SIZE)
        range_indices, rows = expand_ranges(stops - sizes, sizes)
        query_index = ranges.query_index[range_indices]

        lags = (stops[range_indices] - 1 - rows).float()  # 0 for the latest link
        inverse_ages = self._compute_inverse_ages(rows, query_times[query_index])
        cosines, coverages = self._measure_overlaps(queries, query_index, rows)
        link_votes = {
            "count": torch.ones_like(lags),
            "is_last": (lags == 0).float(),
            "lag": lags,
            "fast_decay": 0.5**lags,
            "slow_decay": 0.85**lags,
            "inverse_age": inverse_ages,
            "inverse_size": 1 / self.members.get_row_sizes(rows).clamp(min=1).float(),
            "cosine": cosines,
            "cosine_3": cosines**3,
            "coverage_2": coverages**2,
        }
        votes = self.collect_votes(query_count, query_index, rows, link_votes)
        relevances = votes.get_scores("slow_decay").values + 4 * votes.get_scores("cosine").values
        nominations = SparseScores(votes.keys, relevances).find_topk(query_count, len(self.counts), width)

        totals = {name: scatter_sum(query_index, values, query_count) for name, values in link_votes.items()}
        totals["later_count"] = scatter_sum(ranges.query_index, (ranges.stops - stops).float(), query_count)
        return Matches(ranges, votes, nominations, totals)
