import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import linkprob as lp

GRAPH = nx.powerlaw_cluster_graph(150, 4, 0.7, seed=0)
(SPLIT,) = lp.split(lp.Network.from_networkx(GRAPH), "removed_edges", fraction=0.2)
EARLIER_EDGES = [edge for edge in SPLIT.train.edges if max(edge) < 135]


def create_model(**settings):
    base_settings = {"folds": 4, "max_steps": 80, "batch_size": 128, "member_count": 1, "device": "cpu"}
    return lp.create("stack", **base_settings | settings)


def compute_auc(model):
    return roc_auc_score(SPLIT.labels, model.score(SPLIT.train.decode_pairs(SPLIT.pairs)))


def test_grown_network_keeps_the_ranker_and_the_accuracy():
    earlier_model = create_model().fit(lp.Network(EARLIER_EDGES[::-1]))  # other node indices
    earlier_state = {key: tensor.clone() for key, tensor in earlier_model.state_dict().items()}
    model = create_model().fit(SPLIT.train, warm_start=earlier_model)
    assert model.details()["reused_ranker"]
    torch.testing.assert_close(model.ranker.state_dict(), earlier_model.ranker.state_dict())
    torch.testing.assert_close(earlier_model.state_dict(), earlier_state)
    assert compute_auc(model) > compute_auc(create_model().fit(SPLIT.train)) - 0.02
    expected_count = SPLIT.train.edge_count / 9
    assert model.missing_links(20_000).probability.sum() == pytest.approx(expected_count, rel=0.1)


@pytest.fixture(scope="module")
def cycle_model():
    return create_model(folds=1, max_steps=2).fit(lp.Network.from_networkx(nx.cycle_graph(20)))


@pytest.mark.parametrize(
    "network",
    [
        lp.Network(nx.cycle_graph(20).edges, directed=True),
        lp.Network(nx.cycle_graph(20).edges, range(20), features=np.eye(20)),
        lp.Network(nx.cycle_graph(20).edges, unknown=[(0, 5), (1, 7), (2, 9)]),
        lp.Network(nx.cycle_graph(range(100, 120)).edges),
    ],
    ids=["direction", "features", "unknown pairs", "other nodes"],
)
def test_another_kind_of_network_gets_a_full_fit(cycle_model, network):
    model = cycle_model.clone().fit(network, warm_start=cycle_model)
    torch.testing.assert_close(model.state_dict(), cycle_model.clone().fit(network).state_dict(), atol=0, rtol=0)


def test_growth_counts_from_the_last_full_fit(cycle_model):
    model = cycle_model.clone().fit(lp.Network(nx.cycle_graph(25).edges), warm_start=cycle_model)
    assert model.details()["reused_ranker"]
    assert not model.fit(lp.Network(nx.cycle_graph(31).edges), warm_start=True).details()["reused_ranker"]


def test_warm_start_keeps_forecasting():
    network = lp.Network(GRAPH.edges, times=[max(edge) for edge in GRAPH.edges])
    model = create_model(folds=1, max_steps=2).fit(lp.split(network, "chronological")[0].train)
    details = model.fit(network, warm_start=True).details()
    assert (details["target"], details["reused_ranker"]) == ("future", True)
