import numpy as np
import pytest
import torch
from scipy import signal, stats

from linkprob.prediction.lpcm.inference.diagnostics import compute_effective_sample_size, compute_split_r_hat


def test_r_hat_follows_from_the_analysis_of_variance():
    draws = np.random.default_rng(0).normal(size=(3, 40, 2)) + np.linspace(0, 1, 40)[:, None]
    f_statistics = stats.f_oneway(*draws.reshape(6, 20, 2)).statistic
    np.testing.assert_allclose(compute_split_r_hat(torch.tensor(draws)), np.sqrt((19 + f_statistics) / 20))


@pytest.mark.parametrize("correlation", [-0.3, 0.0, 0.8])
def test_effective_sample_size_of_an_autoregressive_process(correlation):
    noise = np.random.default_rng(0).normal(size=(4, 2000, 10))
    draws = torch.tensor(signal.lfilter([1], [1, -correlation], noise, axis=1))
    expected = 8000 * (1 - correlation) / (1 + correlation)
    assert compute_effective_sample_size(draws).mean().item() == pytest.approx(expected, rel=0.1)


def test_chains_in_different_modes_count_as_few_draws():
    draws = torch.tensor(np.random.default_rng(0).normal(size=(4, 500, 1)) + 10 * np.arange(4)[:, None, None])
    assert compute_effective_sample_size(draws) < 8
    assert compute_split_r_hat(draws) > 5
