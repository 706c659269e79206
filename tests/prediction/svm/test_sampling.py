import numpy as np
import pytest
import torch
from lpcm_helpers import SIMULATION

import linkprob as lp
from linkprob.prediction.svm.sampling import add_self_links, sample_training_pairs

NETWORK = lp.split(SIMULATION.network, "hidden_pairs")[0].train


def create_sample(max_pair_count):
    return sample_training_pairs(NETWORK, max_pair_count, np.random.default_rng(0))


@pytest.mark.parametrize("max_pair_count", [200, 5000])
def test_sample_holds_distinct_observed_pairs_with_their_labels(max_pair_count):
    sample = create_sample(max_pair_count)
    pair_ids = NETWORK.space.encode(sample.pairs)
    assert len(pair_ids.unique()) == min(max_pair_count, NETWORK.edge_count + NETWORK.non_link_count)
    assert not torch.isin(pair_ids, NETWORK.unknown_ids).any()
    np.testing.assert_array_equal(sample.labels, torch.isin(pair_ids, NETWORK.edge_ids))


@pytest.mark.parametrize("max_pair_count", [200, 5000])
def test_bias_corrects_the_odds_of_a_link(max_pair_count):
    sample = create_sample(max_pair_count)
    odds = sample.labels.sum() / (~sample.labels).sum() / np.exp(sample.log_odds_bias)
    assert odds == pytest.approx(NETWORK.edge_count / NETWORK.non_link_count, rel=0.02)


def test_self_links_are_labeled_as_links():
    sample = add_self_links(create_sample(5000), 60, np.random.default_rng(0))
    assert sample.labels[(sample.pairs[0] == sample.pairs[1]).numpy()].tolist() == [True] * 60
