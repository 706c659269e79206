from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from lpcm_helpers import SIMULATION, fit_lpcm, get_fitted_lpcm, sample_eta
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import linkprob as lp


@pytest.fixture(scope="module", params=["sampled", "paper"])
def split_and_model(request):
    (split,) = lp.split(SIMULATION.network)
    return split, fit_lpcm(split.train, objective=request.param)


def test_fit_converges(split_and_model):
    _, model = split_and_model
    assert model.details()["converged"]


def test_recovers_the_groups(split_and_model):
    _, model = split_and_model
    assert adjusted_rand_score(SIMULATION.groups, model.memberships.argmax(1)) > 0.8


def test_ranks_hidden_pairs_nearly_as_well_as_the_true_probabilities(split_and_model):
    split, model = split_and_model
    true_auc = roc_auc_score(split.labels, SIMULATION.probabilities(split.pairs.numpy()))
    assert roc_auc_score(split.labels, model.score_numbers(split.pairs)) > true_auc - 0.05


def test_unknown_pairs_are_not_non_links():
    clique = list(combinations(range(8), 2))
    edges = clique[7:] + [(10 + index, 10 + (index + 1) % 12) for index in range(12)]
    hidden_pairs = clique[1:7]
    with_unknown = fit_lpcm(lp.Network(edges, [0], hidden_pairs), clusters=2)
    with_non_links = fit_lpcm(lp.Network(edges, [0]), clusters=2)
    assert with_unknown.predict_proba(hidden_pairs).mean() > 2 * with_non_links.predict_proba(hidden_pairs).mean()


@pytest.mark.parametrize(
    ("graph", "low", "high"),
    [
        (nx.complete_graph(12), 0.85, 1),
        (nx.empty_graph(30), 0, 0.02),
        (nx.disjoint_union_all([nx.path_graph(2)] * 20), 0.01, 0.06),
    ],
)
def test_extreme_graph_keeps_its_density(graph, low, high):
    model = fit_lpcm(lp.Network.from_networkx(graph), clusters=25, starts=2)
    assert model.positions.isfinite().all()
    assert model.position_sd.isfinite().all()
    assert low < model.predict_proba(list(combinations(graph, 2))).mean() < high


def test_recovers_planted_coefficients():
    rng = np.random.default_rng(0)
    node_count = 150
    age = rng.normal(40, 10, node_count)
    team = rng.choice(["x", "y", "z"], node_count)
    met = np.triu(rng.random((node_count, node_count)) < 0.2, 1)
    eta = sample_eta(rng, -0.05 * abs(age[:, None] - age) + 0.8 * (team[:, None] == team) + 0.6 * met, node_count)
    network = lp.Network.from_scipy(np.triu(rng.random(eta.shape) < expit(eta), 1), directed=False)
    pair_covariates = pd.DataFrame(np.argwhere(met), columns=["source", "target"]).assign(met=1.0)
    network.set_covariates(pd.DataFrame({"age": age, "team": team}), pair_covariates)
    table = fit_lpcm(network, clusters=1).coefficient_table().set_index("term")
    for term, expected in {"difference:age": -0.05, "same:team": 0.8, "met": 0.6}.items():
        assert abs(table.estimate[term] - expected) < 3.5 * table.sd[term] < abs(expected) / 2


def test_recovers_sender_and_receiver_effects():
    rng = np.random.default_rng(0)
    sender, receiver = rng.normal(size=(2, 100))
    adjacency = rng.random((100, 100)) < expit(sample_eta(rng, sender[:, None] + receiver, 100))
    table = fit_lpcm(lp.Network.from_scipy(adjacency), clusters=1, degree_effects=True, starts=1).node_table()
    assert np.corrcoef(table.sender, sender)[0, 1] > 0.85
    assert np.corrcoef(table.receiver, receiver)[0, 1] > 0.85


@pytest.fixture(scope="module")
def counts_and_model():
    rng = np.random.default_rng(0)
    counts = np.triu(rng.poisson(np.exp(sample_eta(rng, 1.5, 60))), 1)
    return counts, fit_lpcm(lp.Network.from_scipy(counts, directed=False), clusters=1, likelihood="poisson")


def test_poisson_fit_recovers_the_intercept(counts_and_model):
    _, model = counts_and_model
    assert model.coefficient_table().estimate[0] == pytest.approx(1.5, abs=0.25)


def test_poisson_simulation_keeps_the_total_count(counts_and_model):
    counts, model = counts_and_model
    assert model.simulate().weights.sum() == pytest.approx(counts.sum(), rel=0.15)


@pytest.fixture(scope="module")
def bipartite_model():
    groups = np.arange(30) % 2
    edges = np.argwhere(np.random.default_rng(0).random((30, 30)) < np.where(groups[:, None] == groups, 0.5, 0.02))
    return fit_lpcm(lp.Network([(f"u{user}", f"i{item}") for user, item in edges], bipartite=True), clusters=2)


def test_recovers_bipartite_groups(bipartite_model):
    groups = [int(name[1:]) % 2 for name in bipartite_model.nodes]
    assert adjusted_rand_score(groups, bipartite_model.memberships.argmax(1)) > 0.9


def test_bipartite_simulation_links_only_across_the_sides(bipartite_model):
    assert {(source[0], target[0]) for source, target in bipartite_model.simulate().edges} == {("u", "i")}


def test_new_bipartite_node_can_link_only_to_the_side_of_its_neighbors(bipartite_model):
    probabilities = bipartite_model.place(["i0", "i2"]).probabilities
    assert (probabilities > 0).tolist() == [name.startswith("i") for name in bipartite_model.nodes]


def test_neighbors_on_both_sides_are_refused(bipartite_model):
    with pytest.raises(lp.LinkprobError, match="all of one kind"):
        bipartite_model.place(["i0", "u0"])


def test_a_bridge_is_the_most_surprising_edge():
    edges = [*combinations(range(7), 2), *combinations(range(7, 14), 2), (0, 13)]
    assert tuple(fit_lpcm(lp.Network(edges), clusters=2).surprising_links(1).iloc[0, :2]) == (0, 13)


@pytest.fixture(scope="module")
def fit_statistics():
    return lp.goodness_of_fit(get_fitted_lpcm(), SIMULATION.network, 30)


def test_observed_fit_statistics_match_networkx(fit_statistics):
    graph = SIMULATION.network.to_networkx()
    lengths = [length for _, row in nx.shortest_path_length(graph) for length in row.values() if length]
    expected = {
        "degree": [degree for _, degree in graph.degree],
        "shared partners": [len(nx.common_neighbors(graph, *edge)) for edge in graph.edges],
        "path length": lengths + [0] * (60 * 59 - len(lengths)),
    }
    for name, (observed, _) in fit_statistics.items():
        np.testing.assert_allclose(observed, np.bincount(expected[name], minlength=len(observed)) / len(expected[name]))


def test_simulations_keep_the_mean_degree(fit_statistics):
    observed, simulated = fit_statistics["degree"]
    mean_degree = simulated.mean(0) @ np.arange(len(observed))
    assert mean_degree == pytest.approx(2 * SIMULATION.network.edge_count / 60, rel=0.1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"likelihood": "poisson"}, "likelihood='poisson' needs edge weights"),
        ({"degree_effects": "sender"}, "degree_effects='sender' needs a directed network"),
        ({"missing_share": 1}, "missing_share must be a number above 0 and below 1"),
    ],
)
def test_invalid_setting_is_refused(settings, message):
    with pytest.raises(lp.LinkprobError, match=message):
        fit_lpcm(**settings)


def test_oversized_simulation_seed_is_refused():
    with pytest.raises(lp.LinkprobError, match="seed must be an integer of at most"):
        get_fitted_lpcm().simulate(10**20)


def test_results_do_not_depend_on_the_default_dtype():
    network = lp.Network(SIMULATION.network.edges[:60], weights=np.arange(60) % 3 + 1)

    def compute_results():
        model = fit_lpcm(network, clusters="auto", max_clusters=2, starts=1, likelihood="poisson", degree_effects=True)
        placement = model.place(network.nodes[:2])
        tables = [model.node_table(), model.missing_links(), model.simulate().to_pandas()]
        return model.details(), placement.probabilities.tolist(), [table.to_dict() for table in tables]

    expected = compute_results()
    torch.set_default_dtype(torch.float64)
    try:
        assert compute_results() == expected
    finally:
        torch.set_default_dtype(torch.float32)
