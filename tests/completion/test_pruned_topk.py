import numpy as np
import pytest
import torch
from completion_helpers import for_each_seed, make_random_links

import linkprob as lp
from linkprob.completion import dense_row_sums, pruned_topk
from linkprob.data import simulate
from linkprob.ops import device
from linkprob.ops.topk import find_topk


def assert_lists_match_dense_scores(model, partials, k):
    table = model.complete_many(partials, k)
    scores = model.score(partials).cpu()
    np.testing.assert_allclose(table.score, scores.topk(k).values.flatten(), rtol=1e-5)
    columns = model.vocabulary.encode(table.entity.tolist())
    np.testing.assert_allclose(table.score, scores[table["query"].tolist(), columns], rtol=1e-5)


@pytest.mark.parametrize("name", ["counting", "cgraph"])
@pytest.mark.parametrize("mean_size", [3, 15, 40])
def test_pruned_search_is_exact(name, mean_size, monkeypatch):
    monkeypatch.setattr(dense_row_sums, "MAX_BLOCK_CELL_COUNT", 1_000_000)
    links = simulate.teams(30_000 // (mean_size + 10), 5000, mean_size, seed=3)
    assert_lists_match_dense_scores(lp.create(name).fit(links), [link[1:] for link in list(links)[:400]], 10)


@for_each_seed
@pytest.mark.parametrize("name", ["counting", "cgraph"])
def test_pruned_search_is_exact_in_small_chunks(name, seed, monkeypatch):
    monkeypatch.setattr(pruned_topk, "WIDE_HEAD_SIZE", 8)
    monkeypatch.setattr(pruned_topk, "MIN_TAIL_SIZE", 8)
    monkeypatch.setattr(dense_row_sums, "MIN_BLOCK_WIDTH", 3)
    monkeypatch.setattr(dense_row_sums, "MAX_BLOCK_CELL_COUNT", 50)
    monkeypatch.setattr(pruned_topk, "PRUNING_COST", 0)
    monkeypatch.setattr(device, "CPU_CHUNK_SIZE", 100)
    links = make_random_links(seed, 60, 400)
    model = lp.create(name).fit(lp.LinkSet(links))
    assert_lists_match_dense_scores(model, [[], *links[:40]], 4)


@for_each_seed
@pytest.mark.parametrize("min_group_entry_count", [0, 200, 10**9])
@pytest.mark.parametrize("pruning_cost", [0, 10**9])
def test_filtered_search_is_exact(seed, min_group_entry_count, pruning_cost, monkeypatch):
    monkeypatch.setattr(pruned_topk, "WIDE_HEAD_SIZE", 2)
    monkeypatch.setattr(pruned_topk, "MIN_TAIL_SIZE", 2)
    monkeypatch.setattr(dense_row_sums, "MIN_BLOCK_WIDTH", 3)
    monkeypatch.setattr(dense_row_sums, "MAX_BLOCK_CELL_COUNT", 300)
    monkeypatch.setattr(pruned_topk, "PRUNING_COST", pruning_cost)
    monkeypatch.setattr(pruned_topk, "MIN_GROUP_ENTRY_COUNT", min_group_entry_count)
    monkeypatch.setattr(device, "CPU_CHUNK_SIZE", 400)
    rng = np.random.default_rng(seed)
    links = make_random_links(seed, 60, 150)
    model = lp.create("counting").fit(lp.LinkSet(links))
    partials = [[], *links[:30]]

    def draw_names(size):
        return rng.permutation(model.entities)[:size].tolist()

    shared_lists = [draw_names(size) for size in (0, 3, 12, 40)]
    candidate_lists = [[*shared_lists, None, draw_names(20)][index] for index in rng.integers(6, size=31)]
    exclusion_lists = [model.entities[:size] for size in rng.choice([0, 2, 25, 58], 31)]
    scores = model.score(partials).tolist()
    for candidates, exclude in [
        *((names, None) for names in shared_lists),
        (None, exclusion_lists),
        (shared_lists[-1], exclusion_lists),
        (candidate_lists, draw_names(10)),
        (candidate_lists, exclusion_lists),
    ]:
        expected = []
        for query, row in enumerate(scores):
            allowed = candidate_lists[query] if candidates is candidate_lists else candidates
            excluded = exclusion_lists[query] if exclude is exclusion_lists else exclude
            allowed = set(model.entities if allowed is None else allowed) - {*(excluded or []), *partials[query]}
            entries = [[query, name, score] for name, score in zip(model.entities, row, strict=True) if name in allowed]
            expected += sorted(entries, key=lambda entry: -entry[2])[:4]
        table = model.complete_many(partials, 4, candidates=candidates, exclude=exclude)
        assert table[["query", "entity", "score"]].to_numpy().tolist() == expected


@for_each_seed
def test_the_lower_column_wins_a_tie(seed):
    scores = torch.randint(-3, 4, (5, 3000), generator=torch.Generator().manual_seed(seed)).float()
    assert torch.equal(find_topk(scores, 9).columns, scores.sort(dim=1, descending=True, stable=True).indices[:, :9])
