"""Features of the candidate alone."""

from linkprob.completion.hybrid.features.base import ShortlistExtractor
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.core.features import Features


class PopularityFeatures(ShortlistExtractor):
    """log(1 + statistic) for each of the candidate's statistics in `Sources`."""

    group = "popularity"

    def forward(self, shortlist: Shortlist) -> Features:
        statistics = shortlist.sources.log_statistics
        columns = statistics.unbind(statistics.values[shortlist.candidates])
        return {f"popularity.log_{name}": values for name, values in columns.items()}
