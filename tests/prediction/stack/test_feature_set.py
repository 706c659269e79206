"""Saved feature names, and the addition of a feature group."""

from itertools import combinations
from pathlib import Path

import networkx as nx
import pytest
import torch
from make_fixtures import make_bipartite_network, make_directed_network

import linkprob as lp
from linkprob.prediction.stack.features import EXTRACTOR_CLASSES, PairFeatureExtractor, feature_set
from linkprob.serialization.json_tensor import decode_json
from linkprob.serialization.migrations import migrate_state
from linkprob.serialization.model_file import read_model_file

FORMAT_1_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "format1"
NETWORK = lp.Network.from_networkx(nx.karate_club_graph())
PAIRS = list(combinations(NETWORK.nodes, 2))


class CoreFeatures(PairFeatureExtractor):
    """A new group, with state of its own."""

    group = "core"

    def __init__(self):
        super().__init__()
        self.declare("core_numbers")

    def fit(self, context):
        core_numbers = nx.core_number(context.network.to_networkx())
        self.core_numbers = torch.tensor(list(core_numbers.values()), device=context.device)

    def forward(self, inputs):
        return {"core.min_number": self.core_numbers[inputs.pairs].amin(0)}


def fit_model(network=NETWORK, **settings):
    return lp.create("stack", folds=1, max_steps=20, device="cpu", **settings).fit(network)


def prepend_extractor(monkeypatch, extractor_class=CoreFeatures):
    monkeypatch.setattr(feature_set, "EXTRACTOR_CLASSES", [extractor_class, *EXTRACTOR_CLASSES])


@pytest.fixture(scope="module")
def model():
    return fit_model()


def test_new_group_is_fitted_saved_and_loaded(model, monkeypatch, tmp_path):
    prepend_extractor(monkeypatch)
    new_model = fit_model()
    assert new_model.feature_names == ["core.min_number", *model.feature_names]
    assert new_model.ranker.linear[:, 0].abs().min() > 0
    new_model.save(tmp_path / "model.safetensors")
    assert torch.equal(lp.load(tmp_path / "model.safetensors", "cpu").score(PAIRS), new_model.score(PAIRS))


def test_file_saved_before_a_new_group_answers_as_before(model, monkeypatch, tmp_path):
    model.save(tmp_path / "model.safetensors")
    prepend_extractor(monkeypatch)
    loaded_model = lp.load(tmp_path / "model.safetensors", "cpu")
    assert torch.equal(loaded_model.score(PAIRS), model.score(PAIRS))
    assert loaded_model.missing_links().equals(model.missing_links())


def test_order_of_extractors_does_not_affect_a_saved_model(monkeypatch):
    expected = lp.load(FORMAT_1_DIRECTORY / "stack-directed.safetensors", "cpu").missing_links()
    monkeypatch.setattr(feature_set, "EXTRACTOR_CLASSES", [CoreFeatures, *reversed(EXTRACTOR_CLASSES)])
    assert lp.load(FORMAT_1_DIRECTORY / "stack-directed.safetensors", "cpu").missing_links().equals(expected)


def test_fitted_model_loads_the_state_of_one_with_other_groups(model):
    other_model = fit_model(make_directed_network(), walk_steps=0)
    other_model.load_state_dict(model.state_dict())
    assert torch.equal(other_model.score(PAIRS), model.score(PAIRS))


def test_feature_outside_its_group_is_refused(monkeypatch):
    class MisnamedFeatures(CoreFeatures):
        group = "shell"

    prepend_extractor(monkeypatch, MisnamedFeatures)
    with pytest.raises(ValueError, match=r"\['core.min_number'\] must start with"):
        fit_model()


@pytest.mark.parametrize(
    ("stem", "make_network"), [("stack-directed", make_directed_network), ("stack-bipartite", make_bipartite_network)]
)
def test_migrated_names_are_those_of_a_new_fit(stem, make_network):
    loaded_model = lp.load(FORMAT_1_DIRECTORY / f"{stem}.safetensors", "cpu")
    assert len(set(loaded_model.feature_names)) == loaded_model.ranker.linear.shape[1]
    assert set(loaded_model.feature_names) <= set(fit_model(make_network()).feature_names)


def test_migration_of_a_file_without_exact_walks_drops_their_group():
    state = read_model_file(FORMAT_1_DIRECTORY / "stack.safetensors").state
    state |= {"topology.steps": torch.tensor(0), "topology.returns": torch.empty(0)}
    state = migrate_state(lp.create("stack"), state, state_version=1)
    names = decode_json(state["features.encoded_names"])
    assert {name.partition(".")[0] for name in names} == {"neighbors", "component", "sketch", "node", "latent"}
    assert not [key for key in state if "walk" in key or "topology" in key]
