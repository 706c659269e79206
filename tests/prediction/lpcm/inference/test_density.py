import numpy as np
import pytest
import torch
from inference_helpers import CASES, get_model, get_network
from lpcm_helpers import create_generator
from scipy import stats
from scipy.special import logsumexp, softmax

from linkprob.prediction.lpcm.inference.density import PosteriorDensity
from linkprob.prediction.lpcm.inference.node_jumps import NodeJumps


def create_density(case):
    """Return the density, and the states of two chains."""
    model = get_model(case)
    generator = create_generator()
    with torch.no_grad():
        density = PosteriorDensity(model.posterior, model.covariate_encoder, get_network(case), generator)
        mean = density.mean.flatten()
    return density, mean + 0.5 * torch.randn(2, mean.shape[1], generator=generator)


@pytest.mark.parametrize("case", CASES)
def test_gradient_equals_finite_differences(case):
    density, states = create_density(case)
    steps = 0.005 * torch.eye(states.shape[1])
    differences = density.compute_log_density(states[1] + steps) - density.compute_log_density(states[1] - steps)
    torch.testing.assert_close(density.compute_gradient(states)[1], differences / 0.01, atol=0.02, rtol=0.02)


def compute_reference_log_density(case, coefficients, effects, points, log_variances, logits):
    """Write out an undirected model with SciPy's distributions."""
    model = get_model(case)
    network = get_network(case)
    positions, centers = np.split(points.T, [len(network.nodes)])
    pair_ids = np.setdiff1d(np.arange(network.space.pair_count), network.unknown_ids)
    pairs = network.space.decode(torch.from_numpy(pair_ids))
    sources, targets = pairs.numpy()
    eta = coefficients[0] + coefficients[1:, 0] @ model.covariate_encoder(pairs).numpy()
    eta += (effects[:, sources] + effects[:, targets]).sum(0)
    eta -= np.linalg.norm(positions[sources] - positions[targets], axis=1)
    counts = network.to_scipy(weighted=True).toarray()[sources, targets]
    variances = np.exp(log_variances)
    if case == "poisson":
        features = model.posterior.mixture.membership_prior.design.features.numpy()
        weights = softmax(logits @ features, 0)
        # A normal with an inverse gamma(2, 1) variance is Student's t.
        effect_prior = stats.multivariate_t(shape=np.eye(len(positions)) / 2, df=4)
        terms = [
            stats.poisson.logpmf(counts, np.exp(eta)),
            stats.norm.logpdf(logits, 0, 3),
            effect_prior.logpdf(effects),
        ]
    else:
        weights = softmax(logits, 0)
        terms = [stats.bernoulli.logpmf(counts > 0, 1 / (1 + np.exp(-eta))), stats.loggamma.logpdf(logits, 3)]
    group_terms = stats.norm.logpdf(positions, centers[:, None], np.sqrt(variances[..., None])).sum(2)
    terms += [
        logsumexp(group_terms + np.log(weights), 0),
        stats.norm.logpdf(centers, 0, np.sqrt(50)),
        stats.invgamma.logpdf(variances, 2) + log_variances,
        stats.norm.logpdf(coefficients, 0, 3),
    ]
    return sum(np.sum(values) for values in terms)


@pytest.mark.parametrize("case", ["plain", "poisson"])
def test_log_density_equals_the_model_up_to_a_constant(case):
    density, states = create_density(case)
    values = density.unflatten(states.double())._asdict()
    expected = [
        compute_reference_log_density(case, **{name: block[chain].numpy() for name, block in values.items()})
        for chain in range(2)
    ]
    assert density.compute_log_density(states).diff().item() == pytest.approx(np.diff(expected).item(), abs=0.01)


@pytest.mark.parametrize("case", ["directed", "bipartite", "poisson"])
def test_node_likelihood_changes_as_the_whole_likelihood_does(case):
    density, states = create_density(case)
    parameters = density.unflatten(states[:1].repeat(2, 1))
    parameters.positions[1, :, 7] += 1
    values = parameters.latent_values
    distances = torch.cdist(values.positions.mT[:, 7:8], values.positions.mT)
    likelihood = density.likelihood
    node_terms = likelihood.compute_node_log_likelihoods(likelihood.compute_offsets(values), 7, distances)[:, 0]
    prior_terms = density.compute_group_log_joint(parameters).logsumexp(1).sum(1)
    expected = density.compute_log_density(parameters.flatten()) - prior_terms
    assert node_terms.diff().item() == pytest.approx(expected.diff().item(), abs=0.005)


def test_node_jumps_converge_to_the_conditional_posterior(monkeypatch):
    monkeypatch.setattr("linkprob.prediction.lpcm.inference.node_jumps.MAX_NODE_COUNT", 1)
    density, states = create_density("plain")
    states = states[:1].repeat(1000, 1)
    grid = torch.linspace(-10, 10, len(states))
    density.unflatten(states).positions[:, 0, 0] = grid
    probabilities = density.compute_log_density(states).softmax(0)
    jump = NodeJumps(density, np.array([0] + [1e6] * 15), create_generator())  # always selects node 0
    for _ in range(6):
        states = jump(states)
    draws = density.unflatten(states).positions[:, 0, 0]
    assert stats.kstest(draws, lambda values: np.interp(values, grid, probabilities.cumsum(0))).statistic < 0.06
