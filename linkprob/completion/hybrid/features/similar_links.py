"""Features from the training links that are most similar to the query."""

from linkprob.completion.hybrid.features.base import ShortlistExtractor
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.core.features import Features

VOTE_EPSILON = 1e-4


class SimilarLinkFeatures(ShortlistExtractor):
    """The log of each kind of vote in `compute_neighbor_votes`."""

    group = "similar_links"
    structure = "higher order"

    def forward(self, shortlist: Shortlist) -> Features:
        votes = shortlist.neighbor_votes.lookup(shortlist.keys)
        return {f"similar_links.log_{name}": (values + VOTE_EPSILON).log() for name, values in votes.items()}
