from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import torch

import linkprob as lp
from linkprob.errors import TooLargeError
from linkprob.prediction import diffusion, walks


def fit_model(name, graph, **settings):
    return lp.create(name, device="cpu", **settings).fit(lp.Network.from_networkx(graph))


@pytest.mark.parametrize("seed", range(3))
def test_katz_matches_the_matrix_inverse(seed):
    graph = nx.gnp_random_graph(35, 0.09, seed)
    adjacency = nx.to_numpy_array(graph)
    expected = np.linalg.inv(np.eye(35) - 0.5 * adjacency / np.linalg.eigvalsh(adjacency)[-1])
    scores = fit_model("katz", graph).score(combinations(graph, 2))
    np.testing.assert_allclose(scores, expected[np.triu_indices(35, 1)], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_pagerank_matches_networkx(seed):
    graph = nx.gnp_random_graph(35, 0.09, seed)
    ranks = {node: nx.pagerank(graph, personalization={node: 1}, tol=1e-10, max_iter=500) for node in graph}
    pairs = list(combinations(graph, 2))
    expected = [ranks[source][target] + ranks[target][source] for source, target in pairs]
    np.testing.assert_allclose(fit_model("pagerank", graph).score(pairs), expected, atol=1e-5, rtol=1e-4)


def test_damping_near_one_reaches_distant_nodes():
    graph = nx.path_graph(400)
    adjacency = nx.to_numpy_array(graph)
    ranks = 1e-4 * np.linalg.inv(np.eye(400) - 0.9999 * adjacency / adjacency.sum(1, keepdims=True))
    score = fit_model("pagerank", graph, damping=0.9999).score([(0, 300)])
    assert float(score) == pytest.approx(ranks[0, 300] + ranks[300, 0], rel=0.02)


@pytest.mark.parametrize("name", ["katz", "pagerank"])
class TestBothModels:
    GRAPH = nx.gnp_random_graph(150, 0.03, seed=0)

    def test_score_is_independent_of_which_end_is_the_source(self, name):
        model = fit_model(name, self.GRAPH)
        scores = torch.cat([model.score_rows(source[None]) for source in torch.arange(20)])[:, :20]
        torch.testing.assert_close(scores, scores.T, atol=2e-6, rtol=0)

    def test_search_in_several_blocks_gives_the_same_scores(self, name, monkeypatch):
        model = fit_model(name, self.GRAPH)
        expected = model.missing_links(30)
        monkeypatch.setattr(walks, "get_chunk_size", lambda device: 1)
        np.testing.assert_allclose(model.missing_links(30).score, expected.score, atol=1e-6)

    def test_cost_limit_refuses_a_full_search_but_not_one_node(self, name, monkeypatch):
        model = fit_model(name, self.GRAPH)
        monkeypatch.setattr(diffusion, "MAX_COST", 40_000)
        assert len(model.missing_links(3, node=0)) == 3
        with pytest.raises(TooLargeError, match="limit of 40,000"):
            model.missing_links(3)
