import numpy as np
import pytest

from linkprob.data import simulate


def test_latent_clusters_have_the_papers_density():
    densities = [simulate.latent_clusters(seed=seed).network.density for seed in range(30)]
    assert np.mean(densities) == pytest.approx(0.11, abs=0.004)


def test_latent_clusters_have_the_requested_degree():
    assert simulate.latent_clusters(2000, mean_degree=8).network.edge_count == pytest.approx(8000, rel=0.05)


def test_teams_have_the_requested_size():
    assert simulate.teams(3000, 9000, mean_size=15).sizes.mean() == pytest.approx(15, rel=0.05)
