"""How well scores separate links from non-links."""

from typing import NamedTuple

import numpy as np

from linkprob.errors import LinkprobError
from linkprob.metrics.intervals import Estimate, compute_normal_estimate

MAX_LOG_LOSS = -np.log(np.finfo(np.float64).eps)  # of one pair; scikit-learn clips at the same value


class ThresholdCounts(NamedTuple):
    """Arrays [threshold_count] of the pairs that score at least each of a descending series of thresholds."""

    true_positives: np.ndarray
    false_positives: np.ndarray


def require_no_nan(name: str, values: np.ndarray) -> None:
    """Refuse NaN, which has no rank."""
    if nan_count := np.count_nonzero(np.isnan(values)):
        raise LinkprobError(f"{name} has NaN in {nan_count:,} of {values.size:,} values.")


def _sort_scores_by_label(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending scores of the links, and those of the non-links."""
    if labels.dtype != bool or labels.shape != scores.shape:
        raise LinkprobError(
            f"labels must be boolean with the shape of scores, {scores.shape}; got {labels.dtype} {labels.shape}."
        )
    require_no_nan("scores", scores)
    if labels.all() or not labels.any():
        raise LinkprobError("labels must include a link and a non-link.")
    return np.sort(scores[labels]), np.sort(scores[~labels])


def _count_at_least(sorted_scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    return len(sorted_scores) - np.searchsorted(sorted_scores, thresholds)


def _compute_fractions_below(sorted_scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """A score equal to the threshold counts half."""
    below_counts = np.searchsorted(sorted_scores, thresholds, "left")
    at_most_counts = np.searchsorted(sorted_scores, thresholds, "right")
    return (below_counts + at_most_counts) / (2 * len(sorted_scores))


def _sum_at_most(sorted_scores: np.ndarray, values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return for each threshold the sum of the `values` whose scores do not exceed it."""
    prefix_sums = np.concatenate([[0], values.cumsum()])
    return prefix_sums[np.searchsorted(sorted_scores, thresholds, "right")]


def _estimate_auc(link_scores: np.ndarray, non_link_scores: np.ndarray) -> Estimate:
    """The interval is DeLong's."""
    link_placements = _compute_fractions_below(non_link_scores, link_scores)
    non_link_placements = _compute_fractions_below(link_scores, non_link_scores)
    return compute_normal_estimate(link_placements.mean(), [link_placements, non_link_placements])


def _estimate_average_precision(link_scores: np.ndarray, non_link_scores: np.ndarray) -> Estimate:
    """The interval follows from each pair's influence on the precision at every link that scores no higher."""
    true_positives = _count_at_least(link_scores, link_scores)
    predicted_positives = true_positives + _count_at_least(non_link_scores, link_scores)
    precisions = true_positives / predicted_positives
    link_influences = precisions + _sum_at_most(link_scores, (1 - precisions) / predicted_positives, link_scores)
    non_link_influences = _sum_at_most(link_scores, precisions / predicted_positives, non_link_scores)
    non_link_influences = non_link_influences * len(non_link_scores) / len(link_scores)
    return compute_normal_estimate(precisions.mean(), [link_influences, non_link_influences])


def _estimate_balanced_accuracy(link_scores: np.ndarray, non_link_scores: np.ndarray, threshold: float) -> Estimate:
    is_true_positive = link_scores > threshold
    is_true_negative = non_link_scores <= threshold
    value = (is_true_positive.mean() + is_true_negative.mean()) / 2
    return compute_normal_estimate(value, [is_true_positive / 2, is_true_negative / 2])


def _estimate_log_loss(labels: np.ndarray, log_odds: np.ndarray) -> Estimate:
    losses = np.logaddexp(0, np.where(labels, -log_odds, log_odds).astype(float)).clip(max=MAX_LOG_LOSS)
    return compute_normal_estimate(losses.mean(), [losses], maximum=np.inf)


def compute_pair_metrics(
    labels: np.ndarray, scores: np.ndarray, threshold: float | None = None, are_log_odds: bool = False
) -> dict[str, Estimate]:
    """Compute "auc", in which ties count half, and "average_precision".

    Args:
        labels: Boolean [pair_count], with at least one link and one non-link.
        scores: [pair_count]. Infinities are the highest and lowest scores, and NaN is refused.
        threshold: The score above which a pair is classified as a link. It adds "accuracy" and "balanced_accuracy".
        are_log_odds: Whether to add "log_loss".
    """
    link_scores, non_link_scores = _sort_scores_by_label(labels, scores)
    metrics = {
        "auc": _estimate_auc(link_scores, non_link_scores),
        "average_precision": _estimate_average_precision(link_scores, non_link_scores),
    }
    if threshold is not None:
        is_correct = (scores > threshold) == labels
        metrics["accuracy"] = compute_normal_estimate(is_correct.mean(), [is_correct])
        metrics["balanced_accuracy"] = _estimate_balanced_accuracy(link_scores, non_link_scores, threshold)
    if are_log_odds:
        metrics["log_loss"] = _estimate_log_loss(labels, scores)
    return metrics


def compute_auc_placements(labels: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
    """Return DeLong's placement values of the links and of the non-links, in order. Each array's mean is the AUC."""
    link_scores, non_link_scores = _sort_scores_by_label(labels, scores)
    return [
        _compute_fractions_below(non_link_scores, scores[labels]),
        1 - _compute_fractions_below(link_scores, scores[~labels]),
    ]


def compute_confusion_matrix(labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return [[true positives, false negatives], [false positives, true negatives]] for two boolean arrays."""
    return np.bincount(2 * ~labels + ~predictions, minlength=4).reshape(2, 2)


def compute_threshold_counts(labels: np.ndarray, scores: np.ndarray, max_threshold_count: int) -> ThresholdCounts:
    """Return the points of ROC and precision-recall curves, at quantiles of the links' and the non-links' scores."""
    link_scores, non_link_scores = _sort_scores_by_label(labels, scores)
    quantiles = [
        sorted_scores[np.linspace(0, len(sorted_scores) - 1, max_threshold_count // 2).astype(int)]
        for sorted_scores in (link_scores, non_link_scores)
    ]
    thresholds = np.unique(quantiles)[::-1]
    return ThresholdCounts(_count_at_least(link_scores, thresholds), _count_at_least(non_link_scores, thresholds))
