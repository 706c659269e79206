from functools import cache

import networkx as nx
import numpy as np
import pytest

import linkprob as lp
from linkprob.errors import TooLargeError
from linkprob.prediction.stack import top_neighbors

NODE_COUNT = 160
SOURCES = [*range(0, NODE_COUNT, 5), 151, 153]


@cache
def fit_model(kind):
    """The last ten nodes form small components, or have no edge."""
    edges = [
        *nx.powerlaw_cluster_graph(150, 5 if kind == "bipartite" else 2, 0.5, seed=0).edges,
        (150, 151),
        (152, 153),
    ]
    if kind == "bipartite":
        edges = [sorted(edge, key=lambda node: node % 2) for edge in edges if sum(edge) % 2]
    network = lp.Network(
        edges, range(NODE_COUNT), [(156, 157)], directed=kind == "directed", bipartite=kind == "bipartite"
    )
    return lp.create("stack", folds=2, dim=2, clusters=1, walk_steps=8, member_count=1, max_steps=40).fit(network)


@pytest.fixture(params=["undirected", "directed", "bipartite"])
def model(request):
    return fit_model(request.param)


def list_pairs(model, table):
    return model.space.encode(model.encode(table)).tolist()


@pytest.mark.parametrize("exclude", [None, list(range(0, 60, 3))])
def test_nominated_targets_include_the_best(model, exclude, monkeypatch):
    expected = model.predict_neighbors(1, SOURCES, exclude=exclude)
    monkeypatch.setattr(model, "max_scanned_pairs", 0)
    monkeypatch.setattr(top_neighbors, "MIN_NOMINATION_COUNT", 12)
    monkeypatch.setattr(top_neighbors, "WIDE_SEARCH_FACTOR", 2)
    table = model.predict_neighbors(1, SOURCES, exclude=exclude)
    assert table.source.tolist() == SOURCES
    assert np.mean(table.score > expected.score - 1e-4) > 0.8
    np.testing.assert_allclose(table.score, model.score(table).cpu(), atol=1e-4)
    assert not table.target.isin(exclude or []).any()
    assert not set(list_pairs(model, table)) & set(model.edge_ids.tolist())


@pytest.mark.parametrize("shortlist_size", [300, 100_000], ids=["random_walks", "nomination"])
def test_filter_applies_before_the_shortlist_of_missing_links(model, shortlist_size, monkeypatch):
    arguments = {"nodes": range(60, NODE_COUNT), "candidates": range(40, 120)}
    expected_pairs = list_pairs(model, model.missing_links(10, **arguments))
    for name, value in {"max_scanned_pairs": 0, "shortlist_size": shortlist_size, "search_walks": 20_000}.items():
        monkeypatch.setattr(model, name, value)
    table = model.missing_links(10, **arguments)
    assert len(set(list_pairs(model, table)) & set(expected_pairs)) >= 7
    assert table.source.isin(arguments["nodes"]).all()
    assert table.target.isin(arguments["candidates"]).all()


def test_search_past_the_limit_is_refused(monkeypatch):
    model = fit_model("undirected")
    monkeypatch.setattr(model, "max_scanned_pairs", 0)
    monkeypatch.setattr(top_neighbors, "MAX_WALK_COST", 100)
    with pytest.raises(TooLargeError, match="source_count × edge_count"):
        model.predict_neighbors()


def test_explanation_has_each_feature_group_and_sums_to_the_score(model):
    source, target, score, probability = model.missing_links(1, exclude=156).astype(object).iloc[0]
    explanation = model.explain_link(source, target)
    groups = {name.partition(".")[0] for name in model.feature_names}
    assert set(explanation.table.group) == {"baseline", *groups}
    assert explanation.table.contribution.sum() == pytest.approx(score, abs=1e-4)
    assert explanation.probability == pytest.approx(probability, rel=1e-3)

    # The baseline is the same for all pairs, so the groups account for every difference between scores.
    first, second = (each.table.set_index("group").contribution for each in (explanation, model.explain_link(156, 157)))
    assert first["baseline"] == pytest.approx(second["baseline"], abs=1e-3)
    assert "prior" in second  # the pair is marked unknown
