import numpy as np
import pytest
import torch
from lpcm_helpers import get_fitted_lpcm
from scipy.special import expit

from linkprob.prediction.lpcm.predictive import PairMoments, average_log_odds, compute_predictive_log_odds


def test_model_probabilities_are_the_posterior_predictive():
    model = get_fitted_lpcm()
    rng = np.random.default_rng(0)
    intercept = model.coefficient_table().iloc[0]
    positions = model.positions.numpy() + rng.normal(size=(4000, 60, 2)) * model.position_sd.numpy()[:, None]
    pairs = torch.triu_indices(60, 60, 1)[:, :300]
    sources, targets = pairs.numpy()
    distances = np.linalg.norm(positions[:, sources] - positions[:, targets], axis=2)
    intercept_std = model.posterior.coefficients.log_std.exp().item()
    expected = expit(rng.normal(intercept.estimate, intercept_std, (4000, 1)) - distances).mean(0)
    np.testing.assert_allclose(model.score_numbers(pairs).sigmoid(), expected, atol=0.012)


@pytest.mark.parametrize("poisson", [False, True])
@pytest.mark.parametrize("dim", [1, 2, 5])
def test_quadrature_matches_monte_carlo(dim, poisson):
    rng = np.random.default_rng(0)
    displacements = rng.normal(0, 0.5**0.5, (50_000, dim)) + 1.5 * np.eye(dim)[0]
    eta = rng.normal(1.0, 0.3**0.5, 50_000) - np.linalg.norm(displacements, axis=1)
    expected = (1 - np.exp(-np.exp(eta)) if poisson else expit(eta)).mean()
    moments = PairMoments(*torch.tensor([[1.0], [0.3], [1.5**2], [0.5]]))
    assert compute_predictive_log_odds(moments, dim, poisson).sigmoid().item() == pytest.approx(expected, abs=0.005)


def test_starts_are_averaged_as_probabilities():
    probabilities = torch.tensor([[0.1, 0.9], [0.5, 0.7]])
    torch.testing.assert_close(average_log_odds(probabilities.logit()).sigmoid(), probabilities.mean(0))
