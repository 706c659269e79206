"""The probability column of `missing_links`, for the LPCM and its SVM."""

import copy
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import torch
from lpcm_helpers import SIMULATION, fit_lpcm, get_fitted_lpcm, get_fitted_svm, list_non_links
from scipy import stats
from scipy.special import expit, ndtri

import linkprob as lp
from linkprob.data import simulate
from linkprob.prediction.lpcm import scorer as scorer_module
from linkprob.prediction.lpcm.calibration import NonLinkSample, fit_missing_link_curve
from linkprob.prediction.lpcm.predictive import PairMoments, compute_predictive_log_odds

PLAIN_SETTINGS = {"dim": 2, "degree_effects": False, "starts": 1}
CASES = {
    "bernoulli": ("lpcm", 0.1, PLAIN_SETTINGS),
    "degree effects": ("lpcm", 0.3, PLAIN_SETTINGS | {"degree_effects": True}),
    "paper": ("lpcm", 0.1, PLAIN_SETTINGS | {"objective": "paper"}),
    "poisson": ("lpcm", 0.3, PLAIN_SETTINGS | {"likelihood": "poisson"}),
    "svm": ("lpcm_svm", 0.3, {"C": 20, "width": 20}),
}


def create_network(poisson):
    network = simulate.latent_clusters(120, mean_degree=14).network
    weights = np.random.default_rng(0).integers(1, 3, network.edge_count) if poisson else None
    return lp.Network(network.edges, network.nodes, weights=weights)


def compute_probabilities(model, pairs):
    return model.compute_missing_probabilities(pairs, model.score_numbers(pairs)).numpy()


def list_missing_links(model, split, k):
    """Return the listed probabilities, and whether each listed pair is a removed edge."""
    table = model.missing_links(k)
    removed_ids = model.space.encode(split.pairs[:, split.labels])
    return table.probability.to_numpy(), torch.isin(model.space.encode(model.encode(table)), removed_ids).numpy()


@pytest.mark.parametrize("case", CASES)
def test_listed_probabilities_come_true(case):
    name, missing_share, settings = CASES[case]
    (split,) = lp.split(create_network(case == "poisson"), "removed_edges", fraction=missing_share)
    model = lp.create(name, clusters=6, missing_share=missing_share, device="cpu", **settings).fit(split.train)
    probabilities, labels = list_missing_links(model, split, 600)
    assert probabilities.mean() == pytest.approx(labels.mean(), abs=0.05)


def test_listed_probabilities_come_true_where_the_odds_of_the_model_are_wrong():
    """Every non-link within a clique is a removed edge, however moderate its score."""
    graph = nx.ring_of_cliques(6, 24)
    (split,) = lp.split(lp.Network.from_networkx(graph), "removed_edges", fraction=0.3)
    model = fit_lpcm(split.train, clusters=6, starts=1, missing_share=0.3)
    probabilities, labels = list_missing_links(model, split, 400)
    assert labels.mean() > 0.9
    assert probabilities.mean() == pytest.approx(labels.mean(), abs=0.05)


@pytest.mark.parametrize("missing_share", [0.1, 0.3])
def test_curve_recovers_a_known_relation(missing_share):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=200_000)
    link_probabilities = expit(3 * scores - 1)
    is_edge = rng.random(len(scores)) < link_probabilities * (1 - missing_share)
    non_link_scores = np.sort(scores[~is_edge])[::-1]
    sample = NonLinkSample(None, non_link_scores, len(non_link_scores), len(non_link_scores))
    curve = fit_missing_link_curve(sample, scores[is_edge], missing_share)
    test_scores = torch.linspace(-2, 1.5, 20)
    expected = expit(3 * test_scores.numpy() - 1 + np.log(missing_share))
    np.testing.assert_allclose(curve.evaluate(test_scores), expected, atol=0.04)


def test_curve_bridges_the_scores_between_the_top_and_a_sparse_sample():
    """Non-links have the scores N(-9, 2²) and the odds exp(score), so the edges have N(-5, 2²)."""
    rng = np.random.default_rng(0)
    non_link_count = 500_000_000
    top_scores = -9 - 2 * ndtri((np.arange(2000) + 0.5) / non_link_count)
    sampled_scores = np.sort(rng.normal(-9, 2, 50_000))[::-1]
    scores = np.concatenate([top_scores, sampled_scores[sampled_scores < top_scores[-1]]])
    edge_scores = rng.normal(-5, 2, int(non_link_count * np.exp(-7)))
    curve = fit_missing_link_curve(NonLinkSample(None, scores, 2000, non_link_count), edge_scores, 0.1)
    test_scores = torch.linspace(-8, 1, 30)
    np.testing.assert_allclose(curve.evaluate(test_scores), test_scores.exp() / 9, rtol=0.1, atol=0.01)


@pytest.mark.parametrize("poisson", [False, True])
def test_counterfactual_score_matches_importance_sampling(poisson):
    rng = np.random.default_rng(0)
    distances = np.linalg.norm(rng.normal([1.5, 0], 0.3**0.5, (100_000, 2)), axis=1)
    eta = rng.normal(1.0, 0.2**0.5, 100_000) - distances
    probabilities = 1 - np.exp(-np.exp(eta)) if poisson else expit(eta)
    expected = np.average(probabilities, weights=1 / probabilities - 1)
    moments = PairMoments(*torch.tensor([[1.0], [0.2], [1.5**2], [0.3]]))
    log_odds = compute_predictive_log_odds(moments, 2, poisson, counterfactual=True)
    assert log_odds.sigmoid().item() == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("get_model", [get_fitted_lpcm, get_fitted_svm])
def test_sampled_non_links_give_nearly_the_exact_probabilities(get_model, monkeypatch):
    pairs = list_non_links(SIMULATION.network)
    expected = compute_probabilities(get_model(), pairs)
    monkeypatch.setattr(scorer_module, "MAX_NON_LINK_SAMPLE_SIZE", 500)
    monkeypatch.setattr(scorer_module, "TOP_NON_LINK_COUNT", 100)
    model = get_model().clone()
    model.load_state_dict(get_model().state_dict())
    probabilities = compute_probabilities(model, pairs)
    assert 0 < np.average(np.abs(probabilities - expected), weights=expected) < 0.03


@pytest.mark.parametrize("get_model", [get_fitted_lpcm, get_fitted_svm])
def test_probabilities_sum_to_the_assumed_number_of_missing_links(get_model):
    model = copy.deepcopy(get_model())
    model.missing_share = 0.2
    probabilities = compute_probabilities(model, list_non_links(SIMULATION.network))
    assert probabilities.sum() == pytest.approx(SIMULATION.network.edge_count * 0.2 / 0.8, rel=0.03)


def test_one_non_link_is_not_certainly_missing():
    model = fit_lpcm(lp.Network(list(combinations(range(12), 2))[1:]), clusters=1, starts=1, max_steps=40)
    assert 0.5 < model.missing_links().probability.item() < 0.95


def test_ratio_noise_lowers_only_probabilities_near_one():
    scores = np.sort(np.random.default_rng(0).uniform(-3, 3, 100_000))[::-1]
    edge_scores = np.repeat(scores, np.random.default_rng(1).poisson(np.exp(scores).clip(max=9)))
    sample = NonLinkSample(None, scores, len(scores), len(scores))
    test_scores = torch.tensor([0.0, 2.5])
    exact, noisy = (
        fit_missing_link_curve(sample, edge_scores, 0.1, noise).evaluate(test_scores) for noise in (0, 0.25)
    )
    np.testing.assert_allclose(exact, [1 / 9, 1], atol=0.03)
    counts = np.arange(17)  # a relative error of 0.25 is that of a Poisson count with the mean 16
    np.testing.assert_allclose(
        noisy, [1 / 9, np.average(counts, weights=stats.poisson.pmf(counts, 16)) / 16], atol=0.02
    )
