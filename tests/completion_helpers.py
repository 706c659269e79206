"""Small random link sets and brute-force comparisons for the completers' tests."""

import numpy as np
import pytest

for_each_seed = pytest.mark.parametrize("seed", range(3))


def make_random_links(seed, entity_count=12, link_count=80):
    """Sets of one to five integers."""
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.full(entity_count, 3.0))
    return [set(rng.choice(entity_count, rng.integers(1, 6), False, weights).tolist()) for _ in range(link_count)]


def assert_scores_match(model, compute_score, seed, tolerance=1e-5):
    """Compare the model with compute_score(query, candidate) on random queries of one to four members."""
    rng = np.random.default_rng(seed)
    queries = [set(rng.choice(model.entities, size, False).tolist()) for size in [1, 2, 3, 4] * 2]
    expected = [
        [-np.inf if entity in query else compute_score(query, entity) for entity in model.entities] for query in queries
    ]
    np.testing.assert_allclose(model.score(queries).cpu(), expected, rtol=tolerance, atol=tolerance)


def encode_one_hot(links, entities):
    return np.array([[entity in link for entity in entities] for link in links], dtype=float)


def fit_per_entity(links, entities, create_estimator):
    """Fit a scikit-learn estimator for each entity on all the others.

    Returns a function from (query, candidate) to (the candidate's estimator, the query's feature row).
    """
    table = encode_one_hot(links, entities)
    estimators = {
        entity: create_estimator().fit(np.delete(table, column, 1), table[:, column])
        for column, entity in enumerate(entities)
    }

    def get_estimator_and_row(query, candidate):
        return estimators[candidate], encode_one_hot([query], [entity for entity in entities if entity != candidate])

    return get_estimator_and_row
