import numpy as np
import pandas as pd
import pytest
import torch
from neural_models import DotProduct
from sklearn.metrics import roc_auc_score

import linkprob as lp
from linkprob.data import simulate
from linkprob.testing import check_model

NETWORK = simulate.latent_clusters(90).network


class RecordingDotProduct(DotProduct):
    """Records each training step's edges, negatives and message-passing edges, as sets of ids."""

    def build_modules(self, node_count):
        super().build_modules(node_count)
        self.steps = []

    def compute_loss(self, batch):
        groups = (batch.positives, batch.negatives[:, batch.is_non_link], self.graph.edges)
        assert all(self.space.is_valid(pairs).all() for pairs in groups)
        self.steps.append([set(self.space.encode(pairs).tolist()) for pairs in groups])
        return super().compute_loss(batch)


def test_embedding_model_meets_the_contract():
    check_model(DotProduct(trainer={"max_epochs": 2}))


@pytest.mark.parametrize(
    ("trainer", "min_auc"),
    [
        (None, 0.88),
        ({"loss": "pairwise"}, 0.88),
        ({"negative_sampling": "corrupt"}, 0.88),
        ({"loss": "binary"}, 0.82),  # a dot product has no intercept, which this loss needs
    ],
    ids=str,
)
def test_embedding_model_learns_the_groups(trainer, min_auc):
    assert lp.evaluate(DotProduct(trainer=trainer), lp.split(NETWORK)).values["auc"] > min_auc


@pytest.mark.parametrize("sampling", ["uniform", "corrupt"])
@pytest.mark.parametrize("kind", ["undirected", "directed", "bipartite"])
def test_negatives_are_observed_non_links(kind, sampling):
    edges = [(source, 10 + target) for source, target in np.random.default_rng(0).integers(8, size=(40, 2)).tolist()]
    network = lp.Network(edges[:30], unknown=edges[30:], directed=kind == "directed", bipartite=kind == "bipartite")
    model = RecordingDotProduct(trainer={"max_epochs": 60, "negative_sampling": sampling}).fit(network)
    negatives = set().union(*(negatives for _, negatives, _ in model.steps))
    assert negatives.isdisjoint(network.get_excluded_ids().tolist())
    assert len(negatives) > 0.6 * network.non_link_count


@pytest.mark.parametrize("is_masked", [True, False])
def test_graph_lacks_the_validation_edges_and_the_target_edges(is_masked):
    model = RecordingDotProduct(trainer={"max_epochs": 1, "mask_target_edges": is_masked}).fit(NETWORK)
    training_edges = set().union(*(positives for positives, _, _ in model.steps))
    assert len(training_edges) == NETWORK.edge_count - NETWORK.edge_count // 10
    for positives, _, graph_edges in model.steps:
        assert graph_edges == (training_edges - positives if is_masked else training_edges)
    assert model.graph.edges.shape[1] == NETWORK.edge_count


def test_only_standard_normal_embeddings_are_rescaled():
    class Pretrained(DotProduct):
        def build_modules(self, node_count):
            super().build_modules(node_count)
            self.pretrained = torch.nn.Embedding.from_pretrained(torch.full((node_count, 4), 2.0), freeze=False)

    embeddings = Pretrained(trainer={"max_epochs": 1, "learning_rate": 1e-9}).fit(NETWORK).get_embeddings()
    assert float(embeddings["embedding"].std()) == pytest.approx(0.1, rel=0.1)
    assert (embeddings["pretrained"] == 2).all()


def test_wrong_shape_in_training_names_the_model():
    class Unreduced(DotProduct):
        def forward(self, pairs):
            return self.embedding(pairs).prod(0)

    with pytest.raises(lp.LinkprobError, match=r"Unreduced\.forward must return the shape"):
        Unreduced().fit(NETWORK)


def test_gcn_places_an_isolated_node_by_its_covariates():
    simulation = simulate.latent_clusters(120)
    nodes = simulation.network.nodes
    isolated_nodes = set(nodes[::10])
    edges = [edge for edge in simulation.network.edges if isolated_nodes.isdisjoint(edge)]
    unknown = [(node, other) for node in isolated_nodes for other in nodes]
    covariates = pd.DataFrame({"group": simulation.groups.astype(str)}, nodes)
    model = lp.create("gcn", dim=32).fit(lp.Network(edges, nodes, unknown, covariates=covariates))
    pairs = [(node, other) for node in nodes[::10] for other in nodes if other not in isolated_nodes]
    is_same_group = [covariates.group[node] == covariates.group[other] for node, other in pairs]
    assert roc_auc_score(is_same_group, model.score(pairs).cpu()) > 0.8


def test_gcn_learns_directions():
    edges = [(source, target) for source in range(12) for target in range(12, 24) if (source + target) % 5]
    model = lp.create("gcn", dim=16, trainer={"max_epochs": 25}).fit(lp.Network(edges, directed=True))
    assert model.score(edges).min() > model.score([edge[::-1] for edge in edges]).max()
