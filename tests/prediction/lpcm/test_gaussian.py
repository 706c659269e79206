import pytest
import torch
from lpcm_helpers import create_generator
from torch.distributions import Normal, kl_divergence

from linkprob.prediction.lpcm.gaussian import Gaussian


@pytest.fixture(params=[False, True], ids=["diagonal", "spherical"])
def factor(request):
    generator = create_generator()
    factor = Gaussian()
    mean = torch.randn(2, 3, 5, generator=generator)
    factor.reset_parameters(mean, std=0.5, prior_variance=4.0, spherical=request.param)
    factor.log_std.data.normal_(std=0.5, generator=generator)
    factor.prior_mean.normal_(generator=generator)
    return factor


def test_kl_matches_torch(factor):
    expected = kl_divergence(Normal(factor.mean, factor.log_std.exp()), Normal(factor.prior_mean, 2.0))
    torch.testing.assert_close(factor.compute_kl(), expected.sum((1, 2)))


def test_kl_gradients_match_autograd(factor):
    expected = torch.autograd.grad(factor.compute_kl().sum(), [factor.mean, factor.log_std])
    torch.testing.assert_close((factor.compute_kl_mean_gradient(), factor.compute_kl_log_std_gradient()), expected)
