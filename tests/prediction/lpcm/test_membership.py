import numpy as np
import pandas as pd
import pytest
import torch
from lpcm_helpers import fit_lpcm
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import linkprob as lp
from linkprob.prediction.lpcm.membership import PRIOR_COEFFICIENT_VARIANCE, MembershipDesign, MembershipPrior


def simulate_offices(seed=0, node_count=80):
    """Offices follow the groups, and have no effect of their own."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(3, size=node_count)
    positions = np.array([[0, 0], [3, 0], [1.5, 2.6]])[groups] + 0.6 * rng.normal(size=(node_count, 2))
    offices = np.where(rng.random(node_count) < 0.9, groups, rng.integers(3, size=node_count))
    eta = 0.5 - np.linalg.norm(positions[:, None] - positions, axis=2)
    network = lp.Network.from_scipy(np.triu(rng.random(eta.shape) < expit(eta), 1), directed=False)
    covariates = {"office": np.array(["a", "b", "c"])[offices], "age": rng.normal(40, 10, node_count)}
    network.set_covariates(pd.DataFrame(covariates))
    return network, groups


def test_coefficients_match_multinomial_regression():
    network, groups = simulate_offices()
    design = MembershipDesign().fit(network, {"office": True, "age": False}, torch.device("cpu"))
    prior = MembershipPrior(design)
    is_active = torch.tensor([True, True, True, False])[None, :, None]
    prior.reset_parameters(is_active)
    prior.update(torch.eye(4)[groups].T[None], is_active, 2000)
    regression = LogisticRegression(alpha=1 / PRIOR_COEFFICIENT_VARIANCE, fit_intercept=False, tol=1e-8)
    np.testing.assert_allclose(prior.coefficients[0, :3], regression.fit(design.features.T, groups).coef_, atol=0.01)
    assert not prior.coefficients[0, 3].any()


def test_design_omits_single_nodes_and_missing_levels():
    network = lp.Network([(0, 1), (2, 3), (3, 4)], covariates=pd.DataFrame({"team": ["x", None, "x", "y", None]}))
    design = MembershipDesign().fit(network, {"team": True}, torch.device("cpu"))
    assert design.terms == ["intercept", "team=x"]
    assert design.features.tolist() == [[1, 1, 1, 1, 1], [1, 0, 1, 0, 0]]


def test_null_term_that_follows_the_groups_does_not_absorb_them(tmp_path):
    network, _ = simulate_offices()
    settings = {"clusters": 3, "starts": 1, "covariates": ["office"]}
    model = fit_lpcm(network, **settings)
    assert abs(model.coefficient_table().estimate[1]) < 0.3
    assert fit_lpcm(network, membership_covariates=[], **settings).coefficient_table().estimate[1] > 0.5

    model.save(tmp_path / "model.safetensors")
    prior = lp.load(tmp_path / "model.safetensors", device="cpu").posterior.mixture.membership_prior
    assert sorted(prior.design.terms) == ["intercept", "office=a", "office=b", "office=c"]
    assert torch.equal(prior.coefficients, model.posterior.mixture.membership_prior.coefficients)


def test_unknown_membership_covariate_is_refused():
    with pytest.raises(lp.LinkprobError, match="no node covariate 'floor'"):
        fit_lpcm(simulate_offices()[0], membership_covariates=["floor"])
