"""Sampling of the exact posterior, from the variational fit."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.data.network import Network
from linkprob.errors import TooLargeError
from linkprob.ops.device import get_chunk_size
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.alignment import find_procrustes_motion
from linkprob.prediction.lpcm.geometry import compute_squared_distances
from linkprob.prediction.lpcm.inference.coefficients import convert_coefficients
from linkprob.prediction.lpcm.inference.density import Parameters, PosteriorDensity
from linkprob.prediction.lpcm.inference.hamiltonian import HamiltonianSampler, Jump, MassMatrix
from linkprob.prediction.lpcm.inference.node_jumps import NodeJumps
from linkprob.prediction.lpcm.inference.posterior_sample import PosteriorSample, summarize_draws
from linkprob.prediction.lpcm.inference.relabeling import match_groups
from linkprob.prediction.lpcm.posterior import Posterior
from linkprob.validation import validate_integer

MAX_NODE_COUNT = 500  # each gradient visits every pair
MAX_CHAIN_COUNT = 64
MAX_STORED_VALUE_COUNT = 200_000_000
MIN_CHAIN_LENGTH = 4  # each half needs a variance
MIN_WARMUP_COUNT = 10
MAX_DISTANCE_COUNT = 5000  # in the diagnostics
DRAW_CHUNK_SIZE = 100


class SamplerConfig(NamedTuple):
    """The arguments of `LPCM.sample_posterior`."""

    draw_count: int
    chain_count: int
    warmup_count: int
    thinning: int


def validate_sampler_config(config: SamplerConfig, posterior: Posterior) -> None:
    """Refuse invalid settings, and a job past the limits."""
    validate_integer("chain_count", config.chain_count, maximum=MAX_CHAIN_COUNT)
    validate_integer("draw_count", config.draw_count, minimum=MIN_CHAIN_LENGTH * config.chain_count)
    validate_integer("warmup_count", config.warmup_count, minimum=MIN_WARMUP_COUNT)
    validate_integer("thinning", config.thinning)
    _, group_count, node_count = posterior.mixture.memberships.shape
    if node_count > MAX_NODE_COUNT:
        raise TooLargeError(
            f"sample_posterior visits every pair, and node_count={node_count:,} exceeds the limit of {MAX_NODE_COUNT}. "
            "coefficient_table gives intervals at any size."
        )
    max_draw_count = MAX_STORED_VALUE_COUNT // (node_count * (posterior.dim + group_count))
    if config.draw_count > max_draw_count:
        raise TooLargeError(
            f"draw_count={config.draw_count:,} exceeds the limit of {max_draw_count:,}. Raise thinning instead."
        )


@torch.inference_mode()  # lowers the overhead of each small operation
def run_chains(
    density: PosteriorDensity, config: SamplerConfig, generator: torch.Generator, jump: Jump | None = None
) -> tuple[Tensor, float]:
    """Return Tensor[chain_count, chain_length, parameter_count] of draws, and the acceptance rate.

    Each chain starts at a draw of the variational fit, whose precisions are the first masses.
    """
    variance = density.variance.flatten()[0]
    noise = torch.randn(
        config.chain_count, len(variance), generator=generator, dtype=variance.dtype, device=variance.device
    )
    _, dim, point_count = density.mean.points.shape
    blocks = [torch.diag(1 / variance[:point_count]), torch.diag(1 / variance[dim * point_count :])]
    state = density.mean.flatten() + variance.sqrt() * noise
    sampler = HamiltonianSampler(density, state, MassMatrix(blocks, [dim, 1]), generator)
    sampler.warm_up(config.warmup_count)
    return sampler.sample(math.ceil(config.draw_count / config.chain_count), config.thinning, jump)


def _align_draws(density: PosteriorDensity, draws: Tensor, posterior: Posterior) -> tuple[Parameters, Tensor]:
    """Return the draws in the frame and labels of `posterior`, and Tensor[draw_count, group_count, node_count]."""
    chunks = map(density.unflatten, draws.split(DRAW_CHUNK_SIZE))
    memberships = torch.cat([density.compute_group_log_joint(chunk).softmax(1) for chunk in chunks])
    mixture = posterior.mixture
    labels = match_groups(memberships, mixture.memberships[0, mixture.is_active[0, :, 0]])[..., None]
    parameters = density.unflatten(draws)
    points = torch.cat([parameters.positions, parameters.centers.take_along_dim(labels.mT, 2)], 2)
    aligned = parameters._replace(
        points=find_procrustes_motion(parameters.positions, posterior.positions.mean).apply(points),
        log_variances=parameters.log_variances.take_along_dim(labels, 1),
        logits=parameters.logits.take_along_dim(labels, 1),
    )
    return aligned, memberships.take_along_dim(labels, 1)


def sample_coefficients(
    posterior: Posterior, encoder: CovariateEncoder, network: Network, config: SamplerConfig, generator: torch.Generator
) -> Tensor:
    """Return Tensor[draw_count, count] with the link coefficients and then the membership prior's."""
    density = PosteriorDensity(posterior, encoder, network, generator)
    draws, _ = run_chains(density, config, generator)
    parameters, _ = _align_draws(density, draws.flatten(0, 1).clone(), posterior)
    return convert_coefficients(encoder, posterior.mixture, parameters.coefficients[..., 0], parameters.logits).values


def _summarize_distances(
    positions: Tensor, network: Network, chain_count: int, generator: torch.Generator
) -> pd.DataFrame:
    draw_count, dim, node_count = positions.shape
    pairs = torch.triu_indices(node_count, node_count, 1, device=positions.device)
    selected = torch.randperm(pairs.shape[1], generator=generator, device=positions.device)[:MAX_DISTANCE_COUNT]
    pairs = pairs[:, selected.sort().values]
    tables = []
    for chunk in pairs.split(max(get_chunk_size(positions.device) // (draw_count * dim), 1), 1):
        distances = compute_squared_distances(positions, chunk[None]).sqrt()
        tables.append(summarize_draws(distances.unflatten(0, (chain_count, -1))))
    names = pd.DataFrame(network.decode_pairs(pairs), columns=["source", "target"])
    return names.join(pd.concat(tables, ignore_index=True))


@torch.no_grad()
def sample_posterior(
    posterior: Posterior, encoder: CovariateEncoder, network: Network, config: SamplerConfig, generator: torch.Generator
) -> PosteriorSample:
    """Run Hamiltonian Monte Carlo from `posterior`, which has one fit to `network`."""
    density = PosteriorDensity(posterior, encoder, network, generator)
    jump = None if encoder.has_reciprocity else NodeJumps(density, network.degrees().numpy(), generator)
    draws, acceptance_rate = run_chains(density, config, generator, jump)
    parameters, memberships = _align_draws(density, draws.flatten(0, 1).clone(), posterior)
    coefficients = convert_coefficients(encoder, posterior.mixture, parameters.coefficients[..., 0], parameters.logits)
    coefficient_table = summarize_draws(coefficients.values.unflatten(0, (config.chain_count, -1)))
    coefficient_table.insert(0, "term", coefficients.terms)
    distance_table = _summarize_distances(parameters.positions, network, config.chain_count, generator)

    # The chains have equal lengths, so there may be a few more draws than requested.
    parameters = Parameters(*(values[: config.draw_count] for values in parameters))
    probabilities = memberships[: config.draw_count].mT
    groups = torch.multinomial(probabilities.flatten(0, 1), 1, generator=generator).view(config.draw_count, -1)
    return PosteriorSample(
        nodes=network.nodes,
        terms=coefficients.terms,
        coefficients=coefficients.values[: config.draw_count],
        positions=parameters.positions.mT,
        effects=dict(zip(posterior.effect_names, parameters.effects.unbind(1), strict=True)),
        groups=groups,
        memberships=probabilities.mean(0),
        centers=parameters.centers.mT,
        variances=parameters.log_variances[..., 0].exp(),
        chain_count=config.chain_count,
        acceptance_rate=acceptance_rate,
        _coefficient_table=coefficient_table,
        _distance_table=distance_table,
    )
