import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import logsigmoid

import linkprob as lp
from linkprob.prediction.lpcm.top_neighbors import compute_log_probability_bounds


@pytest.mark.parametrize(("dim", "likelihood"), [(1, "bernoulli"), (2, "poisson"), (6, "bernoulli")])
def test_bounds_hold_for_any_posterior(dim, likelihood):
    rng = np.random.default_rng(dim)
    covariates = pd.DataFrame({"age": rng.random(30)})
    network = lp.Network(
        rng.integers(30, size=(80, 2)), range(30), directed=True, weights=[2] * 80, covariates=covariates
    )
    settings = {"dim": dim, "likelihood": likelihood, "clusters": 1, "starts": 1, "max_steps": 1}
    model = lp.create("lpcm", degree_effects=True, **settings).fit(network)
    sources = torch.arange(30, device=model.device)
    generator = model.create_generator()
    with torch.no_grad():
        for factor in model.posterior.factors:
            factor.mean.normal_(generator=generator)
            factor.log_std.uniform_(-4, 0.5, generator=generator)
        bounds = compute_log_probability_bounds(model.posterior, model.covariate_encoder, sources, None)
    slack = bounds - logsigmoid(model.score_rows(sources))
    assert slack.min() > 0
    assert slack.median() < 1
