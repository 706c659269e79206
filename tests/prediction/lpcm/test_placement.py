import math

import pytest
import torch
from lpcm_helpers import create_generator, fit_lpcm, get_fitted_lpcm
from torch.nn.functional import softplus

import linkprob as lp
from linkprob.data import embedded
from linkprob.prediction.lpcm import placement


@pytest.fixture(params=[4000, 30], ids=["all non-links", "sampled non-links"])
def new_node(request, monkeypatch):
    monkeypatch.setattr(placement, "MAX_CONTROL_COUNT", request.param)
    monkeypatch.setattr(placement, "NODE_CHUNK_SIZE", request.param)
    return get_fitted_lpcm().place([f"n{index}" for index in range(45, 56)])


def test_new_node_joins_the_group_of_its_neighbors(new_node):
    assert new_node.memberships.argmax() == get_fitted_lpcm().memberships[50].argmax()


def test_new_node_is_likely_to_link_only_within_its_group(new_node):
    assert new_node.probabilities[43:].mean() > 0.4
    assert new_node.probabilities[:7].mean() < 0.05


def test_single_name_is_refused():
    with pytest.raises(lp.LinkprobError, match="must be a list of names"):
        get_fitted_lpcm().place("n1")


@pytest.fixture(scope="module")
def model_with_effects():
    return fit_lpcm(embedded.karate(), dim=4, degree_effects=True, clusters=2, starts=1, max_steps=100)


@pytest.mark.parametrize("degree", [4, 20])
def test_new_node_gets_the_degree_effect_that_its_degree_implies(model_with_effects, degree):
    probabilities = model_with_effects.place(model_with_effects.nodes[:degree]).probabilities
    assert probabilities.sum() == pytest.approx(degree, rel=0.25)


@pytest.mark.parametrize("poisson", [False, True])
def test_effect_is_integrated_as_on_a_grid(poisson):
    eta = torch.randn(3, 200, generator=create_generator(), dtype=torch.float64) - 3
    pair_weights = torch.linspace(1, 3, 200, dtype=torch.float64)

    def compute_log_likelihood(effects):
        shifted_eta = eta[:, None] + effects[..., None]
        return 40 * effects - (shifted_eta.exp() if poisson else softplus(shifted_eta)) @ pair_weights

    modes, terms = placement._integrate_effect(eta, pair_weights, 40, torch.tensor(0.5), poisson)
    grid = torch.arange(-5, 5, 0.01, dtype=torch.float64)[None]
    expected = (compute_log_likelihood(grid) - grid.square() / 4).logsumexp(1) + math.log(0.01 / math.tau**0.5)
    torch.testing.assert_close(compute_log_likelihood(modes)[:, 0] + terms, expected, atol=0.02, rtol=0)
