"""The LPCM with fixed settings on one thread, its defaults beside other settings, its groups and its warm start."""

import time
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import adjusted_rand_score, log_loss, roc_auc_score

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Row, measure_time
from linkprob.data import embedded, simulate


class Target(NamedTuple):
    min_auc: float
    min_ari: float | None
    max_seconds: float
    peer_seconds: float  # of the fastest of VBLPCM, latentnet and JANE
    max_log_loss: float | None = None


TARGETS = {
    "sim60": Target(0.95, 0.93, 0.6, 2.0),
    "s50": Target(0.89, None, 0.35, 0.7),
    "fb_ego698": Target(0.96, None, 0.6, 1.9),
    "football": Target(0.82, 0.7, 0.7, 1.5),
    "usair": Target(0.95, None, 1.5, 8.9),
    "sim1000": Target(0.914, 0.97, 1.0, 4.1, 0.073),
    "sim4000": Target(0.915, 0.95, 4.0, 39),
}
EMBEDDED_NETWORKS = {"lesmis": embedded.lesmis, "karate": embedded.karate, "simulation": embedded.simulation}
PUBLIC_NETWORKS = ["football", "polbooks", "usair", "celegans", "pb", "cora", "ns"]
PLAIN_SETTINGS = {"dim": 2, "degree_effects": False}
FIXED_SETTINGS = {
    "2 dimensions": PLAIN_SETTINGS,
    "2 dimensions, degree effects": {"dim": 2, "degree_effects": True},
    "8 dimensions, degree effects, 4 groups": {"dim": 8, "degree_effects": True, "clusters": 4},
}
SPLIT_COUNT = 5
MAX_AUC_DEFICIT = 0.005  # of the defaults, against the best of FIXED_SETTINGS


def _measure_case(benchmark, name):
    """Return the mean of each metric over the case's splits."""
    if not benchmark.is_quick:  # which runs in the caller's process
        torch.set_num_threads(1)
    records = []
    for directory in sorted(benchmark.data_directory.glob(f"lpcm-cases/{name}_s*")):
        split, groups, group_count = inputs.load_lpcm_case(directory)
        model = benchmark.create_model("lpcm", dim=2, clusters=group_count, degree_effects=name == "usair")
        durations = []
        for _ in range(benchmark.select_size(3, 1)):
            start = time.process_time()
            model.fit(split.train)
            durations.append(time.process_time() - start)
        # The peers' recorded AUCs are over all hidden pairs, so this one is too.
        auc = roc_auc_score(split.labels, model.score_numbers(split.pairs).cpu())
        records.append(
            {
                "seconds": min(durations),
                "auc": auc,
                "ari": adjusted_rand_score(groups, model.memberships.argmax(1).cpu()),
                "log_loss": log_loss(split.labels, model.score_numbers(split.pairs).double().sigmoid().cpu()),
            }
        )
    return pd.DataFrame(records).mean()


def _compare_defaults(benchmark, case):
    name = case.removeprefix("defaults, ")
    network = EMBEDDED_NETWORKS[name]() if name in EMBEDDED_NETWORKS else inputs.load_network(benchmark, name)
    splits = [lp.split(network, "hidden_pairs", inputs.SEED + index) for index in range(SPLIT_COUNT)]

    def measure_auc(model_name, **settings):
        model = benchmark.create_model(model_name, **settings)
        return np.mean([lp.evaluate(model, split).metrics["auc"].value for split in splits])

    aucs = {label: measure_auc("lpcm", **settings) for label, settings in FIXED_SETTINGS.items()}
    baseline_auc = measure_auc("resource_allocation")
    for label, auc in {"resource_allocation": baseline_auc, **aucs}.items():
        yield Row(case, f"AUC of {label}", auc)
    yield Row(case, "AUC", measure_auc("lpcm"), max(baseline_auc, max(aucs.values()) - MAX_AUC_DEFICIT))


def _measure_group_stability(benchmark, case):
    network = inputs.load_network(benchmark, "usair")
    for label, settings in {"by default": {}, "in 2 dimensions": PLAIN_SETTINGS}.items():
        models = [benchmark.create_model("lpcm", seed=inputs.SEED + index, **settings) for index in range(5)]
        group_counts = [model.fit(network).details()["clusters"] for model in models]
        yield Row(case, f"range of the group count over 5 seeds, {label}", np.ptp(group_counts), maximum=1)


def _measure_warm_start(benchmark, case):
    """Grow usair by every twentieth node, which adds about a tenth of the edges."""
    (split,) = lp.split(inputs.load_network(benchmark, "usair"), "hidden_pairs", inputs.SEED)
    old_nodes = set(split.train.nodes) - set(split.train.nodes[::20])
    old_edges = [edge for edge in split.train.edges if old_nodes.issuperset(edge)]
    old_unknown = [pair for pair in split.train.unknown if old_nodes.issuperset(pair)]
    model = benchmark.create_model("lpcm").fit(lp.Network(old_edges, unknown=old_unknown))
    old_groups = model.node_table().set_index("node").group
    full_fit = measure_time(model.clone().fit, split.train)
    warm_seconds = measure_time(lambda: model.fit(split.train, warm_start=True)).seconds
    is_warm = split.get_warm_mask()
    warm_auc, full_auc = (
        roc_auc_score(split.labels[is_warm], fitted.score_numbers(split.pairs[:, is_warm]).cpu())
        for fitted in (model, full_fit.result)
    )
    groups = model.node_table().set_index("node").group[old_groups.index]
    yield Row(case, "fraction of a full fit's time", warm_seconds / full_fit.seconds, maximum=0.2)
    yield Row(case, "AUC", warm_auc, 0.99 * full_auc)
    yield Row(case, "fraction of nodes that keep their group number", (groups == old_groups).mean(), 0.95)


def run_suite(benchmark):
    for name in benchmark.select_cases(public=TARGETS):
        target = TARGETS[name]
        metrics = benchmark.run_isolated(_measure_case, name).result
        yield Row(name, "AUC", metrics["auc"], target.min_auc)
        if target.min_ari:
            yield Row(name, "ARI", metrics["ari"], target.min_ari)
        yield Row(name, "log loss", metrics["log_loss"], maximum=target.max_log_loss)
        yield Row(name, "CPU seconds", metrics["seconds"], maximum=target.max_seconds)
        yield Row(name, "× the fastest R package, as recorded", target.peer_seconds / metrics["seconds"])
    for name in benchmark.select_cases(["BIC on the simulation"]):
        model = benchmark.create_model("lpcm", clusters="auto", starts=1, **PLAIN_SETTINGS)
        seeds = range(inputs.SEED, inputs.SEED + benchmark.select_size(20, 1))
        group_counts = [model.fit(simulate.latent_clusters(seed=seed).network).details()["clusters"] for seed in seeds]
        yield Row(name, "fraction of draws with 6 groups", np.mean(np.equal(group_counts, 6)), 0.51)
    for name in benchmark.select_cases(public=["BIC on Sampson's monks"]):
        monks = lp.read_network(benchmark.data_directory / "networks/sampson.directed.tsv", directed=True)
        yield Row(name, "groups", benchmark.create_model("lpcm").fit(monks).details()["clusters"], 3, 3)
    if benchmark.is_quick:
        return
    embedded_cases = [f"defaults, {name}" for name in EMBEDDED_NETWORKS]
    for case in benchmark.select_cases(embedded_cases, [f"defaults, {name}" for name in PUBLIC_NETWORKS]):
        yield from _compare_defaults(benchmark, case)
    for case in benchmark.select_cases(public=["BIC on usair"]):
        yield from _measure_group_stability(benchmark, case)
    for case in benchmark.select_cases(public=["warm start on usair"]):
        yield from _measure_warm_start(benchmark, case)
