from functools import cache

import pytest
import torch

import linkprob as lp
from linkprob.completion import sparse_terms
from linkprob.data import simulate

LINKS = lp.LinkSet([*simulate.teams(120, 80), ["lab0-0"], ["lab0-3"], []])
QUERIES = [[], ["lab0-0"], ["lab0-0", "lab0-3"], *(link[1:] for link in list(LINKS)[:40])]
ENTITIES = LINKS.entities
MODELS = {
    "popular": {},
    "history": {},
    "nearest_neighbor": {},
    "logistic": {"C": 1, "pairs_kept": "cooccurring"},
    "bayes_net": {"strength": 1, "candidates": 3, "passes": 1},
    "ebs": {"max_size": 4},
    "ebs by count": {"max_size": 4, "rank_by": "count"},
}
FILTERS = {
    "none": {},
    "shared": {"candidates": ENTITIES[::3], "exclude": ENTITIES[:9]},
    "own candidates": {"candidates": [ENTITIES[index : index + 4 + index % 9] for index in range(len(QUERIES))]},
    "own exclusions": {"exclude": [ENTITIES[: index + 1] for index in range(len(QUERIES))]},
}


@cache
def fit_model(name):
    return lp.create(name.split()[0], **MODELS[name]).fit(LINKS)


@pytest.mark.parametrize("filter_name", FILTERS)
@pytest.mark.parametrize("name", MODELS)
def test_the_sparse_search_equals_sorting_all_scores(name, filter_name, monkeypatch):
    monkeypatch.setattr(sparse_terms, "SORTING_SLOWDOWN", 0)
    model = fit_model(name)
    expected = model.score(QUERIES, **FILTERS[filter_name]).sort(descending=True, stable=True)
    top = model.find_topk(model.encode(QUERIES, **FILTERS[filter_name]), 7)
    torch.testing.assert_close(top.scores, expected.values[:, :7])
    is_listed = top.scores.isfinite()
    assert top.columns[is_listed].tolist() == expected.indices[:, :7][is_listed].tolist()
