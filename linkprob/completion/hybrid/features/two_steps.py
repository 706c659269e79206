"""The candidate's distance from the query through shared neighbors."""

from linkprob.completion.hybrid.features.base import ShortlistExtractor, compute_smoothed_log
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.core.features import Features
from linkprob.ops.segments import lookup_values


class TwoStepFeatures(ShortlistExtractor):
    """The probability that a random walk from the query is at the candidate after two steps."""

    group = "two_steps"
    structure = "pairs"

    def forward(self, shortlist: Shortlist) -> Features:
        probabilities = lookup_values(*shortlist.two_step_walk, shortlist.keys)
        return {"two_steps.log_probability": compute_smoothed_log(probabilities)}
