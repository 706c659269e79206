"""The latent-space features of training pairs and of queries."""

from collections.abc import Sequence

import torch
from torch import Tensor

from linkprob.data.network import Network
from linkprob.ops.segments import search_sorted_keys
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.alignment import find_procrustes_motion, move_posterior
from linkprob.prediction.lpcm.features import compute_latent_features
from linkprob.prediction.lpcm.fit import FitConfig, fit_batch
from linkprob.prediction.lpcm.posterior import Posterior
from linkprob.prediction.svm.kernel_svm import KernelSVM
from linkprob.prediction.svm.sampling import PairSample

# Knuth's multiplicative hash, without its poorly mixed low bits.
HASH_MULTIPLIER = 2654435761
HASH_SHIFT = 11


def map_pairs(posterior: Posterior, covariate_encoder: CovariateEncoder, network: Network, pairs: Tensor) -> Tensor:
    """Return Tensor[pair_count, 4 dim + 5] under the first fit, for `pairs` on the CPU in either order."""
    device = posterior.positions.mean.device
    covariates = covariate_encoder(network.space.canonicalize(pairs).to(device))
    return compute_latent_features(posterior, pairs.to(device), covariates)


def compute_decisions(
    svm: KernelSVM, posterior: Posterior, pairs: Tensor, covariates: Tensor, *, symmetric: bool
) -> Tensor:
    """Return Tensor[pair_count] of decision values under the first fit.

    Args:
        pairs: Tensor[2, pair_count].
        covariates: Tensor[term_count, pair_count].
        symmetric: Whether to average each pair's two orders.
    """
    decisions = []
    for ordered_pairs in [pairs, pairs.flip(0)] if symmetric else [pairs]:
        features = compute_latent_features(posterior, ordered_pairs, covariates)
        decisions.append(svm(features[:, : svm.feature_count]))
    return torch.stack(decisions).mean(0)


def _assign_folds(pairs: Tensor, node_count: int, fold_count: int) -> Tensor:
    """Return each pair's fold. Both directions of a pair share one, or each would leak the other's label."""
    lower_nodes, higher_nodes = pairs.sort(0).values
    return ((lower_nodes * node_count + higher_nodes) * HASH_MULTIPLIER >> HASH_SHIFT) % fold_count


def _mark_unknown(network: Network, pairs: Tensor) -> Network:
    pairs = pairs[:, network.space.is_valid(pairs)]
    edge_rows, is_edge = search_sorted_keys(network.edge_ids, network.space.encode(pairs))
    return network.drop_edges(edge_rows[is_edge].numpy(), pairs)


def map_pairs_out_of_fold(
    networks: Sequence[Network],
    samples: Sequence[PairSample],
    reference: Posterior,
    fold_count: int,
    config: FitConfig,
    generator: torch.Generator,
) -> list[Tensor]:
    """Map each training pair under a fit in which it is unknown.

    Args:
        reference: Has a fit for each network, which gives the dimension, the group count and the coordinate frame.

    Returns:
        For each network's sample, Tensor[pair_count, 4 dim + 5].
    """
    node_count = len(networks[0].vocabulary)
    assignments = [_assign_folds(sample.pairs, node_count, fold_count) for sample in samples]
    fold_networks = [
        _mark_unknown(network, sample.pairs[:, folds == fold])
        for network, sample, folds in zip(networks, samples, assignments, strict=True)
        for fold in range(fold_count)
    ]
    _, group_count, dim = reference.mixture.centers.shape
    posterior = fit_batch(fold_networks, dim, [group_count] * len(fold_networks), config, generator).posterior
    reference_positions = reference.positions.mean.repeat_interleave(fold_count, 0)
    move_posterior(posterior, find_procrustes_motion(posterior.positions.mean, reference_positions))

    sample_features = []
    for index, (network, sample, folds) in enumerate(zip(networks, samples, assignments, strict=True)):
        features = reference.positions.mean.new_empty(len(folds), 4 * dim + 5)
        for fold in range(fold_count):
            is_in_fold = folds == fold
            fold_posterior = posterior.select_fits(index * fold_count + fold)
            fold_features = map_pairs(fold_posterior, config.covariate_encoder, network, sample.pairs[:, is_in_fold])
            features[is_in_fold.to(features.device)] = fold_features
        sample_features.append(features)
    return sample_features
