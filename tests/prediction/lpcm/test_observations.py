import numpy as np
import pandas as pd
import pytest
import torch
from lpcm_helpers import SIMULATION, create_generator, fit_lpcm, get_fitted_lpcm, list_non_links

import linkprob as lp
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm import observations as observations_module
from linkprob.prediction.lpcm.observations import Observations


@pytest.fixture(autouse=True)
def _sample_controls_in_small_networks(monkeypatch):
    get_fitted_lpcm()  # the shared fit must not see the lowered threshold
    monkeypatch.setattr(observations_module, "MIN_CONTROLS_PER_STEP", 1)


def create_observations(networks):
    encoder = CovariateEncoder().fit(networks[0], None, torch.device("cpu"))
    return Observations(networks, encoder, create_generator()), encoder


@pytest.mark.parametrize("pool_step_count", [20, 3])
@torch.no_grad()
def test_case_control_sampling_is_unbiased(pool_step_count, monkeypatch):
    monkeypatch.setattr(observations_module, "MIN_POOL_SIZE", 1)
    monkeypatch.setattr(observations_module, "MIN_POOL_STEP_COUNT", pool_step_count)
    network = SIMULATION.network
    model = get_fitted_lpcm()
    generator = create_generator()
    estimates = []
    for _ in range(40):
        observations = Observations([network], model.covariate_encoder, generator)
        for _ in range(5):
            observations.load_next_controls()
            estimates.append(float(model.posterior.compute_plug_in_log_likelihood(observations)))
    eta = model.coefficient_table().estimate[0] - torch.cdist(model.positions, model.positions).numpy()
    expected = np.triu(network.to_scipy().toarray() * eta - np.logaddexp(0, eta), 1).sum()
    assert observations.pairs.shape[2] < network.space.pair_count / 3
    assert np.mean(estimates) == pytest.approx(expected, rel=0.005)


def test_controls_cover_exactly_the_non_links():
    (split,) = lp.split(SIMULATION.network, "hidden_pairs")
    network = split.train
    observations, _ = create_observations([network])
    control_ids = set()
    for _ in range(20):
        observations.load_next_controls()
        control_ids.update(network.space.encode(observations.pairs[0, :, network.edge_count :]).tolist())
    assert control_ids <= set(network.space.encode(list_non_links(network)).tolist())
    assert len(control_ids) > 0.95 * network.non_link_count


def test_weights_count_the_observed_pairs_of_each_network():
    networks = [SIMULATION.network, lp.split(SIMULATION.network, "hidden_pairs", fraction=0.3)[0].train]
    observations, _ = create_observations(networks)
    expected = [network.edge_count + network.non_link_count for network in networks]
    np.testing.assert_allclose(observations.weights.sum(1), expected, rtol=1e-5)


def test_covariates_follow_the_controls():
    nodes = SIMULATION.network.nodes
    network = lp.Network(SIMULATION.network.edges, nodes, covariates=pd.DataFrame({"age": range(60)}, index=nodes))
    observations, encoder = create_observations([network])
    observations.load_next_controls()
    assert torch.equal(observations.covariates[0], encoder(observations.pairs[0]))


def test_sampled_fit_agrees_with_the_exact_fit():
    pairs = list_non_links(SIMULATION.network)
    differences = fit_lpcm(starts=1).score_numbers(pairs).sigmoid() - get_fitted_lpcm().score_numbers(pairs).sigmoid()
    assert 0 < differences.abs().mean() < 0.02
