"""Features of the query alone, by which the ranker weighs the others."""

from linkprob.completion.hybrid.features.base import ShortlistExtractor
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.core.features import Features


class QueryFeatures(ShortlistExtractor):
    """The query's size, and the mean over its members of each statistic in `Sources`."""

    group = "query"
    is_signal = False

    def forward(self, shortlist: Shortlist) -> Features:
        queries = shortlist.queries
        statistics = shortlist.sources.log_statistics
        means = statistics.unbind(queries.compute_mean(statistics.values[queries.members]))
        features = {f"query.mean_log_{name}": values for name, values in means.items()}
        features["query.log_size"] = queries.sizes.float().log1p()
        features["query.is_singleton"] = queries.sizes == 1
        return {name: values[:, None].expand_as(shortlist.candidates) for name, values in features.items()}
