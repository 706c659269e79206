import numpy as np
import pandas as pd
import pytest
import torch
from lpcm_helpers import SIMULATION, fit_lpcm, get_fitted_lpcm, get_fitted_svm
from sklearn.metrics import adjusted_rand_score

import linkprob as lp

NODES = SIMULATION.network.nodes
NEW_NODES = NODES[3::10]
OLD_NODES = [node for node in NODES if node not in NEW_NODES]
OLD_EDGES = [edge for edge in SIMULATION.network.edges if not set(edge) & set(NEW_NODES)]


@pytest.fixture(scope="module")
def previous_model():
    return fit_lpcm(lp.Network(OLD_EDGES, OLD_NODES[::-1]), dim=3, degree_effects=True, starts=2)


@pytest.fixture(scope="module")
def model(previous_model):
    return previous_model.clone().fit(SIMULATION.network, warm_start=previous_model)


def test_map_keeps_its_orientation_and_group_numbers(previous_model, model):
    previous_table = previous_model.node_table().set_index("node")
    table = model.node_table().set_index("node").loc[previous_table.index]
    assert (table.group == previous_table.group).mean() > 0.9
    for axis in ("z1", "z2"):
        assert (table[axis] - previous_table[axis]).abs().mean() < 0.25 * previous_table[axis].std()


def test_new_nodes_join_their_groups(model):
    assert adjusted_rand_score(SIMULATION.groups, model.memberships.argmax(1)) > 0.8


def test_warm_start_takes_fewer_steps(previous_model, model):
    assert model.details()["converged"]
    assert model.details()["steps"] < previous_model.details()["steps"] / 2


def test_selected_settings_and_coefficients_carry_over_by_name():
    covariates = pd.DataFrame({"age": np.arange(60.0), "size": np.arange(60.0) % 17}, index=NODES)
    model = lp.create("lpcm", max_clusters=2, starts=1, max_steps=1, learning_rate=1e-4, device="cpu")
    model.fit(lp.Network(OLD_EDGES, OLD_NODES, covariates=covariates[["age"]]))
    model.posterior.coefficients.mean.data[0, 1] = -0.7
    expected = {name: model.details()[name] for name in ("dim", "degree_effects", "clusters", "held_out_losses")}
    model.fit(lp.Network(SIMULATION.network.edges, NODES, covariates=covariates[["size", "age"]]), warm_start=True)
    assert expected.items() <= model.details().items()
    torch.testing.assert_close(model.posterior.coefficients.mean[0, 1:, 0], torch.tensor([0, -0.7]), atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("network", "message"),
    [(lp.Network([("a", "b")]), "shares none"), (lp.Network(OLD_EDGES, directed=True), "directed or bipartite")],
)
def test_unrelated_network_is_refused(network, message):
    with pytest.raises(lp.LinkprobError, match=message):
        get_fitted_lpcm().clone().fit(network, warm_start=get_fitted_lpcm())


def test_svm_continues_its_lpcm():
    model = get_fitted_svm().clone().fit(SIMULATION.network, warm_start=get_fitted_svm())
    assert (model.lpcm.positions - get_fitted_svm().lpcm.positions).abs().mean() < 0.3
    assert model.lpcm.details()["steps"] < get_fitted_svm().lpcm.details()["steps"]
