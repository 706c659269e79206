import numpy as np
import torch
from lpcm_helpers import create_generator, fit_lpcm

from linkprob.data import simulate
from linkprob.prediction.svm import mapping
from linkprob.prediction.svm.sampling import sample_training_pairs


def test_out_of_fold_features_come_from_a_fit_without_either_direction_of_the_pair(monkeypatch):
    network = simulate.latent_clusters(20, directed=True).network
    lpcm = fit_lpcm(network, clusters=2, starts=1, max_steps=20)
    sample = sample_training_pairs(network, 5000, np.random.default_rng(0))
    fold_networks = []
    fit_batch = mapping.fit_batch

    def record_networks(networks, *arguments):
        fold_networks.extend(networks)
        return fit_batch(networks, *arguments)

    def map_to_fold_index(posterior, covariate_encoder, network, pairs):
        return torch.full((pairs.shape[1], 13), float(next(fold_indices)))

    fold_indices = iter(range(3))
    monkeypatch.setattr(mapping, "fit_batch", record_networks)
    monkeypatch.setattr(mapping, "map_pairs", map_to_fold_index)
    config = lpcm.build_fit_config(network)
    (features,) = mapping.map_pairs_out_of_fold([network], [sample], lpcm.posterior, 3, config, create_generator())
    assert len(fold_networks) == 3
    for fold, fold_network in enumerate(fold_networks):
        pairs = sample.pairs[:, features[:, 0] == fold]
        expected_ids = network.space.encode(torch.cat([pairs, pairs.flip(0)], 1)).unique()
        assert torch.equal(fold_network.unknown_ids, expected_ids)
        assert not torch.isin(fold_network.edge_ids, expected_ids).any()
