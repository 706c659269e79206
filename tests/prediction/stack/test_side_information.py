"""Node features, edge weights and times in a fitted model."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import linkprob as lp
from linkprob.prediction.stack import Stack, plan

NODE_COUNT = 120
TOPICS = np.arange(NODE_COUNT) % 8
NEW_NODE_COUNT = 16


def create_model(**settings):
    base_settings = {"folds": 4, "max_steps": 80, "batch_size": 128, "member_count": 1, "device": "cpu"}
    return lp.create("stack", **base_settings | settings)


def simulate_papers(topic_offset=0):
    """A node cites nodes whose topic is its own plus `topic_offset`. The first nodes have no edge."""
    rng = np.random.default_rng(0)
    is_related = (TOPICS[:, None] + topic_offset) % 8 == TOPICS
    edges = np.argwhere(is_related & (rng.random(is_related.shape) < 0.4))
    words = rng.random((NODE_COUNT, 48)) < np.where(TOPICS[:, None] == np.arange(48) % 8, 0.7, 0.03)
    return lp.Network(edges[edges.min(1) >= NEW_NODE_COUNT], range(NODE_COUNT), features=words.astype(float))


def simulate_messages(directed=True):
    """The active nodes drift from the lowest indices to the highest, and half of the messages repeat a recent one."""
    rng = np.random.default_rng(0)
    contacts = (np.linspace(0, 60, 1200)[:, None] + rng.integers(40, size=(1200, 2))).astype(int)
    for row in np.flatnonzero(rng.random(1200) < 0.5)[100:]:
        contacts[row] = contacts[row - rng.integers(1, 100)]
    return lp.Network(contacts, directed=directed, times=np.arange(1200), weights=rng.uniform(1, 2, 1200))


MESSAGES = simulate_messages()


@pytest.mark.parametrize("topic_offset", [0, 4])
def test_node_without_edges_is_linked_by_its_features(topic_offset):
    model = create_model().fit(simulate_papers(topic_offset))
    table = model.predict_neighbors(5, nodes=list(range(NEW_NODE_COUNT)))
    assert ((TOPICS[table.source] + topic_offset) % 8 == TOPICS[table.target]).mean() > 0.85


def test_wide_covariates_become_features():
    network = simulate_papers()
    network.set_covariates(pd.DataFrame(network.features.toarray()).add_prefix("word"))
    network.features = None
    groups = {name.partition(".")[0] for name in create_model(folds=1, max_steps=1).fit(network).feature_names}
    assert "content" in groups
    assert "covariate" not in groups
    assert network.covariates is not None


def test_constant_features_have_no_effect():
    networks = [lp.Network.from_networkx(nx.cycle_graph(9), features=features) for features in (None, np.ones((9, 3)))]
    plain_model, model = (create_model(folds=1, max_steps=1).fit(network) for network in networks)
    assert model.feature_names == plain_model.feature_names


@pytest.mark.parametrize(
    "network",
    [
        lp.Network([], range(3), features=np.eye(3), weights=[], times=[]),
        lp.Network([(0, 1)], range(2), features=np.eye(2), weights=[2], times=[0]),
        lp.Network(
            [(0, 5), (1, 5), (1, 6)],
            [0, 1, 5, 6],
            bipartite=True,
            features=np.eye(4),
            weights=[1, 2, 3],
            times=[0, 0, 1],
        ),
    ],
)
def test_tiny_network_with_all_side_information(network, tmp_path):
    with torch.device("meta"):  # fails if a tensor does not name its device
        model = create_model(max_steps=2).fit(network)
        scores = model.score_rows(torch.arange(2, device="cpu"))
    model.save(tmp_path / "model.safetensors")
    assert torch.equal(lp.load(tmp_path / "model.safetensors", "cpu").score_rows(torch.arange(2)), scores)


def test_forecast_ranks_next_contacts_with_repeats():
    train = MESSAGES.select_before(1080)
    model = create_model(forecast=True).fit(train)
    pairs = train.space.decode(torch.arange(train.space.pair_count))
    next_ids = MESSAGES.edge_ids[MESSAGES.events.edge_rows[MESSAGES.events.times >= 1080]]
    labels = torch.isin(train.space.encode(pairs), next_ids)
    is_edge = torch.isin(train.space.encode(pairs), train.edge_ids)
    scores = model.score_numbers(pairs)
    assert roc_auc_score(labels[is_edge], scores[is_edge]) > 0.8
    assert roc_auc_score(labels[~is_edge], scores[~is_edge]) > 0.8
    assert float(scores.sigmoid().sum()) == pytest.approx(int(labels.sum()), rel=0.3)
    table = model.missing_links(5)
    np.testing.assert_allclose(table.probability, model.predict_proba(table), rtol=1e-4)


@pytest.mark.parametrize(
    ("protocol", "forecast", "expected"),
    [
        ("chronological", "auto", "future"),
        ("removed_edges", "auto", "missing"),
        ("hidden_pairs", "auto", "missing"),
        (None, "auto", "missing or future"),
        ("chronological", False, "missing"),
        ("removed_edges", True, "future"),
    ],
)
def test_target_follows_the_setting_and_then_the_protocol(protocol, forecast, expected):
    network = lp.split(MESSAGES, protocol)[0].train if protocol else MESSAGES
    assert plan.select_plan(network, forecast, None).target == expected


@pytest.mark.parametrize("times", [None, [3, 3]])
def test_forecast_needs_distinct_times(times):
    with pytest.raises(lp.LinkprobError, match="two distinct times"):
        create_model(forecast=True).fit(lp.Network([(0, 1), (1, 2)], times=times))


def record_fold(network, monkeypatch, **settings):
    recorded = []

    def record_examples(model, folds, fold_features, *arguments):
        recorded.extend([folds[0], fold_features[0]])
        raise KeyboardInterrupt

    monkeypatch.setattr(Stack, "_train_ranker", record_examples)
    with pytest.raises(KeyboardInterrupt):
        create_model(folds=1, **settings).fit(network)
    return recorded


@pytest.mark.parametrize("forecast", [False, True])
def test_weights_and_times_of_hidden_contacts_never_reach_the_features(forecast, monkeypatch):
    fold, features = record_fold(MESSAGES, monkeypatch, forecast=forecast)
    events = MESSAGES.events
    if forecast:  # repeats of earlier edges included
        is_hidden = events.times > fold.network.events.times.max()
    else:
        is_hidden = ~torch.isin(MESSAGES.edge_ids[events.edge_rows], fold.network.edge_ids).numpy()
    assert 0.05 < is_hidden.mean() < 0.2
    changed_network = lp.Network(
        MESSAGES.decode_pairs(MESSAGES.edge_index[:, events.edge_rows]),
        MESSAGES.nodes,
        directed=True,
        times=np.where(is_hidden, 7 * events.times, events.times),
        weights=np.where(is_hidden, 50, events.weights),
    )
    _, changed_features = record_fold(changed_network, monkeypatch, forecast=forecast)
    assert {"time", "weight"} <= {name.partition(".")[0] for name in features}
    torch.testing.assert_close(changed_features, features, atol=0, rtol=0)


@pytest.mark.parametrize("time_step", [1, 400])
def test_window_labels_are_the_contacts_after_its_network(time_step):
    events = MESSAGES.events
    contacts = MESSAGES.decode_pairs(MESSAGES.edge_index[:, events.edge_rows])
    network = lp.Network(contacts, times=events.times // time_step)
    folds = plan.build_training_folds(network, "future", 9, 0.1, np.random.default_rng(0), torch.Generator())
    assert folds
    for fold in folds:
        pair_ids = network.space.encode(fold.pairs)
        is_new = fold.labels & ~torch.isin(pair_ids, fold.network.edge_ids)
        end_time = network.times[torch.isin(network.edge_ids, pair_ids[is_new]).numpy()].max()
        is_in_window = (network.events.times > fold.network.events.times.max()) & (network.events.times <= end_time)
        assert torch.equal(fold.labels, torch.isin(pair_ids, network.edge_ids[network.events.edge_rows[is_in_window]]))
