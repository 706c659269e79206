"""The result of an evaluation."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict

import numpy as np

from linkprob.metrics.intervals import Estimate
from linkprob.metrics.ranking import Ranks
from linkprob.prediction.base import Predictor

LOWER_IS_BETTER = ("mean_rank", "log_loss")

# Counts, times and secondary metrics, which docs/evaluation.md describes. The keys are also those of metrics.json.
Facts = TypedDict(
    "Facts",
    {
        "queries": int,
        "unanswerable_share": float,
        "new_entity_share": float,
        "list_for_50%": int,
        "list_for_90%": int,
        "seen_links": dict[str, float],
        "new_links": dict[str, float],
        "unlinked_entities": dict[str, float],
        "calibration_error": float,
        "mean_candidate_count": float,
        "negatives": str,
        "pairs": int,
        "links": int,
        "confusion": list[list[int]],
        "cold_start_pairs": dict[str, float],
        "missing_links": dict[str, float],
        "fit_seconds": float,
        "test_seconds": float,
    },
    total=False,
)


class MissingLinkTest(NamedTuple):
    """The top of `missing_links` after a fit without `missing_share` of the edges.

    Attributes:
        missing_share: The fraction of the edges that was removed.
        probabilities: [listed_count], the listed probabilities, highest first.
        labels: Boolean [listed_count], True for a removed edge.
    """

    missing_share: float
    probabilities: np.ndarray
    labels: np.ndarray

    def __repr__(self) -> str:
        return f"MissingLinkTest({len(self.labels):,} listed pairs, {self.labels.sum():,} of them removed edges)"


@dataclass
class Evaluation:
    """A model's performance on held-out data.

    Attributes:
        metrics: The headline metrics, with 95% intervals. The first is the main metric.
        facts: Counts, times and secondary metrics.
        notes: What was left out of the test data, and why.
        ranks: Those of the hidden members or of the removed edges.
        labels: Whether each test pair is a link, or each query's probability of a correct top answer.
        scores: Those of the test pairs.
        probabilities: The model's probability for each of `labels`.
        missing_link_test: Set by `evaluate_missing_links`.
        reusable_fit: A fit without `missing_share` of the edges, which `evaluate_missing_links` reuses or makes.
        samples: The main metric's value for each query, or the AUC's placement values, for a paired test.
        validation: The same fit's evaluation on the validation pairs of a fixed split.
    """

    metrics: dict[str, Estimate]
    facts: Facts = field(default_factory=Facts)
    notes: list[str] = field(default_factory=list)
    ranks: Ranks | None = None
    labels: np.ndarray | None = None
    scores: np.ndarray | None = None
    probabilities: np.ndarray | None = None
    missing_link_test: MissingLinkTest | None = None
    reusable_fit: Predictor | None = None
    samples: list[np.ndarray] = field(default_factory=list)
    validation: Evaluation | None = None

    def __repr__(self) -> str:
        return f"Evaluation({', '.join(f'{name}={value:.4g}' for name, value in self.values.items())})"

    @property
    def main_metric(self) -> str:
        """The name of the metric that orders models and that paired tests compare."""
        return next(iter(self.metrics))

    @property
    def values(self) -> dict[str, float]:
        """The headline metrics without their intervals."""
        return {name: estimate.value for name, estimate in self.metrics.items()}

    def to_json(self) -> dict[str, object]:
        """Return this evaluation's part of metrics.json."""
        intervals = {name: [estimate.low, estimate.high] for name, estimate in self.metrics.items()}
        return {
            **self.values,
            "main_metric": self.main_metric,
            "intervals": intervals,
            **self.facts,
            "notes": list(self.notes),
        }
