from itertools import combinations, product

import numpy as np
import pytest
import torch
from completion_helpers import assert_scores_match, make_random_links
from scipy.special import digamma

import linkprob as lp
from linkprob.completion.ebs.loglinear import compute_expected_counts
from linkprob.completion.ebs.prior import fit_prior
from linkprob.completion.hidden_members import rank_hidden_members
from linkprob.experiments.link_completion import simlink_split


def compute_loglinear_count(links, itemset):
    """The last cell of the model with all two-way interactions, by plain iterative proportional fitting."""
    observed = np.zeros([2] * len(itemset))
    for link in links:
        observed[tuple(int(entity in link) for entity in itemset)] += 1
    table = np.ones_like(observed)
    for _, margin_axes in product(range(60), combinations(range(len(itemset)), min(len(itemset) - 1, 2))):
        summed_axes = tuple(set(range(len(itemset))) - set(margin_axes))
        table *= observed.sum(summed_axes, keepdims=True) / table.sum(summed_axes, keepdims=True).clip(1e-300)
    return table.flat[-1]


@pytest.mark.parametrize("rank_by", ["ratio", "count"])
def test_scores_match_the_formula(rank_by):
    links = make_random_links(0, 8, 300)
    model = lp.create("ebs", rank_by=rank_by).fit(lp.LinkSet(links))

    def compute_score(query, entity):
        alpha, beta = model.details()["priors"][str(len(query) + 1)]
        observed_count = sum(query | {entity} <= link for link in links)
        expected_count = compute_loglinear_count(links, [*query, entity])
        if rank_by == "ratio":
            return np.exp(digamma(alpha + observed_count)) / (beta + expected_count)
        return expected_count * (alpha + observed_count) / (beta + expected_count)

    assert_scores_match(model, compute_score, 0, 5e-3)


def test_a_long_query_is_truncated_to_its_rarest_members():
    model = lp.create("ebs", max_size=3).fit(lp.LinkSet(make_random_links(0, 8, 300)))
    scores = model.score([model.entities[4:], model.entities[6:]])
    assert torch.equal(scores[0, :4], scores[1, :4])


def test_independent_entities_have_the_product_as_expected_count():
    expected_counts = compute_expected_counts(torch.full((6, 1), 500.0), torch.full((15, 1), 250.0), 1000)
    assert float(expected_counts) == pytest.approx(1000 / 64)


def test_a_planted_prior_is_recovered():
    rng = np.random.default_rng(0)
    expected_counts = rng.uniform(0.2, 5, 20_000)
    counts = rng.poisson(expected_counts * rng.gamma(2, 1 / 3, len(expected_counts)))
    is_observed = counts > 0
    prior = fit_prior(counts[is_observed], expected_counts[is_observed], np.ones(is_observed.sum()))
    assert tuple(prior) == pytest.approx((2, 3), rel=0.15)


def test_ebs_finds_the_triples_that_pair_counts_miss():
    split = simlink_split()

    def compute_hit_rate(name):
        ranks, _ = rank_hidden_members(lp.create(name).fit(split.train), split)
        return ranks.compute_hits(1).mean()

    assert compute_hit_rate("ebs") >= 0.9
    assert compute_hit_rate("counting") < 0.2
