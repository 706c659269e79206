from itertools import permutations

import numpy as np
import pytest
import torch

import linkprob as lp
from linkprob.metrics.ranking import Ranks


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("values", [(0.0, 1.0, 2.0), (-np.inf, 0, np.inf)])
def test_ties_count_as_their_mean_over_all_orders(values, seed):
    scores = np.random.default_rng(seed).choice(values, size=6)
    orders = [sorted(order, key=lambda column: -scores[column]) for order in permutations(range(6))]
    expected = np.array([order.index(0) + 1 for order in orders])
    masked_scores = torch.tensor([[*scores, -np.inf, -np.inf]])
    ranks = Ranks.from_scores(masked_scores, torch.tensor([0])).with_candidate_counts(np.array([6]))
    assert ranks.compute_mean_ranks()[0] == pytest.approx(expected.mean())
    assert ranks.compute_reciprocal_ranks()[0] == pytest.approx((1 / expected).mean())
    assert ranks.compute_hits(3)[0] == pytest.approx((expected <= 3).mean())
    np.testing.assert_allclose(ranks.compute_hit_curve(), [(expected <= k).mean() for k in range(1, 7)], atol=1e-12)


def test_an_answer_at_negative_infinity_ranks_last():
    ranks = Ranks.from_scores(torch.tensor([[-np.inf, 0, 1]]), torch.tensor([0]))
    assert ranks.compute_hit_curve().tolist() == [0, 0, 1]


def test_list_length_is_the_quantile_of_the_ranks():
    ranks = Ranks.from_scores(-torch.arange(10.0).expand(10, -1), torch.arange(10))
    assert [ranks.compute_list_length(hit_rate) for hit_rate in (0.1, 0.5, 0.85, 1)] == [1, 5, 9, 10]


@pytest.mark.parametrize("column", [0, 2])
def test_nan_is_refused(column):
    scores = torch.zeros(1, 3)
    scores[0, column] = torch.nan
    with pytest.raises(lp.LinkprobError, match="NaN in 1 of 3"):
        Ranks.from_scores(scores, torch.tensor([0]))


def test_a_missing_answer_is_refused():
    with pytest.raises(lp.LinkprobError, match="a row for each"):
        Ranks.from_scores(torch.zeros(2, 3), torch.tensor([0]))
