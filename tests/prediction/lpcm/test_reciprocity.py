from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import torch
from lpcm_helpers import create_generator, fit_lpcm, list_non_links, sample_eta
from scipy.special import logsumexp

import linkprob as lp
from linkprob.prediction.lpcm.observations import Observations
from linkprob.prediction.lpcm.reciprocity import Dyads, impute_reverse_outcomes

NODE_COUNT = 50
RECIPROCITY = 2.5
SETTINGS = {"covariates": ["reciprocity", "source:age"], "clusters": 1, "starts": 1, "membership_covariates": []}
JOINT_OUTCOMES = list(product((0, 1), repeat=2))


def compute_joint_log_weights(eta, reverse_eta, reciprocity):
    return np.array([y * eta + reverse_y * (reverse_eta + reciprocity * y) for y, reverse_y in JOINT_OUTCOMES])


def count_mutual_edges(network):
    return len(set(network.edges) & {edge[::-1] for edge in network.edges})


@pytest.fixture(scope="module")
def network():
    rng = np.random.default_rng(0)
    ages = rng.normal(size=NODE_COUNT)
    eta = sample_eta(rng, -1.0, NODE_COUNT) + 0.4 * ages[:, None]
    log_weights = compute_joint_log_weights(eta, eta.T, RECIPROCITY)
    states = (log_weights + rng.gumbel(size=log_weights.shape)).argmax(0)
    adjacency = np.triu(states // 2, 1) + np.triu(states % 2, 1).T
    is_unknown = rng.random(eta.shape) < 0.2
    covariates = pd.DataFrame({"age": ages})
    return lp.Network(np.argwhere(adjacency), range(NODE_COUNT), np.argwhere(is_unknown), True, covariates=covariates)


@pytest.fixture(scope="module")
def model(network):
    return fit_lpcm(network, **SETTINGS)


def test_log_likelihood_equals_the_sum_over_joint_outcomes(network, model):
    values = model.posterior.sample(create_generator())
    intercept, slope, reciprocity = values.coefficients.detach().flatten().numpy()
    ages = model.covariate_encoder(torch.arange(NODE_COUNT).expand(2, -1))[0].numpy()
    positions = values.positions[0].detach().T
    eta = intercept + slope * ages[:, None] - torch.cdist(positions, positions).numpy()
    edges = set(network.edges)
    unknown = set(network.unknown)
    expected = 0
    for pair in combinations(range(NODE_COUNT), 2):
        log_weights = compute_joint_log_weights(eta[pair], eta.T[pair], reciprocity)
        possible_outcomes = [(0, 1) if arc in unknown else (arc in edges,) for arc in (pair, pair[::-1])]
        is_possible = [outcomes in product(*possible_outcomes) for outcomes in JOINT_OUTCOMES]
        expected += logsumexp(log_weights[is_possible]) - logsumexp(log_weights)
    observations = Observations([network], model.covariate_encoder, create_generator())
    assert model.posterior.compute_log_likelihood(values, observations).item() == pytest.approx(expected, rel=1e-4)


def test_recovers_reciprocity_despite_unknown_pairs(model):
    assert model.terms == ["source:age", "reciprocity"]
    assert model.posterior.coefficients.mean[0, -1].item() == pytest.approx(RECIPROCITY, abs=0.5)


def test_imputed_outcome_gives_the_marginal_log_odds():
    reverse_eta = torch.linspace(-6, 3, 10)
    dyads = Dyads(torch.tensor(0.5), reverse_eta, torch.tensor(RECIPROCITY))
    log_weights = compute_joint_log_weights(0.5, reverse_eta.numpy(), RECIPROCITY)
    expected = logsumexp(log_weights[2:], 0) - logsumexp(log_weights[:2], 0)
    np.testing.assert_allclose(dyads.compute_marginal_eta(), expected, atol=1e-5)
    imputed = impute_reverse_outcomes(reverse_eta, dyads.reciprocity)
    np.testing.assert_allclose(0.5 + RECIPROCITY * imputed, expected, atol=2e-3)


def test_term_of_a_pair_with_an_unknown_reverse_ignores_its_own_outcome(network, model):
    pairs = network.space.decode(network.unknown_ids)
    covariates = model.covariate_encoder(pairs) * torch.tensor([[1], [0]])
    (eta,) = model.posterior.predict_log_odds(pairs[None], covariates[None])
    expected = impute_reverse_outcomes(eta, model.posterior.coefficients.mean[0, -1])
    torch.testing.assert_close(model.covariate_encoder(pairs.flip(0))[-1], expected)


def test_simulation_draws_new_mutual_dyads(network, model):
    simulated = model.simulate()
    mutual_fraction = count_mutual_edges(network) / network.edge_count / 0.8
    assert count_mutual_edges(simulated) / simulated.edge_count == pytest.approx(mutual_fraction, abs=0.12)
    assert simulated.density == pytest.approx(network.density, rel=0.25)


def test_placement_sums_out_the_reverse_links(network, model):
    neighbors = [target for source, target in model.simulate().edges if source == 3]
    probabilities = model.place(neighbors).probabilities
    assert probabilities.sum().item() == pytest.approx(len(neighbors), rel=0.35)


def test_search_finds_the_best_non_links(network, model):
    expected_scores = model.score_numbers(list_non_links(network)).topk(10).values
    best = model._find_top_pairs(10, model.get_excluded_ids())
    torch.testing.assert_close(best.scores.sort(descending=True).values, expected_scores)


def test_paper_objective_is_refused(network):
    with pytest.raises(lp.LinkprobError, match="reciprocity needs"):
        fit_lpcm(network, **SETTINGS, objective="paper")
