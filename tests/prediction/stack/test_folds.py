"""A hidden edge must never reach its own features."""

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import linkprob as lp
from linkprob.prediction.stack import Stack, folds

GRAPH = nx.gnm_random_graph(120, 600, seed=0)
UNKNOWN_PAIRS = list(nx.gnm_random_graph(120, 300, seed=1).edges)
NETWORKS = {
    "dropped_edges": lp.Network.from_networkx(GRAPH, unknown=UNKNOWN_PAIRS[:20]),
    "unknown_pairs": lp.Network.from_networkx(GRAPH, unknown=UNKNOWN_PAIRS),
    "directed": lp.Network(GRAPH.edges, GRAPH, directed=True),
}


def build_folds(network, fold_count):
    return folds.build_folds(network, fold_count, np.random.default_rng(0), torch.Generator().manual_seed(0))


@pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
def test_examples_are_labeled_observed_pairs_outside_the_fold_network(network):
    for fold in build_folds(network, 3):
        pair_ids = network.space.encode(fold.pairs)
        assert torch.equal(fold.labels, torch.isin(pair_ids, network.edge_ids))
        assert not torch.isin(pair_ids, fold.network.edge_ids).any()
        assert not torch.isin(pair_ids, network.unknown_ids).any()


def test_ten_folds_hide_each_edge_once():
    network = NETWORKS["dropped_edges"]
    positives = torch.cat([fold.pairs[:, fold.labels] for fold in build_folds(network, 10)], 1)
    assert torch.equal(network.space.encode(positives).sort().values, network.edge_ids)


def test_examples_are_marked_unknown_if_the_data_has_many_unknown_pairs():
    (fold,) = build_folds(NETWORKS["unknown_pairs"], 1)
    assert torch.isin(fold.network.space.encode(fold.pairs), fold.network.unknown_ids).all()


@pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
def test_large_fold_samples_its_positives(network, monkeypatch):
    monkeypatch.setattr(folds, "MAX_POSITIVE_COUNT", 5)
    (fold,) = build_folds(network, 1)
    assert fold.labels.sum() == 5
    assert fold.network.edge_count < network.edge_count - 30


def test_no_training_feature_predicts_the_labels_of_a_random_graph(monkeypatch):
    """Unknown folds sample their examples uniformly, so only a leak can separate them."""
    recorded = []
    train_ranker = Stack._train_ranker

    def record_examples(model, training_folds, fold_features, *arguments):
        recorded.extend(zip(training_folds, fold_features, strict=True))
        train_ranker(model, training_folds, fold_features, *arguments)

    monkeypatch.setattr(Stack, "_train_ranker", record_examples)
    model = lp.create("stack", folds=8, max_steps=1, device="cpu").fit(NETWORKS["unknown_pairs"])
    labels = torch.cat([fold.labels for fold, _ in recorded])
    for name in model.feature_names:
        values = torch.cat([features[name] for _, features in recorded])
        assert roc_auc_score(labels, values) == pytest.approx(0.5, abs=0.06), name

    # The features of the whole network, which has the hidden edges, do separate the same examples.
    leaked_features = model.features.extract(torch.cat([fold.pairs for fold, _ in recorded], 1), model.space)
    for name in ["walk.log_length_3", "sketch.cosine_2", "latent.plug_in_log_odds"]:
        assert roc_auc_score(labels, leaked_features[name]) > 0.6, name
