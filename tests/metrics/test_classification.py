import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

import linkprob as lp
from linkprob.metrics.classification import compute_confusion_matrix, compute_pair_metrics, compute_threshold_counts


def draw_pairs(seed):
    rng = np.random.default_rng(seed)
    labels = rng.random(500) < 0.2
    return labels, (rng.normal(size=500) + 2 * labels - 1).round(1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("min_infinite_score", [np.inf, 1.5])
def test_pair_metrics_equal_those_of_scikit_learn(min_infinite_score, seed):
    labels, scores = draw_pairs(seed)
    scores = np.where(abs(scores) >= min_infinite_score, np.copysign(np.inf, scores), scores)
    finite_scores = scores.clip(-100, 100)
    expected = {
        "auc": metrics.roc_auc_score(labels, finite_scores),
        "average_precision": metrics.average_precision_score(labels, finite_scores),
        "accuracy": metrics.accuracy_score(labels, scores > 0),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, scores > 0),
        "log_loss": metrics.log_loss(labels, expit(scores)),
    }
    estimates = compute_pair_metrics(labels, scores, threshold=0, are_log_odds=True)
    assert {name: estimate.value for name, estimate in estimates.items()} == pytest.approx(expected)
    assert np.isfinite(list(estimates.values())).all()


@pytest.mark.parametrize("name", ["auc", "average_precision"])
def test_intervals_match_the_standard_deviation_over_samples(name):
    rng = np.random.default_rng(0)
    labels = np.arange(1000) < 150
    estimates = [compute_pair_metrics(labels, rng.normal(size=1000) + 1.5 * labels)[name] for _ in range(300)]
    values, lows, highs = np.array(estimates).T
    assert (highs - lows).mean() == pytest.approx(3.92 * values.std(), rel=0.15)


def test_confusion_matrix_equals_that_of_scikit_learn():
    labels, scores = draw_pairs(0)
    expected = metrics.confusion_matrix(labels, scores > 0, labels=[True, False])
    np.testing.assert_array_equal(compute_confusion_matrix(labels, scores > 0), expected)


def test_threshold_counts_trace_the_roc_curve_of_scikit_learn():
    labels, scores = draw_pairs(0)
    false_positive_rates, true_positive_rates, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    counts = compute_threshold_counts(labels, scores, max_threshold_count=2000)
    np.testing.assert_allclose(counts.true_positives / labels.sum(), true_positive_rates[1:])
    np.testing.assert_allclose(counts.false_positives / (~labels).sum(), false_positive_rates[1:])


@pytest.mark.parametrize(
    ("labels", "scores", "message"),
    [
        ([True, False], [np.nan, 0], "NaN in 1 of 2"),
        ([True, True], [1, 0], "a link and a non-link"),
        ([1, -1], [1, 0], "must be boolean"),
        ([True, False], [[1], [0]], "shape"),
    ],
)
def test_invalid_input_is_refused(labels, scores, message):
    with pytest.raises(lp.LinkprobError, match=message):
        compute_pair_metrics(np.array(labels), np.array(scores, dtype=float))
