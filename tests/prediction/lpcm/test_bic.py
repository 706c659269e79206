import numpy as np
import pytest
import torch
from lpcm_helpers import create_generator

import linkprob as lp
from linkprob.data import simulate
from linkprob.prediction.lpcm import bic
from linkprob.prediction.lpcm.fit import fit_batch


@pytest.fixture(scope="module")
def pilot():
    network = simulate.latent_clusters(180).network
    config = lp.create("lpcm", degree_effects=False, tolerance=0.005, device="cpu").build_fit_config(network)
    return fit_batch([network], 2, [1], config, create_generator())


@pytest.mark.parametrize(("seed", "sampled_node_count"), [(0, 180), (1, 180), (2, 120)])
def test_bic_has_one_minimum_at_the_true_group_count(pilot, seed, sampled_node_count, monkeypatch):
    monkeypatch.setattr(bic, "MAX_SAMPLED_NODE_COUNT", sampled_node_count)
    candidates = bic.evaluate_group_counts(pilot, range(1, 11), torch.Generator().manual_seed(seed))
    assert [candidate.clusters for candidate in candidates] == list(range(1, 11))
    assert np.sign(np.diff([candidate.bic for candidate in candidates])).tolist() == [-1] * 5 + [1] * 4
