"""Features from the training links whose context matches the query's."""

from torch import Tensor

from linkprob.completion.hybrid.context.column_index import ColumnIndex, Matches
from linkprob.completion.hybrid.features.base import ShortlistExtractor, name_by_column
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.completion.hybrid.sources import SourceData
from linkprob.core.features import Features
from linkprob.ops.segments import scatter_sum

PSEUDO_COUNTS = {"weak": 0.3, "strong": 3.0}
VOTE_SCALE = 100  # log1p is linear up to about 0.01


class ContextFeatures(ShortlistExtractor):
    """For each column, the candidate's count and lift among the matching links, and those links' votes.

    A list averages over its categories. Every feature of a column that the query does not give is 0.
    """

    group = "context"

    @classmethod
    def is_applicable(cls, data: SourceData) -> bool:
        return bool(data.context_columns)

    @staticmethod
    def _describe_ranges(index: ColumnIndex, matches: Matches, candidates: Tensor) -> Features:
        """Return Tensor[range_count, width] by name."""
        frequencies = index.counts[candidates] / max(index.row_count, 1)
        features = {}
        for window_name, window in index.get_windows(matches.ranges).items():
            counts = index.count_rows(window, candidates)
            sizes = (window.stops - window.starts)[:, None].float()
            for name, pseudo_count in PSEUDO_COUNTS.items():
                lifts = (counts + pseudo_count) / (sizes * frequencies + pseudo_count)
                features[f"{window_name}_{name}_log_lift"] = lifts.log()
            if window_name in ("equal", "narrow"):
                features["log_count"] = counts.log1p()
                features["log_link_count"] = sizes.log1p().expand_as(counts)
        if index.is_number:
            for name, distances in zip(
                ("last", "next"), index.measure_distances(matches.ranges, candidates), strict=True
            ):
                features[f"{name}_log_proximity"] = ((index.row_count + 1) / (distances + 1)).log()
            later_counts = index.row_count - matches.ranges.stops[:, None]
            features["is_past_last"] = (later_counts == 0).float().expand_as(frequencies)
        return features

    def forward(self, shortlist: Shortlist) -> Features:
        query_count = shortlist.queries.query_count
        features: Features = {}
        for index, matches in shortlist.context_matches.items():
            query_index = matches.ranges.query_index
            range_counts = query_index.bincount(minlength=query_count).clamp(min=1)[:, None]
            range_features = self._describe_ranges(index, matches, shortlist.candidates[query_index])
            column_features = {
                name: scatter_sum(query_index, values, query_count) / range_counts
                for name, values in range_features.items()
            }
            if index.column.kind != "history":  # whose votes are a group of their own
                votes = matches.votes.lookup(shortlist.keys)
                column_features |= {f"log_{name}": (VOTE_SCALE * values).log1p() for name, values in votes.items()}
            features |= name_by_column(self.group, index.column.name, column_features)
        return features
