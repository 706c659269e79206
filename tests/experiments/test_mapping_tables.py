import numpy as np
import pytest
from scipy.stats import bootstrap
from sklearn.metrics import accuracy_score, balanced_accuracy_score, confusion_matrix

from linkprob.experiments.mapping_tables import RunRecords, build_mapping_part

RNG = np.random.default_rng(0)
LABELS = RNG.random((100, 10)) < 0.3
PREDICTIONS = LABELS ^ (RNG.random((100, 10)) < RNG.random((100, 1)) / 2)  # errors are correlated within a run


@pytest.fixture(scope="module")
def row():
    records = RunRecords(list(LABELS), {"method": list(PREDICTIONS)}, ["2 groups in 2 dimensions"])
    return build_mapping_part("data", records).numbers.iloc[0]


def test_accuracies_match_scikit_learn(row):
    assert row.accuracy == pytest.approx(accuracy_score(LABELS.ravel(), PREDICTIONS.ravel()))
    assert row.balanced_accuracy == pytest.approx(balanced_accuracy_score(LABELS.ravel(), PREDICTIONS.ravel()))


def test_counts_match_scikit_learn(row):
    expected = confusion_matrix(LABELS.ravel(), PREDICTIONS.ravel(), labels=[True, False]).ravel()
    assert row[["found", "missed", "false_alarms", "cleared"]].tolist() == expected.tolist()


def test_interval_resamples_whole_runs(row):
    run_accuracies = (LABELS == PREDICTIONS).mean(1)
    expected = bootstrap([run_accuracies], np.mean, method="percentile", rng=0).confidence_interval
    assert (row.accuracy_low, row.accuracy_high) == pytest.approx(expected, abs=0.004)
