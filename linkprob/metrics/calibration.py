"""Whether predicted probabilities match observed frequencies."""

from typing import NamedTuple

import numpy as np

from linkprob.metrics.classification import require_no_nan


class CalibrationCurve(NamedTuple):
    """Arrays [bin_count], over the bins that are not empty."""

    mean_probabilities: np.ndarray
    positive_rates: np.ndarray
    sample_counts: np.ndarray


def _average_bins(probabilities: np.ndarray, labels: np.ndarray, bin_indices: np.ndarray) -> CalibrationCurve:
    _, inverse, sample_counts = np.unique(bin_indices, return_inverse=True, return_counts=True)
    return CalibrationCurve(
        mean_probabilities=np.bincount(inverse, weights=probabilities) / sample_counts,
        positive_rates=np.bincount(inverse, weights=labels) / sample_counts,
        sample_counts=sample_counts,
    )


def compute_calibration_curve(
    probabilities: np.ndarray, labels: np.ndarray, *, bin_count: int = 10
) -> CalibrationCurve:
    """Average `probabilities` and `labels`, both [sample_count], in `bin_count` equal-width bins of [0, 1]."""
    require_no_nan("probabilities", probabilities)
    bin_indices = (probabilities * bin_count).clip(0, bin_count - 1).astype(int)
    return _average_bins(probabilities, labels, bin_indices)


def compute_ranked_calibration_curve(
    probabilities: np.ndarray, labels: np.ndarray, *, first_bin_size: int = 20
) -> CalibrationCurve:
    """Average a ranked list in bins that double in size, so that its short head is not merged into its long tail.

    Args:
        probabilities: [sample_count], highest first.
        labels: [sample_count].
        first_bin_size: The size of the first bin. The last bin also takes a remainder that is smaller than itself.
    """
    require_no_nan("probabilities", probabilities)
    bin_count = max(int(np.log2(len(probabilities) / first_bin_size + 1)), 1)
    bin_indices = np.log2(np.arange(len(probabilities)) // first_bin_size + 1).astype(int)
    return _average_bins(probabilities, labels, bin_indices.clip(max=bin_count - 1))


def compute_calibration_error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Return the expected calibration error: the gap in each of ten equal-width bins, weighted by its size."""
    curve = compute_calibration_curve(probabilities, labels)
    return float(np.average(np.abs(curve.mean_probabilities - curve.positive_rates), weights=curve.sample_counts))
