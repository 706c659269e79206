import numpy as np
from completion_helpers import assert_scores_match, fit_per_entity, for_each_seed, make_random_links
from sklearn.naive_bayes import BernoulliNB

import linkprob as lp
from linkprob.ops import device


@for_each_seed
def test_laplace_smoothing_matches_scikit_learn(seed, monkeypatch):
    monkeypatch.setattr(device, "CPU_CHUNK_SIZE", 50)
    links = make_random_links(seed)
    model = lp.create("naive_bayes", smoothing="laplace", strength=2).fit(lp.LinkSet(links))
    get_estimator_and_row = fit_per_entity(links, model.entities, BernoulliNB)

    def compute_log_odds(query, entity):
        estimator, row = get_estimator_and_row(query, entity)
        return np.diff(estimator.predict_log_proba(row)).item()

    assert_scores_match(model, compute_log_odds, seed, 1e-4)
