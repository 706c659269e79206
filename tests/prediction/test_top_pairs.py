import pytest
import torch

from linkprob.data.pairs import PairSpace
from linkprob.prediction.top_pairs import TopKPairs

SPACE = PairSpace(10, directed=False)


@pytest.mark.parametrize("k", [0, 5, 100])
def test_overlapping_updates_select_the_best_pairs_that_are_not_excluded(k):
    generator = torch.Generator().manual_seed(k)
    scores = torch.rand(SPACE.pair_count, generator=generator)
    best = TopKPairs(k, SPACE, excluded_ids=torch.arange(0, SPACE.pair_count, 3))
    for pair_ids in torch.randperm(SPACE.pair_count, generator=generator).split(7):
        best.update(SPACE.decode(pair_ids), scores[pair_ids])
        best.update(SPACE.decode(pair_ids).flip(0), scores[pair_ids])
    expected_ids = [pair_id for pair_id in scores.argsort(descending=True).tolist() if pair_id % 3][:k]
    assert SPACE.encode(best.pairs).tolist() == expected_ids
    assert torch.equal(best.scores, scores[expected_ids])


def test_earlier_pair_wins_a_tie_and_self_pairs_are_ignored():
    best = TopKPairs(1, SPACE, excluded_ids=torch.empty(0, dtype=torch.int64))
    best.update(torch.tensor([[2, 4], [2, 5]]), torch.tensor([9.0, 1.0]))
    best.update(torch.tensor([[0], [1]]), torch.tensor([1.0]))
    assert best.pairs.T.tolist() == [[4, 5]]
    assert best.threshold == 1
