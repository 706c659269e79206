"""Convergence diagnostics (Gelman et al. 2013, chapter 11). Draws are Tensor[chain_count, chain_length, count]."""

import math

import torch
from torch import Tensor


def _split_chains(draws: Tensor) -> Tensor:
    """Take each half of a chain as a chain, so that a trend counts as disagreement."""
    half_length = draws.shape[1] // 2
    return torch.cat([draws[:, :half_length], draws[:, -half_length:]]).double()


def _compute_variances(chains: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean variance within a chain, and the estimate of the posterior variance."""
    length = chains.shape[1]
    within_variance = chains.var(1).mean(0)
    return within_variance, within_variance * (length - 1) / length + chains.mean(1).var(0)


def compute_split_r_hat(draws: Tensor) -> Tensor:
    """Return Tensor[count] with the potential scale reduction, which tends to 1 as the chains converge."""
    within_variance, variance = _compute_variances(_split_chains(draws))
    return (variance / within_variance).sqrt()


def compute_effective_sample_size(draws: Tensor) -> Tensor:
    """Return Tensor[count] with the number of independent draws that would estimate the mean as well."""
    chains = _split_chains(draws)
    chain_count, length, _ = chains.shape
    within_variance, variance = _compute_variances(chains)
    spectra = torch.fft.rfft(chains - chains.mean(1, keepdim=True), 2 * length, dim=1)
    autocovariances = torch.fft.irfft(spectra.abs().square().mean(0), dim=0)[:length] / (length - 1)
    autocorrelations = 1 - (within_variance - autocovariances) / variance
    # Geyer's initial monotone sequence: sums of adjacent lags, until one is not positive.
    lag_sums = autocorrelations[: length // 2 * 2].unflatten(0, (-1, 2)).sum(1)
    autocorrelation_time = 2 * lag_sums.cummin(0).values.clamp(min=0).sum(0) - 1
    draw_count = chain_count * length
    return draw_count / autocorrelation_time.clamp(min=1 / math.log10(draw_count))
