import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

import linkprob as lp
from linkprob.prediction.stack.features import walk

KARATE = lp.Network.from_networkx(nx.karate_club_graph())


def fit_small_model(**settings):
    base_settings = {"folds": 1, "batch_size": 16, "epochs": 2, "min_steps": 1, "device": "cpu"}
    return lp.create("stack", **base_settings | settings).fit(KARATE)


@pytest.fixture(scope="module")
def small_model():
    return fit_small_model()


@pytest.mark.parametrize("protocol", ["hidden_pairs", "removed_edges"])
def test_beats_a_heuristic_and_is_calibrated_on_average(protocol):
    splits = lp.split(lp.Network.from_networkx(nx.powerlaw_cluster_graph(200, 4, 0.6, 0)), protocol, fraction=0.2)
    result = lp.evaluate(lp.create("stack", folds=6, max_steps=120), splits)
    assert result.values["auc"] > lp.evaluate(lp.create("adamic_adar"), splits).values["auc"]
    assert result.probabilities.mean() == pytest.approx(result.labels.mean(), rel=0.25)


def test_uses_direction():
    edges = np.array(nx.gnm_random_graph(100, 400, 0).edges)
    network = lp.Network(np.vstack([edges, edges[:, ::-1]]), directed=True)
    splits = lp.split(network, "removed_edges")
    assert lp.evaluate(lp.create("stack", folds=4, max_steps=100), splits).values["hits@10"] > 0.8


def test_uses_covariates():
    teams = np.arange(200) % 10
    adjacency = (teams[:, None] == teams) & (np.random.default_rng(0).random((200, 200)) < 0.12)
    network = lp.Network.from_scipy(np.triu(adjacency), directed=False)
    network.set_covariates(pd.DataFrame({"team": teams.astype(str)}))
    splits = lp.split(network, "removed_edges")
    assert lp.evaluate(lp.create("stack", folds=4, max_steps=100), splits).values["auc"] > 0.9


@pytest.mark.parametrize("directed", [False, True])
def test_shortlist_holds_the_best_pairs(directed):
    edges = list(nx.powerlaw_cluster_graph(250, 3, 0.6, 0).edges)
    reversed_edges = [(target, source) for source, target in edges[20:]]
    network = lp.Network(edges + reversed_edges, range(250), directed=directed)
    model = lp.create("stack", folds=2, max_steps=60).fit(network)
    shortlist_model = model.clone(max_scanned_pairs=0, shortlist_size=2000, search_walks=200_000)
    shortlist_model.load_state_dict(model.state_dict())
    np.testing.assert_allclose(shortlist_model.missing_links(20).score, model.missing_links(20).score, atol=1e-3)


def test_large_network_is_fitted_without_exact_walks(monkeypatch, tmp_path):
    monkeypatch.setattr(walk, "MAX_LONG_WALK_COST", 0)
    monkeypatch.setattr(walk, "MAX_SHORT_WALK_COST", 0)
    model = fit_small_model(max_scanned_pairs=0)
    assert model.details()["walk_steps"] == 0
    assert not [name for name in model.feature_names if name.startswith("walk.")]
    model.save(tmp_path / "model.safetensors")
    assert lp.load(tmp_path / "model.safetensors", "cpu").missing_links().equals(model.missing_links())


@pytest.mark.parametrize(
    ("name", "value"),
    {
        "clusters": 2,
        "walk_steps": 12,
        "sketch_size": 8,
        "spectral_rank": 0,
        "member_count": 1,
        "hidden_size": 8,
        "batch_size": 8,
        "epochs": 4,
        "min_steps": 12,
        "max_steps": 2,
        "learning_rate": 0.05,
        "weight_decay": 30,
        "score_noise": 2,
    }.items(),
)
def test_setting_affects_the_answers(small_model, name, value):
    assert not fit_small_model(**{name: value}).missing_links().equals(small_model.missing_links())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("walk_steps", 9),
        ("hidden_size", 1),
        ("score_noise", 0),
        ("folds", 0),
        ("forecast", "yes"),
        ("spectral_rank", 5),
    ],
)
def test_invalid_setting_is_refused(name, value):
    with pytest.raises(lp.LinkprobError, match=f"{name} must be"):
        lp.create("stack", **{name: value})


def test_scores_are_independent_of_the_batch(small_model):
    pairs = torch.randint(34, (2, 30), generator=torch.Generator().manual_seed(0))
    single_scores = torch.cat([small_model.score_numbers(pair) for pair in pairs.split(1, 1)])
    torch.testing.assert_close(small_model.score_numbers(pairs), single_scores)
