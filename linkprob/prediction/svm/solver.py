"""Everything that scikit-learn computes: SVM fits, cross-validation and Platt scaling. Queries never import this."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit
from sklearn.svm import SVC

from linkprob.metrics.classification import compute_pair_metrics
from linkprob.prediction.svm.config import SVMConfig

FOLD_COUNT = 3
MAX_SEARCH_ROW_COUNT = 2000
# Without an iteration limit, the solver runs for minutes at the largest C.
SEARCH_ITERATIONS_PER_ROW = 10
FINAL_ITERATIONS_PER_ROW = 1000
MIN_ROW_COUNT_FOR_LIMIT = 1000
PLATT_PENALTY = 0.1


class _QuietSVC(SVC):
    """Reports the iteration limit in `fit_status_` alone. A filter for the warning would affect every thread."""

    def _warn_from_fit_status(self) -> None:
        pass


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Run SVM fits, which release the GIL, on torch's number of threads."""
    # scikit-learn's input checks swap the warning filters, and interleaved threads can restore the wrong ones.
    with warnings.catch_warnings(), ThreadPoolExecutor(torch.get_num_threads()) as executor:
        return list(executor.map(function, items))


def fit_svc(
    features: np.ndarray, labels: np.ndarray, config: SVMConfig, iterations_per_row: int = FINAL_ITERATIONS_PER_ROW
) -> SVC:
    """Fit to the standardized `features` [row_count, feature_count] and the boolean `labels` [row_count]."""
    svc = _QuietSVC(
        C=config.C,
        kernel=config.kernel,
        gamma=config.gamma,
        class_weight=config.class_weight,
        max_iter=iterations_per_row * max(len(labels), MIN_ROW_COUNT_FOR_LIMIT),
        random_state=0,  # has no effect on the fit, but None draws from NumPy's global generator
    )
    return svc.fit(features, labels)


def _can_cross_validate(labels: np.ndarray) -> bool:
    return int(np.bincount(labels, minlength=2).min()) >= FOLD_COUNT


def _split_into_folds(labels: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """Return each stratified fold's training and test indices."""
    fold_indices = np.empty(len(labels), dtype=int)
    fold_indices[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % FOLD_COUNT
    return PredefinedSplit(fold_indices).split()


def _evaluate_config(features: np.ndarray, labels: np.ndarray, metric: str, config: SVMConfig) -> float:
    """Return the cross-validated `metric`, where higher is better."""
    decisions = np.empty(len(labels))
    for train, test in _split_into_folds(labels):
        svc = fit_svc(features[train], labels[train], config, SEARCH_ITERATIONS_PER_ROW)
        if svc.fit_status_:  # an unconverged SVM is erratic, and could be selected at random
            return -np.inf
        decisions[test] = svc.decision_function(features[test])
    if metric != "hinge":
        return compute_pair_metrics(labels, decisions, threshold=0)[metric].value
    losses = np.maximum(1 - np.where(labels, decisions, -decisions), 0)
    weights = 1 / np.bincount(labels)[labels.astype(int)] if config.class_weight else None
    return -float(np.average(losses, weights=weights))


def search_grid(
    features: np.ndarray, labels: np.ndarray, configs: Sequence[SVMConfig], metric: str
) -> SVMConfig | None:
    """Select among `configs` by cross-validation. The earlier one wins a tie.

    Args:
        features: Standardized, [row_count, feature_count]. The rows are in random order, and only the first are used.

    Returns:
        The best config, or None if a class has too few rows to compare them.
    """
    if len(configs) == 1:
        return configs[0]
    features = features[:MAX_SEARCH_ROW_COUNT]
    labels = labels[:MAX_SEARCH_ROW_COUNT]
    if not _can_cross_validate(labels):
        return None
    values = map_in_threads(partial(_evaluate_config, features, labels, metric), configs)
    return configs[int(np.argmax(values))]


def fit_platt_scaling(
    features: np.ndarray, labels: np.ndarray, config: SVMConfig, is_included: np.ndarray
) -> tuple[float, float]:
    """Return the slope and the intercept that map decision values to log-odds (Platt 1999).

    Args:
        features: Standardized, [row_count, feature_count].
        is_included: Marks the rows whose out-of-fold decisions are regressed. The SVMs train on all rows.
    """
    included_labels = labels[is_included]
    if not _can_cross_validate(included_labels):
        non_link_count, link_count = np.bincount(included_labels, minlength=2)
        return 0.0, float(np.log((link_count + 0.5) / (non_link_count + 0.5)))

    decisions = np.empty(len(labels))
    for train, test in _split_into_folds(labels):
        decisions[test] = fit_svc(features[train], labels[train], config).decision_function(features[test])
    decisions = decisions[is_included]
    mean = decisions.mean()
    std = decisions.std() + 1e-12
    regression = LogisticRegression(alpha=PLATT_PENALTY).fit((decisions[:, None] - mean) / std, included_labels)
    slope = float(regression.coef_[0, 0] / std)
    return slope, float(regression.intercept_[0] - slope * mean)
