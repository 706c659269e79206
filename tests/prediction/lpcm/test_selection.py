from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from lpcm_helpers import SIMULATION, fit_lpcm, sample_eta
from scipy.special import expit

import linkprob as lp
from linkprob.prediction.lpcm import selection

QUICK_SETTINGS = {"clusters": 1, "starts": 1, "max_steps": 20}


def list_compared_structures(network=SIMULATION.network, **settings):
    model = lp.create("lpcm", device="cpu", **QUICK_SETTINGS | settings).fit(network)
    return [tuple(row[:3]) for row in model.details()["held_out_losses"]]


@pytest.fixture(scope="module")
def clique_model():
    """Separate cliques need tight positions, which the exact ELBO charges too much for."""
    edges = [pair for start in range(0, 160, 4) for pair in combinations(range(start, start + 4), 2)]
    return lp.create("lpcm", clusters=1, starts=1, max_steps=60, device="cpu").fit(lp.Network(edges))


def test_many_components_get_a_tempered_fit(clique_model):
    assert (clique_model.details()["dim"], clique_model.details()["kl_weight"]) == (8, 0.5)
    (section,) = clique_model.build_sections()
    assert section.table.kl_weight[section.table.loss.idxmin()] == 0.5


def test_higher_dimensions_are_in_principal_axes(clique_model):
    covariance = clique_model.positions.T.cov()
    torch.testing.assert_close(covariance, covariance.diag().sort(descending=True).values.diag(), atol=1e-3, rtol=0)
    assert {"z1", "z8"} <= set(clique_model.node_table())


def test_unequal_degrees_select_the_effects():
    rng = np.random.default_rng(0)
    effects = 1.5 * rng.normal(size=60)
    adjacency = np.triu(rng.random((60, 60)) < expit(sample_eta(rng, effects[:, None] + effects, 60)), 1)
    network = lp.Network.from_scipy(adjacency, directed=False)
    model = fit_lpcm(network, degree_effects="auto", clusters=1, starts=1, max_steps=60)
    assert model.details()["degree_effects"] == "sociality"


def test_large_network_skips_higher_dimensions(monkeypatch):
    monkeypatch.setattr(selection, "MAX_COORDINATES_PER_STEP", 0)
    assert list_compared_structures(degree_effects=False) == [(2, 0.5, "none"), (2, 1.0, "none")]


def test_node_term_keeps_the_exact_elbo_and_the_effects():
    nodes = SIMULATION.network.nodes
    network = lp.Network(SIMULATION.network.edges, nodes, covariates=pd.DataFrame({"age": range(60)}, index=nodes))
    assert list_compared_structures(network, covariates=["sum:age"]) == [(dim, 1.0, "sociality") for dim in (8, 4, 2)]


def test_tiny_network_gets_the_simplest_structure():
    details = lp.create("lpcm", **QUICK_SETTINGS).fit(lp.Network([(0, 1), (1, 2), (2, 3)])).details()
    assert (details["dim"], details["kl_weight"], details["degree_effects"]) == (2, 1.0, "none")


def test_bic_finds_the_groups_and_the_dimension():
    model = fit_lpcm(dim="bic", clusters="auto", max_clusters=8, starts=1)
    assert model.positions.shape == (60, 2)
    assert model.memberships.shape == (60, 6)
    assert set(model.candidate_table().dim) == {2, 3}


def test_coincident_groups_are_merged(monkeypatch):
    monkeypatch.setattr(selection, "_list_group_counts", lambda *_: [9])
    model = fit_lpcm(clusters="auto", starts=1)
    assert model.details()["clusters"] == model.details()["distinct_clusters"] < 9
    assert model.memberships.amax(1).mean() > 0.9


def test_a_third_of_the_automatic_starts_have_one_group_through_merging_and_a_warm_start(monkeypatch):
    monkeypatch.setattr(selection, "create_folds", lambda *_: [])
    monkeypatch.setattr(selection, "_list_group_counts", lambda *_: [9])
    model = lp.create("lpcm", starts=3, max_steps=100, device="cpu").fit(SIMULATION.network)
    group_count = model.details()["clusters"]
    assert 1 < group_count < 9
    for fitted_model in (model, model.clone().fit(SIMULATION.network, warm_start=model)):
        mixture = fitted_model.posterior.mixture
        assert mixture.group_counts == [group_count, group_count, 1]
        torch.testing.assert_close(mixture.memberships[2, 0], torch.ones(60))
