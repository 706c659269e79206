"""Whether the completed link has occurred before."""

from linkprob.completion.hybrid.features.base import ShortlistExtractor
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.core.features import Features

PSEUDO_COUNT = 0.1


class RepetitionFeatures(ShortlistExtractor):
    """The number of training links that are exactly the query and the candidate."""

    group = "repetition"

    def forward(self, shortlist: Shortlist) -> Features:
        return {"repetition.log_count": (shortlist.superset_votes["exact_count"] + PSEUDO_COUNT).log()}
