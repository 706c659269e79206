"""The candidate's score under EASE."""

from linkprob.completion.hybrid.features.base import ShortlistExtractor
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.core.features import Features

SCORE_SCALE = 100  # asinh is linear up to about 0.01


class EaseFeatures(ShortlistExtractor):
    """EASE covers only the most frequent entities. The others score 0."""

    group = "ease"
    structure = "pairs"

    def forward(self, shortlist: Shortlist) -> Features:
        covered_count = shortlist.ease_scores.shape[1]
        is_covered = shortlist.candidates < covered_count
        scores = shortlist.ease_scores.gather(1, shortlist.candidates.clamp(max=covered_count - 1)) * is_covered
        return {"ease.score": (SCORE_SCALE * scores).asinh(), "ease.is_covered": is_covered}
