import numpy as np
import pytest
import torch
from lpcm_helpers import SIMULATION, get_fitted_lpcm

from linkprob.prediction.lpcm.features import list_feature_names


def test_every_column_has_a_name():
    assert get_fitted_lpcm().features([("n0", "n1"), ("n50", "n3")]).shape == (2, len(list_feature_names(2))) == (2, 13)


@pytest.mark.parametrize(("source", "target"), [(0, 1), (50, 3)])
def test_features_match_finite_differences(source, target):
    model = get_fitted_lpcm()
    intercept = model.coefficient_table().iloc[0]

    def compute_equation_3(inputs):
        eta = intercept.estimate - np.sqrt(((inputs[:2] - inputs[2:4]) ** 2).sum() + 2 * (inputs[4] + inputs[5]))
        return eta - np.logaddexp(0, eta + model.posterior.coefficients.variance.item() / 2)

    variances = model.position_sd[[source, target]] ** 2
    inputs = np.r_[model.positions[source], model.positions[target], variances].astype(float)
    steps = 1e-6 * np.eye(6)
    derivatives = [(compute_equation_3(inputs + step) - compute_equation_3(inputs - step)) / 2e-6 for step in steps]
    (features,) = model.features([(f"n{source}", f"n{target}")])
    np.testing.assert_allclose(features, [compute_equation_3(inputs), *inputs, *derivatives], atol=1e-4)


def test_link_and_non_link_with_equal_posteriors_have_equal_features():
    """The paper's P has the pair's label in it. Here the label must not leak, on training pairs either."""
    network = SIMULATION.network
    source, linked_node = network.edges[0]
    unlinked_node = network.nodes[-1]
    assert (source, unlinked_node) not in network.edges

    fitted_model = get_fitted_lpcm()
    model = fitted_model.clone()
    model.load_state_dict(fitted_model.state_dict())
    for values in (model.posterior.positions.mean, model.posterior.positions.log_std):
        values.data[..., -1] = values.data[..., network.nodes.index(linked_node)]
    link_features, non_link_features = model.features([(source, linked_node), (source, unlinked_node)])
    torch.testing.assert_close(link_features, non_link_features)
    assert not torch.allclose(non_link_features, fitted_model.features([(source, unlinked_node)])[0])


def test_features_do_not_depend_on_the_stored_edges():
    fitted_model = get_fitted_lpcm()
    model = fitted_model.clone()
    model.load_state_dict(fitted_model.state_dict())
    model.set_network(SIMULATION.network.drop_edges(np.array([0])))
    pairs = SIMULATION.network.edges[:1]
    assert torch.equal(model.features(pairs), fitted_model.features(pairs))
