import networkx as nx
import numpy as np
import pytest
import torch
from completion_helpers import assert_scores_match, for_each_seed, make_random_links

import linkprob as lp
from linkprob.completion.bayes_net import families


def make_planted_links():
    """a raises c, b inhibits c, c raises d, and e is independent."""
    draws = np.random.default_rng(0).random((5, 6000))
    a = draws[0] < 0.4
    b = draws[1] < 0.4
    c = draws[2] < np.where(a, 0.9, 0.3) * np.where(b, 0.05, 1)
    d = draws[3] < np.where(c, 0.8, 0.1)
    e = draws[4] < 0.3
    return lp.LinkSet.from_scipy(np.stack([a, b, c, d, e], 1), list("abcde"))


@for_each_seed
def test_scores_are_the_joint_probability_under_a_dag(seed):
    links = make_random_links(seed, 9, 300)
    model = lp.create("bayes_net", strength=2, penalty=0.2).fit(lp.LinkSet(links))
    graph = nx.from_pandas_edgelist(model.arcs(), "parent", "child", create_using=nx.DiGraph)
    graph.add_nodes_from(model.entities)
    assert graph.number_of_edges()
    assert nx.is_directed_acyclic_graph(graph)

    def compute_log_probability(query, entity):
        members = query | {entity}
        log_probability = 0
        for node in graph:
            parents = set(graph.pred[node])
            frequency = (sum(node in link for link in links) + 0.5) / 301
            outcomes = [node in link for link in links if link & parents == members & parents]
            probability = (sum(outcomes) + 2 * frequency) / (len(outcomes) + 2)
            log_probability += np.log(probability if node in members else 1 - probability)
        return log_probability

    assert_scores_match(model, compute_log_probability, seed, 1e-4)


@pytest.mark.parametrize("is_large", [False, True])
def test_a_planted_dag_with_an_inhibitory_arc_is_recovered(is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(families, "MAX_ALL_PAIRS_ENTITY_COUNT", 2)
        monkeypatch.setattr(families, "HOST_CHUNK_SIZE", 10)
    arcs = lp.create("bayes_net").fit(make_planted_links()).arcs()
    signs = {(parent, child): np.sign(effect) for parent, child, effect in arcs.to_numpy()}
    assert signs == {("a", "c"): 1, ("b", "c"): -1, ("c", "d"): 1}


def test_many_entities_get_the_most_frequent_and_the_most_associated_candidates(monkeypatch):
    monkeypatch.setattr(families, "MAX_ALL_PAIRS_ENTITY_COUNT", 2)
    links = lp.LinkSet([*make_random_links(0, 20, 300), *[{"x", "y"}] * 3]).sort_by_frequency()
    x, y = links.vocabulary.encode(["x", "y"])
    candidates = families.find_candidate_parents(links, 4, torch.device("cpu"))
    assert candidates[x, :2].tolist() == [0, y]


def test_the_report_lists_the_strongest_arcs_first():
    (section,) = lp.create("bayes_net", strength=1).fit(make_planted_links()).build_sections()
    assert len(section.table) == 3
    assert section.table.effect.abs().is_monotonic_decreasing
