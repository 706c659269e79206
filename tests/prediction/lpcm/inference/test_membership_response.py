import numpy as np
import pytest
import torch
from inference_helpers import get_model, get_network, shorten_corrections

from linkprob.prediction.lpcm.inference.membership_response import compute_covariance_factor


def test_covariance_is_the_inverse_hessian_with_the_groups_summed_out():
    mixture = get_model("directed").posterior.mixture
    prior = mixture.membership_prior
    log_evidence = (mixture.memberships.log() - prior.compute_log_weights(mixture.is_active))[0].double()

    def compute_loss(coefficients):
        log_weights = (coefficients.view(2, -1) @ prior.design.features.double()).log_softmax(0)
        return -(log_weights + log_evidence).logsumexp(0).sum()

    hessian = torch.autograd.functional.hessian(compute_loss, prior.coefficients.double().flatten())
    eigenvalues, eigenvectors = torch.linalg.eigh(hessian)
    expected = eigenvectors / (eigenvalues.clamp(min=0) + 1 / 9) @ eigenvectors.T
    factor = compute_covariance_factor(mixture).flatten(1)
    torch.testing.assert_close(factor.T @ factor, expected, atol=1e-3, rtol=1e-3)


def test_reported_coefficients_give_the_prior_log_odds_in_original_units(monkeypatch):
    shorten_corrections(monkeypatch)
    model = get_model("directed")
    estimates = model.coefficient_table().set_index("term").estimate
    covariates = get_network("directed").covariates
    logits = estimates["group 2: intercept"] + estimates["group 2: age"] * covariates.age
    logits += estimates["group 2: team=" + covariates.team].to_numpy()
    mixture = model.posterior.mixture
    log_weights = mixture.membership_prior.compute_log_weights(mixture.is_active)[0]
    np.testing.assert_allclose(logits, log_weights[1] - log_weights.mean(0), atol=1e-4)
    assert estimates["group 2: team=x"] == pytest.approx(-estimates["group 2: team=y"])
