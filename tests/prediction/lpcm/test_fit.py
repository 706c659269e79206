import networkx as nx
import pytest
from lpcm_helpers import fit_lpcm, get_fitted_lpcm

import linkprob as lp


@pytest.mark.parametrize("objective", ["sampled", "paper"])
@pytest.mark.parametrize(("learning_rate", "max_steps"), [(1e3, 2000), (1e30, 1)])
def test_diverged_fit_is_an_error(objective, learning_rate, max_steps):
    with pytest.raises(lp.LinkprobError, match=r"diverged.*learning_rate"):
        fit_lpcm(objective=objective, learning_rate=learning_rate, max_steps=max_steps, starts=1)


def test_step_limit_is_reported():
    details = fit_lpcm(starts=1, max_steps=7).details()
    assert details["steps"] == 7
    assert not details["converged"]


def test_collapsed_groups_are_reported():
    network = lp.Network.from_networkx(nx.gnp_random_graph(40, 0.2, seed=0))
    details = fit_lpcm(network, clusters=3, starts=1).details()
    assert (details["distinct_clusters"], details["collapsed"], details["converged"]) == (1, True, False)


def test_separate_groups_are_counted():
    details = get_fitted_lpcm().details()
    assert (details["distinct_clusters"], details["collapsed"]) == (6, False)
