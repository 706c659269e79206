"""Features from the times of the training links."""

import numpy as np
from torch import Tensor

from linkprob.completion.cgraph import compute_size_weights
from linkprob.completion.cooccurrence import compute_cooccurrence
from linkprob.completion.hybrid.features.base import ShortlistExtractor, compute_smoothed_log
from linkprob.completion.hybrid.named_columns import NamedColumns
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.completion.hybrid.sources import SourceData, Sources
from linkprob.core.features import Features

INTERVAL_SCALE = 30  # asinh is linear up to about 1/30 of the time span
MIN_AGE = 0.01  # of the time span


def _scale_interval(intervals: Tensor) -> Tensor:
    return (INTERVAL_SCALE * intervals).asinh()


def _compute_log_age(times: Tensor) -> Tensor:
    return (MIN_AGE - times).log()


class TimeFeatures(ShortlistExtractor):
    """cGraph with decayed weights, and how the candidate's period of activity relates to the query's.

    The query's period runs from the latest first time of its members to their earliest last time.

    Attributes:
        pair_weights: cGraph's weight of each pair, under each half-life.
        periods: Each entity's first, mean and last time. The latest link is at 0, and the time span is 1.
    """

    group = "time"

    def __init__(self) -> None:
        super().__init__()
        self.pair_weights = NamedColumns()
        self.periods = NamedColumns()

    @classmethod
    def is_applicable(cls, data: SourceData) -> bool:
        return data.links.times is not None

    def fit(self, data: SourceData, sources: Sources) -> None:
        links = data.links
        size_weights = compute_size_weights(links)
        self.pair_weights.set_columns(
            {
                name: sources.create_tensor(compute_cooccurrence(links, weights * size_weights).data)
                for name, weights in data.recency_weights.items()
            }
        )
        times = np.asarray(links.times)
        member_times = ((times - times.max()) / data.time_span)[links.get_link_indices()]
        first_times = np.zeros(sources.entity_count)
        np.minimum.at(first_times, links.members, member_times)
        last_times = np.full(sources.entity_count, -1.0)
        np.maximum.at(last_times, links.members, member_times)
        time_sums = np.bincount(links.members, member_times, sources.entity_count)
        periods = {"first": first_times, "mean": time_sums / np.maximum(links.count_entities(), 1), "last": last_times}
        self.periods.set_columns({name: sources.create_tensor(values) for name, values in periods.items()})

    def forward(self, shortlist: Shortlist) -> Features:
        queries = shortlist.queries
        features = {}
        for name in self.pair_weights.names:
            terms = shortlist.get_pair_values(self.pair_weights[name]) * shortlist.cgraph_weights
            features[f"time.log_cgraph_{name}"] = compute_smoothed_log(queries.compute_sum(terms))

        candidate_times = self.periods.unbind(self.periods.values[shortlist.candidates])
        member_times = self.periods.unbind(self.periods.values[queries.members, None])
        query_starts = queries.reduce_members(member_times["first"], "amax")
        query_ends = queries.reduce_members(member_times["last"], "amin")
        mean_differences = candidate_times["mean"] - queries.compute_mean(member_times["mean"])
        return features | {
            "time.start_after_query": _scale_interval(candidate_times["first"] - query_ends),
            "time.end_before_query": _scale_interval(query_starts - candidate_times["last"]),
            "time.mean_difference": _scale_interval(mean_differences),
            "time.mean_distance": _scale_interval(mean_differences.abs()),
            "time.log_first_age": _compute_log_age(candidate_times["first"]),
            "time.log_last_age": _compute_log_age(candidate_times["last"]),
            "time.log_query_end_age": _compute_log_age(query_ends).expand_as(mean_differences),
            "time.log_query_start_age": _compute_log_age(query_starts).expand_as(mean_differences),
        }
