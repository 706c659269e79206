from itertools import combinations, permutations

import pytest
import torch
from completion_helpers import make_random_links

import linkprob as lp
from linkprob.completion.beam import normalize_scores


def test_members_of_one_link_are_listed_together():
    links = lp.LinkSet([list("abc")] * 5 + [list("ade")] * 3 + [list("fg")])
    table = lp.create("cgraph").fit(links).complete(["a"], 1, missing=2)
    assert [set(members) for members in table.entity] == [set("bc")]


def test_a_set_sums_the_probabilities_of_its_orders():
    model = lp.create("naive_bayes", strength=1).fit(lp.LinkSet(make_random_links(0, entity_count=7)))

    def compute_probability(given, entity):
        return float(model.score([given]).softmax(1)[0, model.entities.index(entity)])

    expected = {
        frozenset(pair): sum(
            compute_probability([0], first) * compute_probability([0, first], second)
            for first, second in permutations(pair)
        )
        for pair in combinations(range(1, 7), 2)
    }
    table = model.complete([0], k=100, missing=2)
    probabilities = dict(zip(map(frozenset, table.entity), torch.tensor(table.score).exp().tolist(), strict=True))
    assert probabilities == pytest.approx(expected, rel=1e-4)


def test_too_many_missing_members_give_no_row():
    assert lp.create("cgraph").fit(lp.LinkSet([list("abc")])).complete(["a"], missing=4).empty


@pytest.mark.parametrize("log_scores", [False, True])
def test_an_infinite_score_is_the_best_candidate(log_scores):
    probabilities = normalize_scores(torch.tensor([[1.0, torch.inf, -torch.inf]]), log_scores).exp()
    assert probabilities[0].tolist() == pytest.approx([0, 1, 0], abs=0.01)
