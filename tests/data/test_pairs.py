import numpy as np
import pytest
import torch

from linkprob.data.pairs import PairSpace

pytestmark = pytest.mark.parametrize(
    "space",
    [PairSpace(9, False), PairSpace(9, True), PairSpace(9, False, torch.arange(9) % 3 == 0)],
    ids=["undirected", "directed", "bipartite"],
)


def test_ids_and_pairs_are_one_to_one(space):
    pair_ids = torch.arange(space.pair_count)
    pairs = space.decode(pair_ids)
    assert space.is_valid(pairs).all()
    assert pairs.unique(dim=1).shape[1] == space.pair_count
    assert torch.equal(space.encode(pairs), pair_ids)


@pytest.mark.parametrize("seed", range(3))
def test_full_sample_is_the_complement_of_the_excluded_ids(space, seed):
    rng = np.random.default_rng(seed)
    is_excluded = torch.tensor(rng.random(space.pair_count) < 0.4)
    pairs = space.sample_pairs_excluding(is_excluded.nonzero()[:, 0], 1000, rng)
    assert torch.equal(space.encode(pairs), (~is_excluded).nonzero()[:, 0])
