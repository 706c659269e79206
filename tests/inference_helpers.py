"""Small fits of each kind of LPCM, for the tests of its intervals and its sampler."""

from functools import cache

import numpy as np
import pandas as pd
from lpcm_helpers import fit_lpcm, sample_eta

import linkprob as lp
from linkprob.prediction.lpcm.inference import hamiltonian, intervals, pair_information

NODE_COUNT = 16
CASES = {
    "plain": {"covariates": [], "dim": 1},
    "directed": {"covariates": ["source:age", "team"], "degree_effects": True, "dim": 3},
    "reciprocity": {"covariates": ["source:age", "reciprocity"], "degree_effects": "receiver"},
    "bipartite": {"covariates": ["target:age"], "degree_effects": "sender_receiver"},
    "poisson": {"covariates": ["age"], "degree_effects": True, "likelihood": "poisson"},
}


def shorten_corrections(monkeypatch):
    """Make the sampler and the intervals cheap, for tests that do not check their accuracy."""
    monkeypatch.setattr(hamiltonian, "MAX_LEAPFROG_COUNT", 4)
    monkeypatch.setattr(intervals, "SHORT_RUN", intervals.SHORT_RUN._replace(draw_count=4, warmup_count=5))
    monkeypatch.setattr(intervals, "DISCARDED_STEP_COUNT", 1)
    monkeypatch.setattr(intervals, "AVERAGED_STEP_COUNT", 4)
    monkeypatch.setattr(pair_information, "MIN_PAIR_DRAW_COUNT", 0)


@cache
def get_network(case):
    """Return a network with node covariates and unknown pairs."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(sample_eta(rng, 0.5, NODE_COUNT)))
    directed = case in ("directed", "reciprocity")
    nodes = np.arange(NODE_COUNT)
    is_valid = nodes[:, None] != nodes if directed else nodes[:, None] < nodes
    if case == "bipartite":
        is_valid = np.outer(nodes < 6, nodes >= 6)
    is_linked = is_valid & (counts > 0)
    return lp.Network(
        np.argwhere(is_linked),
        nodes.tolist(),
        unknown=np.argwhere(is_valid & (rng.random(counts.shape) < 0.15)),
        directed=directed,
        weights=counts[is_linked],
        bipartite=case == "bipartite",
        covariates=pd.DataFrame({"age": rng.uniform(20, 60, NODE_COUNT), "team": list("xy") * (NODE_COUNT // 2)}),
    )


@cache
def get_model(case):
    """Return a shared fit, which no test may change."""
    return fit_lpcm(get_network(case), **{"clusters": 2, "starts": 1, "max_steps": 40} | CASES[case])
