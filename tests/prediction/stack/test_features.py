"""Each extractor against NetworkX or dense algebra."""

from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import linkprob as lp
from linkprob.prediction import walks
from linkprob.prediction.feature_reduction import normalize_features
from linkprob.prediction.stack.features import FitContext, PairBatch, walk
from linkprob.prediction.stack.features.component import ComponentFeatures
from linkprob.prediction.stack.features.content import ContentFeatures
from linkprob.prediction.stack.features.direction import DirectionFeatures
from linkprob.prediction.stack.features.neighbors import NeighborFeatures
from linkprob.prediction.stack.features.node import NodeFeatures
from linkprob.prediction.stack.features.sketch import SketchFeatures
from linkprob.prediction.stack.features.spectral import SpectralFeatures
from linkprob.prediction.stack.features.time import TimeFeatures
from linkprob.prediction.stack.features.weight import WeightFeatures
from linkprob.prediction.stack.graph import Graph
from linkprob.prediction.stack.node_content import encode_node_content

GRAPH = nx.disjoint_union_all([nx.gnp_random_graph(18, 0.22, seed=1), nx.path_graph(4), nx.empty_graph(1)])
DIRECTED_GRAPH = nx.gnp_random_graph(12, 0.3, seed=0, directed=True)


def extract_features(extractor, graph, pairs, *, walk_steps=8, sketch_size=8, spectral_rank=32, **options):
    network = graph if isinstance(graph, lp.Network) else lp.Network.from_networkx(graph, **options)
    generator = torch.Generator().manual_seed(0)
    content = encode_node_content(network, 12, generator)
    tensor_graph = Graph.from_network(network, torch.device("cpu"))
    extractor.fit(FitContext(network, tensor_graph, content, walk_steps, sketch_size, spectral_rank, generator))
    pairs = torch.tensor(pairs).T
    return extractor(PairBatch(pairs, pairs, tensor_graph, None, None, []))


def assert_features_equal(features, expected, group, atol=1e-5):
    assert set(features) == {f"{group}.{name}" for name in expected}
    for name, values in expected.items():
        np.testing.assert_allclose(features[f"{group}.{name}"].float(), values, atol=atol, err_msg=name)


def compute_normalized_adjacency(graph):
    adjacency = nx.to_numpy_array(graph)
    scales = np.maximum(adjacency.sum(1), 1) ** -0.5
    return adjacency * np.outer(scales, scales)


def compute_cosines(rows):
    norms = np.maximum(np.linalg.norm(rows, axis=1), 1e-12)
    return rows @ rows.T / np.outer(norms, norms)


def test_neighbor_features():
    pairs = list(permutations(GRAPH, 2))
    common_neighbors = [nx.common_neighbors(GRAPH, *pair) for pair in pairs]
    sums = {
        "resource_allocation": [value for _, _, value in nx.resource_allocation_index(GRAPH, pairs)],
        "adamic_adar": [value for _, _, value in nx.adamic_adar_index(GRAPH, pairs)],
        "inverse_square_degree": [sum(GRAPH.degree[node] ** -2 for node in nodes) for nodes in common_neighbors],
        "count": [len(nodes) for nodes in common_neighbors],
    }
    expected = {"jaccard": [value for _, _, value in nx.jaccard_coefficient(GRAPH, pairs)]}
    for name, values in sums.items():
        expected[f"sqrt_{name}"] = np.sqrt(values)
        expected[f"log_{name}"] = np.log(np.add(values, 1e-3))
    expected["source_overlap"] = np.divide(sums["count"], [max(GRAPH.degree[source], 1) for source, _ in pairs])
    expected["target_overlap"] = np.divide(sums["count"], [max(GRAPH.degree[target], 1) for _, target in pairs])
    assert_features_equal(extract_features(NeighborFeatures(), GRAPH, pairs), expected, "neighbors")


@pytest.mark.parametrize("graph", [GRAPH, nx.gnp_random_graph(15, 0.07, seed=0, directed=True)])
def test_component_features(graph):
    pairs = list(combinations(graph, 2))
    expected = {"is_same": [nx.has_path(graph.to_undirected(), *pair) for pair in pairs]}
    assert_features_equal(extract_features(ComponentFeatures(), graph, pairs), expected, "component")


def test_wide_sketches_approach_the_exact_cosines():
    graph = nx.connected_caveman_graph(4, 4)
    pairs = list(combinations(graph, 2))
    degrees = nx.to_numpy_array(graph).sum(1)
    projection = np.eye(len(graph)) - np.sqrt(np.outer(degrees, degrees)) / degrees.sum()
    step = projection @ (compute_normalized_adjacency(graph) + 0.3 * np.eye(len(graph)))
    expected = {
        f"cosine_{count}": compute_cosines(np.linalg.matrix_power(step, count))[np.triu_indices(len(graph), 1)]
        for count in (2, 6, 20)
    }
    assert_features_equal(extract_features(SketchFeatures(), graph, pairs, sketch_size=8000), expected, "sketch", 0.05)


def iterate_peeled_graphs(graph):
    for min_degree in [1] + [2] * 11:
        graph = nx.Graph(graph.subgraph(node for node, degree in graph.degree if degree >= min_degree))
        yield graph


def compute_node_statistics(graph, node, unknown):
    neighbor_degrees = [graph.degree[neighbor] for neighbor in graph[node]]
    counts = {
        "degree": graph.degree[node],
        "edge_triangles": 2 * nx.triangles(graph, node),
        "local_bridges": sum(node in edge for edge in nx.local_bridges(graph, with_span=False)),
        "component_size": len(nx.node_connected_component(graph, node)),
        "max_neighbor_degree": max(neighbor_degrees, default=0),
        "mean_neighbor_degree": nx.average_neighbor_degree(graph)[node],
        "inverse_neighbor_degrees": sum(1 / degree for degree in neighbor_degrees),
        "leaf_neighbors": neighbor_degrees.count(1),
        "core_neighbors": len({*graph[node]} & {*nx.k_core(graph, 2)}),
        "depth": sum(node in subgraph for subgraph in iterate_peeled_graphs(graph)),
    }
    adjacency = nx.to_numpy_array(graph)
    degrees = adjacency.sum(1)
    log_degrees = np.log1p(degrees) - np.average(np.log1p(degrees), weights=degrees)
    transitions = adjacency / np.maximum(degrees, 1)[:, None]
    walk_counts = np.linalg.matrix_power(adjacency, 8).sum(1)
    return {f"log_{name}": np.log1p(count) for name, count in counts.items()} | {
        "max_inverse_neighbor_degree": 1 / min(neighbor_degrees, default=np.inf),
        "one_step_log_degree": transitions[node] @ log_degrees,
        "two_step_log_degree": transitions[node] @ transitions @ log_degrees,
        "log_centrality": np.log(walk_counts[node] / walk_counts.mean() + 1e-6),
        "clustering": nx.clustering(graph, node),
        "is_isolated": graph.degree[node] == 0,
        "is_leaf": graph.degree[node] == 1,
        "unknown_fraction": (sum(node in pair for pair in unknown) - 2 * len(unknown) / len(graph)) / len(graph),
    }


def test_node_features():
    unknown = [(0, 19), (0, 22)]
    pairs = [(node, (node + 5) % len(GRAPH)) for node in GRAPH]
    statistics = pd.DataFrame([compute_node_statistics(GRAPH, node, unknown) for node in GRAPH]).astype(float)
    expected = {}
    for end, nodes in zip(["source", "target"], np.transpose(pairs), strict=True):
        expected |= {f"{end}_{name}": values[nodes] for name, values in statistics.items()}
    assert_features_equal(extract_features(NodeFeatures(), GRAPH, pairs, unknown=unknown), expected, "node", atol=1e-4)


def test_node_features_of_a_directed_network():
    features = extract_features(NodeFeatures(), DIRECTED_GRAPH, [(node, 0) for node in DIRECTED_GRAPH])
    for name, degrees in {"out": DIRECTED_GRAPH.out_degree, "in": DIRECTED_GRAPH.in_degree}.items():
        expected = np.log1p([degree for _, degree in degrees])
        np.testing.assert_allclose(features[f"node.source_log_{name}_degree"], expected, atol=1e-6)


@pytest.mark.parametrize("max_length", [8, 24])
def test_walk_features(max_length, monkeypatch):
    monkeypatch.setattr(walks, "get_block_size", lambda node_count, device: 5)
    pairs = list(nx.non_edges(GRAPH))
    sources, targets = np.transpose(pairs)
    powers = [np.linalg.matrix_power(compute_normalized_adjacency(GRAPH), length) for length in range(25)]
    expected = {f"log_length_{length}": np.log(powers[length][sources, targets] + 1e-7) for length in range(2, 9)}
    for length in range(9, max_length, 4):
        band = sum(powers[length : length + 4])
        expected[f"log_lengths_{length}_to_{length + 3}"] = np.log(band[sources, targets] + 1e-7)
    for length in (2, 3, 4):
        expected[f"sqrt_length_{length}"] = np.sqrt(powers[length][sources, targets])
        expected[f"source_sqrt_return_{length}"] = np.sqrt(powers[length][sources, sources] + 1e-7)
        expected[f"target_sqrt_return_{length}"] = np.sqrt(powers[length][targets, targets] + 1e-7)
    for length in (1, 2):
        expected[f"cosine_{length}"] = compute_cosines(powers[length])[sources, targets]
    distances = nx.floyd_warshall_numpy(GRAPH)[sources, targets]
    expected["log_distance"] = np.log(np.minimum(distances - 1, max_length))
    assert_features_equal(extract_features(walk.WalkFeatures(), GRAPH, pairs, walk_steps=max_length), expected, "walk")


@pytest.mark.parametrize(
    ("graph", "max_long_cost", "max_short_cost", "expected"),
    [
        (nx.cycle_graph(10), 100, 100, 24),
        (nx.cycle_graph(10), 99, 100, 8),
        (nx.cycle_graph(10), 99, 99, 0),
        (nx.complete_graph(10), 1000, 1000, 8),
    ],
)
def test_walk_length_follows_cost_and_density(graph, max_long_cost, max_short_cost, expected, monkeypatch):
    monkeypatch.setattr(walk, "MAX_LONG_WALK_COST", max_long_cost)
    monkeypatch.setattr(walk, "MAX_SHORT_WALK_COST", max_short_cost)
    assert walk.select_max_length(lp.Network.from_networkx(graph)) == expected


def test_direction_features():
    pairs = list(permutations(DIRECTED_GRAPH, 2))
    neighbors = {"out": DIRECTED_GRAPH.succ, "in": DIRECTED_GRAPH.pred}
    expected = {"is_reciprocal": [DIRECTED_GRAPH.has_edge(target, source) for source, target in pairs]}
    for source_side, source_neighbors in neighbors.items():
        for target_side, target_neighbors in neighbors.items():
            counts = [len({*source_neighbors[source]} & {*target_neighbors[target]}) for source, target in pairs]
            expected[f"log_{source_side}_{target_side}"] = np.log1p(counts)
    assert_features_equal(extract_features(DirectionFeatures(), DIRECTED_GRAPH, pairs), expected, "direction")


def test_spectral_features_approach_the_truncated_eigendecomposition():
    graph = nx.gnp_random_graph(30, 0.3, seed=0)
    sources, targets = np.triu_indices(30, 1)
    features = extract_features(SpectralFeatures(), graph, list(combinations(graph, 2)))
    adjacency = nx.to_numpy_array(graph)
    scales = np.sqrt(adjacency.sum(1) + adjacency.sum(1).mean())
    eigenvalues, vectors = np.linalg.eigh(adjacency / np.outer(scales, scales))
    for rank in (4, 8, 16, 32):
        selected = np.argsort(-np.abs(eigenvalues))[:rank]
        factors = scales[:, None] * vectors[:, selected]
        entries = (factors * eigenvalues[selected] @ factors.T)[sources, targets]
        norms = np.sqrt(factors**2 @ np.abs(eigenvalues[selected]))
        np.testing.assert_allclose(0.02 * features[f"spectral.entry_{rank}"].sinh(), entries, atol=1e-3)
        np.testing.assert_allclose(
            features[f"spectral.cosine_{rank}"], entries / (norms[sources] * norms[targets]), atol=1e-3
        )


def test_content_features():
    words = (np.random.default_rng(0).random((len(GRAPH), 40)) < 0.2).astype(float)
    pairs = list(permutations(GRAPH, 2))
    sources, targets = np.transpose(pairs)
    extractor = ContentFeatures()
    features = extract_features(extractor, GRAPH, pairs, features=words)

    rows = normalize_features(sparse.csr_array(words)).toarray()
    adjacency = nx.to_numpy_array(GRAPH) + np.eye(len(GRAPH))
    smoother = adjacency / np.sqrt(np.outer(adjacency.sum(1), adjacency.sum(1)))
    components = extractor.components.double().numpy()
    unit_components = components / np.linalg.norm(components, axis=1, keepdims=True)
    cosines = compute_cosines(np.vstack([unit_components, smoother @ smoother @ unit_components]))
    embedding_cosines = compute_cosines(extractor.get_embeddings().numpy()) - np.eye(len(GRAPH))
    nearest_cosines = np.sort(embedding_cosines)[:, -2:].mean(1)
    expected = {
        "exact_product": np.sqrt(rows @ rows.T)[sources, targets],
        "fine_cosine_0_2": cosines[sources, len(GRAPH) + targets],
        "fine_cosine_2_2": cosines[len(GRAPH) + sources, len(GRAPH) + targets],
        "margin_2": embedding_cosines[sources, targets] - (nearest_cosines[sources] + nearest_cosines[targets]) / 2,
        "log_distance": np.log(np.linalg.norm(components[sources] - components[targets], axis=1) + 1e-3),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(features[f"content.{name}"], values, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("graph", [GRAPH, DIRECTED_GRAPH])
def test_weight_features(graph):
    weights = np.random.default_rng(0).uniform(1, 900, graph.number_of_edges())
    pairs = list(permutations(graph, 2))
    sources, targets = np.transpose(pairs)
    features = extract_features(WeightFeatures(), graph, pairs, weights=weights)
    matrix = np.zeros((len(graph), len(graph)))
    matrix[tuple(np.transpose(graph.edges))] = weights / weights.mean()
    matrix += matrix.T
    strengths = matrix.sum(1) + 1e-3
    half_sums = matrix / np.maximum((matrix > 0).sum(1), 1) @ (matrix > 0)
    expected = {
        "source_log_strength": strengths[sources],
        "log_path_product": (matrix / strengths @ matrix)[sources, targets] + 1e-3,
        "log_path_sum": (half_sums + half_sums.T)[sources, targets] + 1e-3,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(features[f"weight.linear_{name}"], np.log(values), atol=1e-4, err_msg=name)


def test_time_features():
    # The contacts have the ages 3/4, 2/4, 1/4 and 0.
    network = lp.Network([(0, 1), (1, 2), (0, 1), (2, 3)], range(5), directed=True, times=[1, 5, 6, 900])
    features = extract_features(TimeFeatures(), network, [(0, 1), (1, 0), (3, 4)])
    count = np.log1p((0.5 ** (0.75 / 0.5) + 0.5 ** (0.25 / 0.5)) / 0.01)
    expected = {
        "own_log_long_count": [count, 0, 0],
        "reverse_log_long_count": [0, count, 0],
        "own_recency": [-np.log(0.2501), 0, 0],
        "source_out_recency": [-np.log(0.2501), -np.log(0.5001), 0],
        "source_in_recency": [0, -np.log(0.2501), -np.log(0.0001)],
        "activity_overlap": [2 / 6**0.5, 2 / 6**0.5, 0],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(features[f"time.{name}"], values, atol=1e-5, err_msg=name)


class TestFittedModel:
    PAIRS = torch.triu_indices(len(GRAPH), len(GRAPH), 1)
    AGES = np.random.default_rng(0).uniform(20, 60, len(GRAPH))

    @pytest.fixture(scope="class")
    @classmethod
    def model(cls):
        network = lp.Network.from_networkx(GRAPH, covariates=pd.DataFrame({"age": cls.AGES}))
        return lp.create("stack", folds=1, max_steps=1, device="cpu").fit(network)

    def test_covariate_features_are_centered_on_the_edges(self, model):
        values = model.features.extract(self.PAIRS, model.space)["covariate.difference:age"]
        differences = np.abs(np.subtract(*self.AGES[self.PAIRS]))
        edge_mean = np.abs(np.subtract(*self.AGES[np.transpose(GRAPH.edges)])).mean()
        np.testing.assert_allclose(values, (differences - edge_mean) / differences.std(), atol=1e-5)

    @torch.no_grad()
    def test_latent_features(self, model):
        features = model.features.extract(self.PAIRS, model.space)
        posterior = model.features.posterior
        positions = posterior.positions.mean[0].T
        distances = (positions[self.PAIRS[0]] - positions[self.PAIRS[1]]).norm(dim=1)
        variances = posterior.positions.variance.flatten()[self.PAIRS].sum(0)
        intercept, slope = posterior.coefficients.mean.flatten()
        node_effects = posterior.effects.mean.flatten()[self.PAIRS].sum(0)
        offsets = intercept + slope * features["covariate.difference:age"] + node_effects
        expected = {
            "expected_log_odds": offsets - (distances**2 + model.dim * variances).sqrt(),
            "plug_in_log_odds": offsets - distances,
            "distance": distances,
            "log_variance": variances.log(),
        }
        latent_features = {name: values for name, values in features.items() if name.startswith("latent.")}
        assert_features_equal(latent_features, expected, "latent")

    def test_source_is_the_end_with_the_lower_degree(self, model):
        features = model.features.extract(self.PAIRS, model.space)
        assert (features["node.source_log_degree"] <= features["node.target_log_degree"]).all()
