import copy

import numpy as np
import pytest
import torch
from inference_helpers import CASES, NODE_COUNT, get_model, shorten_corrections
from lpcm_helpers import get_fitted_lpcm

import linkprob as lp
from linkprob.errors import TooLargeError
from linkprob.prediction.lpcm.inference import sampling

SHORT_RUN = {"draw_count": 18, "warmup_count": 10, "thinning": 1}


@pytest.fixture(autouse=True)
def shorten_trajectories(monkeypatch):
    shorten_corrections(monkeypatch)


@pytest.mark.parametrize("case", CASES)
def test_loaded_model_gives_the_same_draws(case, tmp_path):
    model = get_model(case)
    model.save(tmp_path / "model.safetensors")
    sample = model.sample_posterior(**SHORT_RUN)
    loaded_sample = lp.load(tmp_path / "model.safetensors", device="cpu").sample_posterior(**SHORT_RUN)
    assert torch.equal(sample.positions, loaded_sample.positions)
    assert sample.positions.shape == (18, *model.positions.shape)
    assert sample.groups.shape == (18, NODE_COUNT)
    assert tuple(sample.effects) == model.posterior.effect_names
    assert sample.summary_table().term.tolist() == model.coefficient_table().term.tolist()
    assert sample.acceptance_rate > 0.3


def test_draws_are_aligned_with_the_fit_and_summarized():
    model = get_fitted_lpcm()
    sample = model.sample_posterior(120, warmup_count=30, thinning=1)
    assert (sample.positions.mean(0) - model.positions).norm(dim=1).median() < 1
    assert (sample.memberships.argmax(1) == model.memberships.argmax(1)).float().mean() > 0.9
    own_centers = sample.centers.take_along_dim(sample.groups[..., None], 1)
    assert (sample.positions - own_centers).norm(dim=2).mean() < 1.5  # the groups are 3 to 11 apart

    intercept = sample.summary_table().iloc[0]
    assert intercept.low < model.coefficient_table().estimate[0] < intercept.high
    assert intercept.high == pytest.approx(np.quantile(sample.coefficients, 0.975))
    distances = sample.distance_table().set_index(["source", "target"])
    assert len(distances) == 60 * 59 // 2
    expected = (sample.positions[:, 3] - sample.positions[:, 40]).norm(dim=1).mean()
    assert distances.estimate["n3", "n40"] == pytest.approx(expected.item())
    assert sample.max_r_hat == max(distances.r_hat.max(), intercept.r_hat)
    assert repr(sample).startswith("PosteriorSample(120 draws from 4 chains, 60 nodes, R-hat")
    assert "not converged" in repr(sample)


@pytest.mark.parametrize(
    "options", [{"draw_count": 15}, {"draw_count": 10**9}, {"chain_count": 0}, {"thinning": 0.5}, {"warmup_count": 0}]
)
def test_invalid_options_are_refused(options):
    with pytest.raises(lp.LinkprobError, match=next(iter(options))):
        get_model("plain").sample_posterior(**options)


def test_large_network_is_refused(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_NODE_COUNT", 10)
    with pytest.raises(TooLargeError, match=r"node_count=16 exceeds the limit of 10\. coefficient_table"):
        get_model("plain").sample_posterior()


def test_earlier_poisson_file_has_intervals_but_no_sampler():
    model = copy.deepcopy(get_model("poisson"))
    model.edge_weights = torch.empty(0)
    model.clear_cache()
    table = model.coefficient_table()
    np.testing.assert_allclose(table.high - table.estimate, 1.96 * table.sd)
    with pytest.raises(lp.LinkprobError, match="needs the edge weights"):
        model.sample_posterior()
