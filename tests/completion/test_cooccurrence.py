import numpy as np
from completion_helpers import assert_scores_match, encode_one_hot, for_each_seed, make_random_links

import linkprob as lp
from linkprob.completion import cooccurrence


@for_each_seed
def test_counting_sums_pair_counts(seed):
    links = make_random_links(seed)

    def compute_score(query, entity):
        return sum({entity, member} <= link for link in links for member in query)

    assert_scores_match(lp.create("counting").fit(lp.LinkSet(links)), compute_score, seed)


@for_each_seed
def test_blocks_add_up_to_the_dense_product(seed, monkeypatch):
    monkeypatch.setattr(cooccurrence, "BLOCK_PAIR_COUNT", 1)
    links = lp.LinkSet(make_random_links(seed))
    weights = np.random.default_rng(seed).random(len(links))
    table = encode_one_hot(links, links.entities)
    expected = table.T @ (table * weights[:, None])
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(cooccurrence.compute_cooccurrence(links, weights).toarray(), expected, rtol=1e-5)
