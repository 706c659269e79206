from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest

import linkprob as lp


def count_common_neighbors(graph, pairs):
    return [(*pair, len(nx.common_neighbors(graph, *pair))) for pair in pairs]


REFERENCE_FUNCTIONS = {
    "common_neighbors": count_common_neighbors,
    "jaccard": nx.jaccard_coefficient,
    "adamic_adar": nx.adamic_adar_index,
    "resource_allocation": nx.resource_allocation_index,
    "preferential_attachment": nx.preferential_attachment,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", REFERENCE_FUNCTIONS)
def test_scores_match_networkx(name, seed):
    graph = nx.gnp_random_graph(35, 0.09, seed)
    pairs = list(combinations(graph, 2))
    expected = [value for _, _, value in REFERENCE_FUNCTIONS[name](graph, pairs)]
    scores = lp.create(name).fit(lp.Network.from_networkx(graph)).score(pairs)
    np.testing.assert_allclose(scores.cpu(), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("k", [10, 500])
@pytest.mark.parametrize("name", [*REFERENCE_FUNCTIONS, "katz", "pagerank"])
def test_search_of_a_directed_network_matches_brute_force(name, k):
    graph = nx.gnp_random_graph(25, 0.06, seed=0, directed=True)
    model = lp.create(name).fit(lp.Network.from_networkx(graph))
    scores = model.score([pair for pair in permutations(graph, 2) if not graph.has_edge(*pair)])
    np.testing.assert_allclose(model.missing_links(k).score, scores.topk(k).values.cpu(), atol=1e-5)
