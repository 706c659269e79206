"""`stack` on published protocols, beside each single model, and after a warm start."""

from itertools import compress

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Row, measure_time
from linkprob.data.splits import hold_out_pairs
from linkprob.evaluation.runner import Failure
from linkprob.registry import list_model_names

# AUC in percent: as Zhang and Chen (2018) give it for SEAL, and that of boosted trees on these splits.
REFERENCE_AUC = {
    "usair": (96.6, 98.3),
    "ns": (98.9, 99.1),
    "pb": (94.7, 95.6),
    "yeast": (97.9, 98.4),
    "celegans": (90.3, 92.3),
    "power": (87.6, 95.2),
    "router": (96.4, 97.6),
    "ecoli": (97.6, 98.8),
}
MPLP_HITS = {  # hits@50 in percent, as published by Dong et al. (2024)
    "usair": 92.1,
    "ns": 90.0,
    "pb": 52.6,
    "yeast": 85.4,
    "celegans": 74.3,
    "power": 32.7,
    "router": 64.7,
    "ecoli": 86.1,
}
ICON_SAMPLE_SIZES = {"ICON, all 550 networks": None, "ICON, 6 networks of each domain": 6}
WARM_START_NETWORKS = ["yeast", "pb", "pubmed", "ca_astroph"]
COMPARED_NETWORKS = ["usair", "celegans", "ns", "pb", "cora"]
METRICS_BY_PROTOCOL = {"removed_edges": ["mrr", "hits@10"], "hidden_pairs": ["auc", "average_precision"]}


def split_as_published(network, split_index):
    """The protocol of NCN and MPLP: train on 70% of the edges, and test 20% against as many uniform non-links."""
    rng = np.random.default_rng(inputs.SEED + split_index)
    training_count = int(0.7 * network.edge_count)
    test_count = int(0.2 * network.edge_count)
    held_out_rows = rng.permutation(network.edge_count)[training_count:]
    non_links = network.space.sample_pairs_excluding(network.edge_ids, test_count, rng)
    split = hold_out_pairs(network, held_out_rows[:test_count], non_links, mark_unknown=False)
    return split._replace(train=network.drop_edges(held_out_rows))


def compute_hits(model, split, k):
    """Return the percentage of the test links that score above the k-th best non-link."""
    scores = model.score_numbers(split.pairs).cpu()
    return 100 * float((scores[split.labels] > scores[~split.labels].topk(k).values[-1]).float().mean())


def _compute_auc(model, split):
    return 100 * roc_auc_score(split.labels, model.score_numbers(split.pairs).cpu())


def _evaluate_mplp_protocol(benchmark, name):
    seal_split = inputs.load_seal_split(benchmark, name, 1)
    edges = torch.cat([seal_split.train.edge_index, seal_split.pairs[:, seal_split.labels]], 1)
    network = lp.Network.from_indices(seal_split.train.vocabulary, edges.numpy())
    splits = [split_as_published(network, index) for index in range(3)]
    return np.mean([compute_hits(benchmark.create_model("stack").fit(split.train), split, 50) for split in splits])


def _evaluate_ddi(benchmark):
    arrays = np.load(benchmark.data_directory / "benchmarks/ogbl-ddi.npz")
    network = lp.Network.from_edge_index(arrays["train_pos"].T, directed=False)
    splits = lp.split(network, "fixed_split", test=arrays["test_pos"], test_negatives=arrays["test_neg"], hits=20)
    result = lp.evaluate(benchmark.create_model("stack"), splits)
    yield Row("ogbl-ddi", "hits@20, %", 100 * result.values["hits@20"])
    yield Row("ogbl-ddi", "seconds to fit", result.facts["fit_seconds"])


def _evaluate_icon(benchmark, case):
    """Remove 20% of each network's edges, as Ghasemian et al. (2020) do, and test them against uniform non-links."""
    table = pd.read_csv(benchmark.data_directory / "benchmarks/icon-550.tsv", sep="\t")
    arrays = np.load(benchmark.data_directory / "benchmarks/icon-550.npz")
    if sample_size := ICON_SAMPLE_SIZES[case]:
        table = table.groupby("domain").sample(sample_size, random_state=inputs.SEED)
    for domain, keys in table.groupby("domain").key:
        aucs = []
        for key in keys:
            network = lp.Network.from_edge_index(arrays[key].T, directed=False)
            (split,) = lp.split(network, "removed_edges", inputs.SEED, fraction=0.2)
            models = [benchmark.create_model(name).fit(split.train) for name in ("stack", "resource_allocation")]
            aucs.append([_compute_auc(model, split) for model in models])
        stack_auc, baseline_auc = np.mean(aucs, 0)
        yield Row(f"ICON, {domain} ({len(keys)})", "mean AUC of resource_allocation, %", baseline_auc)
        yield Row(f"ICON, {domain} ({len(keys)})", "mean AUC, %", stack_auc, baseline_auc)


def _evaluate_warm_start(benchmark, name):
    """The earlier network lacks a random 3% of the nodes, and further edges up to 1 in 11."""
    (split,) = lp.split(inputs.load_network(benchmark, name), "removed_edges", inputs.SEED, fraction=0.2)
    rng = np.random.default_rng(inputs.SEED)
    edges = split.train.edge_index
    is_new_node = rng.random(len(split.train.vocabulary)) < 0.03
    rows = rng.permutation(np.flatnonzero(~is_new_node[edges].any(0)))[: int(split.train.edge_count / 1.1)]
    earlier_nodes = compress(split.train.nodes, ~is_new_node)
    earlier_model = benchmark.create_model("stack").fit(
        lp.Network(split.train.decode_pairs(edges[:, rows]), earlier_nodes)
    )
    warm_model, warm_seconds = measure_time(lambda: earlier_model.fit(split.train, warm_start=True))
    full_model, full_seconds = measure_time(benchmark.create_model("stack").fit, split.train)
    case = f"{name}, warm start"
    yield Row(case, "time / a full fit's", warm_seconds / full_seconds, maximum=0.2)
    yield Row(case, "AUC / a full fit's", _compute_auc(warm_model, split) / _compute_auc(full_model, split), 0.99)
    hits_ratio = compute_hits(warm_model, split, 100) / compute_hits(full_model, split, 100)
    yield Row(case, "hits@100 / a full fit's", hits_ratio, 0.99)


def _evaluate_fixed_split(benchmark, name, split_number):
    """Return the AUC over all of the split's test pairs, as the published figures have it, and the seconds."""
    split = inputs.load_seal_split(benchmark, name, split_number)
    scores, seconds = measure_time(lambda: benchmark.create_model("stack").fit(split.train).score_numbers(split.pairs))
    return 100 * roc_auc_score(split.labels, scores.cpu()), seconds


def _compare_with_single_models(benchmark, name, protocol):
    splits = lp.split(inputs.load_network(benchmark, name), protocol, inputs.SEED)
    model_names = benchmark.select_size(list_model_names("prediction"), ["stack", "jaccard"])
    outcomes = lp.compare({model_name: benchmark.create_model(model_name) for model_name in model_names}, splits)
    values = {model_name: outcome.values for model_name, outcome in outcomes if not isinstance(outcome, Failure)}
    stack_values = values.pop("stack")
    for metric in METRICS_BY_PROTOCOL[protocol]:
        best_value, best_name = max((model_values[metric], model_name) for model_name, model_values in values.items())
        yield Row(f"{name}, {protocol}", f"{metric} of {best_name}", best_value)
        yield Row(f"{name}, {protocol}", metric, stack_values[metric], best_value)


def run_suite(benchmark):
    for name in benchmark.select_cases(named=benchmark.named_networks):
        for protocol in METRICS_BY_PROTOCOL:
            yield from _compare_with_single_models(benchmark, name, protocol)
    mean_aucs = []
    for name in benchmark.select_cases(public=REFERENCE_AUC):
        split_numbers = benchmark.select_size([1, 2, 3, 4, 5], [1])
        aucs, seconds = np.transpose([_evaluate_fixed_split(benchmark, name, number) for number in split_numbers])
        seal_auc, trees_auc = REFERENCE_AUC[name]
        mean_aucs.append(aucs.mean())
        yield Row(name, "AUC, %", aucs.mean(), max(seal_auc, trees_auc - 0.2))
        yield Row(name, "max seconds to fit and score", seconds.max(), maximum=8 if name == "yeast" else 15)
    if len(mean_aucs) == len(REFERENCE_AUC):
        yield Row("eight networks", "mean AUC, %", np.mean(mean_aucs), 97.1)
    if benchmark.is_quick:
        return
    mean_hits = []
    for case in benchmark.select_cases(public=[f"{name}, MPLP's protocol" for name in MPLP_HITS]):
        name = case.split(",")[0]
        mean_hits.append(_evaluate_mplp_protocol(benchmark, name))
        yield Row(case, "hits@50, %", mean_hits[-1], MPLP_HITS[name])
    if len(mean_hits) == len(MPLP_HITS):
        yield Row("eight networks, MPLP's protocol", "mean hits@50, %", np.mean(mean_hits), 77)
    for case in benchmark.select_cases(public=[f"{name}, warm start" for name in WARM_START_NETWORKS]):
        yield from _evaluate_warm_start(benchmark, case.split(",")[0])
    if benchmark.select_cases(public=["ogbl-ddi"]):
        yield from _evaluate_ddi(benchmark)
    for case in benchmark.select_cases(public=ICON_SAMPLE_SIZES):
        yield from _evaluate_icon(benchmark, case)
    for case in benchmark.select_cases(public=[f"{name} beside singles" for name in COMPARED_NETWORKS]):
        for protocol in METRICS_BY_PROTOCOL:
            yield from _compare_with_single_models(benchmark, case.split()[0], protocol)
