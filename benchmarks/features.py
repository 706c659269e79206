"""`stack` with node features and with times."""

import copy

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.metrics import roc_auc_score

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Row, measure_time
from benchmarks.stack import compute_hits, split_as_published
from linkprob.data import simulate

HITS_TARGETS = {"cora": 92, "citeseer": 95.5, "pubmed": 85}
NOISE_CASES = ["celegans with noise features", "cora with noise features"]
NEW_NODE_CASES = ["cora, new nodes"]
NODE_COUNTS = {"10,000 nodes with features": 10_000, "100,000 nodes with features": 100_000}
FEATURE_COUNT = 10_000
WORDS_PER_NODE = 50
MIN_GAINS_FROM_TIMES = {"uci": 1.01, "enron": 1}


def load_planetoid(benchmark, name):
    arrays = np.load(benchmark.data_directory / f"features/{name}.npz")
    features = sparse.csr_array((arrays["x_data"], arrays["x_indices"], arrays["x_indptr"]), tuple(arrays["x_shape"]))
    return lp.Network.from_edge_index(arrays["edges"].T, features.shape[0], directed=False, features=features)


def _evaluate_planetoid(benchmark, name):
    network = load_planetoid(benchmark, name)
    hits = []
    durations = []
    for split_index in range(benchmark.select_size(5, 1)):
        split = split_as_published(network, split_index)
        model, seconds = measure_time(benchmark.create_model("stack").fit, split.train)
        hits.append(compute_hits(model, split, 100))
        durations.append(seconds)
    yield Row(name, "hits@100, %", np.mean(hits), HITS_TARGETS[name])
    yield Row(name, "standard deviation of hits@100", np.std(hits))
    yield Row(name, "max seconds to fit", max(durations), maximum=60)


def _evaluate_noise(benchmark, case):
    network = inputs.load_network(benchmark, case.split()[0])
    noisy_network = copy.copy(network)
    noise = np.random.default_rng(inputs.SEED).random((len(network.vocabulary), 1000)) < 0.02
    noisy_network.set_features(noise.astype(float))
    plain, noisy = (
        lp.evaluate(benchmark.create_model("stack"), lp.split(data, "removed_edges", inputs.SEED, fraction=0.3)).values
        for data in (network, noisy_network)
    )
    yield Row(case, "AUC / that without", noisy["auc"] / plain["auc"], 0.99)
    yield Row(case, "MRR / that without", noisy["mrr"] / plain["mrr"])


def _evaluate_new_nodes(benchmark, case):
    """Every tenth node loses all of its edges, and ranks the others."""
    network = load_planetoid(benchmark, case.split(",")[0])
    is_new = torch.arange(len(network.vocabulary)) % 10 == 0
    edge_rows = is_new[network.edge_index].any(0).nonzero()[:, 0].numpy()
    model = benchmark.create_model("stack").fit(network.drop_edges(edge_rows))
    sources = is_new.nonzero()[:, 0]
    labels = network.to_scipy()[sources.numpy()].toarray() > 0
    words = torch.nn.functional.normalize(torch.from_numpy(network.features.toarray()))
    cosines = (words[sources] @ words.T).scatter(1, sources[:, None], -1)
    for name, scores in {"the words' cosine": cosines, "stack": model.score_rows(sources).cpu()}.items():
        hit_count = np.take_along_axis(labels, scores.topk(10).indices.numpy(), 1).sum()
        yield Row(case, f"recall@10 of {name}", hit_count / labels.sum())


def _time_large_fit(benchmark, node_count):
    """Half of a node's words are its group's, and the others follow Zipf's law."""
    simulation = simulate.latent_clusters(node_count, 20, seed=inputs.SEED)
    rng = np.random.default_rng(inputs.SEED)
    shape = (node_count, WORDS_PER_NODE)
    word_ranks = (FEATURE_COUNT ** rng.random(shape)).astype(int)
    shifts = 499 * np.asarray(simulation.groups)[:, None] * rng.integers(2, size=shape)
    words = ((word_ranks + shifts) % FEATURE_COUNT).ravel()
    entries = (np.ones(len(words)), (np.arange(node_count).repeat(WORDS_PER_NODE), words))
    simulation.network.set_features(sparse.csr_array(entries, (node_count, FEATURE_COUNT)))
    return measure_time(benchmark.create_model("stack").fit, simulation.network).seconds, simulation.network.edge_count


def _load_messages(benchmark, name):
    table = pd.read_csv(benchmark.data_directory / f"timed/{name}.tsv.gz", sep="\t")
    return lp.Network.from_pandas(table, directed=True)


def _rank_new_contacts(model, split):
    """Return the MRR and AUC of all the test links whose ends have an edge, against every such non-link."""
    sources, targets = split.pairs[:, split.labels & split.get_warm_mask()]
    distinct_sources, rows = sources.unique(return_inverse=True)
    is_excluded = torch.from_numpy(split.train.to_scipy().toarray() > 0) | (split.train.degrees() == 0)
    is_excluded[sources, targets] = True
    scores = model.score_rows(distinct_sources).cpu()
    competing_scores = scores.masked_fill(is_excluded[distinct_sources], -torch.inf)[rows]
    ranks = 1 + (competing_scores > scores[rows, targets, None]).sum(1)
    return float((1 / ranks).mean()), 1 - float(((ranks - 1) / competing_scores.isfinite().sum(1)).mean())


def _evaluate_repeats(model, network, split, name):
    """Tell the edges that have another contact in the test window from those that have none."""
    train = split.train
    events = network.events
    is_later = events.times > train.events.times.max()
    labels = torch.isin(train.edge_ids, network.edge_ids[events.edge_rows[is_later]])
    last_times = pd.Series(train.events.times).groupby(train.events.edge_rows).max()
    recency_auc = roc_auc_score(labels, last_times)
    yield Row(f"{name}, repeats", "AUC of the last contact's time", recency_auc)
    yield Row(
        f"{name}, repeats", "AUC", roc_auc_score(labels, model.score_numbers(train.edge_index).cpu()), recency_auc
    )


def _evaluate_times(benchmark, name):
    network = _load_messages(benchmark, name)
    for protocol in ("chronological", "removed_edges"):
        (split,) = lp.split(network, protocol, inputs.SEED)
        case = f"{name}, {protocol}"
        untimed_network = lp.Network(split.train.edges, split.train.nodes, directed=True)
        untimed_mrr, untimed_auc = _rank_new_contacts(benchmark.create_model("stack").fit(untimed_network), split)
        yield Row(case, "MRR without times", untimed_mrr)
        yield Row(case, "AUC without times", untimed_auc)
        unmarked_network = copy.copy(split.train)  # as if the user had held the links out
        unmarked_network.prediction_target = None
        for label, train in {"": split.train, ", protocol unknown": unmarked_network}.items():
            model = benchmark.create_model("stack").fit(train)
            mrr, auc = _rank_new_contacts(model, split)
            yield Row(case, f"MRR{label}", mrr, MIN_GAINS_FROM_TIMES[name] * untimed_mrr)
            yield Row(case, f"AUC{label}", auc, untimed_auc)
            if model.is_forecast:
                yield from _evaluate_repeats(model, network, split, name)


def run_suite(benchmark):
    public_cases = {
        **dict.fromkeys(HITS_TARGETS, _evaluate_planetoid),
        **dict.fromkeys(NOISE_CASES, _evaluate_noise),
        **dict.fromkeys(NEW_NODE_CASES, _evaluate_new_nodes),
        **dict.fromkeys(MIN_GAINS_FROM_TIMES, _evaluate_times),
    }
    for case in benchmark.select_cases(NODE_COUNTS, public_cases):
        if case in public_cases:
            yield from public_cases[case](benchmark, case)
            continue
        run = benchmark.run_isolated(_time_large_fit, benchmark.select_size(NODE_COUNTS[case], 60))
        seconds, edge_count = run.result
        yield Row(case, "edges", edge_count)
        yield Row(case, "seconds to fit", seconds, maximum=600)
        yield Row(case, "peak GB", run.peak_gigabytes, maximum=8)
