"""Features from the earlier links of the query's category, such as its customer's baskets."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from linkprob.completion.hybrid.context.column_index import Matches
from linkprob.completion.hybrid.context.history import HistoryIndex
from linkprob.completion.hybrid.features.base import ShortlistExtractor, name_by_column
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.completion.hybrid.sources import SourceData
from linkprob.completion.hybrid.sparse_scores import sum_weighted_rows
from linkprob.core.features import Features
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.segments import compute_offsets, lookup_values
from linkprob.ops.topk import TopK

COMPANION_SOURCE_COUNT = 32
COMPANION_SCALE = 1000
# Each makes log1p linear up to about its inverse.
VOTE_SCALES = {
    "count": 1,
    "fast_decay": 1000,
    "slow_decay": 10,
    "inverse_age": 1,
    "inverse_size": 30,
    "cosine": 30,
    "cosine_3": 300,
    "coverage_2": 100,
}


def _sum_embeddings(
    embeddings: Tensor, query_count: int, query_index: Tensor, entities: Tensor, weights: Tensor
) -> Tensor:
    """Return unit vectors Tensor[query_count, dim]. `query_index` ascends."""
    offsets = compute_offsets(query_index.bincount(minlength=query_count))
    return normalize(CSRMatrix.from_tensors(offsets, entities.int(), weights).matmul(embeddings), dim=1)


class HistoryFeatures(ShortlistExtractor):
    """How often, how recently and beside which given members the candidate occurred in the history."""

    group = "history"

    @classmethod
    def is_applicable(cls, data: SourceData) -> bool:
        return any(column.kind == "history" for column in data.context_columns)

    @staticmethod
    def _describe_candidates(index: HistoryIndex, matches: Matches, shortlist: Shortlist) -> Features:
        votes = matches.votes.lookup(shortlist.keys)
        totals = matches.query_features
        group_counts = index.group_counts[shortlist.candidates]
        return {
            **{f"log_{name}": (scale * votes[name]).log1p() for name, scale in VOTE_SCALES.items()},
            "is_in_last_link": votes["is_last"],
            "log_mean_lag": (votes["lag"] / votes["count"].clamp(min=1)).log1p(),
            "sqrt_fraction": (votes["slow_decay"] / (totals["slow_decay"][:, None] + 1)).sqrt(),
            "sqrt_cosine_fraction": (votes["cosine"] / (totals["cosine"][:, None] + 0.1)).sqrt(),
            "log_repeat_rate": ((index.counts[shortlist.candidates] - group_counts + 0.5) / (group_counts + 5)).log(),
        }

    @staticmethod
    def _compare_embeddings(index: HistoryIndex, matches: Matches, shortlist: Shortlist) -> Features:
        queries = shortlist.queries
        entity_count = len(index.counts)
        keys, decayed_counts = matches.votes.get_scores("slow_decay")
        history_vectors = _sum_embeddings(
            index.embeddings, queries.query_count, keys // entity_count, keys % entity_count, decayed_counts.sqrt()
        )
        member_vectors = normalize(queries.compute_sum(index.embeddings[queries.members]), dim=1)
        candidate_vectors = torch.nn.functional.embedding(shortlist.candidates, index.embeddings)
        cosines = candidate_vectors @ torch.stack([history_vectors, member_vectors], 2)
        return {"history_similarity": cosines[..., 0], "member_similarity": cosines[..., 1]}

    @staticmethod
    def _score_companions(matches: Matches, shortlist: Shortlist) -> Features:
        """Score the candidates as if the history's most relevant entities were the query."""
        sources = shortlist.sources
        entities, relevances = (values[:, :COMPANION_SOURCE_COUNT] for values in matches.nominations)
        weights = normalize(relevances.clamp(min=0), p=1, dim=1)
        walk = sum_weighted_rows(sources.transitions, TopK(entities, weights), sources.entity_count)
        covered_count = len(sources.ease_weights)
        ease_scores = embedding_bag(
            entities.clamp(max=covered_count - 1),
            sources.ease_weights,
            mode="sum",
            per_sample_weights=weights * (entities < covered_count),
        ).gather(1, shortlist.candidates.clamp(max=covered_count - 1))
        return {
            "log_walk": (COMPANION_SCALE * lookup_values(*walk, shortlist.keys)).log1p(),
            "ease_score": (COMPANION_SCALE * ease_scores * (shortlist.candidates < covered_count)).asinh(),
        }

    @staticmethod
    def _describe_queries(matches: Matches, shortlist: Shortlist) -> Features:
        queries = shortlist.queries
        totals = matches.query_features
        member_keys = queries.query_index * shortlist.sources.entity_count + queries.members
        member_votes = matches.votes.lookup(member_keys)
        features = {
            "log_link_count": totals["count"].log1p(),
            "log_later_count": totals["later_count"].log1p(),
            "log_total_inverse_age": totals["inverse_age"].log1p(),
            "log_total_cosine_3": (VOTE_SCALES["cosine_3"] * totals["cosine_3"]).log1p(),
            "mean_inverse_size": totals["inverse_size"] / totals["count"].clamp(min=1),
            "repeated_member_fraction": queries.compute_mean((member_votes["count"] > 0).float()),
            "last_link_member_fraction": queries.compute_mean(member_votes["is_last"]),
        }
        return {name: values[:, None].expand_as(shortlist.candidates) for name, values in features.items()}

    def forward(self, shortlist: Shortlist) -> Features:
        features: Features = {}
        for index, matches in shortlist.context_matches.items():
            if isinstance(index, HistoryIndex):
                column_features = self._describe_candidates(index, matches, shortlist)
                column_features |= self._compare_embeddings(index, matches, shortlist)
                column_features |= self._score_companions(matches, shortlist)
                column_features |= self._describe_queries(matches, shortlist)
                features |= name_by_column(self.group, index.column.name, column_features)
        return features
