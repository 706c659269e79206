import copy

import numpy as np
import pandas as pd
import pytest
import torch
from inference_helpers import get_model, shorten_corrections
from lpcm_helpers import fit_lpcm, sample_eta

import linkprob as lp
from benchmarks.inference import SCENARIOS, simulate_network
from linkprob.prediction.lpcm.inference import intervals, pair_information

NODE_COUNT = 60
AGES = np.linspace(20, 60, NODE_COUNT)


@pytest.fixture(scope="module")
def model():
    """Return a fit with a node term beside degree effects of standard deviation 1."""
    rng = np.random.default_rng(0)
    activities = rng.normal(0.03 * AGES, 1)
    covariates = pd.DataFrame({"age": AGES, "team": np.arange(NODE_COUNT) % 2})
    eta = sample_eta(rng, -2.5, NODE_COUNT) + activities[:, None] + activities
    edges = np.argwhere(np.triu(rng.logistic(size=eta.shape) < eta, 1))
    network = lp.Network(edges, range(NODE_COUNT), covariates=covariates)
    return fit_lpcm(network, covariates=["sum:age", "same:team"], degree_effects=True, clusters=1, starts=1)


def test_node_term_is_as_uncertain_as_a_regression_of_the_degree_effects(model):
    table = model.coefficient_table()
    assert table.term.tolist() == ["intercept", "sum:age", "same:team"]
    assert table[["sd", "low", "high"]].isna().all(axis=1).tolist() == [True, False, False]
    least_squares_std = 1 / (AGES.std() * np.sqrt(NODE_COUNT))
    assert 0.8 * least_squares_std < table.sd[1] < 1.4 * least_squares_std


def test_correction_for_large_networks_agrees_with_sampling_despite_a_poor_estimate(model, monkeypatch):
    expected = model.coefficient_table()[1:]
    monkeypatch.setattr(intervals, "MAX_SAMPLED_NODE_COUNT", 0)
    monkeypatch.setattr(pair_information, "MIN_CONTROL_COUNT", 0)
    displaced = copy.deepcopy(model)
    displaced.clear_cache()
    displaced.posterior.coefficients.mean.data[0, 2] += (
        1.5 * displaced.posterior.coefficients.log_std[0, 2].exp().item()
    )
    state = copy.deepcopy(displaced.state_dict())
    table = displaced.coefficient_table()[1:]
    np.testing.assert_allclose(table.sd, expected.sd, rtol=0.25)
    assert table.estimate[2] > expected.estimate[2] + expected.sd[2]
    np.testing.assert_allclose((table.low + table.high - expected.low - expected.high) / 2 / expected.sd, 0, atol=0.6)
    torch.testing.assert_close(displaced.state_dict(), state, rtol=0, atol=0, equal_nan=True)


def test_bic_finds_the_groups_that_a_null_term_would_absorb(monkeypatch):
    shorten_corrections(monkeypatch)
    network = simulate_network(SCENARIOS["a null term that follows the groups"], seed=0)
    model = fit_lpcm(network, covariates=["office"], clusters="auto", max_clusters=3, starts=1)
    assert model.details()["clusters"] == 3
    assert abs(model.coefficient_table().estimate[1]) < 0.5  # 1.2 with one group


@pytest.mark.parametrize("max_sampled_node_count", [0, 100])
def test_table_is_deterministic_and_callers_cannot_change_it(monkeypatch, max_sampled_node_count):
    monkeypatch.setattr(intervals, "MAX_SAMPLED_NODE_COUNT", max_sampled_node_count)
    shorten_corrections(monkeypatch)
    model = copy.deepcopy(get_model("directed"))
    model.clear_cache()
    expected = model.coefficient_table()
    model.coefficient_table().pop("sd")
    assert model.coefficient_table().equals(expected)
    model.clear_cache()
    with torch.inference_mode():
        assert model.coefficient_table().equals(expected)
