import copy

import numpy as np
import pytest
import torch
from inference_helpers import CASES, get_model, get_network
from lpcm_helpers import create_generator

from linkprob.prediction.lpcm.inference import pair_information
from linkprob.prediction.lpcm.inference.linear_response import ELBOHessian, compute_response_variances
from linkprob.prediction.lpcm.inference.pair_information import PairInformation, PairSample
from linkprob.prediction.lpcm.observations import Observations
from linkprob.prediction.lpcm.posterior import LatentValues


@pytest.fixture
def few_pair_draws(monkeypatch):
    monkeypatch.setattr(pair_information, "MIN_PAIR_DRAW_COUNT", 0)


@pytest.mark.parametrize("case", CASES)
@torch.no_grad()
def test_information_equals_the_curvature_of_the_likelihood(case, few_pair_draws):
    network = get_network(case)
    model = copy.deepcopy(get_model(case))
    posterior = model.posterior
    encoder = model.covariate_encoder
    generator = create_generator()
    for factor in posterior.factors:
        factor.log_std.fill_(-20)
    sample = PairSample(network, generator)
    information = PairInformation(posterior, encoder, sample, sample.pairs, generator)
    means = posterior.sample(generator)
    changes = LatentValues(*(torch.randn(values.shape, generator=generator) for values in means))

    curvatures = []  # on the model's own networks
    for seed in range(12):
        simulated = model.simulate(seed)
        unknown = network.space.decode(network.unknown_ids)
        simulated = simulated.drop_edges(np.flatnonzero(np.isin(simulated.edge_ids, network.unknown_ids)), unknown)
        observations = Observations([simulated], encoder, generator, poisson=posterior.poisson)
        steps = torch.tensor([-0.01, 0, 0.01], dtype=torch.float64)[:, None, None]
        values = LatentValues(*(mean + steps * change for mean, change in zip(means, changes, strict=True)))
        curvatures.append(-posterior.compute_log_likelihood(values, observations).diff(n=2).item() / 0.01**2)
    assert information.compute_quadratic_form(changes).item() == pytest.approx(np.mean(curvatures), rel=0.15)


@torch.no_grad()
def test_variances_equal_those_of_the_dense_inverse(few_pair_draws):
    model = get_model("directed")
    arguments = model.posterior, model.covariate_encoder, get_network("directed")
    hessian = ELBOHessian(*arguments, create_generator())
    covariance = hessian.multiply(torch.eye(hessian.inverse_diagonal.shape[1])).double().inverse()[:3, :3]
    contrasts = torch.tensor([[1, -2, 0.5], [0, 1e-30, 0], [0, 0, 1]], dtype=torch.float64)
    variances = compute_response_variances(*arguments, contrasts, create_generator())
    torch.testing.assert_close(variances, (contrasts @ covariance @ contrasts.T).diag(), rtol=0.02, atol=0)
