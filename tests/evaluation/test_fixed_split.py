import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import linkprob as lp

GRAPH = nx.gnm_random_graph(30, 120, seed=0)
NETWORK = lp.Network.from_networkx(GRAPH)
RNG = np.random.default_rng(0)
POSITIVES = RNG.permutation(list(nx.non_edges(GRAPH)))[:40]
SHARED_NEGATIVES = RNG.integers(30, size=(50, 2))  # with repeats, self-loops and training edges
TARGETS = RNG.integers(30, size=(40, 7))
OWN_NEGATIVES = np.stack(np.broadcast_arrays(POSITIVES[:, :1], TARGETS), 2)
RING = lp.Network([(index, (index + 1) % 8) for index in range(8)])


def count_common_neighbors(pairs):
    adjacency = nx.to_numpy_array(GRAPH)
    return (adjacency @ adjacency)[pairs[..., 0], pairs[..., 1]]


def evaluate(test=POSITIVES, **options):
    return lp.evaluate(lp.create("common_neighbors"), lp.split(NETWORK, "fixed_split", test=test, **options))


def compute_mean_ranks(positive_scores, negative_scores):
    higher_counts = (negative_scores > positive_scores[:, None]).sum(1)
    return 1 + higher_counts + (negative_scores == positive_scores[:, None]).sum(1) / 2


def build_table(negatives, **columns):
    pairs = np.concatenate([POSITIVES, negatives.reshape(-1, 2)])
    labels = np.arange(len(pairs)) < len(POSITIVES)
    table = pd.DataFrame({"source": pairs[:, 0], "target": pairs[:, 1], "label": labels, **columns})
    return table.sample(frac=1, random_state=0)


def test_a_hit_is_strictly_above_the_kth_shared_negative():
    values = evaluate(test_negatives=SHARED_NEGATIVES, hits=range(1, 52)).values
    thresholds = np.sort(count_common_neighbors(SHARED_NEGATIVES))[::-1]
    expected = [(count_common_neighbors(POSITIVES) > threshold).mean() for threshold in thresholds]
    assert [values[f"hits@{k}"] for k in range(1, 52)] == [*expected, 1.0]


@pytest.mark.parametrize("negatives", [SHARED_NEGATIVES, OWN_NEGATIVES])
def test_mrr_inverts_the_mean_of_the_best_and_worst_rank(negatives):
    ranks = compute_mean_ranks(count_common_neighbors(POSITIVES), count_common_neighbors(negatives))
    assert evaluate(test_negatives=negatives).values["mrr"] == pytest.approx((1 / ranks).mean())


def test_a_hit_among_own_negatives_has_a_mean_rank_of_at_most_k():
    values = evaluate(test_negatives=OWN_NEGATIVES, hits=range(1, 10)).values
    ranks = compute_mean_ranks(count_common_neighbors(POSITIVES), count_common_neighbors(OWN_NEGATIVES))
    assert [values[f"hits@{k}"] for k in range(1, 10)] == [(ranks <= k).mean() for k in range(1, 10)]


def test_the_auc_covers_every_given_pair():
    scores = count_common_neighbors(np.concatenate([POSITIVES, SHARED_NEGATIVES]))
    expected = roc_auc_score(np.arange(90) < 40, scores)
    assert evaluate(test_negatives=SHARED_NEGATIVES).values["auc"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"test": torch.tensor(POSITIVES), "test_negatives": torch.tensor(TARGETS)},
        {"test": POSITIVES.tolist(), "test_negatives": OWN_NEGATIVES.tolist()},
        {"test": POSITIVES.astype(str), "test_negatives": TARGETS.astype(str)},
        {"test": build_table(OWN_NEGATIVES, query=np.r_[0:40, np.arange(40).repeat(7)])},
    ],
)
def test_every_form_of_own_negatives_gives_the_same_metrics(options):
    assert evaluate(**options).values == pytest.approx(evaluate(test_negatives=OWN_NEGATIVES).values)


def test_a_labeled_table_shares_its_negatives():
    expected = evaluate(test_negatives=SHARED_NEGATIVES).values
    assert evaluate(build_table(SHARED_NEGATIVES)).values == pytest.approx(expected)


def test_the_main_metric_may_have_any_k():
    result = evaluate(test_negatives=SHARED_NEGATIVES, metric="hits@17")
    assert result.main_metric == "hits@17"
    assert result.samples[0].mean() == result.values["hits@17"]


def test_validation_pairs_are_scored_by_the_same_rules():
    result = evaluate(test_negatives=SHARED_NEGATIVES, validation=POSITIVES[:9], validation_negatives=TARGETS[:9])
    assert result.validation.metrics == evaluate(POSITIVES[:9], test_negatives=TARGETS[:9]).metrics
    assert result.notes[-1].startswith("9 positive test pairs are also validation positives")


@pytest.mark.parametrize("part", ["test", "validation"])
def test_a_positive_training_edge_is_refused_or_counted(part):
    options = {"test": [(0, 2)], "test_negatives": [(0, 4)], part: [(1, 0), (1, 3)], f"{part}_negatives": [(0, 4)]}
    with pytest.raises(lp.LinkprobError, match=f"1 of the 2 positive {part} pairs are training edges"):
        lp.split(RING, **options)
    (split,) = lp.split(RING, allow_repeats=True, **options)
    assert split.notes == [f"1 positive {part} pairs are training edges, and count like the others"]


def test_irregular_negatives_are_counted():
    (split,) = lp.split(RING, test=[(0, 2)], test_negatives=[(0, 1), (2, 0), (2, 0), (3, 3), (4, 4), (5, 5)])
    assert [note.partition(",")[0] for note in split.notes] == [
        "1 negative test pairs are training edges",
        "2 negative test pairs are also positives",
        "3 test pairs are self-loops",
    ]


@pytest.mark.parametrize("kind", [{}, {"directed": True}, {"bipartite": True}])
def test_new_nodes_are_added_without_changing_the_edges(kind):
    network = lp.Network([("a", "x"), ("b", "y"), ("b", "x")], unknown=[("c", "y")], weights=[1, 2, 3], **kind)
    options = {"test": [("a", "y"), ("d", "x")], "validation": [("c", "x")], "validation_negatives": [("a", "z")]}
    (split,) = lp.split(network, test_negatives=[("d", "y")], **options)
    assert split.train.nodes == [*network.nodes, "d", "z"]
    assert split.train.to_pandas().equals(network.to_pandas())
    assert split.train.unknown == network.unknown
    assert split.train.space.is_valid(torch.cat([split.pairs, split.validation.pairs], 1)).all()
    assert lp.evaluate(lp.create("preferential_attachment"), [split]).facts["links"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": POSITIVES.T}, "Transpose"),
        ({"test": POSITIVES + 100}, "node that the training network lacks"),
        ({"test": POSITIVES[:0]}, "need a positive and a negative"),
        ({"test": [(0, None)]}, "1 missing names"),
        ({"test_negatives": None}, "no negatives"),
        ({"test_negatives": TARGETS[:5]}, r"got \[5, 7\]"),
        ({"test_negatives": [[(0, 1)], [(0, 1), (0, 2)]]}, "test_negatives must have the shape"),
        ({"test": build_table(SHARED_NEGATIVES)}, "none but source, target"),
        ({"test": build_table(SHARED_NEGATIVES, query="q"), "test_negatives": None}, "'q' has 40 and 50"),
        ({"validation_negatives": TARGETS}, "needs the positive pairs"),
        ({"hits": [10, 0]}, "hits must be an integer"),
        ({"metric": "hits@0"}, "metric must be mrr, auc or hits@K"),
    ],
)
def test_invalid_settings_are_refused(options, message):
    with pytest.raises(lp.LinkprobError, match=message):
        evaluate(**{"test_negatives": SHARED_NEGATIVES, **options})
