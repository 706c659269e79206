import warnings

import numpy as np
import pytest
import torch

from linkprob.prediction.svm import solver
from linkprob.prediction.svm.config import METRICS, SVMConfig

FEATURES = np.random.default_rng(0).normal(size=(150, 2))
CIRCLE_LABELS = np.linalg.norm(FEATURES, axis=1) < 1
NOISE_LABELS = np.random.default_rng(1).random(150) < 0.5
SMOOTH = SVMConfig("rbf", 0.01, 100.0, None)
FLEXIBLE = SVMConfig("rbf", 20.0, 1.0, None)
UNCONVERGED = SVMConfig("linear", 1e8, 1.0, None)


@pytest.mark.parametrize("metric", METRICS)
def test_search_selects_the_config_that_can_separate_the_classes(metric):
    assert solver.search_grid(FEATURES, CIRCLE_LABELS, [SMOOTH._replace(kernel="linear"), FLEXIBLE], metric) == FLEXIBLE


def test_search_skips_an_unconverged_config():
    assert solver.search_grid(FEATURES, NOISE_LABELS, [UNCONVERGED, SMOOTH], "accuracy") == SMOOTH


def test_search_needs_both_classes_within_its_row_limit(monkeypatch):
    monkeypatch.setattr(solver, "MAX_SEARCH_ROW_COUNT", 50)
    assert solver.search_grid(FEATURES, np.arange(150) > 47, [SMOOTH, FLEXIBLE], "hinge") is None


@pytest.mark.filterwarnings("error")
def test_unconverged_fit_is_silent():
    assert solver.fit_svc(FEATURES, NOISE_LABELS, UNCONVERGED, iterations_per_row=1).fit_status_ == 1


@pytest.mark.filterwarnings("error")
def test_threaded_search_leaves_the_warning_filters_unchanged(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    expected = list(warnings.filters)
    solver.search_grid(FEATURES, NOISE_LABELS, [UNCONVERGED, SMOOTH] * 8, "hinge")
    assert warnings.filters == expected


def test_fit_leaves_the_global_numpy_generator_unchanged():
    state = np.random.get_state()
    solver.fit_svc(FEATURES, CIRCLE_LABELS, FLEXIBLE)
    np.testing.assert_equal(np.random.get_state(), state)


def test_platt_scaling_ignores_memorized_labels():
    memorizing_config = SVMConfig("rbf", 100.0, 0.05, None)
    slope, _ = solver.fit_platt_scaling(FEATURES, NOISE_LABELS, memorizing_config, np.ones(150, dtype=bool))
    assert abs(slope) < 1.5
