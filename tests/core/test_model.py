import pytest
import torch
from custom_models import DegreeSum

import linkprob as lp
from linkprob.completion.base import Completer
from linkprob.prediction.base import Predictor
from linkprob.testing import check_model


class StockLayers(Predictor):
    """Draws from torch's global generator in the constructor, in the fit and in training mode."""

    def __init__(self, seed=0, device="cpu"):
        super().__init__(seed, device)
        self.linear = torch.nn.Linear(1, 1, device=self.device)
        self.dropout = torch.nn.Dropout(0.5)
        self.declare("values")

    def _fit(self, network, progress):
        self.values = torch.rand(len(network.nodes), device=self.device)
        self.linear.bias.data += 1

    def forward(self, pairs):
        return self.linear(self.dropout(self.values[pairs]).sum(0)[:, None])[:, 0]


def test_stock_layers_and_dropout_meet_the_contract():
    check_model(StockLayers())


def test_seed_reaches_stock_layers(network):
    first, second = (StockLayers(seed).fit(network) for seed in (1, 2))
    assert first.linear.weight != second.linear.weight
    assert not torch.equal(first.values, second.values)


def test_query_restores_training_mode(network):
    model = StockLayers().fit(network)
    assert not model.dropout.training
    model.train().score(network.edges)
    assert model.dropout.training


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda scores: scores * torch.nan, "Faulty.forward returned NaN"),
        (lambda scores: scores[:, None], r"Faulty.forward must return the shape \[2\]; got \[2, 1\]"),
        (lambda scores: scores.tolist(), "Faulty.forward must return a Tensor"),
    ],
)
def test_invalid_output_is_an_error_that_names_the_model(transform, message, network):
    class Faulty(DegreeSum):
        def forward(self, pairs):
            return transform(super().forward(pairs))

    with pytest.raises(lp.LinkprobError, match=message):
        Faulty().fit(network).score(network.edges[:2])


def test_failed_refit_leaves_the_model_unfitted(network):
    model = DegreeSum().fit(network)
    with pytest.raises(lp.LinkprobError, match="two nodes"):
        model.fit(lp.Network([], nodes=["a"]))
    with pytest.raises(lp.LinkprobError, match="not been fitted"):
        model.score(network.edges)


def test_refit_keeps_hooks(network):
    calls = []
    model = DegreeSum().fit(network)
    model.register_forward_hook(lambda module, inputs, output: calls.append(len(output)))
    model.fit(network).score(network.edges[:3])
    assert calls == [3]


@pytest.mark.parametrize("base", [Completer, Predictor])
def test_base_classes_are_abstract(base):
    with pytest.raises(TypeError, match="_fit"):
        base()


def test_setting_without_an_attribute_is_named():
    class Forgetful(DegreeSum):
        def __init__(self, width=2, seed=0, device="auto"):
            super().__init__(seed=seed, device=device)

    with pytest.raises(lp.LinkprobError, match=r"missing attributes \['width'\]"):
        Forgetful().clone()


class FitCounter(Predictor):
    """Counts the fits since the last cold one, and fails on a directed network."""

    def __init__(self, increment=1, seed=0, device="cpu"):
        super().__init__(seed, device)
        self.increment = increment
        self.declare("fit_count")

    def _fit(self, network, progress):
        previous_count = 0 if self.previous_fit is None else int(self.previous_fit.fit_count)
        self.fit_count = self.tensor(previous_count + self.increment)
        if network.directed:
            raise lp.LinkprobError("directed")

    def forward(self, pairs):
        return pairs.sum(0) * self.fit_count


def test_warm_start_passes_the_earlier_fit(network, tmp_path):
    model = FitCounter().fit(network, warm_start=True).fit(network, checkpoint=tmp_path, warm_start=True)
    assert model.fit_count == 2
    assert model.previous_fit is None
    assert FitCounter().fit(network, warm_start=model).fit_count == 3
    assert model.fit_count == 2
    assert model.fit(network).fit_count == 1


def test_failed_warm_start_keeps_the_earlier_fit(network):
    model = FitCounter().fit(network)
    expected = model.score(network.edges)
    with pytest.raises(lp.LinkprobError, match="directed"):
        model.fit(lp.Network([("a", "b")], directed=True), warm_start=True)
    assert model.nodes == network.nodes
    assert torch.equal(model.score(network.edges), expected)


def test_warm_start_refuses_another_model(network):
    with pytest.raises(lp.LinkprobError, match="increment=2; got 1"):
        FitCounter().fit(network, warm_start=FitCounter(2).fit(network))
    with pytest.raises(lp.LinkprobError, match="must be a FitCounter"):
        FitCounter().fit(network, warm_start=DegreeSum().fit(network))


def test_a_custom_model_prints_its_own_layers():
    assert repr(StockLayers()).splitlines()[:2] == [
        "StockLayers(seed=0)",
        "  (linear): Linear(in_features=1, out_features=1, bias=True)",
    ]
