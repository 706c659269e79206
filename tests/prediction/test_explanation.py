"""`explain_link` and `format_evidence`, against each model's formula and NetworkX."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import linkprob as lp

GRAPH = nx.karate_club_graph()
NETWORK = lp.Network(GRAPH.edges, GRAPH)


def get_contributions(explanation):
    return dict(zip(explanation.table.group, explanation.table.contribution, strict=True))


@pytest.mark.parametrize(
    "name", ["common_neighbors", "jaccard", "adamic_adar", "preferential_attachment", "katz", "pagerank"]
)
def test_contributions_sum_to_the_score(name):
    model = lp.create(name).fit(NETWORK)
    pairs = [(33, 0), (0, 1), (16, 25)]  # a likely link, an edge, and a distant pair
    explanations = [model.explain_link(*pair) for pair in pairs]
    sums = [explanation.table.contribution.sum() for explanation in explanations]
    np.testing.assert_allclose(sums, model.score(pairs).cpu(), atol=1e-5)
    assert model.format_evidence(pairs) == [explanation.summary for explanation in explanations]


def test_each_common_neighbor_has_its_term():
    explanation = lp.create("resource_allocation").fit(NETWORK).explain_link(0, 33)
    neighbors = sorted(nx.common_neighbors(GRAPH, 0, 33), key=lambda node: (GRAPH.degree[node], node))
    assert get_contributions(explanation) == pytest.approx(
        {f"via {node}": 1 / GRAPH.degree[node] for node in neighbors}
    )
    assert explanation.neighbors == neighbors
    assert explanation.summary == "via 19 +0.333, via 8 +0.2; both are linked to 19, 8, 13 and 1 more"


@pytest.mark.parametrize("pair", [(0, 33), (2, 0)])
def test_katz_terms_count_the_walks_of_each_length(pair):
    model = lp.create("katz").fit(NETWORK)
    explanation = model.explain_link(*pair)
    matrix = NETWORK.to_scipy().toarray() * model.details()["beta"]
    for length in (1, 2, 3):
        term = get_contributions(explanation).get(f"walks of length {length}", 0)
        assert term == pytest.approx(np.linalg.matrix_power(matrix, length)[pair], rel=1e-4)
    paths = [tuple(path) for path in nx.all_simple_paths(GRAPH, *pair, cutoff=3) if len(path) == 4]
    assert sorted(explanation.paths) == sorted(paths)


def test_lpcm_terms_match_its_tables():
    covariates = pd.DataFrame({"club": [club for _, club in GRAPH.nodes("club")], "age": np.arange(34) / 2})
    settings = {"dim": 2, "clusters": 1, "starts": 2, "max_steps": 40, "degree_effects": True}
    model = lp.create("lpcm", **settings).fit(lp.Network(GRAPH.edges, GRAPH, covariates=covariates))
    estimates = model.coefficient_table().set_index("term").estimate
    nodes = model.node_table().loc[[1, 4]]
    expected = {
        "intercept": estimates["intercept"],
        "distance": -np.linalg.norm(np.diff(nodes[["z1", "z2"]], axis=0)),
        "sociality of 1": nodes.sociality[1],
        "sociality of 4": nodes.sociality[4],
        "same:club": estimates["same:club"],
        "difference:age": estimates["difference:age"] * 1.5,
    }
    expected["uncertainty"] = float(model.score([(1, 4)])) - sum(expected.values())
    assert get_contributions(model.explain_link(4, 1)) == pytest.approx(expected, abs=1e-4)


def test_bipartite_evidence_is_a_path():
    model = lp.create("katz").fit(lp.Network([("a", "x"), ("b", "x"), ("b", "y"), ("c", "z")], bipartite=True))
    phrases = model.format_evidence([("a", "y"), ("y", "a"), ("a", "z"), ("a", "b")])
    assert phrases[0].startswith("walks of length 3 +")
    assert [phrase.split("; ")[-1] for phrase in phrases] == [
        "the path a - x - b - y",
        "the path y - b - x - a",
        "no path of length 2 or 3",
        "within one side of the bipartite network",
    ]
    with pytest.raises(lp.LinkprobError, match="within one side"):
        model.explain_link("a", "b")


def test_model_without_terms_gives_only_the_structure():
    network = lp.Network([("a", "b"), ("b", "c")], directed=True)
    model = lp.create("gcn", dim=2, trainer={"max_epochs": 1}).fit(network)
    assert model.format_evidence([("b", "a"), ("a", "c"), ("a", "b")]) == [
        "reverses the edge a → b; no path of length 2 or 3",
        "both are linked to b",
        "already an edge; no path of length 2 or 3",
    ]
    assert model.format_evidence([]) == []
    with pytest.raises(lp.LinkprobError, match="GCN cannot split its scores"):
        model.explain_link("a", "c")


def test_printed_explanation_is_short_and_has_no_control_character():
    edges = [(end, f"\x1b[2J{index}") for end in "ab" for index in range(500)]
    explanation = lp.create("common_neighbors").fit(lp.Network(edges)).explain_link("a", "b")
    assert len(explanation.table) == 500
    assert len(repr(explanation).splitlines()) == 15
    assert "\x1b" not in repr(explanation)
