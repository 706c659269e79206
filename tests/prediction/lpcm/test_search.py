import numpy as np
import pandas as pd
import pytest
import torch
from lpcm_helpers import fit_lpcm, list_non_links

import linkprob as lp
from linkprob.data import simulate
from linkprob.prediction.lpcm import search
from linkprob.prediction.lpcm.search import KDTree, search_tree
from linkprob.prediction.top_pairs import TopKPairs


def create_network(kind):
    rng = np.random.default_rng(0)
    base = simulate.latent_clusters(90, directed=kind == "directed").network
    if kind == "bipartite":
        edges = [(f"u{source}", f"i{target}") for source, target in base.edges]
        return lp.Network(edges, bipartite=True)
    if kind == "counts":
        covariates = pd.DataFrame({"age": rng.random(90), "group": np.arange(90) // 30}, index=base.nodes)
        return lp.Network(base.edges, base.nodes, weights=rng.integers(1, 4, base.edge_count), covariates=covariates)
    return base


SETTINGS = {
    "undirected": {},
    "directed": {"degree_effects": True, "dim": 3},
    "bipartite": {"degree_effects": "sender_receiver"},
    "counts": {"likelihood": "poisson", "dim": 1},
}


@pytest.fixture(scope="module", params=SETTINGS)
def network_and_model(request):
    network = create_network(request.param)
    return network, fit_lpcm(network, starts=2, max_steps=60, **SETTINGS[request.param])


def test_tree_search_finds_the_best_pairs(network_and_model, monkeypatch):
    monkeypatch.setattr(search, "BATCH_SIZE", 64)
    network, model = network_and_model
    expected = model.score_numbers(list_non_links(network)).topk(50).values
    np.testing.assert_allclose(model.missing_links(50).score, expected, atol=1e-5)


@torch.no_grad()
def test_bounds_are_not_below_any_score(network_and_model):
    network, model = network_and_model
    tree = KDTree(model.posterior, 0, model.covariate_encoder.compute_bounds())
    leaves = torch.randint(2**tree.depth, (2, 3000), generator=torch.Generator().manual_seed(0))
    pairs = tree.leaf_nodes[leaves]
    is_canonical = network.space.is_valid(pairs) & (network.space.canonicalize(pairs) == pairs).all(0)
    scores = model.posterior.predict_log_odds(pairs[None], model.covariate_encoder(pairs)[None])[0]
    for level in range(tree.depth):
        bounds = tree.compute_bounds(level, leaves >> (tree.depth - level))
        assert (bounds >= scores)[is_canonical].all()


@torch.no_grad()
def test_tree_search_skips_most_pairs(monkeypatch):
    monkeypatch.setattr(search, "BATCH_SIZE", 64)
    model = fit_lpcm(create_network("undirected"), starts=1, max_steps=60)
    scored_counts = []

    def score_pairs(pairs):
        scored_counts.append(pairs.shape[1])
        return model.score_numbers(pairs)

    tree = KDTree(model.posterior, 0, model.covariate_encoder.compute_bounds())
    search_tree(tree, score_pairs, TopKPairs(5, model.space, model.edge_ids))
    assert 0 < sum(scored_counts) < model.space.pair_count / 4
