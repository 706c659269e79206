import numpy as np
import pytest
import torch
from completion_helpers import assert_scores_match, encode_one_hot, fit_per_entity, for_each_seed, make_random_links
from sklearn.linear_model import LogisticRegression

import linkprob as lp
from linkprob.completion.logistic import model as logistic
from linkprob.completion.logistic import training_data
from linkprob.data import simulate
from linkprob.ops import device


def create_estimator():
    return LogisticRegression(alpha=1 / 2, tol=1e-8, max_iter=1000)


@for_each_seed
def test_scores_match_scikit_learn(seed):
    links = make_random_links(seed)
    model = lp.create("logistic", C=2, tolerance=1e-6).fit(lp.LinkSet(links))
    get_estimator_and_row = fit_per_entity(links, model.entities, create_estimator)
    assert_scores_match(
        model, lambda *pair: LogisticRegression.decision_function(*get_estimator_and_row(*pair))[0], seed, 5e-3
    )


@pytest.mark.parametrize("dense_speedup", [1, 18, 10**9], ids=["sparse", "mixed", "dense"])
def test_cooccurring_pairs_match_scikit_learn_in_each_layout(dense_speedup, monkeypatch):
    monkeypatch.setattr(training_data, "DENSE_SPEEDUP", dense_speedup)
    monkeypatch.setattr(device, "CPU_CHUNK_SIZE", 20_000)
    links = simulate.teams(300, 400, seed=1)
    model = lp.create("logistic", C=2, pairs_kept="cooccurring", tolerance=1e-6).fit(links)
    table = encode_one_hot(links, model.entities)
    partials = [link[1:] for link in list(links)[:40]]
    query_rows = encode_one_hot(partials, model.entities)
    scores = model.score(partials).cpu().numpy()
    for entity in range(0, len(model.entities), 25):
        is_feature = (table[:, entity] @ table > 0) & (np.arange(table.shape[1]) != entity)
        estimator = create_estimator().fit(table[:, is_feature], table[:, entity])
        is_candidate = query_rows[:, entity] == 0
        expected = estimator.decision_function(query_rows[is_candidate][:, is_feature])
        np.testing.assert_allclose(scores[is_candidate, entity], expected, atol=0.01)


def test_auto_keeps_only_cooccurring_pairs_on_many_entities(links, monkeypatch):
    monkeypatch.setattr(logistic, "MAX_AUTO_ALL_PAIRS_ENTITY_COUNT", 10)
    model = lp.create("logistic", C=1).fit(links)
    assert len(model.weights) == 2 * links.to_network().edge_count


def test_a_sample_of_the_entities_chooses_c_and_all_are_fitted(links, monkeypatch):
    monkeypatch.setattr(logistic, "MAX_TRIAL_COST", 2000)
    model = lp.create("logistic").fit(links)
    expected = lp.create("logistic", C=model.details()["C"]).fit(links)
    assert torch.equal(model.score([links[0]]), expected.score([links[0]]))


@pytest.mark.parametrize("limit", ["MAX_COST", "MAX_ALL_PAIRS_ENTITY_COUNT"])
def test_too_large_data_is_refused(limit, links, monkeypatch):
    monkeypatch.setattr(logistic, limit, 10)
    with pytest.raises(lp.LinkprobError, match="exceeds the limit of 10"):
        lp.create("logistic", pairs_kept="all").fit(links)
