import pytest
import torch
from lpcm_helpers import get_fitted_lpcm
from torch.distributions import Dirichlet, Gamma, Normal, kl_divergence

from linkprob.prediction.lpcm.mixture import PRIOR_CENTER_VARIANCE, PRIOR_CONCENTRATION, PRIOR_RATE, PRIOR_SHAPE


@torch.no_grad()
@torch.random.fork_rng(devices=[])
def test_kl_matches_monte_carlo():
    torch.manual_seed(0)
    model = get_fitted_lpcm()
    posterior = model.posterior
    mixture = posterior.mixture
    weights = Dirichlet(mixture.concentration[0, :, 0])
    centers = Normal(mixture.centers[0], mixture.center_variance[0].sqrt())
    precisions = Gamma(mixture.shape[0], mixture.rate[0])
    positions = Normal(model.positions, model.position_sd[:, None])
    memberships = mixture.compute_log_joint(posterior.positions.mean, posterior.positions.variance)[0].softmax(0).T
    factors_and_priors = [
        (weights, Dirichlet(torch.full((6,), PRIOR_CONCENTRATION))),
        (centers, Normal(0, PRIOR_CENTER_VARIANCE**0.5)),
        (precisions, Gamma(PRIOR_SHAPE, PRIOR_RATE)),
        (Normal(posterior.coefficients.mean, posterior.coefficients.log_std.exp()), Normal(0, 3)),
    ]

    shape = (3000,)
    groups = Normal(centers.sample(shape)[:, None], precisions.sample(shape)[:, None].rsqrt())
    log_priors = groups.log_prob(positions.sample(shape)[:, :, None]).sum(3) + weights.sample(shape).log()[:, None]
    expected = memberships.xlogy(memberships).sum() - (memberships * log_priors.mean(0)).sum()
    expected -= positions.entropy().sum()
    expected += sum(kl_divergence(factor, prior).sum() for factor, prior in factors_and_priors)
    assert float(posterior.compute_kl()) == pytest.approx(float(expected), rel=0.01)
