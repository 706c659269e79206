"""Data and small fits for the tests of the LPCM and its SVM."""

from functools import cache
from unittest.mock import patch

import numpy as np
import torch

import linkprob as lp
from linkprob.data import simulate
from linkprob.prediction.lpcm import procedure

SIMULATION = simulate.latent_clusters(seed=1)
FIXED_SETTINGS = {"dim": 2, "degree_effects": False, "clusters": 6, "starts": 4, "device": "cpu"}


def fit_lpcm(network=SIMULATION.network, **settings):
    return lp.create("lpcm", **{**FIXED_SETTINGS, **settings}).fit(network)


@cache
def get_fitted_lpcm():
    """Return a shared fit with one start, which no test may change."""
    return fit_lpcm(starts=1)


def fit_svm(network=SIMULATION.network, **settings):
    """Its LPCM gets two starts, which are no setting of lpcm_svm."""
    with patch.object(procedure, "MAX_AUTO_START_COUNT", 2):
        return lp.create("lpcm_svm", **{"clusters": 6, "device": "cpu", **settings}).fit(network)


@cache
def get_fitted_svm():
    """Return a shared fit, which no test may change."""
    return fit_svm(C=20, width=20)


def create_generator():
    return torch.Generator().manual_seed(0)


def sample_eta(rng, offset, node_count):
    """Return the matrix of η for random positions in the plane."""
    positions = rng.normal(size=(node_count, 2))
    return offset - np.linalg.norm(positions[:, None] - positions, axis=2)


def list_non_links(network):
    return network.space.select_pairs_excluding(network.get_excluded_ids(), torch.arange(network.non_link_count))
