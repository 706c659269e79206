"""`predict_neighbors` and the filters of `missing_links`, against scoring every pair."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

import linkprob as lp
from linkprob.errors import TooLargeError, UnknownNameError
from linkprob.prediction import heuristics, top_neighbors

NODES = [f"n{index}" for index in range(26)]
COVARIATES = pd.DataFrame({"kind": ["drug", "gene"] * 13, "age": range(26)}, NODES)
GENES = NODES[1::2]
KINDS = ["undirected", "directed", "bipartite"]
SETTINGS = {
    "resource_allocation": {},
    "jaccard": {},
    "preferential_attachment": {},
    "pagerank": {},
    "lpcm": {"dim": 3, "clusters": 1, "starts": 2, "max_steps": 40, "degree_effects": True},
    "gcn": {"dim": 8, "trainer": {"max_epochs": 1}},
}


@cache
def create_network(kind):
    rng = np.random.default_rng(0)
    pairs = rng.choice(NODES[:-2], (50, 2))  # the last two nodes have no edge
    if kind == "bipartite":
        pairs = np.column_stack([rng.choice(NODES[:10], 50), rng.choice(NODES[10:-2], 50)])
    return lp.Network(
        pairs[8:], NODES, pairs[:8], kind == "directed", bipartite=kind == "bipartite", covariates=COVARIATES
    )


@cache
def fit_model(name, kind):
    return lp.create(name, **SETTINGS[name]).fit(create_network(kind))


@cache
def score_all_pairs(model):
    """Return each valid pair in both orders, with the value by which the queries rank a pair that is no edge."""
    pairs = torch.cartesian_prod(*[torch.arange(len(NODES), device=model.device)] * 2).T
    pairs = pairs[:, model.space.is_valid(pairs)]
    scores = model.score_numbers(pairs)
    values = model.compute_missing_probabilities(pairs, scores) if model.gives_probabilities else scores
    table = model.build_pair_table(pairs, scores).assign(
        value=values.tolist(), pair_id=model.space.encode(pairs).tolist()
    )
    return table.assign(is_edge=table.pair_id.isin(model.edge_ids.tolist()))


def draw_filters(seed):
    """Return arguments, and the allowed (source, target) pairs."""
    rng = np.random.default_rng(seed)
    nodes = rng.choice(NODES, 9, replace=False).tolist()
    lists = [rng.choice(NODES, rng.integers(20)).tolist() for _ in nodes]
    arguments, is_allowed = [
        ({"nodes": NODES}, lambda source, target: True),
        (
            {"nodes": {"age": {"max": 12}}, "candidates": {"kind": "gene"}, "exclude": ["n3"]},
            lambda source, target: source in NODES[:13] and target in GENES and target != "n3",
        ),
        (
            {"nodes": nodes, "candidates": lists, "exclude": ["n3"]},
            lambda source, target: source in nodes and target in lists[nodes.index(source)] and target != "n3",
        ),
        (
            {"nodes": nodes, "exclude": lists},
            lambda source, target: source in nodes and target not in lists[nodes.index(source)],
        ),
    ][seed]
    return arguments, {(source, target) for source in NODES for target in NODES if is_allowed(source, target)}


def select_pairs(table, pairs):
    return table[[pair in pairs for pair in zip(table.source, table.target, strict=True)]]


def check_rows(table, expected_table, expected_values):
    """Tied pairs are interchangeable, so compare the values, and check that each row is allowed and has its score."""
    values = table.probability if "probability" in table else table.score
    np.testing.assert_allclose(values, expected_values, atol=2e-5, rtol=1e-5)
    merged = table.merge(expected_table, on=["source", "target"], validate="one_to_one")
    assert len(merged) == len(table)
    np.testing.assert_allclose(merged.score_x, merged.score_y, atol=2e-5, rtol=1e-5)
    return merged


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", SETTINGS)
def test_filtered_queries_return_the_exact_top_k(name, kind, monkeypatch):
    model = fit_model(name, kind)
    monkeypatch.setattr(type(model), "_max_scanned_pairs_per_node", 1)
    for seed in range(4):
        arguments, allowed_pairs = draw_filters(seed)
        allowed = select_pairs(score_all_pairs(model), allowed_pairs).query("~is_edge")
        allowed = allowed.sort_values("value", ascending=False)
        table = model.predict_neighbors(3, **arguments)
        assert table["rank"].tolist() == (table.groupby("source").cumcount() + 1).tolist()
        expected = allowed.groupby("source").head(3).sort_values("source", kind="stable")
        check_rows(table.sort_values("source", kind="stable"), allowed, expected.value)
        k = 500 if seed == 1 else 7
        merged = check_rows(model.missing_links(k, **arguments), allowed, allowed.drop_duplicates("pair_id").value[:k])
        assert merged.pair_id.is_unique


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["jaccard", "preferential_attachment", "pagerank", "lpcm"])
def test_filters_apply_to_both_ends_without_sources(name, kind, monkeypatch):
    model = fit_model(name, kind)
    monkeypatch.setattr(type(model), "_max_scanned_pairs_per_node", 1)
    nodes = set(GENES) - {"n3"}
    allowed = score_all_pairs(model).query("~is_edge")
    allowed = allowed[allowed.source.isin(nodes) & allowed.target.isin(nodes)]
    table = model.missing_links(6, candidates={"kind": "gene"}, exclude="n3")
    check_rows(table, allowed, allowed.drop_duplicates("pair_id").value.nlargest(6))


def test_candidates_of_one_side_leave_the_other_side_unrestricted():
    model = fit_model("pagerank", "bipartite")
    table = model.missing_links(100, candidates=["n12"])
    assert set(table.target) == {"n12"}
    assert set(table.source) == set(model.missing_links(100, node="n12").target)
    assert model.missing_links(candidates=[]).empty


@pytest.mark.parametrize("name", ["jaccard", "lpcm"])
def test_included_edges_are_ranked_by_score(name):
    model = fit_model(name, "directed")
    expected = score_all_pairs(model).sort_values(["source", "score"], ascending=[True, False])
    table = model.predict_neighbors(4, sorted(NODES), include_edges=True)
    column = "probability" if model.gives_probabilities else "score"
    assert check_rows(table, expected, expected.groupby("source").head(4)[column]).is_edge.any()


def test_chunks_and_the_pair_scan_give_the_same_table(monkeypatch):
    model = fit_model("resource_allocation", "undirected")
    expected = model.predict_neighbors(5)
    for module in (heuristics, top_neighbors):
        monkeypatch.setattr(module, "get_chunk_size", lambda device: 256)
    events = []
    pd.testing.assert_frame_equal(model.predict_neighbors(5, progress=events.append), expected)
    assert len(events) > 1
    monkeypatch.setattr(heuristics, "WALKS_PER_SCORED_PAIR", 0)
    pd.testing.assert_frame_equal(model.predict_neighbors(5), expected)


def test_covariates_and_sides_are_saved(tmp_path):
    model = fit_model("pagerank", "bipartite")
    model.save(tmp_path / "model.safetensors")
    table = lp.load(tmp_path / "model.safetensors").predict_neighbors(2, {"side": "target"}, {"kind": "gene"})
    assert set(table.source) == {node for node, is_target in zip(NODES, model.side, strict=True) if is_target}
    assert set(table.target) <= set(GENES)


@pytest.mark.parametrize("name", ["jaccard", "lpcm"])
@pytest.mark.parametrize("arguments", [{"k": 0}, {"nodes": []}, {"candidates": []}, {"exclude": NODES}])
def test_empty_result_has_its_columns(name, arguments):
    model = fit_model(name, "undirected")
    table = model.predict_neighbors(**arguments)
    assert table.empty
    assert list(table.columns[:4]) == ["source", "rank", "target", "score"]
    assert model.missing_links(**arguments).empty


def test_ignored_source_keeps_the_filters_aligned():
    model = fit_model("jaccard", "undirected")
    arguments = {"nodes": ["x", "n24"], "candidates": [["n1"], ["n2", "y"]]}
    assert model.predict_neighbors(**arguments, on_unknown="ignore").target.tolist() == ["n2"]
    with pytest.raises(UnknownNameError):
        model.predict_neighbors(**arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"node": "n0", "nodes": ["n1"]}, "either node or nodes"),
        ({"nodes": ["n1", "n1"]}, "must be distinct"),
        ({"candidates": [["n1"], ["n2"]]}, "one list of names"),
    ],
)
def test_missing_links_refuses_ambiguous_arguments(arguments, message):
    with pytest.raises(lp.LinkprobError, match=message):
        fit_model("jaccard", "undirected").missing_links(**arguments)


@pytest.mark.parametrize(
    ("name", "module", "limit"),
    [
        ("jaccard", heuristics, "MAX_WALK_COUNT"),
        ("jaccard", top_neighbors, "MAX_ROW_COUNT"),
        ("preferential_attachment", top_neighbors, "MAX_DENSE_CELL_COUNT"),
    ],
)
def test_query_past_a_limit_is_refused(name, module, limit, monkeypatch):
    monkeypatch.setattr(module, limit, 100)
    with pytest.raises(TooLargeError, match="exceeds the limit of 100"):
        fit_model(name, "undirected").predict_neighbors()
