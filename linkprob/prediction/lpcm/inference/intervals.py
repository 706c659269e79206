"""The posterior moments of the coefficients, from which their intervals are built.

Linear response corrects the variational variances. The means are often half a standard deviation off, since the fit
stops early and its factors are independent, so a short run of the sampler or of the optimizer corrects them.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.data.network import Network
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.fit import PRIOR_UPDATE_INTERVAL
from linkprob.prediction.lpcm.inference.coefficients import (
    build_link_transform,
    convert_membership_coefficients,
    has_membership_coefficients,
)
from linkprob.prediction.lpcm.inference.linear_response import compute_response_variances
from linkprob.prediction.lpcm.inference.membership_response import compute_covariance_factor
from linkprob.prediction.lpcm.inference.sampling import SamplerConfig, sample_coefficients
from linkprob.prediction.lpcm.mixture import Mixture
from linkprob.prediction.lpcm.observations import Observations
from linkprob.prediction.lpcm.optimizer import ELBOOptimizer
from linkprob.prediction.lpcm.posterior import Posterior

MAX_SAMPLED_NODE_COUNT = 150
SHORT_RUN = SamplerConfig(draw_count=120, chain_count=4, warmup_count=20, thinning=1)  # coefficients mix quickly
REFINEMENT_LEARNING_RATE = 0.03
DISCARDED_STEP_COUNT = 50
AVERAGED_STEP_COUNT = 100
MAX_MEMBERSHIP_COEFFICIENT_COUNT = 2000  # with variances, which take cubic time


class Moments(NamedTuple):
    """The posterior of some coefficients in the covariates' own units. Each field is a float64 Tensor[count]."""

    means: Tensor
    variances: Tensor


@torch.enable_grad()
def _refine_coefficients(
    posterior: Posterior, encoder: CovariateEncoder, network: Network, generator: torch.Generator
) -> Tensor:
    """Return Tensor[1, 1 + term_count, 1], the mean over further gradient steps of a copy of `posterior`."""
    posterior = posterior.select_fits(0)
    observations = Observations([network], encoder, generator, poisson=posterior.poisson)
    optimizer = ELBOOptimizer(posterior, observations, "sampled", REFINEMENT_LEARNING_RATE, generator)
    iterates = []
    for step in range(DISCARDED_STEP_COUNT + AVERAGED_STEP_COUNT):
        if step % PRIOR_UPDATE_INTERVAL == 0:
            posterior.update_priors()
        optimizer.step()
        iterates.append(posterior.coefficients.mean.detach().clone())
    return torch.stack(iterates[DISCARDED_STEP_COUNT:]).mean(0)


def _approximate_term_moments(
    posterior: Posterior, encoder: CovariateEncoder, network: Network, generator: torch.Generator, *, refine: bool
) -> Moments:
    transform = build_link_transform(encoder)[1:]
    if not encoder.term_count:
        return Moments(transform[:, 0], transform[:, 0])
    variances = compute_response_variances(posterior, encoder, network, transform, generator)
    means = _refine_coefficients(posterior, encoder, network, generator) if refine else posterior.coefficients.mean
    return Moments(transform @ means[0, :, 0].double(), variances)


def _approximate_membership_moments(mixture: Mixture) -> Moments:
    design = mixture.membership_prior.design
    values = mixture.membership_prior.coefficients[0, mixture.is_active[0, :, 0]]
    means = convert_membership_coefficients(design, values).values
    if values.numel() > MAX_MEMBERSHIP_COEFFICIENT_COUNT:
        return Moments(means, torch.full_like(means, torch.nan))
    factor = convert_membership_coefficients(design, compute_covariance_factor(mixture)).values
    return Moments(means, factor.square().sum(0))


@torch.no_grad()
def estimate_moments(
    posterior: Posterior, encoder: CovariateEncoder, network: Network, generator: torch.Generator
) -> Moments:
    """Return the moments of each term's coefficient, and then of the membership prior's. The intercept is omitted.

    Args:
        posterior: Has one fit to `network`.
    """
    has_outcomes = not posterior.poisson or network.weights is not None  # a file of an earlier release lacks counts
    is_sampled = has_outcomes and len(network.vocabulary) <= MAX_SAMPLED_NODE_COUNT
    parts = [_approximate_term_moments(posterior, encoder, network, generator, refine=has_outcomes and not is_sampled)]
    if has_membership_coefficients(posterior.mixture):
        parts.append(_approximate_membership_moments(posterior.mixture))
    means, variances = map(torch.cat, zip(*parts, strict=True))
    if not is_sampled or not len(means):
        return Moments(means, variances)
    draws = sample_coefficients(posterior, encoder, network, SHORT_RUN, generator)[:, 1:]
    # The membership prior's coefficients mix too slowly for a short run to improve their means.
    means[: encoder.term_count] = draws[:, : encoder.term_count].mean(0)
    # A short run can understate a variance, and the approximations can miss a second mode.
    return Moments(means, variances.maximum(draws.var(0, correction=0)))
