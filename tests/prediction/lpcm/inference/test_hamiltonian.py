import pytest
import torch
from lpcm_helpers import create_generator

from linkprob.prediction.lpcm.inference.hamiltonian import HamiltonianSampler, MassMatrix

SHARED_BLOCK = torch.tensor([[1.0, 2.9], [2.9, 9.0]])
COVARIANCE = torch.block_diag(SHARED_BLOCK, SHARED_BLOCK, torch.tensor(0.04))


class NormalDensity:
    precision = COVARIANCE.inverse()

    def __init__(self, gradient_scale):
        self.gradient_scale = gradient_scale

    def compute_log_density(self, state):
        return -(state @ self.precision * state).sum(1) / 2

    def compute_gradient(self, state):
        return -self.gradient_scale * state @ self.precision


@pytest.mark.parametrize("gradient_scale", [1.0, 0.8])
def test_draws_have_the_moments_of_the_density_even_with_an_inexact_gradient(gradient_scale):
    mass = MassMatrix([torch.eye(2), torch.eye(1)], [2, 1])
    sampler = HamiltonianSampler(NormalDensity(gradient_scale), torch.ones(200, 5), mass, create_generator())
    sampler.warm_up(60)
    draws, acceptance_rate = sampler.sample(50, 1)
    whitened = draws.flatten(0, 1) @ torch.linalg.cholesky(COVARIANCE).inverse().T
    torch.testing.assert_close(whitened.T @ whitened / len(whitened), torch.eye(5), atol=0.12, rtol=0)
    assert acceptance_rate == pytest.approx(0.75, abs=0.15)


def test_mass_adapts_to_the_precision():
    precision = NormalDensity.precision
    gradients = torch.randn(20_000, 5, generator=create_generator()) @ torch.linalg.cholesky(precision).T
    mass = MassMatrix([torch.eye(2), torch.eye(1)], [2, 1]).adapt(gradients)
    torch.testing.assert_close(mass.compute_velocity(torch.eye(5)), COVARIANCE, atol=0, rtol=0.05)
