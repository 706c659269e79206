"""The probabilities of `missing_links`, on networks from which a known fraction of the edges is dropped."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Row

MISSING_SHARE = 0.1
BIN_EDGES = [0, 0.1, 0.2, 0.4, 0.6, 0.8, 1]
MAX_CALIBRATION_ERROR = 0.05
MIN_BIN_SIZE = 100  # below it, sampling noise alone can exceed MAX_CALIBRATION_ERROR
SIMULATED_GRAPHS = {
    "geometric": lambda size: nx.soft_random_geometric_graph(size, 3 / size**0.5, seed=inputs.SEED),
    "small world": lambda size: nx.watts_strogatz_graph(size, 10, 0.1, inputs.SEED),
    "clustered hubs": lambda size: nx.powerlaw_cluster_graph(size, 5, 0.6, inputs.SEED),
}
PUBLIC_NETWORKS = ["ns", "yeast", "pb", "cora"]


def _load_network(benchmark, name):
    if name not in SIMULATED_GRAPHS:
        return inputs.load_network(benchmark, name)
    graph = SIMULATED_GRAPHS[name](benchmark.select_size(1000, 60))
    return lp.Network(graph.edges)


def _list_outcomes(benchmark, model_name, network):
    """Return the top missing links, with `is_link` for the dropped edges among them."""
    dropped_count = int(MISSING_SHARE * network.edge_count)
    dropped_rows = np.random.default_rng(inputs.SEED).choice(network.edge_count, dropped_count, replace=False)
    model = benchmark.create_model(model_name, missing_share=MISSING_SHARE).fit(network.drop_edges(dropped_rows))
    table = model.missing_links(k=2 * dropped_count)
    edges = set(map(frozenset, network.edges))
    return table.assign(is_link=[frozenset(pair) in edges for pair in zip(table.source, table.target, strict=True)])


def run_suite(benchmark):
    networks = [_load_network(benchmark, name) for name in benchmark.select_cases(SIMULATED_GRAPHS, PUBLIC_NETWORKS)]
    for model_name in ("stack", "lpcm") if networks else ():
        table = pd.concat(_list_outcomes(benchmark, model_name, network) for network in networks)
        for low, high in itertools.pairwise(BIN_EDGES):
            rows = table[table.probability.between(low, high, inclusive="right")]
            if rows.empty:
                continue
            case = f"{model_name}, {low} to {high}"
            stated = rows.probability.mean()
            is_judged = len(rows) >= MIN_BIN_SIZE
            bounds = (stated - MAX_CALIBRATION_ERROR, stated + MAX_CALIBRATION_ERROR) if is_judged else ()
            yield Row(case, "pairs", len(rows))
            yield Row(case, "stated probability", stated)
            yield Row(case, "observed rate", rows.is_link.mean(), *bounds)
