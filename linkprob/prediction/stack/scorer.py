"""What a fitted `stack` holds, and how it answers queries."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor

from linkprob.core.ranker import Ranker
from linkprob.ops.segments import search_sorted_keys
from linkprob.ops.topk import TopK
from linkprob.prediction.allowed_pairs import AllowedPairs
from linkprob.prediction.base import Predictor, TopKPairs
from linkprob.prediction.evidence import PairEvidence
from linkprob.prediction.explanation import Reason
from linkprob.prediction.stack.calibration import (
    compute_bounded_probabilities,
    sample_weighted_non_links,
    solve_score_shift,
)
from linkprob.prediction.stack.explanation import compute_baseline, list_reasons
from linkprob.prediction.stack.features import FeatureSet
from linkprob.prediction.stack.migrations import migrate_to_version_2, migrate_to_version_3
from linkprob.prediction.stack.search import compute_search_walk_count, sample_shortlist
from linkprob.prediction.stack.top_neighbors import MIN_NOMINATION_COUNT, NeighborSearch, search_from_sources
from linkprob.validation import Auto

RANKER_CHUNK_SIZE = 8192
MIN_CANDIDATES_PER_RESULT = 4  # in a shortlist


class StackScorer(Predictor):
    """A ranker over named features. `Stack` fits it, and has the settings that are declared here."""

    gives_probabilities = True
    gives_explanations = True
    state_migrations: ClassVar = {2: migrate_to_version_2, 3: migrate_to_version_3}

    prior_log_odds: Tensor  # [2]: of a recorded non-link, and of an unknown pair
    score_shift: Tensor  # of a non-link, in its probability of being missing
    has_score_shift: Tensor  # False in a file of state version 1
    unknown_shift: Tensor  # of an unknown pair's score
    is_forecast: Tensor
    repeat_log_odds: Tensor  # in a forecast, the prior of another contact along an edge

    score_noise: float
    max_scanned_pairs: int
    shortlist_size: int
    search_walks: int | Auto

    def __init__(self, seed: int, device: str | torch.device) -> None:
        super().__init__(seed, device)
        self.features = FeatureSet()
        self.ranker = Ranker()
        self.declare(
            "prior_log_odds", "score_shift", "has_score_shift", "unknown_shift", "is_forecast", "repeat_log_odds"
        )

    @property
    def feature_names(self) -> list[str]:
        """The names of the ranker's columns, in order."""
        self.require_fitted()
        return list(self.features.names)

    def _run_ranker(self, features: Tensor) -> Tensor:
        """Map Tensor[pair_count, feature_count] to the ensemble's log-likelihood ratios."""
        chunks = features.split(RANKER_CHUNK_SIZE)
        return torch.cat([self.ranker(self.ranker.standardize(chunk)).mean(0) for chunk in chunks])

    def forward(self, pairs: Tensor) -> Tensor:
        return self._run_ranker(self.features(pairs, self.space)) + self._get_prior_log_odds(pairs)

    def _get_prior_log_odds(self, pairs: Tensor) -> Tensor:
        non_link_log_odds, unknown_log_odds = self.prior_log_odds
        if not self.is_forecast:
            return torch.where(self.is_unknown(pairs), unknown_log_odds + self.unknown_shift, non_link_log_odds)
        _, is_edge = search_sorted_keys(self.edge_ids, self.space.encode(pairs))
        return torch.where(is_edge, self.repeat_log_odds, non_link_log_odds)

    def _sample_non_links(self, sample_fraction: float) -> tuple[Tensor, Tensor]:
        return sample_weighted_non_links(
            self.features.graph, self.space, self.get_excluded_ids(), self.create_generator(), sample_fraction
        )

    def _estimate_score_shift(self, sample_fraction: float = 1.0) -> float:
        """Return the shift at which the non-links' probabilities sum to the expected number of missing links."""
        pairs, weights = self._sample_non_links(sample_fraction)
        expected_count = (len(self.edge_ids) + 0.5) * self.missing_odds  # smoothed like the prior
        return solve_score_shift(self.score_numbers(pairs), weights, expected_count, self.score_noise)

    @cached_property
    def _score_shift(self) -> float:
        return float(self.score_shift) if self.has_score_shift else self._estimate_score_shift()

    def _compute_non_link_probabilities(self, pairs: Tensor, scores: Tensor) -> Tensor:
        if self.is_forecast:  # a window's negatives are true ones, so the score is the log-odds
            return scores.sigmoid()
        return compute_bounded_probabilities(scores + self._score_shift, self.score_noise)

    def _search_pairs(self, best: TopKPairs) -> None:
        if not len(self.edge_ids):  # every non-link has the same score
            return
        if best.max_pair_count <= self.max_scanned_pairs:
            super()._search_pairs(best)
            return
        if best.allowed is not None and best.allowed.query_count * MIN_NOMINATION_COUNT <= self.shortlist_size:
            search_from_sources(self.features, self.space, self.score_numbers, best.allowed, best)
            return
        walk_count = self.search_walks
        if walk_count == "auto":
            walk_count = compute_search_walk_count(len(self.edge_ids))
        shortlist_size = max(self.shortlist_size, MIN_CANDIDATES_PER_RESULT * best.k)
        pair_ids = sample_shortlist(
            self.features.graph,
            self.space,
            best.excluded_ids,
            walk_count,
            shortlist_size,
            self.create_generator(),
            best,
        )
        pairs = self.space.decode(pair_ids)
        best.update(pairs, self.score_numbers(pairs))

    def _iterate_top_neighbors(self, allowed: AllowedPairs, k: int) -> Iterator[TopK]:
        if allowed.query_count * allowed.node_count <= self.max_scanned_pairs:
            return super()._iterate_top_neighbors(allowed, k)
        return NeighborSearch(self.features, self.space, k, self.score_numbers).iterate_top_neighbors(allowed)

    @cached_property
    def _baseline_features(self) -> Tensor:
        return compute_baseline(self.features, self.ranker, self.space, self.get_excluded_ids())

    def _list_reasons(self, pairs: Tensor, scores: Tensor, evidence: list[PairEvidence]) -> list[list[Reason]]:
        prior_shifts = self._get_prior_log_odds(pairs) - self.prior_log_odds[0]
        return list_reasons(
            self.features, self.ranker, self.space, self._baseline_features, pairs, scores, prior_shifts, evidence
        )
