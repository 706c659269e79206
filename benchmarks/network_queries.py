"""Every node's top k, the cost of filters, the heuristics beside NetworKit, and `gcn` with node features."""

import copy
from functools import partial

import numpy as np
import torch
from scipy import sparse
lazy import networkit

import linkprob as lp
from benchmarks import inputs
from benchmarks.features import load_planetoid
from benchmarks.harness import Row, measure_time
from benchmarks.stack import compute_hits, split_as_published
from linkprob.data import simulate

RECALL_SOURCE_COUNT = 300
FILTERED_MODELS = ["resource_allocation", "preferential_attachment", "pagerank", "lpcm", "gcn", "stack"]
NETWORKIT_INDICES = {
    "common_neighbors": "CommonNeighborsIndex",
    "jaccard": "JaccardIndex",
    "adamic_adar": "AdamicAdarIndex",
    "resource_allocation": "ResourceAllocationIndex",
}


def _measure_filter_costs(benchmark, name):
    """Compare the slowest of several filters with no filter. The first call of each query fills the caches."""
    network = simulate.latent_clusters(benchmark.select_size(3000, 30), 6, seed=inputs.SEED).network
    nodes = np.array(network.nodes, dtype=object)
    draw_names = partial(np.random.default_rng(inputs.SEED).choice, nodes)
    filters = [
        {"exclude": draw_names(10)},
        {"candidates": nodes[::2]},
        {"candidates": nodes[::50]},
        {"nodes": nodes, "exclude": list(draw_names((len(nodes), 20)))},
        {"nodes": nodes, "candidates": list(draw_names((len(nodes), 20)))},
    ]
    settings = {"gcn": {"trainer": {"max_epochs": 1}}, "stack": {"folds": 1}, "lpcm": {"dim": 2, "clusters": 6}}
    model = benchmark.create_model(name, **settings.get(name, {})).fit(network)
    model.missing_links()
    for query in (model.predict_neighbors, model.missing_links):
        case = f"{name}, {query.__name__}"
        seconds = measure_time(query).seconds
        filtered_seconds = [measure_time(partial(query, **arguments)).seconds for arguments in filters]
        yield Row(case, "seconds without a filter", seconds)
        yield Row(case, "max filtered / unfiltered time", max(filtered_seconds) / seconds, maximum=2)


def _measure_stack_recall(benchmark, name):
    network = inputs.load_network(benchmark, name)
    model = benchmark.create_model("stack").fit(network)
    table, seconds = measure_time(model.predict_neighbors)
    sources = np.random.default_rng(inputs.SEED).choice(len(network.vocabulary), RECALL_SOURCE_COUNT, replace=False)
    scores = model.score_rows(torch.from_numpy(sources)).cpu()
    scores[network.to_scipy()[sources].toarray() > 0] = -torch.inf
    expected_pairs = torch.stack([torch.from_numpy(sources).repeat_interleave(10), scores.topk(10).indices.flatten()])
    listed_pairs = set(zip(table["source"], table["target"], strict=True))
    recall = np.mean([pair in listed_pairs for pair in network.decode_pairs(expected_pairs)])
    yield Row(f"{name}, stack", "seconds for every node's top 10", seconds, maximum=120)
    yield Row(f"{name}, stack", "recall against scoring every pair", recall, 0.98)


def _compare_with_networkit(benchmark, name):
    """NetworKit takes node indices, and uses as many threads as torch."""
    network = inputs.load_network(benchmark, name)
    networkit.setNumberOfThreads(torch.get_num_threads())
    graph = networkit.Graph(len(network.vocabulary))
    for source, target in network.edge_index.T.tolist():
        graph.addEdge(source, target)
    pairs = inputs.sample_pairs(network, 1_000_000)
    for model_name, index_name in NETWORKIT_INDICES.items():
        model = benchmark.create_model(model_name).fit(network)
        indices = model.encode(pairs)
        peer = getattr(networkit.linkprediction, index_name)(graph)
        peer_seconds = measure_time(peer.runOn, list(zip(*indices.tolist(), strict=True)), repeat_count=2).seconds
        index_seconds = measure_time(model.score_numbers, indices, repeat_count=2).seconds
        name_seconds = measure_time(model.score, pairs, repeat_count=2).seconds
        yield Row(f"{name}, {model_name}", "× NetworKit, from node indices", peer_seconds / index_seconds, 2.5)
        yield Row(f"{name}, {model_name}", "× NetworKit, from names", peer_seconds / name_seconds)


def _evaluate_gcn_features(benchmark, name):
    network = load_planetoid(benchmark, name)
    splits = [split_as_published(network, split_index) for split_index in range(3)]

    def compute_split_hits(split, features):
        train = copy.copy(split.train)
        train.features = features
        return compute_hits(benchmark.create_model("gcn").fit(train), split, 100)

    noise = network.features[np.random.default_rng(inputs.SEED).permutation(len(network.vocabulary))]
    plain_hits = compute_split_hits(splits[0], None)
    yield Row(f"{name}, gcn", "hits@100, %", np.mean([compute_split_hits(split, network.features) for split in splits]))
    yield Row(f"{name}, gcn", "hits@100 without features, %", plain_hits)
    yield Row(
        f"{name}, gcn", "with shuffled features / without", compute_split_hits(splits[0], noise) / plain_hits, 0.99
    )


def _time_large_gcn(benchmark, node_count):
    """Groups of 500 nodes have 2,500 edges, and 50 of the 10,000 words. A third of a node's words are its group's."""
    rng = np.random.default_rng(inputs.SEED)
    sources = np.arange(node_count).repeat(5)
    targets = sources // 500 * 500 + rng.integers(500, size=len(sources))
    rows = np.arange(node_count).repeat(50)
    words = rng.integers(10_000, size=len(rows))
    words[::3] = rows[::3] // 500 * 50 + words[::3] % 50
    features = sparse.csr_array((np.ones(len(rows)), (rows, words)), (node_count, 10_000))
    network = lp.Network.from_edge_index(np.stack([sources, targets]), node_count, directed=False, features=features)
    model, seconds = measure_time(benchmark.create_model("gcn").fit, network)
    return seconds, model.details()["steps"]


def _measure_large_gcn(benchmark, name):
    run = benchmark.run_isolated(_time_large_gcn, 100_000)
    seconds, step_count = run.result
    yield Row(f"{name}, gcn", "steps", step_count)
    yield Row(f"{name}, gcn", "seconds to fit", seconds, maximum=600)
    yield Row(f"{name}, gcn", "peak GB", run.peak_gigabytes, maximum=8)


SIMULATED_CASES = {
    **{f"{name}: filters": _measure_filter_costs for name in FILTERED_MODELS},
    "100,000 nodes with features: gcn": _measure_large_gcn,
}
PUBLIC_CASES = {
    **{f"{name}: neighbors": _measure_stack_recall for name in ["ca_astroph", "cora"]},
    **{f"{name}: NetworKit": _compare_with_networkit for name in ["ca_astroph", "blogcatalog"]},
    **{f"{name}: gcn": _evaluate_gcn_features for name in ["cora", "citeseer"]},
}


def run_suite(benchmark):
    for case in benchmark.select_cases(SIMULATED_CASES, PUBLIC_CASES):
        yield from (SIMULATED_CASES | PUBLIC_CASES)[case](benchmark, case.partition(":")[0])
