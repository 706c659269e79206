"""Features from the training links that contain the whole query."""

from torch import Tensor

from linkprob.completion.hybrid.features.base import ShortlistExtractor
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.core.features import Features

PSEUDO_COUNT = 0.1


def _compute_sqrt_fraction(counts: Tensor, is_valid: Tensor) -> Tensor:
    """Normalize over each shortlist."""
    return (counts / ((counts * is_valid).sum(1, keepdim=True) + 1)).sqrt()


class HigherOrderFeatures(ShortlistExtractor):
    """The links that contain the query and the candidate. A divided count splits a link among its extra members."""

    group = "higher_order"

    def forward(self, shortlist: Shortlist) -> Features:
        counts = shortlist.superset_votes["count"]
        divided_counts = shortlist.superset_votes["divided_count"]
        return {
            "higher_order.log_count": (counts + PSEUDO_COUNT).log(),
            "higher_order.log_divided_count": (divided_counts + PSEUDO_COUNT).log(),
            "higher_order.sqrt_fraction": _compute_sqrt_fraction(counts, shortlist.is_valid),
            "higher_order.sqrt_divided_fraction": _compute_sqrt_fraction(divided_counts, shortlist.is_valid),
        }
