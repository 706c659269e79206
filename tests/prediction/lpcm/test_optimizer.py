import numpy as np
import pytest
import torch
from inference_helpers import NODE_COUNT, get_model, get_network
from lpcm_helpers import create_generator

from linkprob.prediction.lpcm import optimizer as optimizer_module
from linkprob.prediction.lpcm.observations import Observations
from linkprob.prediction.lpcm.optimizer import ELBOOptimizer

KL_WEIGHT = 0.5


def compute_expected_step(posterior, observations, objective):
    """Return the log-likelihood, and autograd's gradients of the negative objective over KL_WEIGHT."""
    parameters = [factor.mean for factor in posterior.factors]
    if objective == "layout":
        epsilon = optimizer_module.LAYOUT_DISTANCE_EPSILON
        log_likelihood = posterior.compute_plug_in_log_likelihood(observations, epsilon)
    else:
        log_likelihood = posterior.compute_sampled_log_likelihood(observations, create_generator())
        parameters += [factor.log_std for factor in posterior.factors]
    kl = sum(factor.compute_kl() for factor in posterior.factors)
    return log_likelihood.detach(), list(torch.autograd.grad((kl - log_likelihood / KL_WEIGHT).sum(), parameters))


@pytest.mark.parametrize("uses_matrices", [False, True])
@pytest.mark.parametrize("objective", ["layout", "sampled"])
@pytest.mark.parametrize("case", ["plain", "directed", "bipartite", "poisson"])
def test_step_follows_the_gradient_of_the_elbo(monkeypatch, case, objective, uses_matrices):
    model = get_model(case)
    network = get_network(case)
    fold = network.drop_edges(np.arange(3), network.space.decode(network.edge_ids[:2]))
    observations = Observations([network, fold], model.covariate_encoder, create_generator(), poisson=case == "poisson")
    posterior = model.posterior.select_fits(torch.tensor([0, 0]))
    posterior.positions.mean.data[:, 0] = torch.arange(NODE_COUNT) / 2  # the matrices clamp distances near 0
    posterior.positions.log_std.data.fill_(-2.5)
    expected_value, expected_gradients = compute_expected_step(posterior, observations, objective)

    gradients = []
    monkeypatch.setattr(optimizer_module, "_prefers_matrices", lambda *_: uses_matrices)
    optimizer = ELBOOptimizer(posterior, observations, objective, 0.1, create_generator(), KL_WEIGHT)
    monkeypatch.setattr(optimizer.optimizer, "step", gradients.extend)
    optimizer.step()
    torch.testing.assert_close(optimizer.pop_mean_objective().float(), expected_value, atol=0.01, rtol=0)
    torch.testing.assert_close(gradients, expected_gradients, atol=0.01, rtol=0.01)
