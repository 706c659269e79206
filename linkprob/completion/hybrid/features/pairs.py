"""Features from the co-occurrence of each given member with the candidate."""

from torch import Tensor

from linkprob.completion.cooccurrence import compute_cooccurrence
from linkprob.completion.hybrid.features.base import ShortlistExtractor, compute_smoothed_log
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.completion.hybrid.sources import SourceData, Sources
from linkprob.core.features import Features

NAIVE_BAYES_STRENGTHS = (3, 30, 500)


class PairFeatures(ShortlistExtractor):
    """Sums, means and extremes over the query's members. "forward" is P(candidate | member), "backward" the reverse."""

    group = "pairs"

    pair_counts: Tensor  # [entry_count]

    def __init__(self) -> None:
        super().__init__()
        self.declare("pair_counts")

    def fit(self, data: SourceData, sources: Sources) -> None:
        self.pair_counts = sources.create_tensor(compute_cooccurrence(data.links).data)

    def forward(self, shortlist: Shortlist) -> Features:
        sources = shortlist.sources
        queries = shortlist.queries
        pair_counts = shortlist.get_pair_values(self.pair_counts)
        pair_weights = shortlist.get_pair_values(sources.cgraph.pairs.values)
        member_counts = sources.counts[queries.members, None].clamp(min=1)
        candidate_counts = sources.counts[shortlist.member_candidates].clamp(min=1)
        query_sizes = queries.sizes[:, None].clamp(min=1).float()

        cgraph_scores = queries.compute_sum(pair_weights * shortlist.cgraph_weights)
        cosines = pair_counts / (candidate_counts * member_counts).sqrt()
        forward_probabilities = pair_counts / (member_counts + 1)
        backward_probabilities = pair_counts / (candidate_counts + 1)
        features = {
            "pairs.log_cgraph": compute_smoothed_log(cgraph_scores),
            "pairs.log_reverse_cgraph": compute_smoothed_log(queries.compute_mean(pair_weights / candidate_counts)),
            "pairs.log_mean_cosine": compute_smoothed_log(queries.compute_mean(cosines)),
            "pairs.log_max_forward": compute_smoothed_log(queries.reduce_members(forward_probabilities, "amax")),
            "pairs.log_max_backward": compute_smoothed_log(queries.reduce_members(backward_probabilities, "amax")),
            "pairs.log_mean_backward": compute_smoothed_log(queries.compute_mean(backward_probabilities)),
            "pairs.sqrt_cgraph": cgraph_scores.sqrt(),
        }

        member_frequencies = member_counts / (sources.link_count + 1)
        scaled_counts = pair_counts / member_frequencies
        for strength in NAIVE_BAYES_STRENGTHS:
            log_lifts = ((scaled_counts + strength) / (candidate_counts + strength)).log()
            features[f"pairs.naive_bayes_{strength}"] = queries.compute_sum(log_lifts) / query_sizes.sqrt()

        neighbor_counts = queries.compute_sum((pair_counts > 0).float())
        return features | {
            "pairs.log_total_count": queries.compute_sum(pair_counts).log1p(),
            "pairs.neighbor_fraction": neighbor_counts / query_sizes,
            "pairs.log_neighbor_count": neighbor_counts.log1p(),
            "pairs.log_non_neighbor_count": (query_sizes - neighbor_counts).clamp(min=0).log1p(),
            "pairs.log_min_count": queries.reduce_members(pair_counts, "amin").log1p(),
        }
