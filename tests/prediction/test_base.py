"""The queries that every predictor inherits, on small custom models."""

from itertools import combinations

import numpy as np
import pytest
import torch

import linkprob as lp
from linkprob.errors import TooLargeError
from linkprob.prediction import scorer
from linkprob.prediction.base import Predictor

NODE_COUNT = 9
RING_EDGES = [(node, (node + 1) % NODE_COUNT) for node in range(NODE_COUNT)]
UNKNOWN_PAIRS = [(0, 3), (1, 4), (2, 7)]
RING = lp.Network(RING_EDGES, range(NODE_COUNT), unknown=UNKNOWN_PAIRS)
QUERIES = {
    "score": lambda model: model.score([(0, 2), (1, 5)]),
    "score_numbers": lambda model: model.score_numbers(torch.tensor([[0, 1], [2, 5]])),
    "score_rows": lambda model: model.score_rows(torch.tensor([0, 4])),
    "predict_proba": lambda model: model.predict_proba([(0, 2), (1, 5)]),
    "missing_links": lambda model: torch.tensor(model.missing_links(5).score.to_numpy()),
    "missing_links_of_node": lambda model: torch.tensor(model.missing_links(5, node=0).score.to_numpy()),
    "predict_neighbors": lambda model: torch.tensor(model.predict_neighbors(3).score.to_numpy()),
    "surprising_links": lambda model: torch.tensor(model.surprising_links(3).score.to_numpy()),
}


class FunctionPredictor(Predictor):
    """Its log-odds are `function(pairs)`, after a dropout layer if `dropout` is set."""

    gives_probabilities = True

    def __init__(self, function, dropout=0.0, seed=0, device="cpu"):
        super().__init__(seed, device)
        self.function = function
        self.dropout = dropout
        self.layer = torch.nn.Dropout(dropout) if dropout else torch.nn.Identity()

    def _fit(self, network, progress):
        pass

    def forward(self, pairs):
        return self.layer(self.function(pairs))


def compute_distinct_scores(pairs):
    return (pairs[0] * NODE_COUNT + pairs[1]).float().sin()


@pytest.fixture
def model():
    return FunctionPredictor(compute_distinct_scores).fit(RING)


def test_subclass_must_implement_fit_and_forward():
    with pytest.raises(TypeError, match="'_fit', 'forward'"):
        Predictor()


def test_network_with_one_node_is_refused():
    with pytest.raises(lp.LinkprobError, match="at least two nodes; got 1"):
        FunctionPredictor(compute_distinct_scores).fit(lp.Network([], nodes=["a"]))


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
class TestEveryQuery:
    def test_dropout_is_off_even_in_training_mode(self, query, model):
        dropout_model = FunctionPredictor(compute_distinct_scores, dropout=0.5).fit(RING).train()
        assert torch.equal(query(dropout_model), query(model))
        assert dropout_model.layer.training

    @pytest.mark.parametrize(
        ("function", "message"),
        [
            (lambda pairs: pairs[0] * torch.nan, "returned NaN"),
            (lambda pairs: pairs[:1].float(), "must return the shape"),
            (lambda pairs: pairs[0].numpy(), "must return a Tensor"),
        ],
    )
    def test_invalid_output_names_the_model(self, query, function, message):
        with pytest.raises(lp.LinkprobError, match=f"FunctionPredictor.forward {message}"):
            query(FunctionPredictor(function).fit(RING))

    @pytest.mark.parametrize("dtype", [torch.float64, torch.int64, torch.float16])
    def test_output_is_converted_to_float32(self, query, dtype):
        actual = query(FunctionPredictor(lambda pairs: pairs.sum(0).to(dtype)).fit(RING))
        expected = query(FunctionPredictor(lambda pairs: pairs.sum(0).float()).fit(RING))
        torch.testing.assert_close(actual, expected)

    def test_chunks_give_the_same_result(self, query, model, monkeypatch):
        expected = query(model)
        monkeypatch.setattr(scorer, "get_chunk_size", lambda device: scorer.ELEMENTS_PER_PAIR)
        torch.testing.assert_close(query(model), expected)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (torch.tensor([[0], [NODE_COUNT]]), "from 0 to 8; got 9"),
        (torch.tensor([[-1], [2]]), "from 0 to 8; got -1"),
        (torch.tensor([[0, 1], [1, 2], [2, 3]]), r"shape \[2, pair_count\]; got \[3, 2\]"),
        (torch.tensor([0, 1]), r"shape \[2, pair_count\]; got \[2\]"),
        (torch.tensor([[0.5], [1]]), "integer dtype"),
        (torch.tensor([[True], [False]]), "integer dtype"),
        ([[0], [1]], "must be a Tensor"),
    ],
)
def test_score_numbers_refuses_invalid_pairs(model, pairs, message):
    with pytest.raises(lp.LinkprobError, match=message):
        model.score_numbers(pairs)


def test_score_numbers_accepts_narrow_integers(model):
    pairs = torch.tensor([[0, 1], [2, 5]])
    assert torch.equal(model.score_numbers(pairs.to(torch.uint8)), model.score_numbers(pairs))


def test_self_pairs_never_reach_forward_in_a_search():
    model = FunctionPredictor(lambda pairs: 0 / (pairs[0] - pairs[1])).fit(RING)
    assert len(model.missing_links(100, node=0)) == NODE_COUNT - 3
    assert model.score_rows(torch.tensor([4]))[0].isinf().tolist() == [node == 4 for node in range(NODE_COUNT)]


def test_pairs_within_one_side_score_negative_infinity():
    model = FunctionPredictor(compute_distinct_scores).fit(lp.Network([("a", "x"), ("b", "y")], bipartite=True))
    assert model.score([("a", "b"), ("a", "y"), ("x", "y")]).isneginf().tolist() == [True, False, True]


def test_scan_of_too_many_pairs_is_refused(model, monkeypatch):
    monkeypatch.setattr(scorer, "MAX_SCANNED_PAIRS", 35)
    with pytest.raises(TooLargeError, match="pair_count=36 exceeds the limit of 35"):
        model.missing_links()


@pytest.mark.parametrize("node", [None, 0, 7])
@pytest.mark.parametrize("k", [0, 1, 4, 100])
def test_missing_links_have_the_highest_probabilities(model, k, node):
    edges = set(map(frozenset, RING_EDGES))
    pairs = [pair for pair in combinations(range(NODE_COUNT), 2) if frozenset(pair) not in edges]
    expected = {}
    for pair, probability in zip(pairs, model.predict_proba(pairs).tolist(), strict=True):
        if node in (None, *pair):
            expected[pair] = probability if pair in UNKNOWN_PAIRS else probability / 9 / (1 - probability)
    expected_pairs = sorted(expected, key=expected.get, reverse=True)[:k]
    table = model.missing_links(k, node)
    assert [tuple(sorted(pair)) for pair in zip(table.source, table.target, strict=True)] == expected_pairs
    np.testing.assert_allclose(table.probability, [expected[pair] for pair in expected_pairs], rtol=1e-5)


@pytest.mark.parametrize("missing_share", [0.05, 0.1, 0.3])
def test_default_probabilities_are_calibrated_for_the_true_model(missing_share):
    generator = torch.Generator().manual_seed(0)
    link_probabilities = torch.rand(700, 700, generator=generator) ** 0.3
    is_link = (torch.rand(700, 700, generator=generator) < link_probabilities).triu(1)
    is_recorded = is_link & (torch.rand(700, 700, generator=generator) > missing_share)
    log_odds = (link_probabilities * (1 - missing_share)).logit()
    model = FunctionPredictor(lambda pairs: log_odds[pairs[0], pairs[1]])
    model.fit(lp.Network.from_scipy(is_recorded.numpy(), directed=False))
    model.missing_share = missing_share

    pairs = (~is_recorded).triu(1).nonzero().T
    probabilities = model.compute_missing_probabilities(pairs, model.score_numbers(pairs))
    bin_indices = (probabilities * 5).long().clamp(max=4)
    errors = probabilities - is_link[pairs[0], pairs[1]].float()
    assert (bin_indices.bincount(errors) / bin_indices.bincount()).abs().max() < 0.03


def test_invalid_missing_share_is_refused(model):
    model.missing_share = 1
    with pytest.raises(lp.LinkprobError, match="missing_share must be a number above 0 and below 1"):
        model.missing_links()


def test_missing_probabilities_need_a_score_for_each_pair(model):
    with pytest.raises(lp.LinkprobError, match=r"scores must have the shape \[1\]; got \[2\]"):
        model.compute_missing_probabilities(torch.tensor([[0], [2]]), torch.zeros(2))


def test_surprising_links_are_the_edges_with_the_lowest_scores(model):
    expected_scores = model.score(RING_EDGES).sort().values[:3]
    table = model.surprising_links(3)
    np.testing.assert_allclose(table.score, expected_scores)
    np.testing.assert_allclose(table.probability, expected_scores.sigmoid())
