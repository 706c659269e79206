from collections import Counter
from itertools import combinations

import pytest
from completion_helpers import assert_scores_match, for_each_seed, make_random_links

import linkprob as lp


@for_each_seed
def test_popular_counts_links(seed):
    links = make_random_links(seed)
    model = lp.create("popular").fit(lp.LinkSet(links))
    assert_scores_match(model, lambda query, entity: sum(entity in link for link in links), seed)


@pytest.mark.parametrize("seed", [0, 2**63 - 1])
def test_random_is_uniform(seed):
    model = lp.create("random", seed=seed).fit(lp.LinkSet([range(60)]))
    top_counts = Counter(model.complete_many(list(combinations(range(60), 2)), 1).entity)
    assert len(top_counts) == 60
    assert max(top_counts.values()) < 70
