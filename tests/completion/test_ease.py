from completion_helpers import assert_scores_match, fit_per_entity, for_each_seed, make_random_links
from sklearn.linear_model import Ridge

import linkprob as lp
from linkprob.completion import ease


@for_each_seed
def test_scores_match_ridge_regression(seed):
    links = make_random_links(seed)
    model = lp.create("ease", penalty=3).fit(lp.LinkSet(links))
    get_estimator_and_row = fit_per_entity(links, model.entities, lambda: Ridge(3, fit_intercept=False))
    assert_scores_match(model, lambda *pair: Ridge.predict(*get_estimator_and_row(*pair))[0], seed, 1e-3)


def test_the_most_frequent_entities_choose_the_penalty(links, monkeypatch):
    monkeypatch.setattr(ease, "MAX_TRIAL_ENTITY_COUNT", 20)
    matrix_sizes = []
    compute_weights = ease.compute_ease_weights

    def record_size(incidence, *args):
        matrix_sizes.append(incidence.shape[1])
        return compute_weights(incidence, *args)

    monkeypatch.setattr(ease, "compute_ease_weights", record_size)
    lp.create("ease").fit(links)
    assert set(matrix_sizes[:-1]) == {20}
    assert matrix_sizes[-1] == len(links.entities)


def test_scores_match_ridge_regression_with_fewer_links_than_entities():
    links = make_random_links(0, 30, 10)
    model = lp.create("ease", penalty=3).fit(lp.LinkSet(links))
    assert len(links) < model.entity_count
    get_estimator_and_row = fit_per_entity(links, model.entities, lambda: Ridge(3, fit_intercept=False))
    assert_scores_match(model, lambda *pair: Ridge.predict(*get_estimator_and_row(*pair))[0], 0, 1e-3)
