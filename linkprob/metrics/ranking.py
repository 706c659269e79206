"""The ranks of true answers. A tie counts as its expected value under random order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkprob.errors import LinkprobError
from linkprob.metrics.classification import require_no_nan

HIT_CUTOFFS = (1, 10, 100)
HIT_RATE_TOLERANCE = 1e-9  # for the rounding of cumulative sums


def _count_per_row(mask: Tensor) -> np.ndarray:
    return mask.sum(1, dtype=torch.int32).cpu().numpy().astype(np.int64)


class Ranks(NamedTuple):
    """Arrays [query_count] that determine the distribution of each answer's rank.

    Attributes:
        better_counts: The candidates that score higher than the answer.
        tie_counts: The candidates that score the same, the answer included.
        candidate_counts: All candidates.
    """

    better_counts: np.ndarray
    tie_counts: np.ndarray
    candidate_counts: np.ndarray

    def __repr__(self) -> str:
        return f"Ranks({self.query_count:,} queries)"

    @classmethod
    def from_scores(cls, scores: Tensor, answers: Tensor) -> Ranks:
        """Rank one answer in each row.

        Args:
            scores: Tensor[query_count, column_count], with -inf in the columns that are not candidates. NaN is refused.
                An answer that scores -inf ties with all of those, until `with_candidate_counts` corrects it.
            answers: Tensor[query_count] of column indices.
        """
        if scores.dim() != 2 or answers.shape != scores.shape[:1]:
            raise LinkprobError(
                f"scores must have a row for each of answers; got the shapes {list(scores.shape)} "
                f"and {list(answers.shape)}."
            )
        if scores.numel() and scores.amax().isnan():  # amax propagates NaN, and allocates no mask
            raise LinkprobError(f"scores has NaN in {int(scores.isnan().sum()):,} of {scores.numel():,} values.")
        answer_scores = scores.gather(1, answers[:, None])
        better_counts = _count_per_row(scores > answer_scores)
        tie_counts = _count_per_row(scores == answer_scores)
        candidate_counts = np.maximum(_count_per_row(scores > -torch.inf), better_counts + tie_counts)
        return cls(better_counts, tie_counts, candidate_counts)

    @classmethod
    def from_groups(
        cls, scores: np.ndarray, group_ids: np.ndarray, negative_scores: np.ndarray, negative_group_ids: np.ndarray
    ) -> Ranks:
        """Rank each answer against the negatives of its group. Answers do not compete with each other.

        Args:
            scores: [query_count], those of the answers.
            group_ids: Non-negative integers [query_count].
            negative_scores: [negative_count].
            negative_group_ids: [negative_count].
        """
        all_scores = np.concatenate([scores, negative_scores])
        require_no_nan("scores", all_scores)
        distinct_scores, dense_ranks = np.unique(all_scores, return_inverse=True)
        stride = np.int64(len(distinct_scores))
        negative_keys = np.sort(negative_group_ids * stride + dense_ranks[len(scores) :])
        keys = group_ids * stride + dense_ranks[: len(scores)]
        group_starts, group_stops = np.searchsorted(negative_keys, [group_ids * stride, (group_ids + 1) * stride])
        tie_starts, tie_stops = np.searchsorted(negative_keys, [keys, keys + 1])
        return cls(group_stops - tie_stops, tie_stops - tie_starts + 1, group_stops - group_starts + 1)

    @classmethod
    def concatenate(cls, chunks: Sequence[Ranks]) -> Ranks:
        return cls(*map(np.concatenate, zip(*chunks, strict=True)))

    @property
    def query_count(self) -> int:
        return len(self.tie_counts)

    def with_candidate_counts(self, candidate_counts: np.ndarray) -> Ranks:
        """Set each query's true number of candidates, which tells those that score -inf from the masked columns."""
        max_tie_counts = np.maximum(candidate_counts - self.better_counts, 1)
        return Ranks(self.better_counts, np.minimum(self.tie_counts, max_tie_counts), candidate_counts)

    def select(self, rows: np.ndarray) -> Ranks:
        return Ranks(*(counts[rows] for counts in self))

    def break_ties_as_ogb(self, shares_negatives: bool) -> Ranks:
        """Return ranks without ties, whose hits are those of the Open Graph Benchmark's evaluator.

        A positive must score strictly above the K-th best of shared negatives, so it loses every tie. Against
        negatives of its own, it is a hit if the mean of its best and worst rank is at most K.
        """
        lost_tie_counts = self.tie_counts - 1 if shares_negatives else self.tie_counts // 2
        return Ranks(self.better_counts + lost_tie_counts, np.ones_like(self.tie_counts), self.candidate_counts)

    def compute_mean_ranks(self) -> np.ndarray:
        """Return each answer's expected rank, from 1."""
        return self.better_counts + (self.tie_counts + 1) / 2

    def compute_reciprocal_ranks(self) -> np.ndarray:
        """Return each answer's expected reciprocal rank."""
        worst_ranks = self.better_counts + self.tie_counts
        reciprocals = 1 / np.arange(1, worst_ranks.max(initial=0) + 1)
        harmonic_numbers = np.concatenate([[0], reciprocals.cumsum()])
        return (harmonic_numbers[worst_ranks] - harmonic_numbers[self.better_counts]) / self.tie_counts

    def compute_hits(self, k: int) -> np.ndarray:
        """Return each answer's probability of being among the top `k`."""
        return np.clip((k - self.better_counts) / self.tie_counts, 0, 1)

    def compute_hit_curve(self) -> np.ndarray:
        """Return the hit rate of lists of length 1, 2, ... up to the largest candidate count."""
        worst_ranks = self.better_counts + self.tie_counts
        size = max(self.candidate_counts.max(), worst_ranks.max()) + 1
        # Each answer spreads its probability evenly over its tied ranks, which is a step up and a step down.
        steps_up = np.bincount(self.better_counts, 1 / self.tie_counts, size)
        steps_down = np.bincount(worst_ranks, 1 / self.tie_counts, size)
        rank_probabilities = (steps_up - steps_down).cumsum()[:-1]
        return rank_probabilities.cumsum() / self.query_count

    def compute_list_length(self, hit_rate: float) -> int:
        """Return the length of the shortest list that reaches `hit_rate`."""
        return int((self.compute_hit_curve() >= hit_rate - HIT_RATE_TOLERANCE).argmax()) + 1

    def compute_query_metrics(self) -> dict[str, np.ndarray]:
        """Return an array [query_count] for each ranking metric, which is the array's mean."""
        hits = {f"hits@{k}": self.compute_hits(k) for k in HIT_CUTOFFS}
        return {"mrr": self.compute_reciprocal_ranks(), **hits, "mean_rank": self.compute_mean_ranks()}
