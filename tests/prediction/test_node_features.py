"""Node features in neural predictors."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.metrics import roc_auc_score

import linkprob as lp
from linkprob.prediction import gcn
from linkprob.prediction.node_features import align_components

NODE_COUNT = 120
TOPICS = np.arange(NODE_COUNT) % 4
COLD_NODES = range(NODE_COUNT - 8, NODE_COUNT)


def create_network(features, topic_shift=0, **options):
    """Nodes link to the topic that is `topic_shift` after their own. `COLD_NODES` have no edge."""
    pairs = np.random.default_rng(0).integers(COLD_NODES.start, size=(1200, 2))
    is_edge = (TOPICS[pairs[:, 0]] + topic_shift) % 4 == TOPICS[pairs[:, 1]]
    return lp.Network(pairs[is_edge], range(NODE_COUNT), features=features, **options)


def draw_words(topic_probability):
    probabilities = np.where(TOPICS[:, None] == np.arange(24) % 4, topic_probability, 0.1)
    return sparse.csr_array(np.random.default_rng(1).random(probabilities.shape) < probabilities, dtype=float)


def fit_gcn(network, epoch_count=3):
    return lp.create("gcn", dim=8, trainer={"max_epochs": epoch_count}).fit(network)


@pytest.mark.parametrize(
    ("topic_shift", "directed", "epoch_count", "min_auc"), [(0, False, 2, 0.9), (1, True, 12, 0.7)]
)
def test_gcn_finds_the_neighbors_of_a_node_without_edges(topic_shift, directed, epoch_count, min_auc, tmp_path):
    model = fit_gcn(create_network(draw_words(0.8), topic_shift, directed=directed), epoch_count)
    pairs = np.array([(source, target) for source in COLD_NODES for target in range(COLD_NODES.start)])
    labels = (TOPICS[pairs[:, 0]] + topic_shift) % 4 == TOPICS[pairs[:, 1]]
    assert roc_auc_score(labels, model.score(pairs).cpu()) > min_auc

    model.save(tmp_path / "model.safetensors")
    table = lp.load(tmp_path / "model.safetensors").predict_neighbors(3, COLD_NODES)
    assert table.source.tolist() == np.repeat(COLD_NODES, 3).tolist()
    np.testing.assert_allclose(table.score, model.score(table).cpu(), atol=1e-4)


def test_gcn_ignores_noise_features():
    pairs = [(0, 4), (1, 2), (5, 119)]
    expected = fit_gcn(create_network(None), 1).score(pairs)
    assert torch.equal(fit_gcn(create_network(draw_words(0.1)), 1).score(pairs), expected)


def test_gcn_limits_its_width_and_steps_on_a_large_network(monkeypatch):
    monkeypatch.setattr(gcn, "MAX_AUTO_CELL_COUNT", 48 * NODE_COUNT)
    monkeypatch.setattr(gcn, "LARGE_NETWORK_STEP_COUNT", 3)
    model = lp.create("gcn").fit(create_network(sparse.hstack([draw_words(0.8), sparse.eye_array(NODE_COUNT)])))
    assert model.embedding.weight.shape == model.node_features.shape == (NODE_COUNT, 48)
    assert model.details()["steps"] == 3


def test_custom_model_reads_covariates_then_features():
    class Bilinear(lp.NeuralPredictor):
        def build_modules(self, node_count):
            self.layer = torch.nn.Linear(self.node_features.shape[1], 2)

        def forward(self, pairs):
            return self.layer(self.node_features)[pairs].prod(0).sum(1)

    class RawBilinear(Bilinear):
        def encode_features(self, network):
            return self.tensor(network.features.toarray())

    words = draw_words(0.8)
    network = create_network(words, covariates=pd.DataFrame({"age": np.arange(NODE_COUNT) / 2}))
    model = Bilinear(trainer={"max_epochs": 1}).fit(network)
    assert model.node_features.shape == (NODE_COUNT, 25)
    assert float(model.node_features[:, 1:].var(0).mean()) == pytest.approx(1, abs=0.02)
    raw_model = RawBilinear(trainer={"max_epochs": 1}).fit(network)
    np.testing.assert_array_equal(raw_model.node_features[:, 1:].cpu(), words.toarray())


def test_alignment_undoes_a_rotation():
    generator = torch.Generator().manual_seed(0)
    components = torch.randn(30, 4, generator=generator)
    rotation = torch.linalg.qr(torch.randn(4, 4, generator=generator)).Q
    previous_rows = torch.cat([torch.full((10,), -1), torch.arange(20).flip(0)])
    aligned = align_components(components @ rotation, components[10:].flip(0), previous_rows)
    torch.testing.assert_close(aligned, components, atol=1e-4, rtol=0)
