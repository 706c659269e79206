import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scripted_models import ConstantPredictor, IsolationPredictor, UnknownPairPredictor
from sklearn.metrics import roc_auc_score

import linkprob as lp
from linkprob.data import simulate
from linkprob.data.splits import PairSplit
from linkprob.evaluation import prediction
from linkprob.registry import list_model_names

PROTOCOLS = ["hidden_pairs", "removed_edges", "chronological", "test_file"]
SLOW_MODELS = ["lpcm", "lpcm_svm", "stack"]


def split_noise(protocol, node_count=1000):
    """Split a sparse random graph that was read from an edge list, so that every node has an edge."""
    edges = list(nx.gnm_random_graph(node_count, 3 * node_count // 4, seed=0).edges)
    network = lp.Network(edges, times=np.random.default_rng(0).permutation(len(edges)))
    if protocol != "test_file":
        return lp.split(network, protocol, fraction=0.3)
    table = network.to_pandas().sort_values("time")
    training_count = 7 * len(table) // 10
    training_network = lp.Network.from_pandas(table[:training_count], nodes=network.nodes)
    return lp.split(training_network, protocol, test=table[training_count:])


def assert_auc_is_at_chance(result):
    link_count = result.facts["links"]
    standard_error = ((1 / link_count + 1 / (result.facts["pairs"] - link_count)) / 12) ** 0.5
    assert result.values["auc"] == pytest.approx(0.5, abs=3 * standard_error)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_isolated_nodes_inflate_only_the_cold_start_metrics(protocol):
    (split,) = split_noise(protocol)
    scores = IsolationPredictor().fit(split.train).score_numbers(split.pairs).cpu()
    assert roc_auc_score(split.labels, scores) > 0.55
    result = lp.evaluate(IsolationPredictor(device="cpu"), [split])
    assert result.values["auc"] == 0.5
    assert result.facts["cold_start_pairs"]["pairs"] == int((scores > 0).sum())
    assert result.facts["cold_start_pairs"]["links"] + result.facts["links"] == int(split.labels.sum())
    np.testing.assert_array_equal(result.ranks.tie_counts, result.ranks.candidate_counts)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_heuristics_are_at_chance_on_noise(protocol):
    splits = split_noise(protocol)
    for name in sorted(set(list_model_names("prediction")) - set(SLOW_MODELS)):
        settings = {"dim": 16, "trainer": {"max_epochs": 10}} if name == "gcn" else {}
        assert_auc_is_at_chance(lp.evaluate(lp.create(name, **settings), splits))


@pytest.mark.parametrize("protocol", ["hidden_pairs", "removed_edges"])
def test_stack_is_at_chance_on_noise(protocol):
    assert_auc_is_at_chance(lp.evaluate(lp.create("stack", folds=2), split_noise(protocol, 500)))


@pytest.mark.parametrize("chunk_size", [100, 10**6])
def test_edges_are_ranked_among_all_warm_candidates(chunk_size, monkeypatch):
    monkeypatch.setattr(prediction, "get_chunk_size", lambda device: chunk_size)
    edges = simulate.latent_clusters(40, directed=True).network.edges
    network = lp.Network(edges, nodes=["isolated"], directed=True)
    (split,) = lp.split(network, "removed_edges")
    model = lp.create("resource_allocation").fit(split.train)
    warm_nodes = {node for edge in split.train.edges for node in edge}
    expected = []
    for source, target in network.decode_pairs(split.pairs[:, split.labels]):
        if {source, target} <= warm_nodes:
            non_links = [(source, node) for node in warm_nodes - {source} if (source, node) not in edges]
            link_score, *scores = model.score([(source, target), *non_links]).tolist()
            expected.append(1 + sum(score > link_score for score in scores) + scores.count(link_score) / 2)
    assert sorted(lp.evaluate(model, [split]).ranks.compute_mean_ranks()) == sorted(expected)


@pytest.mark.parametrize("value", [-np.inf, np.inf])
def test_infinite_scores_rank_like_any_constant(value, network):
    splits = lp.split(network, "removed_edges")
    result = lp.evaluate(ConstantPredictor(value), splits)
    expected = lp.evaluate(ConstantPredictor(0.0), splits)
    for name in ("auc", "average_precision", "mrr", "hits@10"):
        assert result.metrics[name] == expected.metrics[name]


def test_probabilities_move_to_the_test_pairs_fraction_of_links(network):
    (split,) = lp.split(network, "removed_edges")
    prior_log_odds = float(np.log(split.train.density / (1 - split.train.density)))
    np.testing.assert_allclose(lp.evaluate(ConstantPredictor(prior_log_odds), [split]).probabilities, 0.5, atol=1e-6)


def test_a_test_of_only_cold_start_links_is_refused():
    network = lp.Network([("a", "b"), ("b", "c")], nodes=["d"])
    splits = lp.split(network, "test_file", test=pd.DataFrame({"source": ["a"], "target": ["d"]}))
    with pytest.raises(lp.LinkprobError, match="Too little data to test"):
        lp.evaluate(lp.create("jaccard"), splits)


def test_hidden_links_are_ranked_among_the_hidden_non_links_of_their_source():
    network = simulate.latent_clusters(40, directed=True).network
    (split,) = lp.split(network, "hidden_pairs", fraction=0.3)
    model = lp.create("resource_allocation").fit(split.train)
    is_warm = split.get_warm_mask()
    non_links = network.decode_pairs(split.pairs[:, is_warm & ~split.labels])
    expected = []
    for link in network.decode_pairs(split.pairs[:, is_warm & split.labels]):
        link_score, *scores = model.score([link, *(pair for pair in non_links if pair[0] == link[0])]).tolist()
        expected.append(1 + sum(score > link_score for score in scores) + scores.count(link_score) / 2)
    assert sorted(lp.evaluate(model, [split]).ranks.compute_mean_ranks()) == sorted(expected)


def test_an_undirected_non_link_is_a_candidate_at_both_ends():
    ring = lp.Network([(index, (index + 1) % 6) for index in range(6)])
    pairs = torch.tensor([[1, 0, 1, 0, 3], [3, 1, 4, 3, 5]])  # nodes 1 and 3 are once a source and once a target
    split = PairSplit(ring, pairs, torch.arange(5) < 1, natural=True)
    assert lp.evaluate(ConstantPredictor(), [split]).facts["mean_candidate_count"] == 3


def test_labeled_links_are_ranked_among_all_labeled_non_links():
    ring = lp.Network([(index, (index + 1) % 8) for index in range(8)])
    test = pd.DataFrame([(0, 2, 1), (1, 5, 1), (4, 6, 0), (3, 7, 0)], columns=["source", "target", "label"])
    result = lp.evaluate(lp.create("common_neighbors"), lp.split(ring, test=test))
    assert result.values["mrr"] == pytest.approx(((1 + 1 / 2) / 2 + (1 / 2 + 1 / 3) / 2) / 2)


def test_memorizing_the_recorded_pairs_does_not_raise_the_mrr(network):
    splits = lp.split(network, "hidden_pairs")
    expected = lp.evaluate(ConstantPredictor(), splits).values["mrr"]
    assert lp.evaluate(UnknownPairPredictor(), splits).values["mrr"] == expected
