"""Fitting the features of `stack` to the whole network and to each fold."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.data.network import Network
from linkprob.prediction.lpcm import LPCM
from linkprob.prediction.lpcm.fit import fit_batch
from linkprob.prediction.lpcm.warm_start import extend_posterior
from linkprob.prediction.stack.features import FeatureSet, FitContext
from linkprob.prediction.stack.graph import Graph
from linkprob.prediction.stack.node_content import encode_node_content
from linkprob.serialization.checkpoint import Checkpoint
from linkprob.training.progress import ProgressCallback

# The ranker gains nothing from an LPCM that has converged.
LPCM_LAYOUT_STEP_COUNT = 30
LPCM_STEP_COUNT = 40
LPCM_WARM_STEP_COUNT = 10
LPCM_LEARNING_RATE = 0.1


class FeatureSettings(NamedTuple):
    """The settings of `Stack` of these names, with "auto" resolved."""

    dim: int
    clusters: int
    walk_steps: int
    sketch_size: int
    spectral_rank: int
    component_count: int


class PreviousFeatures(NamedTuple):
    """An earlier fit's features, and Tensor[node_count] with each node's index in them, or -1 for a new node."""

    features: FeatureSet
    node_indices: Tensor


def fit_feature_sets(
    networks: Sequence[Network],
    settings: FeatureSettings,
    generator: torch.Generator,
    progress: ProgressCallback,
    checkpoint: Checkpoint | None,
    previous: PreviousFeatures | None = None,
) -> Iterator[FeatureSet]:
    """Yield a feature set for each of `networks`, which sees the edges of that network alone.

    Args:
        networks: The whole network, and then any folds of it.
        previous: Where the LPCM starts, if there is no fold. It has seen the edges that a fold hides.
    """
    device = generator.device
    lpcm = LPCM(
        degree_effects=True,
        membership_covariates=[],
        learning_rate=LPCM_LEARNING_RATE,
        max_steps=LPCM_STEP_COUNT,
        device=device,
    )
    config = lpcm.build_fit_config(networks[0])._replace(layout_step_count=LPCM_LAYOUT_STEP_COUNT, min_pool_size=1)
    initial_values = None
    if previous is not None:
        config = config._replace(max_steps=LPCM_WARM_STEP_COUNT)
        features, node_indices = previous
        terms = (features.covariate_encoder.terms, config.covariate_encoder.terms)
        initial_values = extend_posterior(features.posterior, node_indices, networks[0], *terms)
    cluster_counts = [settings.clusters] * len(networks)
    posterior = fit_batch(
        networks, settings.dim, cluster_counts, config, generator, progress, checkpoint, initial_values=initial_values
    ).posterior
    content = encode_node_content(networks[0], settings.component_count, generator)
    for index, network in enumerate(networks):
        context = FitContext(
            network=network,
            graph=Graph.from_network(network, device),
            content=content,
            walk_steps=settings.walk_steps,
            sketch_size=settings.sketch_size,
            spectral_rank=settings.spectral_rank,
            generator=generator,
        )
        yield FeatureSet().fit(context, posterior.select_fits(index), config.covariate_encoder)
